"""A convolution over time as one matrix product for the whole batch, with channels last.

oneDNN's own is no faster, and would be compiled again for each length.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
import paddle
from paddle.nn import functional

from oarlock.worker.sdk.task import Layer, Tensor
from oarlock.worker.weights.tensors import Array

from .arrays import Backward, empty, operator, product_type, rows
from .kernels import column_sums, converted, copied, multiply
from .onednn import FLOAT32, is_available


@operator
def _widening(
    values: Array, weight: Array, bias: Array | None, *, narrow: bool
) -> tuple[Array, Backward]:
    """Gather each frame's neighbours, then multiply."""
    (outputs, inputs, taps), frames = weight.shape, values.shape[:2]
    given_type, dtype = values.dtype, product_type()
    matrix = copied(weight.transpose(0, 2, 1), dtype).reshape(outputs, -1)
    gathered = _gathered(converted(values, dtype), taps, 1)

    def backward(wanted: list[bool], gradient: Array) -> list[Any]:
        given = rows(converted(gradient, dtype))
        found: list[Any] = [None, None, column_sums(given) if wanted[2] else None]
        if wanted[0]:
            spread = multiply(given, matrix, empty((*frames, taps, inputs)))
            found[0] = converted(_summed(spread, -1), given_type)
        if wanted[1]:
            by_tap = multiply(given.T, gathered, empty((outputs, taps, inputs)))
            found[1] = copied(by_tap.transpose(0, 2, 1), FLOAT32)
        return found

    result = empty((*frames, outputs), dtype if narrow else FLOAT32)
    return multiply(gathered, matrix.T, result, bias), backward


@operator
def _narrowing(
    values: Array, weight: Array, bias: Array | None, *, narrow: bool
) -> tuple[Array, Backward]:
    """Multiply, then sum each frame's neighbours."""
    (outputs, inputs, taps), frames = weight.shape, values.shape[:2]
    given_type, dtype = values.dtype, product_type()
    matrix = rows(copied(weight.transpose(2, 0, 1), dtype))
    kept = rows(converted(values, dtype))

    def backward(wanted: list[bool], gradient: Array) -> list[Any]:
        given = converted(gradient, dtype)
        gathered = _gathered(given, taps, -1)
        found: list[Any] = [None, None, column_sums(rows(given)) if wanted[2] else None]
        if wanted[0]:
            found[0] = multiply(gathered, matrix, empty((*frames, inputs), given_type))
        if wanted[1]:
            by_tap = multiply(gathered.T, kept, empty((taps, outputs, inputs)))
            found[1] = copied(by_tap.transpose(1, 2, 0), FLOAT32)
        return found

    result = _summed(multiply(kept, matrix.T, empty((*frames, taps, outputs))), 1, bias)
    return converted(result, dtype if narrow else FLOAT32), backward


def convolve(layer: Layer, values: Tensor, *, narrow: bool = False) -> Tensor:
    """A `Conv1D` that keeps the length, on [sequences, time, channels]. `linears` has `narrow`."""
    outputs, inputs, taps = layer.weight.shape
    if not is_available():
        parameters = layer.weight, layer.bias
        return functional.conv1d(values, *parameters, padding=taps // 2, data_format="NLC")
    way = _widening if inputs <= outputs else _narrowing  # copy on the side with fewer channels
    return way(values, layer.weight, layer.bias, narrow=narrow)


def keeps_length(layer: Layer) -> bool:
    if type(layer) is not paddle.nn.Conv1D:
        return False
    steps = [*layer._stride, *layer._dilation, layer._groups]
    is_plain = steps == [1, 1, 1] and layer._padding_mode == "zeros"
    return is_plain and layer._padding == (layer.weight.shape[2] - 1) / 2


def _neighbours(length: int, taps: int, direction: int) -> Iterator[tuple[int, slice, slice]]:
    """For each tap, the frames that have a neighbour there, and those neighbours."""
    for tap in range(taps):
        shift = direction * (tap - taps // 2)
        first, count = max(0, -shift), max(0, length - abs(shift))
        yield tap, slice(first, first + count), slice(first + shift, first + shift + count)


def _gathered(values: Array, taps: int, direction: int) -> Array:
    """A row for each frame, with its neighbours side by side."""
    sequences, length, channels = values.shape
    result = empty((sequences, length, taps, channels), values.dtype)
    result[:, : taps // 2] = result[:, max(0, length - taps // 2) :] = 0
    for tap, frames, neighbours in _neighbours(length, taps, direction):
        result[:, frames, tap] = values[:, neighbours]
    return result.reshape(sequences * length, -1)


def _summed(values: Array, direction: int, bias: Array | None = None) -> Array:
    """From [sequences, time, taps, channels], the sum of what each neighbour holds for a frame."""
    sequences, length, taps, channels = values.shape
    result = empty((sequences, length, channels))
    np.add(values[:, :, taps // 2], 0 if bias is None else bias, out=result)
    for tap, frames, neighbours in _neighbours(length, taps, direction):
        if tap != taps // 2:
            result[:, frames] += values[:, neighbours, tap]
    return result
