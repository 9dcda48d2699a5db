import json
import re
import shutil

import numpy as np
import pytest
from PIL import Image

from recipes.hub_image.model import preprocessing
from recipes.hub_image.pixels import images
from recipes.hub_image.prediction import ImagePredictor
from tests.support import ROOT
from tests.support.exports import exported, measured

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
    classifier = ImagePredictor(module, tune().context).classifier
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


def test_the_manual_s_lines_answer_as_predict_does(tune, module, photos, tmp_path, monkeypatch):
    rewrite(module, (STEPS, OFFICIAL))
    run = tune(train={"max_steps": 4}).run()
    shutil.rmtree(photos)
    described = exported(run, tmp_path / "export")
    assert (list(measured(described)), described["verification"]["inputs"]) == (
        ["paddle", "onnx"],
        "held out",
    )
    assert "photo" not in json.dumps(described)
    monkeypatch.chdir(tmp_path)
    Image.fromarray(images.patterns()[0] // np.uint8([1, 2, 4])).save("photo.jpg")
    manual, found = (ROOT / "docs/exports.md").read_text("utf-8"), {}
    exec(re.search(r"```python\n(.*?)```", manual, re.DOTALL)[1], found)
    (answer,) = run.task.predict(run.context.run.model, ["photo.jpg"], tmp_path)
    assert found["scores"] == pytest.approx(answer["scores"], abs=1e-4)
    assert (found["unfamiliar"], answer["unfamiliar"]) == (True, True)
    assert max(answer["scores"].values()) < 0.999  # else any pixels would do
    exif = Image.Exif()
    exif[274] = 6
    Image.fromarray(np.tile(images.patterns()[0], (4, 4, 1))).save("photo.jpg", exif=exif)
    exec(re.search(r"```python\n(.*?)```", manual, re.DOTALL)[1], found)
    assert np.array_equal(found["photo"], images.read(tmp_path / "photo.jpg", images.USUAL_SIDE))
