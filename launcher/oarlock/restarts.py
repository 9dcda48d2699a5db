"""Run a worker, and start it again after a hang or after memory has run out."""

from dataclasses import replace

from oarlock import locations, supervision
from oarlock.environments.builds import Environment
from oarlock.observer import Observer
from oarlock.postmortem import HANG, Whereabouts
from oarlock.protocol import events
from oarlock.protocol.errors import INTERRUPTED_EXIT, OarlockError, Stopped
from oarlock.protocol.explanations import OUT_OF_MEMORY
from oarlock.protocol.findings import Finding
from oarlock.protocol.job import Request
from oarlock.runs import creation
from oarlock.runs.folder import Run
from oarlock.stages import Selection


def supervise(run: Run, environment: Environment, selection: Selection, observer: Observer) -> None:
    """However the work ends, the run's events then say so."""
    guards, hangs, was_scoring = run.read_job().config.guards, 0, False
    while True:
        where = _work(run, environment, selection, observer)
        result = run.result()
        faults = (one for one in result.findings if one.severity == "error")
        cause = next((one for one in faults if one.code in (HANG, OUT_OF_MEMORY)), None)
        if cause is None or not guards.enabled or result.exit_status == INTERRUPTED_EXIT:
            return
        step = (where.step or 0) + 1
        in_vain = was_scoring and where.is_scoring  # scoring does not use the micro-batch
        if cause.code == HANG and hangs < guards.max_restarts:
            hangs += 1
            message = f"{cause.message}\nIt went on from the last checkpoint: restart {hangs}."
            _report(run, replace(cause, severity="warning", message=message), step, observer)
        elif cause.code == OUT_OF_MEMORY and where.micro_batch_size > 1 and not in_vain:
            was_scoring = where.is_scoring
            run.log_event("out_of_memory", step=step)  # the worker halves its micro-batch for each
        else:
            if cause.code == OUT_OF_MEMORY:
                cause = replace(
                    cause, message=cause.message.replace("ran out", f"ran out{where}", 1)
                )
            _report(run, cause, step, observer)
            run.log_event("ended", status=Stopped.status, exit_status=Stopped.exit_status)
            return
        if result.weights_sha256 and selection.last != "train":
            first = "package" if selection.first == "package" else "evaluate"
            selection = replace(selection, first=first)


def _work(
    run: Run, environment: Environment, selection: Selection, observer: Observer
) -> Whereabouts:
    where = Whereabouts()
    told: list[events.Event] = []

    def follow(event: events.Event) -> None:
        where.follow(event)
        if event["type"] in ("finding", "ended"):
            told.append(event)
        if event["type"] == "fingerprints":
            creation.record_fingerprints(run, event["values"])
        observer(event)

    run.remove_leftovers()
    run.log_event("started", first_stage=selection.first, last_stage=selection.last)
    stages = selection.first, selection.last
    request = Request(
        "stages", str(run.root), str(locations.cache()), *stages, trial=selection.trial
    )
    try:
        supervision.run_worker(environment, request, run.read_job().decisions, run.log, follow)
        for event in [] if run.has_ended() else told:  # the worker could not write them itself
            events.append(run.events, event)
    except OarlockError as problem:
        for finding in problem.findings:
            run.log_event("finding", finding=finding.to_json())
        run.log_event("ended", status=problem.status, exit_status=problem.exit_status)
    except KeyboardInterrupt:
        run.log_event("ended", status="interrupted", exit_status=INTERRUPTED_EXIT)
    return where


def _report(run: Run, finding: Finding, step: int, observer: Observer) -> None:
    event = events.make("finding", finding=finding.to_json(), restates=True)
    events.append(run.events, event)
    run.log_event("guard", code=finding.code, step=step, message=finding.message)
    observer(event)
