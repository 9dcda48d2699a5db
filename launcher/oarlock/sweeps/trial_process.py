"""Run one trial in a process of its own: on this machine, or on a node of a cluster."""

import _thread
import os
import pickle
import signal
import socket
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from oarlock import __version__, launch
from oarlock.common import locations
from oarlock.config.composition import Composed
from oarlock.config.recipes import RecipeFolder
from oarlock.protocol.errors import SetupError
from oarlock.protocol.findings import error, warning
from oarlock.reports.terminal import text
from oarlock.reports.terminal.progress import Display
from oarlock.runs import consent
from oarlock.runs.folder import Run
from oarlock.runs.result import Result
from oarlock.tracking import store

from .folder import Sweep, TrialReport

_POLL_SECONDS = 0.3


@dataclass(frozen=True)
class SenderPaths:
    """What a trial needs to know of the sweep's process. It holds no password."""

    version: str = __version__
    working_dir: Path = field(default_factory=Path.cwd)
    home: Path = field(default_factory=locations.home)
    bundled: Path = locations.BUNDLED
    store: str = field(default_factory=lambda: store.current().label)


@dataclass(frozen=True)
class Assignment:
    """All that another process needs to run one trial."""

    number: int
    composed: Composed
    sweep_dir: Path
    tags: dict[str, str] = field(default_factory=dict)
    stage: str | None = None
    stop_stage: str | None = None
    yes: bool = False
    variables: dict[str, str] = field(default_factory=dict)
    origin: SenderPaths = field(default_factory=SenderPaths)

    def finetune(
        self, ask: consent.Ask, display: Display, tell_sweep: Callable[[Run], None] | None
    ) -> Result:
        """Run the trial here. If the sweep is told of the run, the sweep delivers it to MLflow."""
        return launch.finetune(
            self.composed,
            stage=self.stage,
            stop_stage=self.stop_stage,
            ask=ask,
            observer=display,
            tags=self.tags,
            tracked=tell_sweep is None,
            on_begin=tell_sweep or (lambda run: None),
        )


@dataclass(frozen=True)
class RequeueableTrial:
    """What submitit calls. It queues a job that timed out again only if there is `checkpoint`."""

    is_on_slurm: bool = False

    def __call__(self, assignment: Assignment) -> Result:
        return run_trial(assignment, may_be_requeued=self.is_on_slurm)

    def checkpoint(self, assignment: Assignment) -> object:
        from submitit.helpers import DelayedSubmission

        return DelayedSubmission(self, assignment)


def run_trial(assignment: Assignment, *, may_be_requeued: bool = False) -> Result:
    os.environ.update(assignment.variables)
    with suppress(OSError):  # a relative path will be reported as missing
        os.chdir(assignment.origin.working_dir)
    sweep, display = Sweep(assignment.sweep_dir), Display(text.console(stderr=True))
    if sweep.record.is_file():
        result = _run_in_shared_home(assignment, sweep, display, may_be_requeued)
    else:
        result = _run_in_node_home(assignment, display)
    display.conclude(result.findings)
    return result


def _run_in_shared_home(
    assignment: Assignment, sweep: Sweep, display: Display, may_be_requeued: bool
) -> Result:
    """The sweep delivers the run to MLflow, so no node has to open the store."""
    os.environ["OARLOCK_HOME"] = str(assignment.origin.home)
    number, host = assignment.number, socket.gethostname()
    earlier = (sweep.read_report(number) or TrialReport(host)).run_dir
    sweep.write_report(number, TrialReport(host, earlier))

    def tell_sweep(run: Run) -> None:
        sweep.write_report(number, TrialReport(host, str(run.root)))

    result = Result()
    with suppress(KeyboardInterrupt), _interrupted_by(sweep.stop):
        if earlier and not assignment.stop_stage:  # the scheduler has started the job again
            result = launch.resume(earlier, observer=display, tracked=False)
        else:
            result = _check_and_finetune(assignment, display, tell_sweep)
    if may_be_requeued and result.status == "interrupted" and not sweep.stop.exists():
        # Slurm sends the same signal to requeue a job and to cancel it. Only its queue can tell
        # which, so this leaves no result.
        sys.exit(result.exit_status)
    sweep.write_report(number, TrialReport(host, result.run_dir, result))
    return result


def _run_in_node_home(assignment: Assignment, display: Display) -> Result:
    if assignment.origin.store != store.EMBEDDED:
        os.environ.setdefault("MLFLOW_TRACKING_URI", assignment.origin.store)
    result = _check_and_finetune(assignment, display, None)
    if result.run_dir:
        message = f"the run's folder is on {socket.gethostname()}, which cannot see OARLOCK_HOME"
        fix = "Put OARLOCK_HOME on a shared disk, or name a server in MLFLOW_TRACKING_URI."
        if not store.current().is_embedded:
            fix = "MLflow's server has a copy, which every command that takes a RUN can fetch."
        result.findings.append(warning("folder-on-node", message, fix, result.run_dir))
    return result


def _check_and_finetune(
    assignment: Assignment, display: Display, tell_sweep: Callable[[Run], None] | None
) -> Result:
    """Check that this node has the same release and the recipe, and run the trial."""
    origin, composed = assignment.origin, assignment.composed
    if origin.version != __version__:
        message = f"{socket.gethostname()} has Oarlock {__version__}, not {origin.version}"
        problem = error("other-version", message, "Install the same release on every node.")
        return Result.of_error(SetupError(problem))
    if composed.recipe.path.is_relative_to(origin.bundled / "recipes"):
        here = locations.BUNDLED / composed.recipe.path.relative_to(origin.bundled)
        composed = replace(composed, recipe=RecipeFolder(here))
    if not composed.recipe.file.is_file():
        message = f"the recipe is not on {socket.gethostname()}"
        problem = error("no-such-path", message, "Put it on a shared disk.", composed.recipe.path)
        return Result.of_error(SetupError(problem))
    assignment = replace(assignment, composed=composed)
    return assignment.finetune(lambda question: assignment.yes, display, tell_sweep)


@contextmanager
def _interrupted_by(file: Path) -> Iterator[None]:
    """Raise `KeyboardInterrupt` once the file exists. Unlike a signal, it reaches every node."""
    if file.exists():
        raise KeyboardInterrupt
    ended = threading.Event()

    def watch() -> None:
        while not ended.wait(_POLL_SECONDS):
            if file.exists():
                _thread.interrupt_main()
                return

    if signal.getsignal(signal.SIGINT) is signal.SIG_IGN:  # as a shell leaves it for `command &`
        signal.signal(signal.SIGINT, signal.default_int_handler)
    threading.Thread(target=watch, daemon=True).start()
    try:
        yield
    finally:
        ended.set()


if __name__ == "__main__":
    run_trial(pickle.load(sys.stdin.buffer))  # from the sweep that started this process
