"""Run a trained ERNIE's encoder on a CPU with the fast operators. This module imports Paddle."""

from typing import Any

import numpy as np
import paddle

from oarlock.worker import operators
from oarlock.worker.weights.tensors import Array


class Inference:
    """Unlike `Packed`, it leaves the model as it is, so that can still be exported."""

    def __init__(self, model: Any) -> None:
        self._embeddings = model.ernie.embeddings
        self._encoder = operators.FrozenEncoder(model.ernie.encoder.layers, model.config.hidden_act)

    def states(self, ids: Array, mask: Array) -> Array:
        """The last layer's [row, piece, width]. Padding gets the values of the piece before it."""
        is_piece = mask.astype(bool)
        lengths = is_piece.sum(axis=1).tolist()
        starts = np.cumsum([0, *lengths[:-1]]).tolist()
        pieces, positions = (one[None] for one in (ids[is_piece], is_piece.nonzero()[1]))
        with paddle.no_grad():
            embedded = self._embeddings(
                paddle.to_tensor(pieces), position_ids=paddle.to_tensor(positions)
            )
        spans = list(map(operators.Span, starts, lengths, lengths))
        states = self._encoder(embedded.numpy()[0], spans)
        return np.asarray(states[np.cumsum(is_piece).reshape(ids.shape) - 1])
