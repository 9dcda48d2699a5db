import numpy as np
from PIL import Image

from oarlock.protocol.views import INDEX
from oarlock.worker import Example, read_json
from oarlock.worker.classification import Classified
from recipes.hub_image.data.dataset import Photo


def test_the_surest_mistakes_come_first_with_their_own_pictures(tune, photos, tmp_path):
    named = [("red", 0), ("red", 1), ("blue", 0), ("blue", 1), ("blue", "gone")]
    some = [Photo(photos / label / f"photo {n}.png", label, (30, 24)) for label, n in named]
    answers = [("red", 0.99), ("blue", 0.6), ("red", 0.9), ("blue", 0.7), ("red", 0.8)]
    examples = [Example("", one.file, None, "", "", one) for one in some]
    results = [Classified(one, *answer) for one, answer in zip(examples, answers, strict=True)]
    tune().task.add_views(tmp_path, "dev", results)
    matrix, gallery = read_json(tmp_path / INDEX)["views"]
    assert [one["count"] for one in matrix["tallies"]] == [1, 2, 1, 1]
    assert [(one["title"], *one["details"]) for one in gallery["pictures"]] == [
        ("red, 90%", "labelled blue", "blue/photo 0.png"),
        ("blue, 60%", "labelled red", "red/photo 1.png"),
    ]
    assert gallery["caption"].endswith("The whole list is in samples/dev-mistakes.csv.")
    assert (tmp_path / "dev-mistakes.csv").read_text("utf-8").splitlines()[1:] == [
        f'"{some[at].file}",{rest}'
        for at, rest in ((2, '"blue","red",0.9'), (4, '"blue","red",0.8'), (1, '"red","blue",0.6'))
    ]
    with Image.open(tmp_path / gallery["pictures"][0]["file"]) as thumbnail:
        assert np.asarray(thumbnail).mean(axis=(0, 1)).argmax() == 2


def test_a_run_without_mistakes_shows_what_it_is_least_sure_of(tune):
    matrix, gallery = read_json(tune().run().context.run.samples / INDEX)["views"]
    assert [one["actual"] == one["predicted"] for one in matrix["tallies"]] == [True] * 3
    assert (gallery["title"], len(gallery["pictures"])) == ("Least sure in dev", 3)
