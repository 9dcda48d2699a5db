"""Find entities in raw text. An export gets a copy, so this imports neither Paddle nor Oarlock."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from numpy.typing import NDArray

from .model.calibration import Calibration, candidates
from .text import tags, word_pieces
from .text.windows import Rows, Windows
from .text.words import composed, word_offsets


@dataclass(frozen=True)
class EntityPredictor:
    labels: Sequence[str]
    tokenizer: Any
    by_character: bool
    by_digit: bool
    windows: Windows
    logits_of: Callable[[Rows], NDArray[Any]]  # Paddle's, or ONNX Runtime's
    calibration: Calibration

    def predict(
        self, texts: Sequence[str], options: Mapping[str, str], output: Path | None = None
    ) -> Iterator[dict[str, Any]]:
        types, calibration = tags.types_of(self.labels), self.calibration
        if (threshold := threshold_in(options)) is not None:
            calibration = replace(calibration, threshold=threshold)
        read = list(map(self.encode, texts))
        with_words = [encoded for words, encoded in read if words]
        scored = iter(self.windows.log_probabilities(with_words, self.logits_of, len(self.labels)))
        for text, (words, encoded) in zip(texts, read, strict=True):
            found = candidates(next(scored), encoded.owners, types) if words else {}
            entities = []
            for span, score in calibration.kept(found).items():
                start, end = words[span.start][0], words[span.end - 1][1]
                place = {"start": start, "end": end, "label": span.label}
                entities.append({**place, "text": text[start:end], "score": score})
            yield {"input": text, "entities": entities}

    def encode(self, text: str) -> tuple[list[tuple[int, int]], word_pieces.Encoded]:
        """The start and end of each word, and the words' pieces."""
        offsets = list(word_offsets(text, by_character=self.by_character, by_digit=self.by_digit))
        words = [composed(text[start:end]) for start, end in offsets]
        return offsets, word_pieces.encode(words, self.tokenizer)


def threshold_in(options: Mapping[str, str]) -> float | None:
    if (given := options.get("threshold")) is None:
        return None
    try:
        threshold = float(given)
    except ValueError:
        threshold = math.nan
    if not 0 <= threshold <= 1:
        raise ValueError(f'threshold must be a number from 0 to 1, not "{given}"')
    return threshold
