"""A running sweep: hand out its trials, and keep its folder, MLflow and the terminal up to date."""

import signal
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from types import FrameType

from oarlock.common.redaction import without_secrets
from oarlock.config.composition import Composed
from oarlock.protocol import system
from oarlock.protocol.findings import Finding
from oarlock.reports.terminal.progress import Display
from oarlock.runs.folder import Run
from oarlock.runs.result import Result
from oarlock.tracking import description, store

from .cores import CoreSharing
from .folder import Sweep, SweepRecord, Trial
from .parent import PARENT_TAG, SWEEP_TAG, TRIAL_TAG
from .planning import Plan, PlannedTrial, SweepRequest
from .plugins import Plugins
from .progress import SweepDisplay
from .tracker import SweepTracker
from .trial_process import Assignment

Runner = Callable[[Sequence[int]], None]  # runs the trials with these numbers

_LONGEST_NAME = 200  # MLflow has room for 250


class Coordinator:
    def __init__(
        self,
        request: SweepRequest,
        plugins: Plugins,
        plan: Plan,
        record: SweepRecord,
        display: Display,
    ) -> None:
        self.request, self.plugins, self.record = request, plugins, record
        self.sweep = Sweep.new(record)
        self.tracker = SweepTracker(self.sweep, record)
        in_process = plugins.launcher == "basic" and plan.at_once == 1
        self.screen = SweepDisplay(display, plan.total, request.is_sweep, in_process)
        self.findings: list[Finding] = []
        self._cores = CoreSharing(plugins, plan.at_once)
        self._configs: dict[int, Composed] = {}
        self._started: set[int] = set()
        self._runs: dict[int, Run] = {}
        self._is_stopping = False
        names = {one.config.run.name for one in plan.configs} - {None}
        self._has_own_names = plugins.sweeper == "basic" and len(names) == len(plan.configs) > 1

    def run(self, batch: Sequence[PlannedTrial], runner: Runner) -> list[Trial]:
        """Run a batch to its end. Raises `KeyboardInterrupt` once the sweep is asked to stop."""
        self._raise_if_stopping()
        self.record.trials += [trial for trial, _ in batch]
        self.sweep.write(self.record)
        for trial, composed in batch:
            if composed is None:
                self.screen.started(trial, "")
                self.screen.ended(trial)
        if valid := {trial.number: composed for trial, composed in batch if composed}:
            configs, findings = self._cores.share(list(valid.values()))
            self._configs.update(zip(valid, configs, strict=True))
            self.findings += [one for one in findings if one not in self.findings]
            self.screen.show_once(findings)
            runner(list(valid))
        self._raise_if_stopping()
        return [trial for trial, _ in batch]

    def close_unfinished(self) -> None:
        """Read the results of trials that were cut off from their runs' folders."""
        for number, run in self._runs.items():
            if self._trial(number).result is None:
                self._trial(number).result = run.result()

    @contextmanager
    def stopping_on_signals(self) -> Iterator[None]:
        """The first signal lets the trials save, and only a second Ctrl-C doesn't wait for that.

        A trial in this process gets each signal, and may swallow it if it is nearly done.
        """
        is_main = threading.current_thread() is threading.main_thread()
        earlier = {one: signal.getsignal(one) for one in system.stop_signals() if is_main}
        handlers = {number: handler for number, handler in earlier.items() if callable(handler)}

        def stop_then_handle(number: int, frame: FrameType | None) -> None:
            is_second_ctrl_c = self._is_stopping and number == signal.SIGINT
            self.stop()
            if is_second_ctrl_c or self.screen.in_process:
                handlers[signal.Signals(number)](number, frame)

        for number in handlers:
            signal.signal(number, stop_then_handle)
        try:
            yield
        finally:
            for number, handler in handlers.items():
                signal.signal(number, handler)

    def stop(self) -> None:
        self._is_stopping = True
        with suppress(OSError):
            self.sweep.stop.touch()

    def is_stopping(self) -> bool:
        self._is_stopping = self._is_stopping or self.sweep.stop.exists()
        return self._is_stopping

    def assignment(self, number: int) -> Assignment:
        request, composed, tags = self.request, self._configs[number], store.adoption_tags()
        if self.record.has_parent:
            tags = {SWEEP_TAG: self.record.id, TRIAL_TAG: str(number)}
            if not self._has_own_names:
                tags[description.NAME_TAG] = self._name_of(number)
            if output := composed.config.output:
                config = replace(composed.config, output=str(Path(output, str(number))))
                composed = replace(composed, config=config)
        if parent := self.tracker.parent.run_id:  # else the parent's delivery links the two
            tags[PARENT_TAG] = parent
        return Assignment(
            number,
            composed,
            self.sweep.root,
            tags,
            request.stage,
            request.stop_stage,
            request.yes,
            self.plugins.variables,
        )

    def poll(self, number: int) -> bool:
        """Read the report of a trial in another process, and return whether it has ended."""
        report = self.sweep.read_report(number)
        if report and report.host:
            self.started(number, report.host)
        if report and report.run_dir:
            self.run_created(number, Run(Path(report.run_dir)))
        if report and report.result:
            self.ended(number, report.result)
        return bool(report and report.result)

    def wait(self, seconds: float) -> None:
        self.screen.waiting(is_stopping=self.is_stopping())
        time.sleep(seconds)

    def started(self, number: int, host: str) -> None:
        if number not in self._started:
            self._started.add(number)
            self.screen.started(self._trial(number), host)

    def run_created(self, number: int, run: Run) -> None:
        if self._runs.get(number) is None and Run.is_at(run.root):
            self._runs[number] = run
            self.tracker.follow(run)
            self.screen.run_created(self._trial(number), run)

    def ended(self, number: int, result: Result) -> None:
        trial = self._trial(number)
        is_withdrawn = result.status == "interrupted" and number not in self._started
        if trial.result or (is_withdrawn and not (result.run_dir or result.findings)):
            return
        if run := self._runs.get(number):
            result = replace(result, run_dir=str(run.root))
            _log_the_end(run, result)
            self.tracker.close(run)
        trial.result = result
        self.sweep.write(self.record)
        self.screen.ended(trial)

    def _name_of(self, number: int) -> str:
        """For MLflow's tables and charts, such as "tagger-3 train.lr=0.01 seed=1"."""
        stem = self._configs[number].config.run.name or self.record.name
        values = self._trial(number).values.items()
        swept = (f"{key}={value}" for key, value in values if key != "run.name")
        name = " ".join([f"{stem[: _LONGEST_NAME // 2]}-{number}", *swept])
        return description.as_text(without_secrets(name))[:_LONGEST_NAME]

    def _raise_if_stopping(self) -> None:
        if self.is_stopping():
            raise KeyboardInterrupt

    def _trial(self, number: int) -> Trial:
        return self.record.trials[number - 1]


def _log_the_end(run: Run, result: Result) -> None:
    """End the run's log, if the trial's process died before it could."""
    with suppress(OSError):
        if not run.has_ended() and not run.is_alive():
            logged = run.result().findings
            run.log_findings(one for one in dict.fromkeys(result.findings) if one not in logged)
            run.log_end(result)
