"""Self-attention over sequences that lie in the rows of a batch, padded or end to end."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
import paddle
from paddle.nn import functional

from oarlock.worker.sdk.task import Tensor
from oarlock.worker.weights.tensors import Array

from .arrays import Backward, empty, like, operator, product_type, rows
from .dropout import Mask
from .kernels import TRAINING, Layouts, converted, describe_product
from .onednn import ALGORITHMS, Fused, Handle, bind, descriptor, is_available, run

_LENGTH_BITS, _SMALLEST_STEP_BITS = 4, 2
_UNATTENDED = -1e30
_LAST_AXIS = 3


class Span(NamedTuple):
    """One sequence among the rows of a batch. Its padding asks, but is not attended to."""

    start: int
    length: int
    padded_length: int


class _Grid:
    """The sequences side by side, at one round length, so that few kernels are compiled."""

    def __init__(self, spans: Sequence[Span]) -> None:
        starts, lengths, padded = np.array(spans).T[:, :, None]
        longest = int(padded.max())
        step = 1 << max(_SMALLEST_STEP_BITS, longest.bit_length() - _LENGTH_BITS)
        places = np.arange(longest + -longest % step)
        self._is_filler = places >= padded
        self._rows = np.where(self._is_filler, starts, starts + places)
        self._cells = np.flatnonzero(~self._is_filler)[self._rows[~self._is_filler].argsort()]
        self.mask = np.where(places < lengths, 0, _UNATTENDED).astype(np.float32)[:, None, None]

    def spread(self, values: Array, heads: int, *, zeros: bool = False) -> Array:
        """[sequence, head, place, width]. A filler repeats its first row, or is zeros."""
        cells = empty((*self._rows.shape, values.shape[-1]), values.dtype)
        rows(values).take(self._rows, axis=0, out=cells, mode="clip")
        if zeros:
            cells[self._is_filler] = 0
        return cells.reshape(*self._rows.shape, heads, -1).transpose(0, 2, 1, 3)

    def product(self, left: Array, right: Array, into: Array, fused: Fused = ()) -> Array:
        """Multiply for each sequence and head, and put the result back into rows."""
        cells = empty(right.transpose(0, 2, 1, 3).shape, into.dtype)
        run(describe_product, fused=fused, src=left, weights=right, dst=cells.transpose(0, 2, 1, 3))
        cells.reshape(self._rows.size, -1).take(self._cells, axis=0, out=rows(into), mode="clip")
        return into


_grids = lru_cache(4)(_Grid)  # each layer has the same spans


def grid_of(spans: Sequence[Span]) -> _Grid:
    return _grids(tuple(spans))


class RepeatedAttention:
    """`attend` without a gradient, for each layer in turn: it sets up its kernels only once."""

    def __init__(self, spans: Sequence[Span], heads: int, width: int) -> None:
        self._grid = grid = grid_of(spans)
        count, length = grid._rows.shape
        self._cells = np.empty((4, count, length, width), np.float32)
        self._scores = scores = np.empty((count, heads, length, length), np.float32)
        by_head = self._cells.reshape(4, count, length, heads, -1).transpose(0, 1, 3, 2, 4)
        queries, keys, values, results = by_head
        fused = ("linear", (width // heads) ** -0.5, 0.0), ("add",)
        factors = {"src": queries, "weights": _turned(keys), "operand1": grid.mask}
        self._steps = (
            bind(describe_product, fused=fused, dst=scores, **factors),
            bind(_describe_softmax, src=scores, dst=scores),
            bind(describe_product, src=scores, weights=values, dst=results),
        )

    def __call__(self, projected: Array, into: Array) -> Array:
        """`projected` holds the queries, keys and values: [3, rows, width]."""
        projected.take(self._grid._rows, axis=1, out=self._cells[:3], mode="clip")
        for step in self._steps:
            step()
        return rows(self._cells[3]).take(self._grid._cells, axis=0, out=into, mode="clip")


def _describe_softmax(given: Layouts, attributes: Handle | None) -> Handle:
    layouts = given.get("src", given["dst"]), given["dst"], _LAST_AXIS
    return descriptor("softmax_forward", TRAINING, ALGORITHMS["softmax"], *layouts, attributes)


def _describe_softmax_gradient(given: Layouts, attributes: Handle) -> Handle:
    layouts = given["diff_src"], given["diff_dst"], given["dst"], _LAST_AXIS
    forward = _describe_softmax(given, None)
    return descriptor("softmax_backward", ALGORITHMS["softmax"], *layouts, forward, attributes)


def attend(*inputs: Array, heads: int, grid: _Grid, rate: float) -> tuple[Array, Backward]:
    shape, given_type, dtype = inputs[0].shape, inputs[0].dtype, product_type()
    queries, keys, values = (grid.spread(converted(one, dtype), heads) for one in inputs)
    scaling = (("linear", queries.shape[-1] ** -0.5, 0.0),)
    scores = empty((*queries.shape[:3], queries.shape[2]))
    factors = {"src": queries, "weights": _turned(keys), "operand1": grid.mask}
    run(describe_product, fused=(*scaling, ("add",)), dst=scores, **factors)
    run(_describe_softmax, src=scores, dst=(weights := empty(scores.shape, dtype)))
    mask = Mask(weights.shape, rate) if rate else None
    left = mask.apply(weights) if mask else weights

    def backward(_: Any, gradient: Array) -> list[Array]:
        given = grid.spread(converted(gradient, dtype), heads, zeros=True)
        run(describe_product, src=given, weights=_turned(values), dst=(of_left := like(weights)))
        of_weights, of_scores = mask.apply(of_left) if mask else of_left, like(weights)
        run(_describe_softmax_gradient, dst=weights, diff_dst=of_weights, diff_src=of_scores)
        return [
            grid.product(of_scores, keys, empty(shape, given_type), scaling),
            grid.product(_turned(of_scores), queries, empty(shape, given_type), scaling),
            grid.product(_turned(left), given, empty(shape, given_type)),
        ]

    return grid.product(left, values, empty(shape, given_type)), backward


_attention = operator(attend)


def attention(
    query: Tensor, key: Tensor, value: Tensor, heads: int, spans: Sequence[Span], rate: float
) -> Tensor:
    """Each is [..., heads * width], and the spans cover all rows. `rate` is the dropout's."""
    if not is_available():
        return _with_paddle(query, key, value, heads, spans, rate)
    return _attention(query, key, value, heads=heads, grid=grid_of(spans), rate=rate)


def _with_paddle(
    query: Tensor, key: Tensor, value: Tensor, heads: int, spans: Sequence[Span], rate: float
) -> Tensor:
    width, parts = query.shape[-1] // heads, []
    queries, keys, values = (
        one.reshape([-1, heads, width]).transpose([1, 0, 2]) for one in (query, key, value)
    )
    for start, length, padded_length in sorted(spans):
        asking, attended = queries[:, start : start + padded_length], slice(start, start + length)
        scores = paddle.matmul(asking * width**-0.5, keys[:, attended], transpose_y=True)
        parts.append(functional.dropout(functional.softmax(scores), rate) @ values[:, attended])
    return paddle.concat(parts, axis=1).transpose([1, 0, 2]).reshape(query.shape)


def _turned(matrices: Array) -> Array:
    return matrices.swapaxes(2, 3)
