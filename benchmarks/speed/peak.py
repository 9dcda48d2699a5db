"""The processor's peak: the fastest matrix product that any library here has."""

import json
import subprocess
from collections.abc import Callable
from functools import cache

from benchmarks.running import ROOT

from . import installs, sides
from .figures import Figures
from .processes import CORES, pinning

Environment = Callable[[int], tuple[str, dict[str, str]]]  # for a number of threads


def _paddle(threads: int) -> tuple[str, dict[str, str]]:
    python, variables = sides.inside("ernie_ner", with_kernel=True, threads=threads)
    return python, variables | {"PYTHONPATH": str(ROOT / "launcher")}


# For each environment, functions of kernels.py with a precision.
_CANDIDATES: dict[Environment, list[tuple[str, str]]] = {
    installs.pytorch: [("numpy", "float32"), ("pytorch", "float32"), ("pytorch", "bfloat16")],
    _paddle: [("onednn", "float32"), ("onednn", "bfloat16")],
}


def peak(_: int) -> Figures:
    return {name: {"gflops": _gflops(cores)} for name, cores in CORES.items()}


def shares(flops: float, cores: int) -> Figures:
    """Useful FLOP/s, and their share of the peak in each precision."""
    best = {precision: max(rates.values()) for precision, rates in _gflops(cores).items()}
    return {
        "useful_gflops": round(flops / 1e9, 1),
        "share_of_peak": {name: round(flops / 1e9 / rate, 3) for name, rate in best.items()},
    }


@cache
def _gflops(cores: int) -> dict[str, dict[str, float]]:
    found: dict[str, dict[str, float]] = {}
    for environment, listed in _CANDIDATES.items():
        python, variables = environment(cores)
        kernels = [one for one in listed if one[1] in ("float32", installs.fastest_precision())]
        command = [python, "-m", "benchmarks.speed.kernels", *map(":".join, kernels)]
        said = subprocess.check_output(command, cwd=ROOT, env=variables, preexec_fn=pinning(cores))
        for (name, precision), rate in zip(kernels, json.loads(said), strict=True):
            found.setdefault(precision, {})[name] = round(rate / 1e9, 1)
    return found
