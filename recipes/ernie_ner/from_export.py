"""The tagger in an export: `tokenizers` and ONNX Runtime take the place of PaddleNLP."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from tokenizers import Tokenizer

from .model.calibration import Calibration
from .prediction import EntityPredictor
from .text.windows import Rows, Windows, framed


class JsonTokenizer:
    """A tokenizer.json, with the few names of PaddleNLP's tokenizer that the recipe uses."""

    def __init__(self, file: Path) -> None:
        self._tokenizer = Tokenizer.from_str(file.read_text("utf-8"))
        special = self.convert_tokens_to_ids(["[CLS]", "[SEP]", "[PAD]", "[UNK]"])
        self.cls_token_id, self.sep_token_id, self.pad_token_id, self.unk_token_id = special

    def tokenize(self, text: str) -> list[str]:
        valid = text.encode("utf-8", "ignore").decode()  # without halves of surrogate pairs
        return list(self._tokenizer.encode(valid, add_special_tokens=False).tokens)

    def convert_tokens_to_ids(self, tokens: list[str]) -> list[int]:
        return list(map(self._tokenizer.token_to_id, tokens))


def load(folder: Path, usage: Any, networks: Mapping[str, Callable[..., Any]]) -> EntityPredictor:
    tokenizer, before = JsonTokenizer(folder / "tokenizer.json"), usage["preprocessing"]

    def logits_of(rows: Rows) -> NDArray[Any]:
        ids, mask = (np.array(one, np.int64) for one in framed(rows, tokenizer))
        logits = networks["model"]({"input_ids": ids, "attention_mask": mask})["logits"]
        return np.asarray(logits[:, 1:])  # without [CLS]

    return EntityPredictor(
        usage["labels"],
        tokenizer,
        before["by_character"],
        before["by_digit"],
        Windows(before["window"], overlap=before["window"] - before["step"]),
        logits_of,
        Calibration(**usage["postprocessing"]["calibration"]),
    )
