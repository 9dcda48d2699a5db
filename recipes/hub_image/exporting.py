"""The classifier as a network from pixels to scores, and what must be done around it."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import paddle
from PIL import Image

from oarlock.worker import Array, Context, Export, Field, Network, warning

from .data.names import LABEL_LIST
from .model import preprocessing
from .pixels import images
from .prediction import ImagePredictor

_BESIDE = (LABEL_LIST, "NOTICE", "LICENSE")
_DECODING = (
    "Decode the file with Pillow, turn it upright by its EXIF orientation, lay anything "
    "transparent on white, and take it as 8-bit RGB. Follow the steps, and stack the results as "
    "float32."
)
_REDUCING = (
    "Training scaled an image down to a shorter side of reduce_to, if it had twice that or more: "
    "by draft(None, (reduce_to, reduce_to)) before decoding, and then by resize with "
    "Image.Resampling.BICUBIC and reducing_gap=2, to the file's own proportions, rounded. Do so "
    "before the steps to get the very same pixels."
)
_AFTER = "Each of labels has the softmax of its logit as its score. The highest is the answer."
_MARK = "An image is unlike the training data if its similarity is below unfamiliar_below."


class ExportedClassifier(paddle.nn.Layer):  # type: ignore[misc]
    def __init__(self, predictor: ImagePredictor) -> None:
        super().__init__()
        self.model, self.classifier = predictor.classifier.model, predictor.classifier
        self.familiarity = predictor.familiarity

    def forward(self, pixels: Any) -> Any:
        with self.classifier.head_inputs() as seen:
            output = self.model(pixels)
        logits = paddle.flatten(output[0] if isinstance(output, tuple) else output, 1)
        return (logits, self.familiarity.similarity(seen[0])) if self.familiarity else logits


def declare(folder: Path, probes: Sequence[Array], context: Context) -> Export:
    predictor = ImagePredictor(folder, context)
    classifier = predictor.classifier
    # Others than the data's own proportions show whether the module crops all to one size.
    pictures = [Image.fromarray(one) for one in (*probes, *images.patterns())]
    pixels = classifier.pixels(pictures)
    is_one_size = len({one.shape for one in pixels}) == 1
    own = pixels[: len(probes)] if is_one_size else pixels
    cases = {f"image {number}": {"pixels": one[None]} for number, one in enumerate(own, 1)}
    alike = [one for one in own if one.shape == own[0].shape]
    cases["the images together"] = {"pixels": np.stack([*alike, own[0][:, :, ::-1]])}

    outputs = {"logits": Field("float32", ("images", len(predictor.labels)))}
    after: dict[str, Any] = {"rules": [_AFTER]}
    if predictor.familiarity:
        outputs["similarity"] = Field("float32", ("images",))
        after = {"rules": [_AFTER, _MARK], "unfamiliar_below": predictor.familiarity.threshold}
    shape = own[0].shape if is_one_size else (len(own[0]), "height", "width")
    network = Network(
        ExportedClassifier(predictor),
        inputs={"pixels": Field("float32", ("images", *shape))},
        outputs=outputs,
        cases=cases,
        reference=lambda inputs: predictor.outputs(inputs["pixels"]),
        scores="logits",
    )
    files = {name: folder / name for name in _BESIDE if (folder / name).is_file()}
    before: dict[str, Any] = {"rules": [_DECODING]}
    if side := predictor.loader.side:
        before = {"rules": [_DECODING, _REDUCING], "reduce_to": side}
    before["steps"] = preprocessing.steps_of(classifier, pictures)
    if before["steps"] is None:
        files["module.py"] = folder / "module.py"
        before["rules"].append("In place of steps, give module.py's transforms float32 BGR.")
        message = "the module prepares its images in a way of its own, which export.json cannot say"
        fix = "Do what `transforms` in the exported module.py does to a BGR array."
        context.report(warning("own-preprocessing", message, fix, files["module.py"]))
    usage = {"labels": predictor.labels, "preprocessing": before, "postprocessing": after}
    return Export(classifier.model, [network], files, usage)
