"""Score texts of any length, through overlapping windows of their pieces."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .word_pieces import Encoded

SPECIAL_PIECES = 2  # [CLS] and [SEP]
_PIECES_A_BATCH = 2048

Rows = Sequence[Sequence[int]]


@dataclass(frozen=True)
class Window:
    start: int
    end: int
    # The pieces that this window answers for: those that no other sees with more context.
    own_start: int
    own_end: int


@dataclass(frozen=True)
class Windows:
    size: int  # in pieces, without the special ones
    overlap: int

    @property
    def step(self) -> int:
        return self.size - min(self.overlap, self.size // 2)

    def over(self, length: int) -> list[Window]:
        """Windows whose own parts cover 0 to `length` exactly once."""
        size = self.size
        starts = [*range(0, length - size, self.step), max(0, length - size)]
        middles = [(later + earlier + size) // 2 for earlier, later in pairwise(starts)]
        bounds = [0, *middles, length]
        return [
            Window(start, min(length, start + size), bounds[number], bounds[number + 1])
            for number, start in enumerate(starts)
        ]

    def batches(self, texts: Sequence[Encoded]) -> list[list[tuple[int, Window]]]:
        """All the windows, each with its text's number, batched by length."""
        work = [(n, window) for n, one in enumerate(texts) for window in self.over(len(one.ids))]
        batches: list[list[tuple[int, Window]]] = [[]]
        for number, window in sorted(work, key=lambda one: one[1].end - one[1].start):
            if (len(batches[-1]) + 1) * (window.end - window.start) > _PIECES_A_BATCH:
                batches.append([])
            batches[-1].append((number, window))
        return list(filter(None, batches))

    def log_probabilities(
        self, texts: Sequence[Encoded], logits_of: Callable[[Rows], NDArray[Any]], labels: int
    ) -> list[NDArray[Any]]:
        """[word, label] for each text. Each word is scored once, where it has the most context.

        `logits_of` gives [row, piece, label], from each row's first piece on.
        """
        results = [np.zeros((len(one.ids), labels), np.float32) for one in texts]
        for batch in self.batches(texts):
            rows = [texts[number].ids[window.start : window.end] for number, window in batch]
            for row, (number, window) in zip(logits_of(rows), batch, strict=True):
                own = row[window.own_start - window.start : window.own_end - window.start]
                results[number][window.own_start : window.own_end] = own
        return [log_softmax(logits[one.firsts]) for logits, one in zip(results, texts, strict=True)]


def framed(rows: Rows, tokenizer: Any) -> tuple[list[list[int]], list[list[int]]]:
    """The ids with [CLS], [SEP] and padding, and the attention mask."""
    ids = [[tokenizer.cls_token_id, *row, tokenizer.sep_token_id] for row in rows]
    return padded(ids, tokenizer.pad_token_id), padded([[1] * len(row) for row in ids], 0)


def padded(rows: Rows, filler: int) -> list[list[int]]:
    width = max(map(len, rows))
    return [[*row, *[filler] * (width - len(row))] for row in rows]


def log_softmax(logits: NDArray[Any]) -> NDArray[Any]:
    shifted = logits - logits.max(axis=-1, keepdims=True)
    return np.asarray(shifted - np.log(np.exp(shifted).sum(axis=-1, keepdims=True)))
