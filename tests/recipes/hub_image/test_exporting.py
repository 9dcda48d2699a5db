import json
import shutil

import numpy as np
import pytest
from PIL import Image

from oarlock.worker import Refused
from oarlock.worker.exporting import script_verifying
from recipes.hub_image.model import preprocessing
from recipes.hub_image.model.delivered import Delivered
from recipes.hub_image.pixels import images
from tests.support.exports import exported, measured, predicted

STEPS = "[transforms.Resize((16, 16)), transforms.Normalize([0.5] * 3, [0.25] * 3)]"
OFFICIAL = (
    "[transforms.Resize((23, 20)), transforms.CenterCrop(16),"
    " transforms.Normalize([0.485, 0.456, 0.406], [0.229, 0.224, 0.225])]"
)


def rewrite(module, *changes):
    code = (module / "module.py").read_text()
    for old, new in changes:
        assert old in code
        code = code.replace(old, new)
    (module / "module.py").write_text(code)


@pytest.mark.parametrize("is_rgb", [True, False])
def test_the_steps_are_the_module_s_own(tune, module, is_rgb):
    rewrite(module, (STEPS, OFFICIAL), ("to_rgb=True", f"to_rgb={is_rgb}"))
    classifier = Delivered(module, tune().context).classifier
    steps = preprocessing.steps_of(classifier, [Image.fromarray(one) for one in images.patterns()])
    names = ["bgr", "opencv_resize", "crop_centre", "normalise", "channels_first"]
    assert [step["step"] for step in steps] == names[is_rgb:]
    assert (steps[-4]["width"], steps[-4]["height"]) == (23, 20)


@pytest.mark.parametrize(
    "change",
    [
        ("(image).astype", "(image[:, :, ::-1].copy()).astype"),
        ("transforms.Resize((16, 16))", "lambda x: x[:16, :16]"),
        ("transforms.Compose(steps, to_rgb=True)(image)", "image[:16, :16].transpose(2, 0, 1)"),
    ],
)
def test_steps_that_would_not_give_the_module_s_pixels_are_not_stated(tune, module, change):
    rewrite(module, change)
    run = tune()
    export = run.task.export(module, images.patterns())
    assert (export.usage["preprocessing"]["steps"], "module.py" in export.files) == (None, True)
    assert run.finding("own-preprocessing").severity == "warning"


def test_a_module_that_keeps_proportions_gets_free_sizes(tune, module):
    rewrite(module, ("Resize((16, 16))", "ResizeByLong(16)"))
    export = tune().task.export(module, images.patterns())
    assert export.networks[0].inputs["pixels"].dimensions == ("images", 3, "height", "width")
    assert export.usage["preprocessing"]["steps"][0]["step"] == "opencv_resize_longer"


def test_the_script_answers_as_predict_does(tune, module, photos, tmp_path):
    rewrite(module, (STEPS, OFFICIAL))
    run, folder = tune(train={"max_steps": 4}).run(), tmp_path / "export"
    shutil.rmtree(photos)
    described = exported(run, folder)
    assert (list(measured(described)), described["verification"]["inputs"]) == (
        ["paddle", "onnx"],
        "held out",
    )
    assert "photo" not in json.dumps(described)
    tried = {one["name"] for one in described["script"]["cases"]}
    assert {"image 1", "large and rotated", "transparent"} <= tried
    assert "opencv-python-headless==" in (folder / "requirements.txt").read_text()

    (new := tmp_path / "new").mkdir()
    picture, exif = Image.fromarray(images.patterns()[0] // np.uint8([1, 2, 4])), Image.Exif()
    exif[274] = 8
    picture.resize((1604, 1200)).save(new / "a.JPG", exif=exif)
    picture.convert("P").save(new / "b.png", transparency=0)
    (new / "c.jpg").write_bytes((new / "a.JPG").read_bytes()[:2000])
    expected = list(run.task.predict(run.context.run.model, sorted(map(str, new.iterdir())), new))
    (new / "notes.txt").write_text("not an image")
    status, answers, _ = predicted(folder, new)
    assert (status, script_verifying.difference(expected, answers) < 2e-4) == (3, True)
    assert (answers[0]["unfamiliar"], "cut short" in answers[2]["error"]) == (True, True)
    assert max(answers[0]["scores"].values()) < 0.999  # else any pixels would do


@pytest.mark.long
def test_convolutions_are_quantised_on_the_training_images(tune, tmp_path):
    import onnx

    run, folder = tune(train={"max_steps": 20}).run(), tmp_path / "export"
    int8 = exported(run, folder, "onnx", int8="yes")["int8"]
    assert int8["int8"]["score"] == int8["float"]["score"] == run.results()["dev/accuracy"]
    graph = onnx.load(folder / "model.int8.onnx").graph
    makers = {node.output[0]: node.op_type for node in graph.node}
    convolutions = [node for node in graph.node if node.op_type == "Conv"]
    assert {makers[name] for node in convolutions for name in node.input} == {"DequantizeLinear"}


@pytest.mark.long
def test_a_module_with_its_own_transforms_gets_no_script_and_is_told_why(tune, module, tmp_path):
    rewrite(module, ("transforms.Resize((16, 16))", "lambda x: x[:16, :16]"))
    run = tune(train={"max_steps": 1}).run()
    with pytest.raises(Refused, match="own `transforms` run only with PaddleHub"):
        exported(run, tmp_path / "8 bits", int8="yes")
    described = exported(run, tmp_path / "export", "onnx")
    assert (described["script"], "predict.py" in described["files"]) == (None, False)
    assert "own `transforms` run only with PaddleHub" in run.finding("no-script").message
