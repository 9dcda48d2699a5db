"""A whole encoder layer of BERT's kind as one operator, which spares Paddle's bookkeeping."""

from collections.abc import Sequence
from typing import Any

from oarlock.worker.sdk.task import Layer, Tensor
from oarlock.worker.weights.tensors import Array

from .arrays import Backward, empty, operator
from .attention import Span, attend, grid_of
from .dense import activation, projections
from .dropout import rate_of
from .normalisation import layer_norm

_ALL = [True] * 4


@operator
def _encode(
    states: Array, *parameters: Array, layer: Layer, name: str, spans: Any, kept: Array | None
) -> tuple[Array, Backward]:
    shape, attention = states.shape, layer.self_attn
    inputs, output, norm1, linear1, linear2, norm2 = _by_step(parameters)
    rate = attention.dropout if attention.training else 0

    projected, back_inputs = projections(states, *inputs, narrow=True)
    attended, back_attention = attend(
        *projected, heads=attention.num_heads, grid=grid_of(spans), rate=rate
    )
    if kept is not None:
        attended, states = _taken(attended, kept), _taken(states, kept)
    (change,), back_output = projections(attended, *output, narrow=False)
    middle, back_norm1 = layer_norm(
        change, states, *norm1, layer=layer.norm1, rate=rate_of(layer.dropout1)
    )
    (inner,), back_linear1 = projections(middle, *linear1, narrow=True)
    active, back_activation = activation(inner, name=name)
    (change,), back_linear2 = projections(active, *linear2, narrow=False)
    result, back_norm2 = layer_norm(
        change, middle, *norm2, layer=layer.norm2, rate=rate_of(layer.dropout2)
    )

    def backward(wanted: list[bool], gradient: Array) -> list[Any]:
        inputs, output, _, linear1, linear2, _ = ([True, *one] for one in _by_step(wanted[1:]))
        of_change, of_middle, *of_norm2 = back_norm2(_ALL, gradient)
        of_active, *of_linear2 = back_linear2(linear2, of_change)
        _, *of_linear1 = back_linear1(linear1, *back_activation(_ALL, of_active), onto=of_middle)
        of_change, of_states, *of_norm1 = back_norm1(_ALL, of_middle)
        of_attended, *of_output = back_output(output, of_change)
        if kept is not None:
            of_attended, of_states = (
                _placed(of_attended, kept, shape),
                _placed(of_states, kept, shape),
            )
        _, *of_inputs = back_inputs(inputs, *back_attention(_ALL, of_attended), onto=of_states)
        return [of_states, *of_inputs, *of_output, *of_norm1, *of_linear1, *of_linear2, *of_norm2]

    return result, backward


def encode(
    layer: Layer, states: Tensor, name: str, spans: Sequence[Span], kept: Array | None = None
) -> Tensor:
    """A `TransformerEncoderLayer` that normalises last. Its activation `name` has no dropout.

    `states` is [1, rows, width]. With `kept`, only those rows are computed past the attention.
    """
    parameters = (one for part in parts_of(layer) for one in (part.weight, part.bias))
    return _encode(states, *parameters, layer=layer, name=name, spans=spans, kept=kept)


def parts_of(layer: Layer) -> list[Layer]:
    """Its sublayers that have a weight and a bias, in the order of their use."""
    attention = layer.self_attn
    parts = [attention.q_proj, attention.k_proj, attention.v_proj, attention.out_proj]
    return [*parts, layer.norm1, layer.linear1, layer.linear2, layer.norm2]


def _by_step(values: Sequence[Any]) -> list[Sequence[Any]]:
    """Those of the three input projections, then each later pair of weight and bias."""
    return [values[:6], *(values[at : at + 2] for at in range(6, 16, 2))]


def _taken(values: Array, kept: Array) -> Array:
    result = empty((1, len(kept), values.shape[-1]), values.dtype)
    return values.take(kept, axis=1, out=result, mode="clip")


def _placed(values: Array, kept: Array, shape: Sequence[int]) -> Array:
    result = empty(shape, values.dtype)
    result.fill(0)
    result[:, kept] = values
    return result
