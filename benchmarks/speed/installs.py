"""The other sides' software: PyTorch's environment, and the released Oarlock."""

import os
import subprocess
import sys
from functools import cache

import platformdirs

from benchmarks.running import ROOT, python_with
from oarlock.common import locations
from oarlock.protocol import system

RELEASE = "7ab2277"

_PYTORCH = ["torch==2.13.0", "transformers==5.27.1", "pillow==13.0.0", "safetensors==0.8.0"]
# glibc keeps freed tensors, in huge pages, so that no step faults them in again.
_ALLOCATOR = f"glibc.malloc.trim_threshold={2**34}:glibc.malloc.mmap_max=0:glibc.malloc.hugetlb=1"


def pytorch(threads: int) -> tuple[str, dict[str, str]]:
    """Its Python, and the variables with which it is fastest."""
    inherited = {k: v for k, v in os.environ.items() if not k.startswith("OPENBLAS_")}
    counts = {f"{name}_NUM_THREADS": str(threads) for name in ("OMP", "MKL", "OPENBLAS")}
    own = {"GLIBC_TUNABLES": _ALLOCATOR, "HF_HUB_OFFLINE": "1", "HF_HUB_DISABLE_TELEMETRY": "1"}
    return _pytorch_python(), inherited | counts | own


def fastest_precision() -> str:
    """Without these instructions, bfloat16 is emulated and slower than float32."""
    return "bfloat16" if system.processor().flags & {"avx512_bf16", "amx_bf16"} else "float32"


@cache
def release() -> dict[str, str]:
    """The variable with which `python -m oarlock` is the release, with its environments built."""
    folder = locations.home() / "release"
    folder.mkdir()
    archive = subprocess.run(
        ["git", "archive", RELEASE], cwd=ROOT, capture_output=True, check=False
    )
    if archive.returncode:
        sys.exit(f"This part needs the release's commit, {RELEASE}. Run it in a full git clone.")
    subprocess.run(["tar", "-x"], input=archive.stdout, cwd=folder, check=True)
    variables = {"PYTHONPATH": str(folder / "launcher")}
    command = [sys.executable, "-m", "oarlock", "env", "build"]
    subprocess.run(command, env=os.environ | variables, stdout=sys.stderr, check=True)
    return variables


@cache
def _pytorch_python() -> str:
    return python_with(platformdirs.user_cache_path("oarlock-benchmarks") / "pytorch", _PYTORCH)
