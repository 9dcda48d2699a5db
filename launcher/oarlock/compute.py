"""Choose the device, the threads and the maths kernel for this machine."""

from dataclasses import dataclass, field, replace
from pathlib import Path

from oarlock.environments import declaration
from oarlock.environments.declaration import Declaration
from oarlock.protocol import system
from oarlock.protocol.config import Config
from oarlock.protocol.errors import UsageError
from oarlock.protocol.findings import Finding, error
from oarlock.protocol.job import Decisions
from oarlock.protocol.system import Processor

# The MKL inside Paddle takes a slow path on AMD unless MKL_DEBUG_CPU_TYPE names a kernel.
# The fastest comes first: the variable's value, and the flags that the kernel needs.
_KERNELS = {
    "avx512": ("7", {"avx512f", "avx512bw", "avx512cd", "avx512dq", "avx512vl"}),
    "avx2": ("5", {"avx2", "fma"}),
}
_SLOW_VENDORS = ("AuthenticAMD", "HygonGenuine")
_MOST_THREADS = 8


@dataclass(frozen=True)
class Choice:
    declaration: Declaration
    variant: str
    decisions: Decisions
    findings: list[Finding] = field(default_factory=list)  # say why, and go into the run


def choose(config: Config, recipe_folder: Path) -> Choice:
    """For a new run, before anything is downloaded."""
    declared = declaration.find(config.recipe.environment, recipe_folder)
    decisions = decide(config)
    return Choice(declared, config.compute.variant or decisions.device, decisions)


def choose_again(config: Config, declared: Declaration, variant: str, then: Decisions) -> Choice:
    """For a stored run's environment: its decisions, as far as this machine can follow them."""
    try:
        kernel = mkl_kernel(then.mkl_kernel, system.processor())
    except UsageError:
        kernel = mkl_kernel("auto", system.processor())
    return Choice(declared, variant, replace(then, mkl_kernel=kernel))


def decide(config: Config) -> Decisions:
    if config.device == "gpu":
        message = f"the environment {config.recipe.environment} is locked only for the CPU"
        raise UsageError(error("no-gpu", message, "Use device=cpu or device=auto."))
    threads = config.compute.threads or max(1, min(_MOST_THREADS, system.usable_cores() - 1))
    return Decisions("cpu", threads, mkl_kernel(config.compute.mkl_kernel, system.processor()))


def mkl_kernel(wanted: str, processor: Processor) -> str:
    supported = [name for name, (_, flags) in _KERNELS.items() if flags <= processor.flags]
    if wanted == "auto":
        return supported[0] if supported and processor.vendor in _SLOW_VENDORS else "default"
    if wanted not in (*supported, "default"):
        message = f"this processor cannot run MKL's {wanted} kernel"
        fix = "Use a machine that can, or start a run with compute.mkl_kernel=auto."
        raise UsageError(error("unsupported-kernel", message, fix))
    return wanted


def variables(decisions: Decisions) -> dict[str, str]:
    threads = str(decisions.threads)
    # NumPy keeps to one thread, so that prepared data is the same for any number of threads.
    chosen = {"OMP_NUM_THREADS": threads, "MKL_NUM_THREADS": threads, "OPENBLAS_NUM_THREADS": "1"}
    if decisions.mkl_kernel in _KERNELS:
        chosen["MKL_DEBUG_CPU_TYPE"] = _KERNELS[decisions.mkl_kernel][0]
    return chosen
