"""Trace convolutions as matrix products, which ONNX Runtime can run fast in 8 bits.

Most of FastSpeech2's weights are in convolutions, and its 8-bit convolutions are slower than float.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from unittest import mock

import paddle
from paddle import nn


@contextmanager
def in_place_of_convolutions(*parts: Any) -> Iterator[None]:
    """For the plain convolutions inside these layers."""
    chosen = {id(one) for part in parts for one in part.sublayers() if _is_plain(one)}
    usual = nn.Conv1D.forward

    def forward(layer: Any, values: Any) -> Any:
        return (_product if id(layer) in chosen else usual)(layer, values)

    with mock.patch.object(nn.Conv1D, "forward", paddle.jit.not_to_static(forward)):
        yield


def _is_plain(layer: Any) -> bool:
    """Whether it is dense, has a bias, and gives a frame for each frame."""
    if type(layer) is not nn.Conv1D or layer.bias is None:
        return False
    is_dense = (layer._groups, *layer._stride, *layer._dilation) == (1, 1, 1)
    taps = layer.weight.shape[2]
    return is_dense and taps % 2 == 1 and layer._padding == taps // 2


def _product(layer: Any, values: Any) -> Any:
    outputs, inputs, taps = layer.weight.shape
    frames = values.transpose([0, 2, 1])
    if taps > 1:
        zeros = [paddle.zeros_like(frames[:, :1])] * (taps // 2)  # `pad` does not convert
        padded = paddle.concat([*zeros, frames, *zeros], axis=1)
        shifted = [padded[:, at : (at + 1 - taps) or None] for at in range(taps)]
        frames = paddle.concat(shifted, axis=2)
    weights = layer.weight.transpose([2, 1, 0]).reshape([taps * inputs, outputs])
    return (paddle.matmul(frames, weights) + layer.bias).transpose([0, 2, 1])
