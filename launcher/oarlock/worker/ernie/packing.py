"""On a CPU, run a batch's rows end to end as one, so that no work goes into padding.

This module imports Paddle.
"""

from functools import partial
from typing import Any

import numpy as np
import paddle

from oarlock.worker import operators
from oarlock.worker.weights.tensors import Array, Tensors


class Packed:
    """Runs packed rows. It replaces the attention, so the model then works only through here."""

    def __init__(self, model: Any) -> None:
        self.model, self._activation = model, model.config.hidden_act
        self._spans: list[operators.Span] = []
        self._kept: Array | None = None  # the pieces whose logits are needed; None means all
        self._layers = list(model.ernie.encoder.layers)
        self._hooks = [one._forward_post_hooks for one in model.ernie.encoder.sublayers()]
        self._is_fused = False
        operators.replace_basic_layers(model)
        for layer in self._layers:
            layer.self_attn.forward = partial(self._attend, layer.self_attn)
            layer.forward = partial(self._encode, layer)

    def logits(self, batch: Tensors, needed: Array | None = None) -> Any:
        """[row, piece, label]. Padding, and pieces that are not `needed`, may get another's."""
        logits, computed = self._run(self.model, batch, needed)
        places = paddle.to_tensor(np.maximum(np.cumsum(computed) - 1, 0))
        return paddle.gather(logits.flatten(0, 1), places).reshape([*computed.shape, -1])

    def sentence_logits(self, batch: Tensors) -> Any:
        """[row, label], from a head that reads each row's first piece."""
        model, is_first = self.model, np.zeros(batch["mask"].shape, bool)
        is_first[:, 0] = True
        (states, _), computed = self._run(model.ernie, batch, is_first)
        firsts = paddle.gather(states[0], paddle.to_tensor(np.flatnonzero(is_first[computed])))
        return model.classifier(model.dropout(model.ernie.pooler(firsts.unsqueeze(1))))

    def states(self, batch: Tensors) -> Any:
        """[piece, feature]: the encoder's output for the rows end to end, without padding."""
        (states, _), _ = self._run(self.model.ernie, batch, None)
        return states[0]

    def _run(self, network: Any, batch: Tensors, needed: Array | None) -> tuple[Any, Array]:
        """The network's output, and which of the batch's pieces it holds."""
        is_piece = batch["mask"].astype(bool)
        lengths = is_piece.sum(axis=1).tolist()
        starts = np.cumsum([0, *lengths[:-1]]).tolist()
        self._spans = list(map(operators.Span, starts, lengths, lengths))
        # A hook, such as a guard's that looks for a NaN, must see each layer's own output.
        self._is_fused = self._activation in operators.ACTIVATIONS and not any(self._hooks)
        if needed is None or not (self._is_fused and needed.any()):
            needed, self._kept = is_piece, None
        else:
            self._kept = np.flatnonzero(needed[is_piece])
        ids, positions = (one[None] for one in (batch["ids"][is_piece], is_piece.nonzero()[1]))
        return network(paddle.to_tensor(ids), position_ids=paddle.to_tensor(positions)), needed

    def _encode(
        self,
        layer: Any,
        src: Any,
        src_mask: Any = None,
        cache: Any = None,
        output_attentions: bool = False,
    ) -> Any:
        """PaddleNLP warns unless the arguments are those of its own."""
        if not self._is_fused:
            return type(layer).forward(layer, src)
        kept = self._kept if layer is self._layers[-1] else None
        return operators.encode(layer, src, self._activation, self._spans, kept)

    def _attend(self, layer: Any, states: Any, *_: Any) -> Any:
        inputs = layer.q_proj, layer.k_proj, layer.v_proj
        query, key, value = operators.linears(inputs, states, narrow=True)
        rate = layer.dropout if layer.training else 0
        attended = operators.attention(query, key, value, layer.num_heads, self._spans, rate)
        return layer.out_proj(attended)
