"""Deliver a run to MLflow in the background, so that the store never holds up training."""

from threading import Event, Thread

from oarlock.protocol.errors import OarlockError
from oarlock.protocol.findings import Finding, warning
from oarlock.runs.folder import Run

from . import delivery, store
from .delivery import Delivery

_INTERVAL_SECONDS = 2.0
_WAIT_SECONDS, _SECONDS_A_BYTE = 30.0, 1e-6


class Mirror:
    def __init__(self, run: Run) -> None:
        self._run = run
        self.cause = ""  # why `finish` left a part undelivered
        self._delivery: Delivery | None = None
        self._failure: Exception | None = None
        self._ending, self._abandoned = Event(), Event()
        self._thread = Thread(target=self._follow, name="mlflow-mirror", daemon=True)
        self._thread.start()

    def finish(self, seconds: float | None = None) -> list[Finding]:
        """Deliver the rest. Return a warning if the store did not take it in time."""
        patience = self._patience() if seconds is None else seconds
        self._ending.set()
        try:
            self._thread.join(patience)
        finally:
            self._abandoned.set()
        if self._thread.is_alive():
            self.cause = f"It was still not done after {patience:.0f} s."
        elif isinstance(self._failure, delivery.Deleted):
            return list(self._failure.findings)
        elif self._failure:
            self.cause = store.cause(self._failure)
        return [undelivered(self._run, self.cause)] if self.cause else []

    def _patience(self) -> float | None:
        try:
            if delivery.destination(self._run).is_embedded:
                return None
            chosen = self._run.read_job().config.tracking.wait_seconds
            unsent = delivery.unsent_bytes(self._run)
        except (OarlockError, OSError):  # the delivery fails for the same reason, and says so
            return _WAIT_SECONDS
        return _WAIT_SECONDS + _SECONDS_A_BYTE * unsent if chosen is None else chosen

    def _follow(self) -> None:
        while not self._ending.is_set():
            self._deliver(is_last=False)
            self._ending.wait(_INTERVAL_SECONDS)
        for _ in range(delivery.TRIES):
            self._deliver(is_last=True)
            if not (self._failure and self._may_pass()):
                return

    def _may_pass(self) -> bool:
        if isinstance(self._failure, OarlockError) or self._abandoned.is_set():
            return False
        return delivery.destination(self._run).answers()

    def _deliver(self, *, is_last: bool) -> None:
        try:
            self._delivery = self._delivery or Delivery(self._run, self._abandoned)
            if is_last:
                self._delivery.finish()
            else:
                self._delivery.catch_up()
            self._failure = None
        except Exception as problem:  # whatever the store does, the run goes on
            self._failure = problem


def undelivered(run: Run, cause: str) -> Finding:
    message = f"MLflow did not get all of this run; its folder is complete\n{cause}"
    fix = "Once the store works, `oarlock sync` delivers the rest."
    return warning("tracking-failed", message, fix, run.root)
