"""A worker that keeps a model loaded, and answers one batch after another."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from secrets import token_hex
from typing import Any

from oarlock.common import locations
from oarlock.common.observer import Observer, ignore
from oarlock.protocol.errors import INTERRUPTED_EXIT, OarlockError, Refused, with_exit_status
from oarlock.protocol.events import Event
from oarlock.protocol.findings import Finding
from oarlock.protocol.job import Request
from oarlock.protocol.records import from_json
from oarlock.runs import migrations
from oarlock.supervision.supervisor import Supervisor
from oarlock.supervision.worker_process import WorkerSetup

from .loading import LoadedRun

Setup = Callable[[Request], WorkerSetup]


class Session:
    """For one caller at a time. A worker that has failed is replaced at the next batch."""

    def __init__(
        self,
        loaded: LoadedRun,
        *,
        setup: Setup | None = None,
        poll: Callable[[], None] = lambda: None,
        retries: bool = True,
    ) -> None:
        """`poll` is called often while the worker is busy. If it raises, the worker is ended."""
        self._loaded, self._poll, self._retries = loaded, poll, retries
        self._setup = setup or self._verified_setup
        self.keeps_alive = migrations.keeps_model_loaded(loaded.run)
        self._request = Request("predict", str(loaded.run.root), str(locations.cache()))
        self._log = locations.cache() / "logs" / f"predict-{token_hex(4)}.log"
        self._supervisor: Supervisor | None = None
        self._parent: ThreadPoolExecutor | None = None
        self._listener: Observer = ignore
        self._faults: list[Finding] = []
        self._answers = 0
        self._has_failed = False

    @property
    def pid(self) -> int | None:
        return supervisor.pid if (supervisor := self._supervisor) else None

    def exchange(self, batch: dict[str, Any], listener: Observer) -> None:
        """`batch` holds the inputs, options, output_dir and working_dir of a `Request`."""
        was_idle, self._listener, self._answers = self._supervisor is not None, listener, 0
        try:
            refusal = self._exchange(batch)
        except OarlockError:
            if not (self._retries and was_idle) or self._answers:
                raise
            refusal = self._exchange(batch)  # something may have killed it while it waited
        if refusal:
            raise refusal

    def close(self) -> None:
        if self._supervisor:
            self._supervisor.close()
        if self._parent:
            self._parent.shutdown(wait=False)
        self._supervisor = self._parent = None
        if not self._has_failed:
            self._log.unlink(missing_ok=True)

    def _exchange(self, batch: dict[str, Any]) -> OarlockError | None:
        self._faults = []
        try:
            end = self._supervisor_for(batch).follow(self._poll)
            if end["type"] == "answered":
                faults = [from_json(Finding, one) for one in end.get("findings", ())]
                self._has_failed |= end["exit_status"] == OarlockError.exit_status  # keeps the log
                return with_exit_status(end["exit_status"], *faults) if end["exit_status"] else None
            # Older code ends as refused after a bad input, whose own result says so.
            is_whole = self._answers == len(batch["inputs"])
            if self.keeps_alive or not (
                is_whole and end["exit_status"] in (0, Refused.exit_status)
            ):
                status = 1 if end["exit_status"] == INTERRUPTED_EXIT else end["exit_status"]
                raise with_exit_status(status, *self._faults)
        except BaseException as problem:
            self._has_failed |= isinstance(problem, OarlockError)
            self.close()  # it may be in the middle of this batch
            raise
        self.close()
        return None

    def _supervisor_for(self, batch: dict[str, Any]) -> Supervisor:
        if self._supervisor is None:
            request = replace(self._request, keeps_alive=True)
            request = request if self.keeps_alive else replace(self._request, **batch)
            supervisor = Supervisor(self._setup(request), self._log, self._hear)
            self._log.parent.mkdir(parents=True, exist_ok=True)
            # A worker dies with the thread that started it, and a server's threads come and go.
            self._parent = ThreadPoolExecutor(1, "predict parent")
            self._parent.submit(supervisor.start).result()
            self._supervisor = supervisor
        if self.keeps_alive:
            self._supervisor.send(batch)
        return self._supervisor

    def _verified_setup(self, request: Request) -> WorkerSetup:
        self._loaded.verify_model(self._listener)  # it may have been loaded days ago
        return self._loaded.setup(request)

    def _hear(self, event: Event) -> None:
        if event["type"] == "prediction":
            self._answers, self._faults = self._answers + 1, []
        elif event["type"] == "finding" and event["finding"]["severity"] == "error":
            self._faults.append(from_json(Finding, event["finding"]))
        self._listener(event)
