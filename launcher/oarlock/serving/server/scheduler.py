"""Send each job to the lane for its length, so that a long job never holds up a short one."""

import time
from contextlib import suppress

from oarlock.protocol.errors import OarlockError

from .batching import Job, Pace
from .lane import Lane
from .limits import Limits, queue_full
from .metrics import Metrics
from .workers import MakeWorker


class Scheduler:
    def __init__(self, make: MakeWorker, limits: Limits, metrics: Metrics) -> None:
        self._pace, self._limits = Pace(), limits
        self._short = Lane(make, self._pace, metrics, is_long=False)
        self._long = Lane(make, self._pace, metrics, is_long=True)
        self._lanes = (self._short, self._long)
        for lane in self._lanes:
            metrics.watch_lane(lane.name, lane.waiting, lane.worker)

    def start(self, example: Job) -> None:
        """Load the model, and measure its pace on an example. Raises if it cannot be loaded."""
        self._short.load()
        with suppress(OarlockError):  # a user's recipe may refuse its own example
            self._short.worker.predict(example.inputs, {})  # the first call is always slow
            began = time.monotonic()
            if "error" not in self._short.worker.predict(example.inputs, {})[0]:
                self._pace.record(example.size_left, time.monotonic() - began)
        for lane in self._lanes:
            lane.start()

    def submit(self, job: Job) -> None:
        if not job.inputs:
            job.add([])
        elif not self._pace.is_long(job):
            self._short.submit(job)
        elif len(self._long.waiting()) < self._limits.long_queue:
            self._long.submit(job)
        else:
            raise queue_full(f"{self._limits.long_queue} long requests are waiting")

    def obstacle(self) -> str | None:
        return self._short.obstacle()

    def stop(self) -> None:
        """Refuse the waiting jobs and all later ones."""
        for lane in self._lanes:
            lane.stop()

    def close(self) -> None:
        self.stop()
        for lane in self._lanes:
            lane.close()
