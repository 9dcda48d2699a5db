"""Declare the classifier's export: its network, its script, and how an 8-bit model is scored."""

from collections.abc import Sequence
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np
import paddle
from PIL import ExifTags, Image

from oarlock.worker import Array, Context, Example, Export, Field, Int8, Network, Script, warning

from . import from_export
from .data.dataset import Photo
from .data.names import LABEL_LIST
from .model import delivered, preprocessing
from .pixels import images
from .pixels.steps import Step

_BESIDE = (LABEL_LIST, "NOTICE", "LICENSE")
_RULES = ["predict.py does this. See from_export.py in the recipe's folder beside it."]
_OWN_RULES = [
    "Decode the file, turn it upright by its EXIF orientation, and lay anything transparent on "
    "white. In place of steps, give module.py's transforms float32 BGR."
]
_SOFTMAX = ["Each of labels has the softmax of its logit as its score. The highest is the answer."]


class ExportedClassifier(paddle.nn.Layer):  # type: ignore[misc]
    def __init__(self, module: delivered.Delivered) -> None:
        super().__init__()
        self.model, self.classifier = module.classifier.model, module.classifier
        self.familiarity = module.familiarity

    def forward(self, pixels: Any) -> Any:
        with self.classifier.head_inputs() as seen:
            output = self.model(pixels)
        logits = paddle.flatten(output[0] if isinstance(output, tuple) else output, 1)
        return (logits, self.familiarity.similarity(seen[0])) if self.familiarity else logits


def declare(folder: Path, probes: Sequence[Array], context: Context) -> Export:
    module = delivered.load(folder, context)
    classifier = module.classifier
    # Others than the data's own proportions show whether the module crops all to one size.
    pictures = [Image.fromarray(one) for one in (*probes, *images.patterns())]
    pixels = classifier.pixels(pictures)
    is_one_size = len({one.shape for one in pixels}) == 1
    own = pixels[: len(probes)] if is_one_size else pixels
    cases = {f"image {number}": {"pixels": one[None]} for number, one in enumerate(own, 1)}
    alike = [one for one in own if one.shape == own[0].shape]
    cases["the images together"] = {"pixels": np.stack([*alike, own[0][:, :, ::-1]])}

    outputs = {"logits": Field("float32", ("images", len(module.labels)))}
    after: dict[str, Any] = {"rules": _SOFTMAX}
    if module.familiarity:
        outputs["similarity"] = Field("float32", ("images",))
        after["unfamiliar_below"] = module.familiarity.threshold
    shape = own[0].shape if is_one_size else (len(own[0]), "height", "width")
    network = Network(
        ExportedClassifier(module),
        inputs={"pixels": Field("float32", ("images", *shape))},
        outputs=outputs,
        cases=cases,
        reference=lambda inputs: list(module.outputs(inputs).values()),
        scores="logits",
        quantisation="dynamic" if classifier.is_transformer else "static",
    )
    files = {name: folder / name for name in _BESIDE if (folder / name).is_file()}
    steps = preprocessing.steps_of(classifier, pictures)
    before: dict[str, Any] = {"rules": _RULES if steps else _OWN_RULES, "steps": steps}
    if side := module.loader.side:
        before["reduce_to"] = side
    usage = {"labels": module.labels, "preprocessing": before, "postprocessing": after}
    if steps:
        script = _script(steps, _write_cases(pictures[: len(probes)], side, context.scratch()))
        return Export(classifier.model, [network], files, usage, script)
    files["module.py"] = folder / "module.py"
    message = "the module prepares its images in a way of its own, which export.json cannot say"
    fix = "Do what `transforms` in the exported module.py does to a BGR array."
    context.report(warning("own-preprocessing", message, fix, files["module.py"]))
    why = "the module's own `transforms` run only with PaddleHub"
    return Export(classifier.model, [network], files, usage, why_no_script=why)


def _script(steps: Sequence[Step], cases: dict[str, str]) -> Script:
    needs_opencv = any(step["step"].startswith("opencv") for step in steps)
    return Script(
        from_export.load,
        cases,
        requirements=["pillow", *["opencv-python-headless"] * needs_opencv],
        int8=Int8("accuracy", lambda example: str(example.item.file), _accuracy),
    )


def _accuracy(examples: Sequence[Example[Photo]], answers: Sequence[dict[str, Any]]) -> float:
    pairs = zip(examples, answers, strict=True)
    return fmean(answer.get("label") == example.item.label for example, answer in pairs)


def _write_cases(pictures: Sequence[Image.Image], side: int | None, folder: Path) -> dict[str, str]:
    """Save the held-out pictures, and the first also in each form that decoding treats apart."""
    cases: dict[str, str] = {}

    def save(name: str, picture: Image.Image, suffix: str, **settings: Any) -> None:
        cases[name] = str(folder / f"{len(cases)}.{suffix}")
        picture.save(cases[name], **settings)

    for number, picture in enumerate(pictures, 1):
        save(f"image {number}", picture, "png")
    first, exif = pictures[0], Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    sideways, large = first.transpose(Image.Transpose.ROTATE_90), 4 * (side or images.USUAL_SIDE)
    save("rotated by its EXIF tag", sideways, "jpg", exif=exif)
    save("large and rotated", sideways.resize((large, large * 4 // 3)), "jpg", exif=exif)
    fading = first.convert("RGBA")
    fading.putalpha(Image.linear_gradient("L").resize(first.size))
    save("transparent", fading, "png")
    save("16-bit grey", Image.fromarray(np.asarray(first.convert("L"), np.uint16) * 257), "png")
    save("CMYK", first.convert("CMYK"), "jpg")
    cases["a missing file"] = str(folder / "missing.jpg")
    return cases
