"""Load a delivered module in Paddle, for predicting and exporting."""

from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import paddle
from PIL import Image

from oarlock.worker import Array, Context, Tensors, error, load_weights

from ..pixels import images
from ..pixels.decoding import BadImage
from ..prediction import ImagePredictor
from . import familiarity, hub_module
from .classifier import Classifier
from .loading import ImageLoader


def load(folder: Path, context: Context) -> "Delivered":
    """It is loaded once, and kept for later calls."""
    return context.load_once(folder, partial(Delivered, folder, context))


class Delivered:
    def __init__(self, folder: Path, context: Context) -> None:
        self._context = context
        module = hub_module.read(folder, context, quiet=True)
        self.labels, self.familiarity = module.labels, familiarity.read(folder)
        head = self.familiarity.head if self.familiarity else ""
        self.classifier = Classifier(module.construct(module.labels), head)
        load_weights(self.classifier.model, module.weights)
        self.classifier.model.eval()
        self.loader = ImageLoader(self.classifier, context, images.read)

    def predict(self, inputs: Sequence[str]) -> Iterator[dict[str, Any]]:
        threshold = self.familiarity.threshold if self.familiarity else None
        begun = self._context.map_ahead(self._begin, inputs)
        loaded = (one if isinstance(one, BadImage) else self.loader.finish(one) for one in begun)
        predictor = ImagePredictor(self.labels, self.outputs, threshold)
        return predictor.answers(inputs, loaded, self._report)

    def outputs(self, inputs: Tensors) -> Tensors:
        """The logits, and the similarity to the training data if the model knows that."""
        with paddle.no_grad(), self.classifier.head_inputs() as seen:
            outputs = {"logits": self.classifier.logits_of(inputs["pixels"])}
            if self.familiarity:
                outputs["similarity"] = self.familiarity.similarity(seen[0])
        return {name: one.numpy() for name, one in outputs.items()}

    def _begin(self, name: str) -> Array | Image.Image | BadImage:
        try:
            return self.loader.begin(self._context.working_dir / name)
        except BadImage as bad:
            return bad

    def _report(self, name: str, bad: BadImage) -> None:
        file = self._context.working_dir / name
        self._context.report(error(bad.code, bad.message, bad.fix, file))
