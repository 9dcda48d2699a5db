"""Run the model over texts of any length."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import paddle

from oarlock.worker import Array, BatchSpec, Context, Field, Tensors

from ..text import word_pieces
from ..text.word_pieces import IGNORED, Encoded, Window

_SPECIAL_PIECES = 2  # [CLS] and [SEP]
_PIECES_A_BATCH = 2048


@dataclass(frozen=True)
class Tagger:
    tokenizer: Any
    max_length: int
    overlap: int
    context: Context | None = None  # of a run, which then keeps a batch that goes wrong
    packed: Any = None  # from `ernie.packed_if_wanted`

    def windows(self, encoded: Encoded) -> list[Window]:
        return word_pieces.windows(
            len(encoded.ids), self.max_length - _SPECIAL_PIECES, self.overlap
        )

    def batch(
        self, model: Any, rows: Sequence[Sequence[int]], labels: Sequence[Sequence[int]] = ()
    ) -> Tensors:
        tokenizer, config, shape = self.tokenizer, model.config, ("rows", "pieces")
        framed = [[tokenizer.cls_token_id, *row, tokenizer.sep_token_id] for row in rows]
        targets = [[IGNORED, *row, IGNORED] for row in labels or [[IGNORED] * len(r) for r in rows]]
        spec = BatchSpec(
            {
                "ids": Field("int64", shape, 0, config.vocab_size),
                "mask": Field("int64", shape, 0, 2),
                "labels": Field("int64", shape, 0, model.num_labels, IGNORED),
            },
            longest={"pieces": config.max_position_embeddings},
        )
        batch = {
            "ids": _padded(framed, tokenizer.pad_token_id),
            "mask": _padded([[1] * len(row) for row in framed], 0),
            "labels": _padded(targets, IGNORED),
        }
        return self.context.hold(spec, **batch) if self.context else spec.hold(batch)[0]

    def logits(self, model: Any, rows: Sequence[Sequence[int]]) -> Any:
        """[row, piece, label], for the rows' own pieces and their padding."""
        return self._logits(model, self.batch(model, rows))

    def loss(
        self,
        model: Any,
        rows: Sequence[Sequence[int]],
        labels: Sequence[Sequence[int]],
        outside: float,
    ) -> Any:
        batch = self.batch(model, rows, labels)
        logits = self._logits(model, batch, batch["labels"] != IGNORED)
        targets = paddle.to_tensor(batch["labels"][:, 1:-1])
        each = paddle.nn.functional.cross_entropy(logits, targets, reduction="none")
        weights = (targets > 0).astype("float32") + outside * (targets == 0).astype("float32")
        return (each.reshape(targets.shape) * weights).sum() / weights.sum().clip(min=1e-6)

    def log_probabilities(self, model: Any, texts: Sequence[Encoded]) -> list[Array]:
        """[word, label] for each text. Each word is scored once, where it has the most context."""
        if not model.classifier.weight.numpy().any():  # a new head, which no text can move
            scores = paddle.nn.functional.log_softmax(model.classifier.bias).numpy()
            return [np.tile(scores, (len(one.firsts), 1)) for one in texts]
        results = [np.zeros((len(one.ids), model.num_labels), np.float32) for one in texts]
        for batch in self.batches(texts):
            rows = [texts[number].ids[window.start : window.end] for number, window in batch]
            scores = paddle.nn.functional.log_softmax(self.logits(model, rows)).numpy()
            for row, (number, window) in zip(scores, batch, strict=True):
                own = row[window.own_start - window.start : window.own_end - window.start]
                results[number][window.own_start : window.own_end] = own
        return [scores[one.firsts] for scores, one in zip(results, texts, strict=True)]

    def batches(self, texts: Sequence[Encoded]) -> list[list[tuple[int, Window]]]:
        """All the windows, each with its text's number, batched by length."""
        work = [
            (number, window) for number, one in enumerate(texts) for window in self.windows(one)
        ]
        batches: list[list[tuple[int, Window]]] = [[]]
        for number, window in sorted(work, key=lambda one: one[1].end - one[1].start):
            if (
                batches[-1]
                and (len(batches[-1]) + 1) * (window.end - window.start) > _PIECES_A_BATCH
            ):
                batches.append([])
            batches[-1].append((number, window))
        return list(filter(None, batches))

    def _logits(self, model: Any, batch: Tensors, needed: Array | None = None) -> Any:
        if self.packed and self.packed.model is model:
            return self.packed.logits(batch, needed)[:, 1:-1]
        ids, mask = paddle.to_tensor(batch["ids"]), paddle.to_tensor(batch["mask"])
        return model(ids, attention_mask=mask)[:, 1:-1]


def _padded(rows: Sequence[Sequence[int]], filler: int) -> list[list[int]]:
    width = max(map(len, rows))
    return [[*row, *[filler] * (width - len(row))] for row in rows]
