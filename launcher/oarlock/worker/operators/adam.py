"""AdamW in three passes over each tensor, with the clipping and the decay inside them."""

from functools import lru_cache

import numpy as np

from oarlock.worker.weights.tensors import Array

from .kernels import describe_binary
from .onednn import FLOAT32, Call, prepare

_PIECE = 1 << 18  # values; a piece of all four tensors stays in the cache between the passes


class Adam:
    def __init__(self, betas: Array, epsilon: float) -> None:
        self._betas, self._epsilon = betas.tolist(), epsilon
        self._factors = np.empty(6, np.float32)  # the kernels read them from memory
        self._at = [self._factors.ctypes.data + 4 * n for n in range(6)]

    def update(
        self,
        addresses: tuple[int, int, int, int],
        size: int,
        powers: Array,
        *,
        rate: float,
        decay: float,
        gradient_scale: float,
    ) -> None:
        """`addresses` are those of a weight, its gradient and its two moments, each of float32.

        `powers` are the betas to the power of this step's number.
        """
        (first, second), (first_power, second_power) = self._betas, powers.tolist()
        kept = 1 - rate * decay or np.finfo(np.float32).eps
        self._factors[:] = (
            first,
            (1 - first) * gradient_scale,
            (1 - second) * gradient_scale**2,
            1 / (1 - second_power),
            -rate / (1 - first_power) / kept,
            kept,
        )
        at = self._at
        for start in range(0, size, _PIECE):
            weight, gradient, mean, square = (one + 4 * start for one in addresses)
            average, add_square, move = _passes(min(_PIECE, size - start), second, self._epsilon)
            average(mean, gradient, mean, at[0], at[1])
            add_square(gradient, gradient, square, at[2])
            move(square, at[3], weight, mean, at[4], weight, at[5])


@lru_cache(256)
def _passes(size: int, second_beta: float, epsilon: float) -> tuple[Call, Call, Call]:
    def kernel(name: str, fused: tuple[tuple[str | float, ...], ...], **sizes: int) -> Call:
        arguments = tuple((key, (count,), (4,), FLOAT32) for key, count in sizes.items())
        return prepare(describe_binary, (name,), fused, arguments)

    whole = {"src": size, "other": size, "dst": size}
    inverse_root = ("sqrt", 0.0, 0.0), ("linear", 1.0, epsilon), ("pow", 1.0, -1.0)
    operands = {"operand3": size, "operand4": 1, "operand5": size, "operand6": 1}
    return (
        kernel("add", (), **whole, src_factor=1, other_factor=1),
        kernel("mul", (("sum", second_beta),), **whole, src_factor=1),
        # (mean / (sqrt(square * correction) + epsilon) * step + weight) * kept
        kernel(
            "mul",
            (*inverse_root, ("mul",), ("mul",), ("add",), ("mul",)),
            **whole | {"other": 1} | operands,
        ),
    )
