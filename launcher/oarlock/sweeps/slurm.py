"""Ask Slurm what has become of the jobs.

submitit asks sacct, which needs an accounting database. Without one, it would wait for ever for a
job that was cancelled. It also takes a suspended job for one that has ended.
"""

import getpass
import subprocess
import time
from contextlib import suppress

CANCELLED, PENDING = "CANCELLED", "PENDING"

_FORGOTTEN = "no longer listed"
_ENDINGS = (
    CANCELLED, _FORGOTTEN, "BOOT_FAIL", "COMPLETED", "DEADLINE", "FAILED", "NODE_FAIL",
    "OUT_OF_MEMORY", "PREEMPTED", "TIMEOUT",
)  # fmt: skip
_POLL_SECONDS = 10.0  # one controller answers all users
_ANSWER_SECONDS = 60
# For a result to show on a network disk, and for a preempted job to be queued again.
_GRACE_SECONDS = 30.0


class Queue:
    """The user's jobs, as squeue lists them."""

    def __init__(self) -> None:
        self._states: dict[str, tuple[str, float]] = {}  # each with the time when it was first seen
        self._asked = float("-inf")

    def state(self, job: str) -> str:
        """Empty if squeue has never listed the job."""
        if time.monotonic() - self._asked >= _POLL_SECONDS:
            with suppress(OSError, subprocess.SubprocessError):  # a busy controller ends no job
                self._update(_listed())
            self._asked = time.monotonic()
        return self._states[job][0] if job in self._states else ""

    def has_ended(self, job: str) -> bool:
        state = self.state(job)
        if state not in _ENDINGS:
            return False
        return state == CANCELLED or self._asked - self._states[job][1] >= _GRACE_SECONDS

    def _update(self, listed: dict[str, str]) -> None:
        gone = {job: _FORGOTTEN for job, (one, _) in self._states.items() if one not in _ENDINGS}
        for job, state in (gone | listed).items():
            if job not in self._states or self._states[job][0] != state:
                self._states[job] = state, time.monotonic()


def _listed() -> dict[str, str]:
    words = ["squeue", "--noheader", "--all", "--array", "--states=all", "--format=%i %T"]
    answer = subprocess.run(
        [*words, f"--user={getpass.getuser()}"],
        capture_output=True,
        encoding="utf-8",
        errors="replace",
        timeout=_ANSWER_SECONDS,
        check=True,
    )
    return {row[0]: row[1] for row in map(str.split, answer.stdout.splitlines()) if len(row) == 2}
