"""Start a worker from a run's snapshot, and follow its events until it ends."""

import json
import os
import queue
import subprocess
import time
from contextlib import suppress
from dataclasses import asdict, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Thread
from typing import IO, Any

from oarlock import compute, postmortem
from oarlock.environments.builds import Environment
from oarlock.observer import Observer
from oarlock.protocol import events, system
from oarlock.protocol.errors import OarlockError, SetupError, Stopped
from oarlock.protocol.job import Decisions, Request
from oarlock.runs.folder import Run
from oarlock.watchdog import POLL_SECONDS, Watchdog

_EXIT_SECONDS = 5
_STACK_SECONDS = 0.5


def run_worker(
    environment: Environment, request: Request, decisions: Decisions, log: Path, observer: Observer
) -> None:
    """Raises if the worker hangs, or ends without saying how the work went."""
    run = Run(Path(request.run_dir))
    start = run.code / "oarlock" / "worker" / "start.py"
    with (
        TemporaryDirectory(prefix="oarlock-", ignore_cleanup_errors=True) as scratch,
        log.open("ab") as noise,
    ):
        log_start = log.stat().st_size
        worker = subprocess.Popen(
            [environment.python, "-I", "-X", "utf8", start],
            cwd=log.parent,
            env=environment.variables() | compute.variables(decisions),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=noise,
            **system.child_options(),
        )
        try:
            follower = _Follower(worker, run, observer)
            follower.tell(asdict(replace(request, scratch_dir=scratch)))
            outcome = follower.follow_to_the_end()
            if outcome == "hung":
                system.ask_for_stacks(worker)
            _await_exit(worker, _STACK_SECONDS if outcome == "hung" else _EXIT_SECONDS)
            by_kernel = follower.memory_kills.is_recent()
        finally:
            system.kill_with_children(worker)
            if worker.stdin:
                worker.stdin.close()
    if outcome == "ended":
        return
    said, where = postmortem.written_since(log, log_start), follower.where
    if outcome == "hung":
        raise Stopped(postmortem.of_hang(where, follower.watchdog.silent_seconds, said, log))
    raise OarlockError(
        postmortem.of_death(where, worker.returncode, said, log, by_kernel=by_kernel)
    )


class _Follower:
    def __init__(self, worker: "subprocess.Popen[bytes]", run: Run, observer: Observer) -> None:
        self._worker, self._observer, self._config = worker, observer, run.read_job().config
        self._lines: queue.Queue[bytes] = queue.Queue()
        self._status = ""
        self.where = postmortem.Whereabouts()
        self.watchdog = Watchdog(worker.pid, self._config.guards.hang_seconds)
        self.memory_kills = postmortem.MemoryKills()
        Thread(target=self._read, args=[worker.stdout], name="worker-events", daemon=True).start()

    def tell(self, message: dict[str, Any]) -> None:
        assert self._worker.stdin is not None
        # A dead worker is noticed when its events end.
        with (
            suppress(BrokenPipeError),
            os.fdopen(self._worker.stdin.fileno(), "wb", closefd=False) as stream,
        ):
            stream.write(events.encode(message))

    def follow_to_the_end(self) -> str:
        """The first interruption lets the worker save. A second one doesn't wait for that."""
        try:
            return self._follow()
        except KeyboardInterrupt:
            system.ask_to_stop(self._worker)
            self._observer(
                events.make("progress", detail="stopping; press Ctrl-C again to skip saving")
            )
            if self._follow() == "ended" and self._status != "failed":  # which may be restarted
                return "ended"
            raise

    def _follow(self) -> str:
        while True:
            self.memory_kills.sample()
            try:
                line = self._lines.get(timeout=POLL_SECONDS)
            except queue.Empty:
                if system.has_exited(self._worker):  # a child of its own may hold the pipe open
                    system.kill_with_children(self._worker)
                elif self._config.guards.enabled and self.watchdog.is_hung(self.where.is_stepping):
                    return "hung"
                continue
            if not line:
                return "died"
            if self._handle(line):
                return "ended"
            self.watchdog.progressed()

    def _handle(self, line: bytes) -> bool:
        try:
            event = json.loads(line)
        except ValueError:  # printed during the interpreter's start, or cut off by a kill
            return False
        self.where.follow(event)
        if event["type"] == "stage" and event["name"] not in ("trial", "train"):
            self.watchdog.forget_pace()
        if event["type"] == "ended":
            self._status = event["status"]
        self._observer(event)
        if event["type"] == "needs_base":
            self.tell(self._base_for(event))
        return bool(event["type"] == "ended")

    def _read(self, stream: IO[bytes]) -> None:
        with stream:
            for line in stream:
                self._lines.put(line)
        self._lines.put(b"")

    def _base_for(self, need: events.Event) -> dict[str, Any]:
        """The data has been read by now, so nothing is downloaded for a run that will fail."""
        from oarlock.bases import fetching  # imports requests

        recipe = self._config.recipe
        if need["cached_only"] and not fetching.locate(need["name"], recipe).is_complete():
            return {"path": ""}
        try:
            return {"path": str(fetching.fetch(need["name"], recipe, self._observer))}
        except SetupError as problem:
            return {"findings": [finding.to_json() for finding in problem.findings]}


def _await_exit(worker: "subprocess.Popen[bytes]", seconds: float) -> None:
    deadline = time.monotonic() + seconds
    while not system.has_exited(worker) and time.monotonic() < deadline:
        time.sleep(0.01)
