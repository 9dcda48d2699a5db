"""The classifier in an export: plain steps and ONNX Runtime take the place of PaddleHub."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from .pixels import decoding, steps
from .pixels.decoding import BadImage
from .prediction import ImagePredictor


@dataclass(frozen=True)
class FileClassifier:
    predictor: ImagePredictor
    preprocessing: Mapping[str, Any]

    def predict(
        self, inputs: Sequence[str], options: Mapping[str, str], output: Path
    ) -> Iterator[dict[str, Any]]:
        return self.predictor.answers(inputs, map(self._pixels, inputs))

    def _pixels(self, name: str) -> steps.Array | BadImage:
        try:
            picture = decoding.read(Path(name), self.preprocessing.get("reduce_to"))
        except BadImage as bad:
            return bad
        return steps.apply(self.preprocessing["steps"], picture)


def load(folder: Path, usage: Any, networks: Mapping[str, Callable[..., Any]]) -> FileClassifier:
    threshold = usage["postprocessing"].get("unfamiliar_below")
    predictor = ImagePredictor(usage["labels"], networks["model"], threshold)
    return FileClassifier(predictor, usage["preprocessing"])
