"""Start a worker, follow its events until it ends, and record what it cannot record itself."""

import queue
from collections.abc import Callable, Mapping
from contextlib import closing, suppress
from dataclasses import replace
from pathlib import Path

from oarlock.common import locations
from oarlock.common.observer import Observer
from oarlock.config.stages import Selection
from oarlock.protocol import events
from oarlock.protocol.config import SHARED_STAGES
from oarlock.protocol.errors import OarlockError, Stopped
from oarlock.protocol.event_types import Answered, Ended, Event
from oarlock.protocol.job import Request
from oarlock.provisioning.environments.builds import Environment
from oarlock.runs import creation, model_files, stored_inputs
from oarlock.runs.folder import Run
from oarlock.runs.result import Result

from . import postmortem
from .ranks.nodes import Nodes
from .ranks.team import Team
from .restarts import RestartPolicy
from .watchdog import POLL_SECONDS, Watchdog
from .worker_process import WorkerProcess, WorkerSetup


def run_stages(
    run: Run,
    environment: Environment,
    stages: Selection,
    observer: Observer,
    *,
    stores_inputs: bool = False,
) -> None:
    """Run workers until one needs no restart. The run's events then say how it ended."""
    job, restarts = run.read_job(), RestartPolicy(run, observer)
    with closing(Nodes(run)) as nodes:
        while True:
            run.remove_leftovers()
            folders = str(run.root), str(locations.cache())
            request = Request("stages", *folders, stages.first, stages.last, trial=stages.trial)
            is_shared = job.config.ranks.count > 1 and stages.trains(job.config.recipe)
            setup = WorkerSetup(environment, request, job.decisions)
            supervisor = Supervisor(setup, run.log, observer, nodes if is_shared else None)
            supervisor.stores_inputs = stores_inputs and job.config.tracking.store_data
            supervisor.run_logged(stages.first, stages.last)
            if not restarts.should_restart(supervisor.position):
                return
            if run.result().weights_sha256:
                stages = stages.after_training()
            else:  # also with --stage train, since the prepared data may be gone
                stages = replace(stages, first=SHARED_STAGES[0])


class Supervisor:
    """Watches one worker. With `nodes`, that is rank 0, and the other ranks start beside it."""

    _worker: WorkerProcess
    _watchdog: Watchdog

    def __init__(
        self, setup: WorkerSetup, log: Path, observer: Observer, nodes: Nodes | None = None
    ) -> None:
        self.position = postmortem.WorkerPosition()
        self.stores_inputs = False  # whether the run keeps a copy of its data
        self._setup, self._log, self._observer, self._nodes = setup, log, observer, nodes
        self._run = Run(Path(setup.request.run_dir))
        self._config = self._run.read_job().config
        self._inbox: queue.Queue[Event] = queue.Queue()
        self._outcome: list[Event] = []  # its findings and its end
        self._team: Team | None = None

    def run_logged(self, first_stage: str, last_stage: str) -> None:
        """Run the worker to its end, and log that end whatever it is."""
        run = self._run
        run.log_event({"type": "started", "first_stage": first_stage, "last_stage": last_stage})
        try:
            self.run()
            for event in [] if run.has_ended() else self._outcome:  # as on a full disk
                run.log_event(event)
        except OarlockError as problem:
            run.log_findings(problem.findings)
            run.log_end(problem)
        except KeyboardInterrupt:
            run.log_end(Result())  # interrupted

    def run(self) -> None:
        """Run the worker to its end. Raises if it hangs, or ends without a status."""
        try:
            if self._nodes:
                self._team = Team(self._setup, self._nodes, self._observer)
                self._setup = self._team.setup
            self.start()
            with closing(self):
                self._follow_to_the_end()
        finally:
            if self._team:
                self._team.dismiss()

    def start(self) -> None:
        """Call this from a thread that outlives the worker, which dies with that thread."""
        self._worker = WorkerProcess(self._setup, self._log, self._receive)
        others = self._team.cpu_seconds if self._team else float
        self._watchdog = Watchdog(self._worker.pid, self._config.guards.hang_seconds, others)

    @property
    def pid(self) -> int:
        return self._worker.pid

    def send(self, message: Mapping[str, object]) -> None:
        self._watchdog.progressed()  # time spent waiting for work is not a hang
        self._worker.send(message)

    def close(self) -> None:
        self._worker.close()

    def follow(self, poll: Callable[[], None] = lambda: None) -> Answered | Ended:
        """Handle events until the worker has answered a batch of inputs, or has ended."""
        while True:
            poll()
            self._worker.poll()
            try:
                event = self._inbox.get(timeout=POLL_SECONDS)
            except queue.Empty:
                self._poll_team()
                self._require_progress()
                continue
            if event["type"] == "silence":
                who = "rank 0" if self._team else "the worker"
                raise OarlockError(self._worker.cause_of_death(who, self.position))
            self._handle(event)
            if event["type"] == "answered" or event["type"] == "ended":
                return event
            self._watchdog.progressed()
            if self._inbox.empty():  # else a fault would be told at a step that is long past
                self._poll_team()

    def _follow_to_the_end(self) -> None:
        """The first interruption lets the worker save. A second one doesn't wait for that."""
        try:
            self.follow()
        except KeyboardInterrupt:
            self._worker.ask_to_stop()
            self._observer(events.progress("stopping; press Ctrl-C again to skip saving"))
            has_failed = True
            with suppress(OarlockError):
                has_failed = self.follow().get("status") == "failed"
            if has_failed:  # else it might be restarted
                raise
        self._worker.await_exit()

    def _receive(self, event: Event) -> None:
        if self._team and event["type"] == "order":  # a slow terminal must not hold up a step
            self._team.order(event, self._worker.send)
        else:
            self._inbox.put(event)

    def _handle(self, event: Event) -> None:
        self.position.follow(event)
        self._observer(event)
        if event["type"] == "stage" and event["name"] not in ("trial", "train"):
            self._watchdog.forget_pace()
        elif event["type"] == "needs_base":
            self._worker.send_base(event, self._config.recipe, self._observer)
        elif event["type"] == "fingerprints" and self._setup.request.action == "stages":
            self._record_inputs(event["values"])
        elif event["type"] == "model":
            model_files.record(self._run)
        elif event["type"] in ("finding", "ended") and not self._setup.request.keeps_alive:
            self._outcome.append(event)
        if self._team:
            self._team.follow(event)

    def _record_inputs(self, fingerprints: dict[str, str]) -> None:
        """The data is stored as soon as it has been read, before anyone can change it."""
        run, observer = self._run, self._observer
        creation.record_fingerprints(run, fingerprints)
        if self.stores_inputs:
            run.log_findings(stored_inputs.keep(run, observer), observer)

    def _poll_team(self) -> None:
        if self._team and self._team.poll(self.position):
            self._watchdog.progressed()

    def _require_progress(self) -> None:
        if self._config.guards.enabled and self._watchdog.is_hung(self.position.is_stepping):
            late, theirs = self._team.late_ranks() if self._team else ("", "")
            own, seconds = self._worker.stacks(), self._watchdog.silent_seconds
            raise Stopped(
                postmortem.of_hang(self.position, seconds, theirs or own, self._log, late)
            )
