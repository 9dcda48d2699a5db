"""Say where a worker was when it hung or died, and why."""

import re
import signal
import time
from collections import deque
from dataclasses import dataclass
from pathlib import Path

from oarlock.protocol import explanations, system
from oarlock.protocol.events import Event
from oarlock.protocol.findings import Finding, error

HANG, DIED = "hang", "worker-died"

_LOG_LINES, _STACK_LINES = 8, 12
_LOG_BYTES = 1 << 18
_WINDOWS_CRASH = 0xC0000000  # and above; these are looked up in hexadecimal
_DYING_SECONDS = 10  # a large process is counted well before it is gone


@dataclass
class WorkerPosition:
    """The stage and the step that a worker has reached, from its events."""

    stage: str = ""
    step: int | None = None  # the last one that was done
    micro_batch_size: int = 1
    is_scoring: bool = False

    @property
    def is_stepping(self) -> bool:
        return self.step is not None and not self.is_scoring

    def follow(self, event: Event) -> None:
        if event["type"] == "stage" and event["status"] == "running":
            self.stage, self.step, self.micro_batch_size = event["name"], None, 1
        elif event["type"] == "metrics" or event["type"] == "phase":
            self.step, self.is_scoring = event["step"], False
        elif event["type"] == "scoring":
            self.is_scoring = True
        elif event["type"] == "micro_batch":
            self.micro_batch_size = event["size"]

    def __str__(self) -> str:
        stage = f" in the stage {self.stage}" if self.stage else ""
        step = "" if self.step is None else f", at step {self.step + 1}"
        return stage + step + (", while scoring" if self.is_scoring else "")


class MemoryKills:
    """The kernel counts its kills for memory, but does not say whom it killed."""

    def __init__(self) -> None:
        self._counts = deque([(time.monotonic(), system.kills_for_memory())])

    def sample(self) -> None:
        now = time.monotonic()
        if now - self._counts[-1][0] >= 1:
            self._counts.append((now, system.kills_for_memory()))
        while len(self._counts) > _DYING_SECONDS:
            self._counts.popleft()

    def is_recent(self) -> bool:
        return system.kills_for_memory() > self._counts[0][1]


def written_since(log: Path, offset: int) -> str:
    with log.open("rb") as stream:
        stream.seek(max(offset, log.stat().st_size - _LOG_BYTES))
        return stream.read().decode("utf-8", "replace")


def of_hang(where: WorkerPosition, seconds: float, said: str, log: Path, late: str = "") -> Finding:
    """`late` names the ranks that were waited for. `said` is then from the first of them."""
    headline = f"the worker made no progress for {seconds:.0f} s{where}"
    lines = [headline, *([f"No answer came from {late}."] if late else []), *_stack(said)]
    return error(HANG, "\n".join(lines), "If it is only slow, raise guards.hang_seconds.", log)


def of_death(
    where: WorkerPosition,
    status: int,
    said: str,
    log: Path,
    *,
    by_kernel: bool,
    who: str = "the worker",
) -> Finding:
    """`by_kernel` says that the kernel has just killed a process for its memory."""
    was_killed = -status == getattr(signal, "SIGKILL", None)
    tail = said.strip().splitlines()[-_LOG_LINES:]
    if was_killed and by_kernel:
        return explanations.out_of_memory(f"The kernel killed {who}.", where.stage)
    if not was_killed and explanations.is_out_of_memory(said):
        return explanations.out_of_memory("An allocation failed.", where.stage)
    how = f"exited with status {status}" if status >= 0 else f"was ended by {_name(-status)}"
    if status >= _WINDOWS_CRASH:
        how = f"crashed with the code 0x{status:X}"
    fix = "Nothing shows that memory ran out." if was_killed else "The log has more."
    return error(DIED, "\n".join([f"{who} {how}{where}", *(_stack(said) or tail)]), fix, log)


def _name(number: int) -> str:
    return next((one.name for one in signal.Signals if one == number), f"signal {number}")


def _stack(said: str) -> list[str]:
    """The innermost frames that faulthandler wrote, of the current thread if it names one."""
    stacks = re.findall(
        r"^(Current thread|Thread|Stack) .*\n((?:  File .*\n)+)", said, re.MULTILINE
    )
    current = [frames for kind, frames in stacks if kind == "Current thread"]
    frames = (current or [frames for _, frames in stacks] or [""])[-1]
    return [line.strip() for line in frames.splitlines()[:_STACK_LINES]]
