"""Matrix products and elementwise arithmetic on arrays, by oneDNN's kernels and on all threads.

Compiling a kernel takes about a millisecond, and batches come in hundreds of sizes. So a product
is compiled once for all sizes, and elementwise work is cut into pieces of a few sizes.
"""

import math
from collections.abc import Iterable, Mapping
from functools import lru_cache
from operator import add, attrgetter
from typing import Any

import numpy as np

from oarlock.worker.weights.tensors import Array

from .arrays import empty, like
from .onednn import (
    ALGORITHMS,
    ANY_SIZE,
    BFLOAT16,
    FLOAT32,
    Argument,
    Call,
    Describe,
    Fused,
    Handle,
    address,
    describe_copy,
    descriptor,
    prepare,
    run,
)

Layouts = Mapping[str, Handle]

TRAINING, BACKWARD = 64, 128  # oneDNN's kinds of pass

_SIZE_BITS, _SMALLEST_PIECE, _SIZES_KEPT = 3, 1024, 2048
_TYPE = attrgetter("dtype")
_BFLOAT16_ONE = 0x3F80


def describe_product(given: Layouts, attributes: Handle) -> Handle:
    layouts = given["src"], given["weights"], given.get("bias"), given["dst"]
    return descriptor("matmul", *layouts, attributes)


def describe_binary(given: Layouts, attributes: Handle, name: str) -> Handle:
    layouts = given["src"], given["other"], given["dst"]
    return descriptor("binary", ALGORITHMS[name], *layouts, attributes)


def _describe_activation(given: Layouts, attributes: Handle | None, name: str) -> Handle:
    layouts = given["src"], given["src"]
    return descriptor("eltwise_forward", TRAINING, ALGORITHMS[name], *layouts, 0.0, 0.0, attributes)


def _describe_slope(given: Layouts, attributes: Handle, name: str) -> Handle:
    layouts = given["diff_src"], given["diff_dst"], given["src"]
    forward = _describe_activation(given, None, name)
    return descriptor("eltwise_backward", ALGORITHMS[name], *layouts, 0.0, 0.0, forward, attributes)


def require_width(values: Array, width: int) -> None:
    """A kernel would read past the end of its weights."""
    if values.shape[-1] != width:
        raise ValueError(f"the layer takes {width} values in a row, and got {values.shape[-1]}")


def multiply(
    left: Array, right: Array, into: Array, bias: Array | None = None, *, keep: bool = False
) -> Array:
    """The product of two dense matrices, or of their transposes. `keep` adds it to `into`."""
    require_width(left, len(right))
    layouts = left.shape, right.shape[1], left.flags.c_contiguous, right.flags.c_contiguous
    call = _product(*layouts, left.dtype, into.dtype, bias is not None, keep)
    if bias is None:
        call(address(left), address(right), address(into))
    else:
        call(address(left), address(right), address(into), address(bias))
    return into


@lru_cache(_SIZES_KEPT)
def _product(
    shape: tuple[int, int],
    columns: int,
    left_by_rows: bool,
    right_by_rows: bool,
    dtype: np.dtype[Any],
    result_type: np.dtype[Any],
    has_bias: bool,
    keep: bool,
) -> Call:
    def arguments(rows: int, inner: int, columns: int) -> tuple[Argument, ...]:
        return (
            _matrix("src", rows, inner, dtype, left_by_rows),
            _matrix("weights", inner, columns, dtype, right_by_rows),
            _matrix("dst", rows, columns, result_type, True),
            *[_matrix("bias", 1, columns, FLOAT32, True)] * has_bias,
        )

    general = arguments(ANY_SIZE, ANY_SIZE, ANY_SIZE)
    return prepare(
        describe_product, (), (("sum", 1.0),) * keep, arguments(*shape, columns), general
    )


def _matrix(name: str, rows: int, columns: int, dtype: np.dtype[Any], by_rows: bool) -> Argument:
    length = columns if by_rows else rows
    strides = length if length == ANY_SIZE else length * dtype.itemsize, dtype.itemsize
    return name, (rows, columns), strides if by_rows else (strides[1], strides[0]), dtype


def column_sums(matrix: Array) -> Array:
    ones = np.full((1, len(matrix)), _BFLOAT16_ONE if matrix.dtype == BFLOAT16 else 1, matrix.dtype)
    return multiply(ones, matrix, empty(matrix.shape[1:]))


def squared_norm(arrays: Iterable[Array]) -> float:
    """Of arrays of float32, as if they were one vector."""
    return math.fsum(float((flat := one.reshape(-1)) @ flat) for one in arrays)


def converted(values: Array, dtype: np.dtype[Any]) -> Array:
    if values.dtype == dtype:
        return values
    _elementwise(describe_copy, (), (), src=values, dst=(result := empty(values.shape, dtype)))
    return result


def copied(values: Array, dtype: np.dtype[Any]) -> Array:
    """A dense copy of any view. It is compiled for each shape."""
    run(describe_copy, src=values, dst=(result := empty(values.shape, dtype)))
    return result


def added(one: Array, other: Array, fused: Fused = ()) -> Array:
    _elementwise(describe_binary, ("add",), fused, src=one, other=other, dst=(total := like(one)))
    return total


def masked(values: Array, kept: Array, gain: float, plus: Array | None = None) -> Array:
    """values * kept * gain + plus, where `kept` holds bytes of 0 and 1."""
    fused: Fused = (("linear", gain, 0.0),)
    arrays = {"src": values, "other": kept, "dst": like(values)}
    if plus is not None:
        fused, arrays["operand1"] = (*fused, ("add",)), plus
    _elementwise(describe_binary, ("mul",), fused, **arrays)
    return arrays["dst"]


def activated(values: Array, name: str) -> Array:
    _elementwise(_describe_activation, (name,), (), src=values, dst=(result := like(values)))
    return result


def activate_in_place(values: Array, name: str) -> None:
    """It is compiled for each shape."""
    run(_describe_activation, name, src=values, dst=values)


def activation_gradient(values: Array, gradient: Array, name: str) -> Array:
    result = like(values)
    _elementwise(_describe_slope, (name,), (), src=values, diff_dst=gradient, diff_src=result)
    return result


def _elementwise(describe: Describe, settings: Any, fused: Fused, **arrays: Array) -> None:
    """On dense arrays of one size."""
    starts, types = list(map(address, arrays.values())), tuple(map(_TYPE, arrays.values()))
    for call, offsets in _pieces(
        describe, settings, fused, arrays["src"].size, tuple(arrays), types
    ):
        call(*map(add, starts, offsets))


@lru_cache(_SIZES_KEPT)
def _pieces(
    describe: Describe, settings: Any, fused: Fused, size: int, names: Any, types: Any
) -> list[tuple[Call, list[int]]]:
    """One or two pieces of round sizes. They may overlap, so no kernel may work in place."""

    def piece(start: int, length: int) -> tuple[Call, list[int]]:
        each = zip(names, types, strict=True)
        arguments = tuple((name, (length,), (one.itemsize,), one) for name, one in each)
        return prepare(describe, settings, fused, arguments), [
            start * one.itemsize for one in types
        ]

    spare_bits = max(0, size.bit_length() - _SIZE_BITS)
    first = size >> spare_bits << spare_bits
    last = min(first, max(_SMALLEST_PIECE, 1 << (size - first).bit_length()))
    return [piece(0, first)] if first == size else [piece(0, first), piece(size - last, last)]
