"""Run a command on some of the cores, and watch its time and memory."""

import signal
import subprocess
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from tempfile import TemporaryFile

import psutil

from benchmarks.running import ROOT

CORES = {"one_core": 1, "two_cores": 2}


@dataclass(frozen=True)
class Watched:
    started: float
    ended: float
    peak_mb: float  # of all its processes together


def watched(
    command: Sequence[str],
    variables: Mapping[str, str],
    *,
    cores: int | None = None,
    is_enough: Callable[[], bool] = lambda: False,
    look_seconds: float = 0.25,
) -> Watched:
    """Kill it once `is_enough`, which spares the checkpoint that a gentler stop would write."""
    started, peak, was_stopped = time.time(), 0, False
    with TemporaryFile() as log:
        process = psutil.Popen(
            command, cwd=ROOT, env=variables, stdout=log, stderr=log, preexec_fn=pinning(cores)
        )
        while True:
            with suppress(psutil.NoSuchProcess):
                peak = max(peak, _memory(process))
            if not was_stopped and is_enough():
                was_stopped, workers = True, process.children(recursive=True)
                process.send_signal(signal.SIGKILL)
                for worker in workers:
                    with suppress(psutil.NoSuchProcess):
                        worker.kill()
            with suppress(psutil.TimeoutExpired, subprocess.TimeoutExpired):
                status = process.wait(look_seconds)
                break
        if status and not was_stopped:
            log.seek(0)
            sys.exit(f"{' '.join(command)} failed:\n{log.read().decode(errors='replace')[-3000:]}")
    return Watched(started, time.time(), peak / 1e6)


def pinning(cores: int | None) -> Callable[[], object] | None:
    """What a new process calls to keep itself and its children to that many cores."""
    if cores is None:
        return None
    usable = psutil.Process().cpu_affinity() if hasattr(psutil.Process, "cpu_affinity") else []
    if len(usable) < cores:
        sys.exit(f"This part pins its processes to {cores} core(s), which takes Linux and as many.")
    return partial(_pin, usable[-cores:])


def _pin(cores: list[int]) -> None:
    psutil.Process().cpu_affinity(cores)


def _memory(process: psutil.Process) -> int:
    """A data loader's forks share their parent's pages, so they are left out."""
    command = process.cmdline()
    others = [one for one in process.children(recursive=True) if one.cmdline() != command]
    return sum(one.memory_info().rss for one in (process, *others))
