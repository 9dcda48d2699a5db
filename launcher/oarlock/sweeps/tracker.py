"""Deliver a sweep and its trials to MLflow in the background. No trial ever waits for that."""

from dataclasses import replace
from pathlib import Path
from threading import Event, Thread

from oarlock.protocol.errors import Refused
from oarlock.protocol.findings import Finding, warning
from oarlock.runs.folder import Run
from oarlock.tracking import store
from oarlock.tracking.mirror import Mirror

from .folder import Sweep, SweepRecord
from .parent import ParentRun

_INTERVAL_SECONDS = 2.0
_WAIT_SECONDS = 10.0


class SweepTracker:
    def __init__(self, sweep: Sweep, record: SweepRecord) -> None:
        self.parent = ParentRun(sweep)
        self._record = record
        self._mirrors: dict[Path, Mirror] = {}
        self._finishing: list[Thread] = []
        self._undelivered: list[Finding] = []
        self._causes: list[str] = []  # why runs were not delivered
        self._failure = ""  # why the parent was not
        self._ending = Event()
        self._thread = Thread(target=self._follow, name="mlflow-parent", daemon=True)
        if record.has_parent:
            self._thread.start()

    def follow(self, run: Run) -> None:
        self._mirrors[run.root] = Mirror(run)

    def close(self, run: Run) -> None:
        if mirror := self._mirrors.pop(run.root, None):
            self._finishing.append(Thread(target=self._finish, args=[run, mirror], daemon=True))
            self._finishing[-1].start()

    def finish(self, wait_seconds: float | None) -> list[Finding]:
        """Deliver the rest within the time limits: the runs first, so the parent can name them."""
        for folder in list(self._mirrors):
            self.close(Run(folder))
        for thread in self._finishing:
            thread.join()
        if not self._thread.is_alive():
            return self._undelivered
        self._ending.set()
        patience = _WAIT_SECONDS if wait_seconds is None else min(wait_seconds, _WAIT_SECONDS)
        self._thread.join(None if store.current().is_embedded else patience)
        late = "It was still not done." if self._thread.is_alive() else ""
        if cause := next(filter(None, [*self._causes, self._failure, late]), None):
            return [undelivered(cause)]
        return []

    def _finish(self, run: Run, mirror: Mirror) -> None:
        try:
            with run.exclusive():  # keeps `oarlock sync` from delivering it too
                self._undelivered += mirror.finish()
        except (Refused, OSError):  # still running on its node, or someone else delivers it
            self._undelivered += mirror.finish()
        self._causes.append(mirror.cause)

    def _follow(self) -> None:
        while not self._ending.is_set():
            self._deliver(replace(self._snapshot(), status="running"))
            self._ending.wait(_INTERVAL_SECONDS)
        self._deliver(self._snapshot())

    def _snapshot(self) -> SweepRecord:
        """A copy, since the sweep's thread goes on adding trials."""
        return replace(self._record, trials=list(self._record.trials))

    def _deliver(self, record: SweepRecord) -> None:
        try:
            if self.parent.is_behind(record):
                self.parent.deliver(record)
            self._failure = ""
        except Exception as problem:  # whatever the store does, the sweep goes on
            self._failure = store.cause(problem)


def undelivered(cause: str) -> Finding:
    message = f"MLflow did not get all of this sweep; its folders are complete\n{cause}"
    return warning("tracking-failed", message, "Once the store works, `oarlock sync` delivers it.")
