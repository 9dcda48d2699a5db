"""The three ways to run a batch of trials: in this process, in child processes, or on a cluster.

Each returns once all its trials have ended, or the sweep is stopping and those that started have.
"""

import pickle
import subprocess
import sys
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TypeAlias

from oarlock.protocol import explanations, system
from oarlock.protocol.errors import OarlockError, SetupError
from oarlock.protocol.findings import error
from oarlock.runs.folder import Run
from oarlock.runs.result import Result

from . import clusters, dispatcher, trial_process
from .coordinator import Coordinator, Runner
from .folder import Sweep, TrialReport

Process: TypeAlias = "subprocess.Popen[bytes]"

_POLL_SECONDS = 0.2
_CLUSTER_POLL_SECONDS = 1.0  # the folder may be on a disk that many share
_EXIT_SECONDS = 15
_LOG_TAIL = 4000


@contextmanager
def choose(coordinator: Coordinator, at_once: int) -> Iterator[Runner]:
    """Yield the sweep's runner, and afterwards end every process that it has left."""
    if coordinator.plugins.launcher != "basic":
        sweep = coordinator.sweep
        with clusters.prepared(coordinator.plugins, sweep) as variables:
            process = _start(dispatcher.__name__, sweep, sweep.launcher_log, variables)
            try:
                yield partial(_on_cluster, coordinator, process)
            finally:  # the time lets it shut a local Ray cluster down
                _end(process, _EXIT_SECONDS)
    elif at_once > 1:
        yield partial(_in_child_processes, coordinator, at_once)
    else:
        yield partial(_in_this_process, coordinator)


def _in_this_process(coordinator: Coordinator, numbers: Sequence[int]) -> None:
    ask, display = coordinator.request.ask, coordinator.screen.display

    def on_begin(number: int, run: Run) -> None:
        coordinator.sweep.write_report(number, TrialReport("", str(run.root)))
        coordinator.run_created(number, run)

    for number in numbers:
        if coordinator.is_stopping():
            return
        coordinator.started(number, "")
        assignment = coordinator.assignment(number)
        try:
            result = assignment.finetune(ask, display, partial(on_begin, number))
        except Exception as problem:  # the other trials may still work
            finding = explanations.of_exception(problem, in_worker=False)
            result = Result.of_error(OarlockError(finding))
        coordinator.ended(number, result)


def _in_child_processes(coordinator: Coordinator, at_once: int, numbers: Sequence[int]) -> None:
    sweep, queued = coordinator.sweep, list(numbers)
    running: dict[int, Process] = {}
    try:
        while True:
            while queued and len(running) < at_once and not coordinator.is_stopping():
                number = queued.pop(0)
                running[number] = _start(trial_process.__name__, sweep, sweep.log_of(number))
                _send(running[number], coordinator.assignment(number))
            if not running:
                return
            coordinator.wait(_POLL_SECONDS)
            for number, process in list(running.items()):
                has_exited = system.has_exited(process)  # first, so that no last report is missed
                if not coordinator.poll(number):
                    if not has_exited:
                        continue
                    coordinator.ended(number, _lost(sweep, number))
                _end(running.pop(number), _EXIT_SECONDS)
    finally:
        for process in running.values():
            _end(process, 0)


def _lost(sweep: Sweep, number: int) -> Result:
    log, report = sweep.log_of(number), sweep.read_report(number)
    output = log.read_bytes()[-_LOG_TAIL:].decode("utf-8", "replace")
    return replace(dispatcher.lost_trial(output, log), run_dir=report.run_dir if report else None)


def _on_cluster(coordinator: Coordinator, process: Process, numbers: Sequence[int]) -> None:
    sweep, plugins = coordinator.sweep, coordinator.plugins
    assignments = list(map(coordinator.assignment, numbers))
    submission = dispatcher.Submission(plugins.launcher, plugins.section("launcher"), assignments)
    try:
        _send(process, submission)
        while numbers:
            coordinator.wait(_CLUSTER_POLL_SECONDS)
            has_exited = system.has_exited(process)  # first, so that no last report is missed
            numbers = [number for number in numbers if not coordinator.poll(number)]
            if numbers and has_exited:
                file = sweep.launcher_error
                cause = file.read_text("utf-8") if file.exists() else "Its process ended."
                message = f"the launcher {plugins.launcher} failed\n{cause}"
                fix = "Check its settings, which `--cfg hydra` shows, and that the cluster is up."
                raise SetupError(error("launcher-failed", message, fix, sweep.launcher_log))
    finally:
        if numbers:  # it would go on waiting for them
            _end(process, 0)


def _start(
    module: str, sweep: Sweep, log: Path, variables: Mapping[str, str] | None = None
) -> Process:
    log.parent.mkdir(exist_ok=True)
    with log.open("ab") as stream:
        return system.start_child(
            [sys.executable, "-m", module, str(sweep.root)],
            cwd=sweep.root,  # Python would import from the user's folder
            env=variables,
            stdin=subprocess.PIPE,
            stdout=stream,
            stderr=stream,
        )


def _send(process: Process, message: object) -> None:
    assert process.stdin is not None
    with system.ignoring_closed_pipe():  # the caller notices that the process has exited
        process.stdin.write(pickle.dumps(message))
        process.stdin.flush()


def _end(process: Process, seconds: float) -> None:
    """Give the process that long to exit, and then kill it with its children."""
    assert process.stdin is not None
    deadline = time.monotonic() + seconds
    try:
        with system.ignoring_closed_pipe():
            process.stdin.close()
        while not system.has_exited(process) and time.monotonic() < deadline:
            time.sleep(0.02)
    finally:
        system.kill_with_children(process)
