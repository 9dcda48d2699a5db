"""Find entities in raw text with a delivered model."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import paddle

from oarlock.worker import Context, Refused, ernie, error, load_weights, read_json

from .model import calibration, checkpoint
from .model.calibration import Calibration
from .model.tagger import Tagger
from .text import tags, word_pieces
from .text.words import composed, word_offsets

SETTINGS_FILE = "oarlock.json"


class EntityPredictor:
    """A delivered model with its tokenizer, for predicting and exporting."""

    def __init__(self, folder: Path, context: Context) -> None:
        self.settings = read_json(folder / SETTINGS_FILE)
        self.cuts = {key: self.settings.get(key, False) for key in ("by_character", "by_digit")}
        tuned = checkpoint.read("", folder, context.report)
        if "classifier.weight" not in tuned.tensors:  # as a base it would get a new one
            message = "the model has no head: classifier.weight is missing"
            raise Refused(error("missing-tensor", message, "Restore the folder.", tuned.files[0]))
        loaded = ernie.load(tuned, checkpoint.ARCHITECTURE, tuned.labels, lambda _: None)
        self.model, self.labels = loaded.model, tuned.labels
        load_weights(self.model, loaded.weights)
        self.model.eval()
        windows = self.settings["max_length"], self.settings["overlap"]
        self.tagger = Tagger(loaded.tokenizer, *windows)
        self.calibration = Calibration(**self.settings.get("calibration", {}))
        context.report(*self.calibration.findings())

    def predict(
        self, texts: Sequence[str], threshold: float | None = None
    ) -> Iterator[dict[str, Any]]:
        types, used = tags.types_of(self.labels), self.calibration
        if threshold is not None:
            used = replace(used, threshold=threshold)
        offsets = [list(word_offsets(text, **self.cuts)) for text in texts]
        encoded = {
            number: word_pieces.encode(
                [composed(texts[number][start:end]) for start, end in words], self.tagger.tokenizer
            )
            for number, words in enumerate(offsets)
            if words
        }
        with paddle.no_grad():
            scored = self.tagger.log_probabilities(self.model, list(encoded.values()))
        found = {
            number: used.kept(calibration.candidates(scores, one.owners, types))
            for (number, one), scores in zip(encoded.items(), scored, strict=True)
        }
        for number, (text, words) in enumerate(zip(texts, offsets, strict=True)):
            entities = []
            for span, score in found.get(number, {}).items():
                start, end = words[span.start][0], words[span.end - 1][1]
                place = {"start": start, "end": end, "label": span.label}
                entities.append({**place, "text": text[start:end], "score": score})
            yield {"input": text, "entities": entities}


def threshold_in(options: Mapping[str, str]) -> float | None:
    if (given := options.get("threshold")) is None:
        return None
    try:
        threshold = float(given)
    except ValueError:
        threshold = math.nan
    if not 0 <= threshold <= 1:
        message = f'threshold must be a number from 0 to 1, not "{given}"'
        fix = "For example, threshold=0.8 keeps the entities whose score is 0.8 or more."
        raise Refused(error("bad-option", message, fix))
    return threshold
