"""Print the best FLOP/s of some matrix products, inside the environment that has their library.

It is called with NAME:PRECISION for each, and NAME is one of its functions.
"""

import json
import sys
import timeit
import zlib  # noqa: F401 (loaded after Paddle 2.6.2, it can crash the process)
from collections.abc import Callable

Product = Callable[[], object]

SIZES, REPEATS = (1024, 2048), 6


def numpy(size: int, precision: str) -> Product:
    import numpy as np

    a, b, out = np.random.default_rng(0).normal(size=(3, size, size)).astype(precision)
    return lambda: np.matmul(a, b, out=out)


def pytorch(size: int, precision: str) -> Product:
    import torch

    a, b, out = torch.randn(3, size, size, dtype=getattr(torch, precision))
    return lambda: torch.mm(a, b, out=out)


def onednn(size: int, precision: str) -> Product:
    """Through Oarlock's own binding, with a result of float32."""
    import paddle

    from oarlock.worker.operators import arrays, kernels

    a, b = (arrays.view(paddle.randn([size, size]).astype(precision)) for _ in range(2))
    out = arrays.empty((size, size))
    return lambda: kernels.multiply(a, b, out)


def best_rate(name: str, precision: str) -> float:
    products = ((size, globals()[name](size, precision)) for size in SIZES)
    return max(2 * n**3 / min(timeit.repeat(one, number=1, repeat=REPEATS)) for n, one in products)


if __name__ == "__main__":
    print(json.dumps([best_rate(*word.split(":")) for word in sys.argv[1:]]))
