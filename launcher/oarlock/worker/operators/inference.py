"""An encoder of BERT's kind for predicting: arrays in and out, and nothing kept for a gradient.

On a few short texts, Paddle's work around each operator takes longer than the arithmetic.
"""

from collections.abc import Sequence

import numpy as np

from oarlock.worker.sdk.task import Layer
from oarlock.worker.weights.tensors import Array

from . import normalisation
from .arrays import view
from .attention import RepeatedAttention, Span
from .kernels import activate_in_place, multiply
from .transformer import parts_of

_SMALLEST_STEP_BITS, _ROW_BITS = 4, 4


class FrozenEncoder:
    """Runs `TransformerEncoderLayer`s that normalise last. It shares their weights' memory."""

    def __init__(self, layers: Sequence[Layer], activation: str) -> None:
        self._activation = activation
        self._layers = [(layer, _weights(layer)) for layer in layers]

    def __call__(self, states: Array, spans: Sequence[Span]) -> Array:
        """`states` is [rows, width] in float32, with the sequences end to end."""
        (count, width), (first, weights) = states.shape, self._layers[0]
        # Kernels that are compiled for each shape get a round number of rows.
        step = 1 << max(_SMALLEST_STEP_BITS, count.bit_length() - _ROW_BITS)
        all_states = np.zeros((count + -count % step, width), np.float32)
        all_inner = np.zeros((len(all_states), len(weights[-3][1])), np.float32)
        all_states[:count] = states
        states, inner = all_states[:count], all_inner[:count]
        projected, attended = np.empty((3, count, width), np.float32), np.empty_like(states)
        attend = RepeatedAttention(spans, first.self_attn.num_heads, width)
        normalise = normalisation.in_place(all_states)
        for layer, (*inputs, output, norm1, linear1, linear2, norm2) in self._layers:
            for (weight, bias), result in zip(inputs, projected, strict=True):
                multiply(states, weight, result, bias)
            multiply(attend(projected, attended), output[0], states, output[1], keep=True)
            normalise(*norm1, float(layer.norm1._epsilon))
            multiply(states, linear1[0], inner, linear1[1])
            activate_in_place(all_inner, self._activation)
            multiply(inner, linear2[0], states, linear2[1], keep=True)
            normalise(*norm2, float(layer.norm2._epsilon))
        return states


def _weights(layer: Layer) -> list[tuple[Array, Array]]:
    return [(view(part.weight), view(part.bias)) for part in parts_of(layer)]
