"""Dropout. Drawing a mask would take longer than applying it, and on one thread.

So each mask is a window, at a random place, on one long sequence of independent draws.
"""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from oarlock.worker.sdk.task import Tensor
from oarlock.worker.weights.tensors import Array

from . import kernels
from .arrays import Backward, operator

_LEVELS, _PLACES = 1 << 16, 1 << 22
_DRAWN: dict[int, Array] = {}  # by how many of the levels are dropped


class Mask:
    """It follows from NumPy's global seed, which the loop sets for each micro-batch."""

    def __init__(self, shape: Sequence[int], rate: float) -> None:
        dropped, size = min(round(rate * _LEVELS), _LEVELS - 1), math.prod(shape)
        start = int(np.random.random() * _PLACES)
        self._kept = _draws(dropped, _PLACES + size)[start : start + size]
        self._gain = _LEVELS / (_LEVELS - dropped)

    def apply(self, values: Array, plus: Array | None = None) -> Array:
        return kernels.masked(values, self._kept, self._gain, plus)


def _draws(dropped: int, count: int) -> Array:
    """A longer sequence begins with the shorter one, so a mask does not depend on earlier ones."""
    if len(_DRAWN.get(dropped, ())) < count:
        spare = count // 8  # so that a slightly larger batch does not draw again
        levels = np.random.SFC64(dropped).random_raw((count + spare) // 4 + 1).view(np.uint16)
        _DRAWN[dropped] = (levels >= dropped).view(np.uint8)
    return _DRAWN[dropped]


@operator
def _dropout(values: Array, *, rate: float) -> tuple[Array, Backward]:
    mask = Mask(values.shape, rate)

    def backward(_: Any, gradient: Array) -> list[Array]:
        return [mask.apply(gradient)]

    return mask.apply(values), backward


def dropout(values: Tensor, rate: float) -> Tensor:
    return _dropout(values, rate=rate) if rate else values


def rate_of(layer: Any) -> float:
    """That of a `Dropout` in its present mode."""
    return float(layer.p) if layer.training else 0.0
