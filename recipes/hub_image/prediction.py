"""Classify image files with a delivered module."""

from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import paddle
from PIL import Image

from oarlock.worker import Array, BadRecord, Context, error, load_weights

from . import scoring
from .model import familiarity, hub_module
from .model.classifier import Classifier
from .model.loading import ImageLoader
from .pixels import images

_SHOWN_SCORES = 5
_AT_ONCE = 8


class ImagePredictor:
    """A delivered module with its labels, for predicting and exporting."""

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
        begun = self._context.map_ahead(self._begin, inputs)
        for start in range(0, len(inputs), _AT_ONCE):
            texts = inputs[start : start + _AT_ONCE]
            read = list(islice(begun, len(texts)))
            pixels = [self.loader.finish(one) for one in read if not isinstance(one, BadRecord)]
            answers = iter(self._answers(pixels))
            for text, one in zip(texts, read, strict=True):
                if isinstance(one, BadRecord):
                    file = self._context.working_dir / text
                    self._context.report(error(one.code, one.message, one.fix, file))
                    yield {"input": text, "error": one.message}
                else:
                    yield {"input": text, **next(answers)}

    def _begin(self, text: str) -> Array | Image.Image | BadRecord:
        try:
            return self.loader.begin(self._context.working_dir / text)
        except BadRecord as bad:
            return bad

    def outputs(self, pixels: Array) -> list[Array]:
        """The logits, and the similarity to the training data if the model knows that."""
        with paddle.no_grad(), self.classifier.head_inputs() as seen:
            outputs = [self.classifier.logits_of(pixels)]
            if self.familiarity:
                outputs.append(self.familiarity.similarity(seen[0]))
        return [one.numpy() for one in outputs]

    def _answers(self, pixels: list[Array]) -> list[dict[str, Any]]:
        if len({one.shape for one in pixels}) != 1:  # a module need not crop to one size
            return [self._answers([one])[0] for one in pixels]
        outputs = self.outputs(np.stack(pixels))
        answers = [self._prediction(one) for one in np.exp(scoring.log_softmax(outputs[0]))]
        if self.familiarity:
            for answer, similarity in zip(answers, outputs[1], strict=True):
                answer["unfamiliar"] = bool(similarity < self.familiarity.threshold)
        return answers

    def _prediction(self, probabilities: Array) -> dict[str, Any]:
        likeliest = np.argsort(-probabilities, kind="stable")[:_SHOWN_SCORES]
        scores = {self.labels[n]: round(float(probabilities[n]), 4) for n in likeliest}
        return {"label": self.labels[likeliest[0]], "scores": scores}
