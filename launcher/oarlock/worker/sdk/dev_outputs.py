"""What a model gave on the dev split during training, which `assess` need not compute again."""

import json
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np

from oarlock.worker.weights.tensors import Array, Tensors

from .scores import Mean, Scores, Share

_SCORES = "scores"


@dataclass(frozen=True)
class _Scoring:
    model: object
    items: Sequence[object]
    outputs: Tensors


class DevOutputs:
    """Outside `using`, and for another model or other items, everything is computed."""

    def __init__(self) -> None:
        self._scoring: _Scoring | None = None

    @contextmanager
    def using(self, outputs: Tensors, model: object, items: Sequence[object]) -> Iterator[None]:
        """`outputs` are those of the model's present weights. What they lack is added to them."""
        self._scoring = _Scoring(model, items, outputs)
        try:
            yield
        finally:
            self._scoring = None

    def array(
        self, name: str, model: object, items: Sequence[object], compute: Callable[[], Array]
    ) -> Array:
        outputs, key = self._outputs_of(model, items), f"arrays/{name}"
        if key not in outputs:
            outputs[key] = compute()
        return np.array(outputs[key])  # the caller may change it

    def scores(
        self, model: object, items: Sequence[object], compute: Callable[[], Mapping[str, float]]
    ) -> Mapping[str, float]:
        outputs = self._outputs_of(model, items)
        if _SCORES in outputs:
            return _decoded(outputs[_SCORES])
        scores = compute()
        outputs[_SCORES] = _encoded(scores)
        return scores

    def _outputs_of(self, model: object, items: Sequence[object]) -> Tensors:
        now = self._scoring
        if now and model is now.model and list(map(id, items)) == list(map(id, now.items)):
            return now.outputs
        return {}


def _encoded(scores: Mapping[str, float]) -> Array:
    """As the bytes of JSON, which fit into a checkpoint."""
    parts = None
    if isinstance(scores, Scores):
        parts = {
            name: [{key: float(value) for key, value in vars(one).items()} for one in each]
            for name, each in scores.by_example.items()
        }
    values = {name: float(value) for name, value in scores.items()}
    return np.frombuffer(json.dumps([values, parts]).encode(), np.uint8)


def _decoded(stored: Array) -> Mapping[str, float]:
    values, parts = json.loads(stored.tobytes())
    if parts is None:
        return dict(values)
    scores = Scores({})
    scores.update(values)
    scores.by_example = {
        name: [Share(**one) if "hits" in one else Mean(**one) for one in each]
        for name, each in parts.items()
    }
    return scores
