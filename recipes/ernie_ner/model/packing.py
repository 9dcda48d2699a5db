"""On a CPU, run a batch's rows end to end as one, so that no work goes into padding."""

from functools import partial
from typing import Any

import numpy as np
import paddle

from oarlock.worker import Context, Tensors, operators


class Packed:
    """Runs packed rows. It replaces the attention, so the model then works only in `logits`."""

    def __init__(self, model: Any) -> None:
        self.model = model
        self._spans: list[operators.Span] = []
        operators.replace_basic_layers(model)
        for layer in model.ernie.encoder.layers:
            layer.self_attn.forward = partial(self._attend, layer.self_attn)
            if model.config.hidden_act in operators.ACTIVATIONS:
                layer.forward = partial(_encode, layer, model.config.hidden_act)

    def logits(self, batch: Tensors) -> Any:
        """[row, piece, label]. Padding gets those of the piece before it."""
        is_piece = batch["mask"].astype(bool)
        places = np.cumsum(is_piece).reshape(is_piece.shape) - 1
        rows = zip(places[:, 0].tolist(), is_piece.sum(axis=1).tolist(), strict=True)
        self._spans = [operators.Span(start, length, length) for start, length in rows]
        ids, positions = (one[None] for one in (batch["ids"][is_piece], is_piece.nonzero()[1]))
        logits = self.model(paddle.to_tensor(ids), position_ids=paddle.to_tensor(positions))
        return paddle.gather(logits[0], paddle.to_tensor(places.ravel())).reshape(
            [*places.shape, -1]
        )

    def _attend(self, layer: Any, states: Any, *_: Any) -> Any:
        query, key, value = operators.linears(
            (layer.q_proj, layer.k_proj, layer.v_proj), states, narrow=True
        )
        rate = layer.dropout if layer.training else 0
        return layer.out_proj(
            operators.attention(query, key, value, layer.num_heads, self._spans, rate)
        )


def _encode(
    layer: Any,
    activation: str,
    states: Any,
    src_mask: Any = None,
    cache: Any = None,
    output_attentions: bool = False,
) -> Any:
    """A whole encoder layer, so that each dropout and sum is done with its layer norm.

    PaddleNLP warns unless the arguments are those of its own. Packed rows need none of them.
    """
    attended = layer.self_attn(states)
    states = operators.normalise(layer.norm1, attended, states, operators.rate_of(layer.dropout1))
    inner = operators.activate(operators.linear(layer.linear1, states, narrow=True), activation)
    change = layer.linear2(layer.dropout(inner))
    return operators.normalise(layer.norm2, change, states, operators.rate_of(layer.dropout2))


def where_wanted(model: Any, context: Context) -> Packed | None:
    return Packed(model) if operators.are_wanted(context) else None
