"""Submit batches of trials to submitit or Ray, and report those that end without a result.

This is a process apart from the sweep's, so that those libraries may print, take over signals or
exit, and Ray can have variables of its own.
"""

import os
import pickle
import signal
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from oarlock.common.redaction import without_secrets
from oarlock.protocol.errors import OarlockError
from oarlock.protocol.files import write_text
from oarlock.protocol.findings import error, warning
from oarlock.runs.result import Result

from . import slurm
from .folder import Sweep, TrialReport
from .trial_process import Assignment, RequeueableTrial, run_trial

# submitit takes these by their plain names, and the other settings with the prefix "slurm_".
_COMMON_SETTINGS = (
    "cpus_per_task", "gpus_per_node", "mem_gb", "name", "nodes", "stderr_to_stdout",
    "tasks_per_node", "timeout_min",
)  # fmt: skip
_LONGEST_CAUSE = 400
_POLL_SECONDS = 1.0


@dataclass(frozen=True)
class Submission:
    launcher: str
    settings: dict[str, Any]  # those under `hydra.launcher`
    assignments: Sequence[Assignment]


@dataclass(frozen=True)
class ClusterJob:
    is_done: Callable[[], bool]
    result: Callable[[], Result]  # raises if the job died
    cancel: Callable[[], None]
    log: Path | None = None
    is_queued: Callable[[], bool] = lambda: False  # also after a first start


def main(sweep: Sweep) -> None:
    # submitit cancels a local job with SIGINT, which a shell's `command &` would have it ignore.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        for submission in _submissions():
            _submit_and_wait(submission, sweep)
    except Exception as problem:
        said = f"{type(problem).__name__}: {problem}".strip()
        write_text(sweep.launcher_error, without_secrets(said)[:_LONGEST_CAUSE])


def _submissions() -> Iterator[Submission]:
    with suppress(EOFError):
        while True:
            yield pickle.load(sys.stdin.buffer)  # from the sweep that started this process


def _submit_and_wait(submission: Submission, sweep: Sweep) -> None:
    os.chdir(submission.assignments[0].origin.working_dir)
    jobs = _to_ray(submission) if submission.launcher == "ray" else _to_submitit(submission)
    waiting = {one.number: job for one, job in zip(submission.assignments, jobs, strict=True)}
    while waiting := {n: job for n, job in waiting.items() if not _has_ended(job, n, sweep)}:
        time.sleep(_POLL_SECONDS)


def _to_submitit(submission: Submission) -> Iterator[ClusterJob]:
    from submitit import AutoExecutor

    settings = {
        name if name in _COMMON_SETTINGS else f"slurm_{name}": value
        for name, value in submission.settings.items()
        if name not in ("_target_", "submitit_folder")
    }
    executor = AutoExecutor(
        submission.settings["submitit_folder"],
        cluster=submission.launcher.removeprefix("submitit_"),
        slurm_max_num_timeout=settings.pop("slurm_max_num_timeout", 0),
    )
    executor.update_parameters(**settings)
    queue = slurm.Queue() if submission.launcher == "submitit_slurm" else None
    for job in executor.map_array(RequeueableTrial(bool(queue)), submission.assignments):
        cancel = partial(job.cancel, check=False)
        plain = ClusterJob(job.done, job.result, cancel, job.task(0).paths.stderr)
        yield _watched(plain, job, queue) if queue else plain


def _watched(plain: ClusterJob, job: Any, queue: slurm.Queue) -> ClusterJob:
    """Slurm's own word on a job wins over submitit's."""
    has_result = job.task(0).paths.result_pickle.exists

    def is_done() -> bool:
        if not queue.state(job.job_id):
            return plain.is_done()
        return has_result() or queue.has_ended(job.job_id)

    def result() -> Result:
        if has_result() or not (state := queue.state(job.job_id)):
            return plain.result()
        if state != slurm.CANCELLED:
            return lost_trial(f"Slurm's job {job.job_id} ended: {state}.", plain.log)
        message = f"Slurm's job {job.job_id} was cancelled"
        fix = "`oarlock resume` continues a run that had begun."
        return Result(findings=[warning("trial-cancelled", message, fix)])

    def is_queued() -> bool:
        return queue.state(job.job_id) == slurm.PENDING

    return replace(plain, is_done=is_done, result=result, is_queued=is_queued)


def _to_ray(submission: Submission) -> Iterator[ClusterJob]:
    import ray

    def is_done(task: object) -> bool:
        return bool(ray.wait([task], timeout=0)[0])

    settings = submission.settings["ray"]
    if not ray.is_initialized():
        ray.init(**settings["init"])
    remote = ray.remote(**settings["remote"]) if settings["remote"] else ray.remote
    for task in map(remote(run_trial).remote, submission.assignments):
        yield ClusterJob(partial(is_done, task), partial(ray.get, task), partial(ray.cancel, task))


def _has_ended(job: ClusterJob, number: int, sweep: Sweep) -> bool:
    # A trial that is running sees the stop file itself, and saves.
    if sweep.stop.exists() and (not (begun := sweep.read_report(number)) or job.is_queued()):
        job.cancel()
        begun = begun or TrialReport("")
        sweep.write_report(number, replace(begun, result=Result(run_dir=begun.run_dir)))
        return True
    if not job.is_done():
        return False
    try:
        result = job.result()
    except Exception as problem:
        result = lost_trial(str(problem), job.log)
    report = sweep.read_report(number) or TrialReport("")
    if report.result is None:
        result.run_dir = result.run_dir or report.run_dir
        sweep.write_report(number, replace(report, result=result))
    return True


def lost_trial(output: str, log: Path | None) -> Result:
    """The result of a trial whose process died, with the last exception in its `output`."""
    lines = [line for line in output.splitlines() if "Error" in line and ": " in line]
    cause = without_secrets((lines or output.splitlines() or [""])[-1]).strip()
    message = f"the trial's process ended without a result\n{cause[:_LONGEST_CAUSE]}".strip()
    fix = "Was it killed, or out of time? `oarlock resume` continues a run that had begun."
    return Result.of_error(OarlockError(error("trial-lost", message, fix, log)))


if __name__ == "__main__":
    main(Sweep(Path(sys.argv[1])))
