"""A queue of jobs, and the thread that takes them to one worker and keeps that worker running."""

import logging
import time
from collections.abc import Sequence
from contextlib import suppress
from threading import Condition, Event, Thread

from oarlock.protocol.errors import OarlockError

from .. import remote
from . import batching, errors
from .batching import Job, Pace, Part
from .errors import HttpError
from .metrics import Metrics
from .workers import MakeWorker

_LOG = logging.getLogger("oarlock.server")
_POLL_SECONDS = 0.25
_STUCK_SECONDS = 30.0
_IDLE_SECONDS = 600.0
_LONGEST_RETRY_SECONDS = 30.0
_LONG_TURNS = 10  # times a short one
_LINGER_SHARE, _LINGER_SECONDS = 0.5, 0.05  # of the last batch's time, and at most
_ENOUGH_JOBS = 8  # for a batch; waiting for more saves little


class _Abandoned(Exception):
    """Nobody waits for what the worker is doing."""


class Lane:
    """The lane for short jobs always has a worker. That for long jobs has one while it is used."""

    def __init__(self, make: MakeWorker, pace: Pace, metrics: Metrics, *, is_long: bool) -> None:
        self.name, self._is_long = "long" if is_long else "short", is_long
        self.worker = make(self._poll, in_background=is_long)
        self._pace, self._metrics = pace, metrics
        self._jobs: list[Job] = []
        self._changed, self._stopping = Condition(), Event()
        self._thread = Thread(target=self._run, name=f"{self.name} lane", daemon=True)
        self._is_loaded = False
        self._load_fault = ""  # why the last start failed
        self._load_seconds, self._retry_seconds = 0.0, 1.0
        self._serving: Sequence[Job] = ()
        self._began = self._ended = time.monotonic()  # the last batch
        self._turns = self._expected = 0

    def load(self) -> None:
        began = time.monotonic()
        self._metrics.worker_starts.labels(self.name).inc()
        self.worker.start()
        self._is_loaded, self._load_fault, self._retry_seconds = True, "", 1.0
        self._load_seconds = time.monotonic() - began

    def start(self) -> None:
        self._thread.start()

    def stop(self) -> None:
        self._stopping.set()
        self._fail_all("The server is stopping.")

    def close(self) -> None:
        """After `stop`."""
        if self._thread.is_alive():
            self._thread.join(20 * _POLL_SECONDS)
        self.worker.close()

    def submit(self, job: Job) -> None:
        with self._changed:
            if self._stopping.is_set():
                raise HttpError(503, "The server is stopping.")
            if self._load_fault and not self._is_long:
                raise HttpError(503, self._load_fault)
            self._jobs.append(job)
            self._changed.notify()

    def waiting(self) -> list[Job]:
        with self._changed:
            self._jobs = [job for job in self._jobs if not job.future.done()]
            return self._jobs.copy()

    def obstacle(self) -> str | None:
        """Why a job would not be answered soon."""
        if self._stopping.is_set():
            return "the server is stopping"
        if self._load_fault:
            return "the model cannot be loaded"
        if not (self._is_loaded and self.worker.is_alive()):
            return "the worker has ended, and is being replaced"
        if self._serving and time.monotonic() - self._began > _STUCK_SECONDS:
            return f"the worker has been on one batch for over {_STUCK_SECONDS:.0f} seconds"
        return None

    def _run(self) -> None:
        while not self._stopping.is_set():
            try:
                with suppress(_Abandoned):
                    self._step()
            except Exception:  # such as a full disk; without this thread every request would hang
                _LOG.exception("The %s lane has failed.", self.name)
                self._unload()
                self._fail_all("The server has failed. Its terminal says why.")
                self._stopping.wait(1)
            self._serving = ()

    def _step(self) -> None:
        has_jobs = self._await_jobs()
        if self._is_loaded and not self.worker.is_alive():
            self._unload()
        if not self._is_loaded:
            if has_jobs or not self._is_long:
                self._reload()
        elif parts := self._next_batch():
            self._answer(parts)
        elif self._is_long and time.monotonic() - self._ended > _IDLE_SECONDS:
            self._unload()

    def _await_jobs(self) -> bool:
        """Callers who were just answered often ask again at once, and can then share a batch."""
        linger = min(_LINGER_SHARE * (self._ended - self._began), _LINGER_SECONDS)
        with self._changed:
            while len(self.waiting()) < self._expected and self._changed.wait(linger):
                pass
            self._expected = 0
            return bool(self._changed.wait_for(self.waiting, _POLL_SECONDS))

    def _unload(self) -> None:
        self._is_loaded = False
        self.worker.close()

    def _reload(self) -> None:
        try:
            self.load()
        except OarlockError as problem:
            self._load_fault = f"The model cannot be loaded.\n{remote.message_of(problem)}"
            _LOG.error("%s", self._load_fault)
            self._fail_all(self._load_fault)
            self._stopping.wait(self._retry_seconds)
            self._retry_seconds = min(2 * self._retry_seconds, _LONGEST_RETRY_SECONDS)

    def _next_batch(self) -> list[Part]:
        if not (jobs := self.waiting()):
            return []
        # Every other turn is the smallest job's. So a small one waits little, and none for ever.
        self._turns += 1
        if self._turns % 2:
            jobs.sort(key=lambda job: job.size_left)
        if self._is_long:  # one job at a time, so that its work can be stopped when it is withdrawn
            return batching.next_batch(jobs[:1], _LONG_TURNS * self._pace.turn_size())
        return batching.next_batch(jobs, self._pace.turn_size())

    def _answer(self, parts: list[Part]) -> None:
        jobs, inputs = [one.job for one in parts], [one for part in parts for one in part.inputs]
        self._began, self._serving = time.monotonic(), jobs
        try:
            results = self.worker.predict(inputs, jobs[0].options)
        except OarlockError as problem:
            self._retry_or_fail(jobs, problem)
            return
        finally:
            self._ended = time.monotonic()
        bad, seconds = sum("error" in one for one in results), self._ended - self._began
        self._metrics.record_batch(self.name, len(inputs), bad, seconds)
        if not (bad or self._is_long):
            self._pace.record(sum(part.size for part in parts), seconds)
        with self._changed:
            self._jobs.sort(key=lambda job: job in jobs)  # they go to the back
            self._expected = min(len(self.waiting()), _ENOUGH_JOBS)
        for part in parts:
            part.job.add(results[: len(part.inputs)])
            results = results[len(part.inputs) :]

    def _retry_or_fail(self, jobs: list[Job], problem: OarlockError) -> None:
        """The cause may be another caller's input, or a worker that was killed from outside."""
        is_alive = self.worker.is_alive()
        if not (is_alive and remote.is_caller_s_fault(problem)):
            _LOG.error("%s", remote.message_of(problem))
        for job in jobs:
            if job.has_failed or (is_alive and len(jobs) == 1):
                job.fail(errors.of_problem(problem))
            job.has_failed = True

    def _fail_all(self, message: str) -> None:
        for job in self.waiting():
            job.fail(HttpError(503, message))

    def _poll(self) -> None:
        """Ending the worker is the one way to stop it inside an input, in any recipe."""
        if self._stopping.is_set():
            raise _Abandoned
        if self._serving and all(job.future.done() for job in self._serving):
            # Short jobs would wait for the new worker, so that must be the lesser wait.
            if self._is_long or time.monotonic() - self._began > self._load_seconds:
                raise _Abandoned
        elif self._is_long and not self._is_loaded and not self.waiting():
            raise _Abandoned
