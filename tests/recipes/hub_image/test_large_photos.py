import hashlib
import shutil
from collections import Counter
from types import SimpleNamespace

import numpy as np
import pytest
from PIL import Image

from oarlock.worker import Refused, json_sha256
from recipes.hub_image.model.delivered import Delivered
from recipes.hub_image.pixels import decoding, images
from recipes.hub_image.task import HubImageTask
from tests.support import faults

WHOLE = {"max_steps": 3, "batch_size": 4, "phases": {"whole": {}}}


@pytest.fixture(autouse=True)
def free_disk(monkeypatch):
    usage = SimpleNamespace(free=1 << 40)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: usage)
    return usage


@pytest.fixture
def large(tmp_path):
    for number in range(6):
        values = np.random.default_rng(number).integers(0, 256, (9, 10, 3), "uint8")
        (folder := tmp_path / "large" / "ab"[number % 2]).mkdir(parents=True, exist_ok=True)
        Image.fromarray(values).resize((1000, 900), 0).save(folder / f"{number}.jpg")
    return tmp_path / "large"


@pytest.fixture
def decodings(monkeypatch):
    counts, real = Counter(), decoding.decoded

    def counted(file, side):
        counts.update([file.name])
        return real(file, side)

    monkeypatch.setattr(decoding, "decoded", counted)
    return counts


def test_each_is_decoded_once_and_a_full_disk_changes_no_weight(tune, large, decodings, free_disk):
    run = tune(large, train=WHOLE).run()
    assert list(decodings.values()) == [1] * 6
    free_disk.free = 1 << 31
    assert tune(large, train=WHOLE).run(last="train").weights_sha256 == run.weights_sha256
    assert min(decodings.values()) > 2

    predictor, file = Delivered(run.context.run.model, run.context), large / "a/0.jpg"
    assert run.task.loader.picture(file).size == (498, 448)
    assert np.array_equal(predictor.loader.begin(file), run.task.loader.begin(file))


def test_one_that_changes_stops_training_although_it_has_a_copy(tune, large):
    kind = faults.at_step(HubImageTask, 2, lambda *_: shutil.rmtree(large))
    with pytest.raises(Refused, match="has changed"):
        tune(large, kind=kind, train=WHOLE).run()


def test_copies_and_damage_are_found_and_only_a_jpeg_s_digest_is_of_fewer_pixels(check, large):
    content = (large / "a/0.jpg").read_bytes()
    (large / "a/commented.jpg").write_bytes(content[:2] + b"\xff\xfe\0\4hi" + content[2:])
    (large / "a/cut.jpg").write_bytes(content[:-300])
    whole = images.read(large / "b/1.jpg").rotate(180)
    whole.save(large / "b/turned.bmp")
    checked = check(large, on_bad="skip")
    assert checked.codes == ["duplicate", "unreadable-image"]
    assert "1000x900 pixels" in checked.summary
    pixels = json_sha256([whole.size, hashlib.sha256(whole.tobytes()).hexdigest()])
    assert json_sha256([pixels, "b"]) in checked.digests["train"]
    assert check(large, on_bad="skip", image_size=800, crop=0.9).digests == checked.digests


@pytest.mark.parametrize(
    ("step", "task", "side"),
    [
        ("Resize((224, 224))", {}, 448),
        ("Resize((224, 224))", {"crop": 0.9}, 818),
        ("Resize((600, 500)), transforms.CenterCrop(16)", {"augment": "never"}, 600),
        ("CenterCrop(16)", {}, None),
    ],
)
def test_the_module_and_the_crop_decide_how_small_they_get(tune, module, step, task, side):
    code = (module / "module.py").read_text()
    (module / "module.py").write_text(code.replace("Resize((16, 16))", step))
    assert tune(task=task).run(last="check").task.loader.side == side
