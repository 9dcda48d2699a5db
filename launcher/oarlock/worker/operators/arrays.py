"""Write an operator on NumPy arrays that lie in Paddle's tensors, with no copy."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from functools import wraps
from threading import Lock
from typing import Any

import numpy as np
import paddle
from paddle.autograd import PyLayer

from oarlock.worker.sdk.task import Tensor
from oarlock.worker.weights.tensors import Array

from .onednn import BFLOAT16, FLOAT32

# Takes whether each input needs a gradient, then the results' gradients. Gives one for each input.
Backward = Callable[..., Sequence[Any]]

_OURS: dict[Any, np.dtype[Any]] = {paddle.float32: FLOAT32, paddle.bfloat16: BFLOAT16}
_PADDLES = {ours: theirs for theirs, ours in _OURS.items()}
_ONE_AT_A_TIME = Lock()  # kernels share their scratch memory
_CPU = paddle.CPUPlace()
_PRODUCT_TYPE: ContextVar[np.dtype[Any]] = ContextVar("product_type", default=FLOAT32)


@contextmanager
def bfloat16() -> Iterator[None]:
    """Operators that run inside multiply in bfloat16, in their backward pass too."""
    token = _PRODUCT_TYPE.set(BFLOAT16)
    try:
        yield
    finally:
        _PRODUCT_TYPE.reset(token)


def product_type() -> np.dtype[Any]:
    return _PRODUCT_TYPE.get()


class _TensorMemory:
    """Shows a tensor's memory to NumPy. As the array's base, it keeps the tensor alive."""

    __slots__ = "__array_interface__", "tensor"

    def __init__(self, tensor: Tensor, shape: Sequence[int], dtype: np.dtype[Any]) -> None:
        self.tensor = tensor
        self.__array_interface__ = {
            "version": 3,
            "typestr": dtype.str,
            "shape": tuple(shape),
            "data": (tensor.data_ptr(), False),
        }


def view(tensor: Tensor) -> Array:
    if (dtype := _OURS.get(tensor.dtype)) is None or not tensor.place.is_cpu_place():
        raise TypeError(f"the fast operators take float32 on the CPU, not {tensor.dtype}")
    dense = tensor if tensor.is_contiguous() else tensor.contiguous()
    return np.asarray(_TensorMemory(dense, dense.shape, dtype))


def empty(shape: Sequence[int], dtype: np.dtype[Any] = FLOAT32) -> Array:
    """Allocate through Paddle, so that an operator can return it and the memory guard counts it."""
    tensor = paddle._C_ops.empty(shape, _PADDLES[dtype], _CPU)  # spares `paddle.empty`'s checks
    return np.asarray(_TensorMemory(tensor, shape, dtype))


def like(array: Array) -> Array:
    return empty(array.shape, array.dtype)


def rows(array: Array) -> Array:
    """View an array as a matrix that keeps its last dimension."""
    return array.reshape(-1, array.shape[-1])


def operator(function: Callable[..., tuple[Any, Backward]]) -> Callable[..., Any]:
    """Make a function of tensors from one of arrays that also returns its backward pass.

    Tensors, or None, are positional, and settings are named. Each result and each gradient is an
    array of its own from `empty`. As in Paddle, NaN is silent; the guards find it.
    """

    def compute(tensors: Sequence[Tensor], settings: dict[str, Any]) -> tuple[Any, Backward]:
        with _ONE_AT_A_TIME, np.errstate(all="ignore"):
            results, backward = function(*map(_array, tensors), **settings)
        is_several = isinstance(results, list)
        return tuple(map(_tensor, results)) if is_several else _tensor(results), backward

    class Operator(PyLayer):  # type: ignore[misc]
        @staticmethod
        def forward(ctx: Any, *tensors: Tensor, settings: dict[str, Any]) -> Any:
            ctx.given = [one is not None for one in tensors]
            ctx.wanted = [one is not None and not one.stop_gradient for one in tensors]
            results, ctx.compute_gradients = compute(tensors, settings)
            return results

        @staticmethod
        def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor, ...]:
            with _ONE_AT_A_TIME, np.errstate(all="ignore"):
                found = ctx.compute_gradients(ctx.wanted, *map(view, gradients))
            each = zip(found, ctx.given, ctx.wanted, strict=True)
            return tuple(_tensor(one) if wanted else None for one, given, wanted in each if given)

    @wraps(function)
    def apply(*tensors: Tensor, **settings: Any) -> Any:
        if paddle.is_grad_enabled():
            return Operator.apply(*tensors, settings=settings)
        return compute(tensors, settings)[0]

    return apply


def _array(tensor: Tensor) -> Array | None:
    return None if tensor is None else view(tensor)


def _tensor(array: Any) -> Tensor:
    """A new tensor, or a backward pass that keeps the array would keep itself alive for ever."""
    return array.base.tensor.detach()
