"""Classify image files. An export gets a copy, so this imports neither Paddle nor Oarlock."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any

import numpy as np

from .pixels.decoding import BadImage
from .pixels.steps import Array

_SHOWN_SCORES = 5
_AT_ONCE = 8


@dataclass(frozen=True)
class ImagePredictor:
    labels: Sequence[str]
    network: Callable[[dict[str, Array]], Mapping[str, Array]]  # in Paddle, or in ONNX Runtime
    unfamiliar_below: float | None  # a similarity; an older model has none

    def answers(
        self,
        inputs: Sequence[str],
        loaded: Iterable[Array | BadImage],
        report: Callable[[str, BadImage], None] = lambda *_: None,
    ) -> Iterator[dict[str, Any]]:
        """`loaded` has each input's pixels, or what is wrong with it."""
        pairs = zip(inputs, loaded, strict=True)
        while batch := list(islice(pairs, _AT_ONCE)):
            answers = iter(self._classify([x for _, x in batch if not isinstance(x, BadImage)]))
            for name, pixels in batch:
                if isinstance(pixels, BadImage):
                    report(name, pixels)
                    yield {"input": name, "error": pixels.message}
                else:
                    yield {"input": name, **next(answers)}

    def _classify(self, pixels: list[Array]) -> list[dict[str, Any]]:
        if len({one.shape for one in pixels}) != 1:  # a module need not crop to one size
            return [self._classify([one])[0] for one in pixels]
        outputs = self.network({"pixels": np.stack(pixels)})
        answers = list(map(self._likeliest, outputs["logits"]))
        if self.unfamiliar_below is not None:
            for answer, similarity in zip(answers, outputs["similarity"], strict=True):
                answer["unfamiliar"] = bool(similarity < self.unfamiliar_below)
        return answers

    def _likeliest(self, logits: Array) -> dict[str, Any]:
        odds = np.exp(logits - logits.max())
        best = np.argsort(-logits, kind="stable")[:_SHOWN_SCORES]
        scores = {self.labels[n]: round(float(odds[n] / odds.sum()), 4) for n in best}
        return {"label": self.labels[best[0]], "scores": scores}
