"""From texts to answers. An export gets a copy, so this imports neither Paddle nor Oarlock."""

import unicodedata
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from tokenizers import Tokenizer


@dataclass(frozen=True)
class Predictor:
    labels: Sequence[str]
    temperature: float
    logits_of: Callable[[Sequence[str]], Any]  # a row for each text, by Paddle or ONNX Runtime

    def predict(
        self, inputs: Sequence[str], options: Mapping[str, str], output: Path | None = None
    ) -> Iterator[dict[str, Any]]:
        top = top_in(options)
        rows = iter(self.logits_of([text for text in inputs if text.strip()]))
        for text in inputs:
            if text.strip():
                yield {"input": text, **self._answer(next(rows), top)}
            else:
                yield {"input": text, "error": "the text is empty"}

    def _answer(self, logits: Any, top: int) -> dict[str, Any]:
        odds = np.exp((logits - logits.max()) / self.temperature)
        likeliest = np.argsort(-logits, kind="stable")[:top]
        scores = {self.labels[n]: round(float(odds[n] / odds.sum()), 4) for n in likeliest}
        return {"label": self.labels[likeliest[0]], "scores": scores}


def top_in(options: Mapping[str, str]) -> int:
    given = options.get("top", "5")
    if not given.strip().isdecimal() or int(given) < 1:
        raise ValueError(f'top must be a whole number from 1, not "{given}"')
    return int(given)


def load(folder: Path, usage: Any, networks: Mapping[str, Callable[..., Any]]) -> Predictor:
    """The predictor of an export's predict.py."""
    tokenizer = Tokenizer.from_str((folder / "tokenizer.json").read_text("utf-8"))
    tokenizer.enable_truncation(usage["preprocessing"]["max_length"])

    def logits_of(text: str) -> Any:
        valid = unicodedata.normalize("NFC", text).encode(errors="ignore").decode()
        ids = np.array([tokenizer.encode(valid).ids], np.int64)
        inputs = {"input_ids": ids, "attention_mask": np.ones_like(ids)}
        return networks["model"](inputs)["logits"][0]

    temperature = usage["postprocessing"]["temperature"]
    # One text at a time needs no padding, and its 8-bit answer does not depend on the others.
    return Predictor(usage["labels"], temperature, lambda texts: list(map(logits_of, texts)))
