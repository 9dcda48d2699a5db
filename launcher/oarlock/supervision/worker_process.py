"""One worker process, started from a run's snapshot."""

import json
import os
import subprocess
import time
from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Lock, Thread
from typing import IO

from oarlock.common.observer import Observer
from oarlock.protocol import events, system
from oarlock.protocol.config import Recipe
from oarlock.protocol.errors import Refused, SetupError
from oarlock.protocol.event_types import NeedsBase
from oarlock.protocol.findings import Finding
from oarlock.protocol.job import Decisions, Request
from oarlock.protocol.layout import SIGNAL_FOLDER, STACKS_REQUEST, STOP_REQUEST, RunLayout
from oarlock.provisioning import compute
from oarlock.provisioning.environments.builds import Environment

from . import postmortem
from .ranks.link import KEY_VARIABLE

_STACK_SECONDS = 0.5
_EXIT_SECONDS = 5


@dataclass(frozen=True)
class WorkerSetup:
    """What a worker is started with."""

    environment: Environment
    request: Request
    decisions: Decisions
    variables: Mapping[str, str] = field(default_factory=dict)
    script: Path | None = None  # runs in place of the snapshot's worker


class WorkerProcess:
    """Start it from a thread that outlives it: it dies with that thread."""

    def __init__(
        self, setup: WorkerSetup, log: Path, receive: Callable[[events.Event], None]
    ) -> None:
        """`receive` is called from another thread."""
        environment, request = setup.environment, setup.request
        start = RunLayout(Path(request.run_dir)).code / "oarlock" / "worker" / "start.py"
        variables = environment.variables() | compute.variables(setup.decisions, environment)
        variables.pop(KEY_VARIABLE, None)
        self._log, self._sending = log, Lock()
        self._memory_kills = postmortem.MemoryKills()
        self._scratch = TemporaryDirectory(prefix="oarlock-", ignore_cleanup_errors=True)
        if system.IS_WINDOWS:
            variables[SIGNAL_FOLDER] = self._scratch.name
        log.parent.mkdir(exist_ok=True)
        with log.open("ab") as noise:
            self._log_start = log.stat().st_size
            self._child = system.start_child(
                [environment.python, "-I", "-X", "utf8", setup.script or start],
                cwd=log.parent,
                env={**variables, **setup.variables},
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=noise,
            )
        self.pid = self._child.pid
        self.send(asdict(replace(request, scratch_dir=self._scratch.name)))
        reading = [self._child.stdout, receive]
        Thread(target=_read, args=reading, name="worker-events", daemon=True).start()

    def send(self, message: Mapping[str, object]) -> None:
        assert self._child.stdin is not None
        with self._sending, system.ignoring_closed_pipe():  # its death is noticed elsewhere
            if not self._child.stdin.closed:
                with os.fdopen(self._child.stdin.fileno(), "wb", closefd=False) as stream:
                    stream.write(events.encode(message))

    def send_base(self, need: NeedsBase, recipe: Recipe, observer: Observer) -> None:
        """The data has been read by now, so nothing is downloaded for a run that will fail."""
        from oarlock.provisioning.bases import fetching  # imports requests

        name = need["name"]
        try:
            is_wanted = not need["cached_only"] or fetching.locate(name, recipe).is_complete()
            self.send({"path": str(fetching.fetch(name, recipe, observer)) if is_wanted else ""})
        except (SetupError, Refused) as problem:
            findings = [finding.to_json() for finding in problem.findings]
            self.send({"findings": findings, "is_refused": isinstance(problem, Refused)})

    def poll(self) -> None:
        """Call this now and then."""
        self._memory_kills.sample()
        if system.has_exited(self._child):  # a child of its own may hold the pipe open
            system.kill_with_children(self._child)

    def ask_to_stop(self) -> None:
        if system.IS_WINDOWS:
            Path(self._scratch.name, STOP_REQUEST).touch()
            self.send({"stop": True})  # nothing else ends its wait for a message
        system.ask_to_stop(self._child)  # on Windows, for the workers of older runs

    def stacks(self) -> str:
        """The end of its log, once it has written there where it is now."""
        if system.IS_WINDOWS:
            Path(self._scratch.name, STACKS_REQUEST).touch()
        else:
            system.ask_for_stacks(self._child)
        self.await_exit(_STACK_SECONDS)
        return self._said()

    def cause_of_death(self, who: str, where: postmortem.WorkerPosition) -> Finding:
        self.await_exit()
        by_kernel = self._memory_kills.is_recent()
        system.kill_with_children(self._child)
        status, said = self._child.returncode, self._said()
        return postmortem.of_death(where, status, said, self._log, by_kernel=by_kernel, who=who)

    def await_exit(self, seconds: float = _EXIT_SECONDS) -> None:
        deadline = time.monotonic() + seconds
        while not system.has_exited(self._child) and time.monotonic() < deadline:
            time.sleep(0.01)

    def close(self) -> None:
        system.kill_with_children(self._child)
        with self._sending:
            assert self._child.stdin is not None
            self._child.stdin.close()
        self._scratch.cleanup()

    def _said(self) -> str:
        return postmortem.written_since(self._log, self._log_start)


def _read(stream: IO[bytes], receive: Callable[[events.Event], None]) -> None:
    with stream:
        for line in stream:
            try:
                event = json.loads(line)
            except ValueError:  # printed during the interpreter's start, or cut off by a kill
                continue
            receive(event)
    receive(events.stamped({"type": "silence"}))
