"""The run's device: test that Paddle computes on it, and measure its memory."""

import ctypes
from contextlib import suppress

import numpy as np
import paddle

from oarlock.protocol import explanations, system
from oarlock.protocol.errors import SetupError
from oarlock.protocol.findings import error
from oarlock.worker.sdk.context import Context

_SIDE = 8
_FIXES = {
    "gpu": "`oarlock doctor` checks the driver and the card. device=cpu trains without them.",
    "cpu": "Try compute.mkl_kernel=default. `oarlock doctor` checks this machine.",
}


def take(context: Context) -> None:
    """Select and test the run's device. There is no fallback: the run has recorded this one."""
    name = context.job.decisions.device
    try:
        fault = _missing_card(context) or _fault(name)
    except Exception as problem:  # Paddle maps its C++ errors to many types
        if explanations.is_out_of_memory(f"{type(problem).__name__}: {problem}"):
            raise
        fault = explanations.summary(str(problem))
    if fault:
        message = f"the {name.upper()} failed a small test computation\n{fault}"
        raise SetupError(error("device-failed", message, _FIXES[name]))


def allocated_bytes(name: str) -> int:
    if name == "gpu":
        return int(paddle.device.cuda.memory_allocated())
    return int(paddle.base.core.host_memory_stat_current_value("Allocated", 0))


def free_card_bytes() -> int:
    """What the driver has left, and what Paddle has taken from it but does not use."""
    cuda = paddle.device.cuda
    reserved = cuda.memory_reserved()
    free = _driver_free_bytes()
    if free is None:  # then other programs' share is unknown
        free = cuda.get_device_properties().total_memory - reserved
    return int(free + reserved - cuda.memory_allocated())


def _driver_free_bytes() -> int | None:
    """Ask CUDA's driver, since Paddle 2.6 has no call for it."""
    free, total = ctypes.c_size_t(), ctypes.c_size_t()
    with suppress(OSError, AttributeError):
        driver = ctypes.CDLL(system.cuda_driver_library())
        if driver.cuMemGetInfo_v2(ctypes.byref(free), ctypes.byref(total)) == 0:
            return free.value
    return None


def _missing_card(context: Context) -> str:
    """Asked for a card that it does not see, Paddle ends the process."""
    if context.job.decisions.device != "gpu" or not paddle.is_compiled_with_cuda():
        return ""
    seen, own = paddle.device.cuda.device_count(), context.rank % context.config.ranks.per_node
    return f"Paddle sees {seen} card(s), and so not card {own}." if seen <= own else ""


def _fault(name: str) -> str:
    """Test cuBLAS, cuDNN and Paddle's own kernels, and return what is wrong, if anything.

    A card that the build has no code for may give zeros, and no error.
    """
    paddle.set_device(name)
    values = np.arange(_SIDE**2, dtype=np.float32).reshape(_SIDE, _SIDE) % 3
    matrix = paddle.to_tensor(values, stop_gradient=False)
    if matrix.place.is_gpu_place() != (name == "gpu"):
        return f"Paddle put the tensors on {matrix.place}."
    image = paddle.matmul(matrix, matrix).reshape([1, 1, _SIDE, _SIDE])
    total = paddle.nn.functional.conv2d(image, paddle.full([1, 1, 1, 1], 2.0)).sum()
    total.backward()
    expected = 2 * (values @ values).sum()
    slopes = 2 * (values.sum(axis=1) + values.sum(axis=0)[:, None])
    if not np.isclose(float(total), expected, rtol=1e-2):
        return f"It gave {float(total):g} where {expected:g} is right."
    if not np.allclose(matrix.grad.numpy(), slopes, rtol=1e-2):
        return "Its gradients are wrong."
    return ""
