"""Run the model in Paddle: its batches, its loss and its scores."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import paddle

from oarlock.worker import Array, BatchSpec, Context, Field, Tensors

from ..text.windows import SPECIAL_PIECES, Windows, framed, log_softmax, padded
from ..text.word_pieces import IGNORED, Encoded


@dataclass(frozen=True)
class Tagger:
    tokenizer: Any
    max_length: int
    overlap: int
    context: Context | None = None  # of a run, which then keeps a batch that goes wrong
    packed: Any = None  # from `ernie.packed_if_wanted`
    inference: Any = None  # from `ernie.inference_if_wanted`

    @property
    def windows(self) -> Windows:
        return Windows(self.max_length - SPECIAL_PIECES, self.overlap)

    def batch(
        self, model: Any, rows: Sequence[Sequence[int]], labels: Sequence[Sequence[int]] = ()
    ) -> Tensors:
        config, shape = model.config, ("rows", "pieces")
        ids, mask = framed(rows, self.tokenizer)
        targets = [[IGNORED, *row, IGNORED] for row in labels or [[IGNORED] * len(r) for r in rows]]
        spec = BatchSpec(
            {
                "ids": Field("int64", shape, 0, config.vocab_size),
                "mask": Field("int64", shape, 0, 2),
                "labels": Field("int64", shape, 0, model.num_labels, IGNORED),
            },
            longest={"pieces": config.max_position_embeddings},
        )
        batch = {"ids": ids, "mask": mask, "labels": padded(targets, IGNORED)}
        return self.context.hold(spec, **batch) if self.context else spec.hold(batch)[0]

    def logits(self, model: Any, rows: Sequence[Sequence[int]]) -> Any:
        """[row, piece, label], for the rows' own pieces and their padding."""
        return self._logits(model, self.batch(model, rows))

    def infer(self, model: Any, rows: Sequence[Sequence[int]]) -> Array:
        """The logits as an array, with no gradient."""
        with paddle.no_grad():
            if self.inference:
                batch = self.batch(model, rows)
                states = self.inference.states(batch["ids"], batch["mask"])
                return np.asarray(model.classifier(paddle.to_tensor(states)).numpy()[:, 1:-1])
            return np.asarray(self.logits(model, rows).numpy())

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
        """[word, label] for each text."""
        if not model.classifier.weight.numpy().any():  # a new head, which no text can move
            scores = log_softmax(model.classifier.bias.numpy())
            return [np.tile(scores, (len(one.firsts), 1)) for one in texts]
        return self.windows.log_probabilities(texts, partial(self.infer, model), model.num_labels)

    def _logits(self, model: Any, batch: Tensors, needed: Array | None = None) -> Any:
        if self.packed and self.packed.model is model:
            return self.packed.logits(batch, needed)[:, 1:-1]
        ids, mask = paddle.to_tensor(batch["ids"]), paddle.to_tensor(batch["mask"])
        return model(ids, attention_mask=mask)[:, 1:-1]
