"""Deliver the runs that MLflow has not got whole, and end those whose launcher was killed."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass, field, replace

from oarlock.common.observer import Observer, ignore
from oarlock.protocol import events
from oarlock.protocol.errors import OarlockError
from oarlock.protocol.findings import Finding, error, note
from oarlock.runs import lookup
from oarlock.runs.folder import Run
from oarlock.runs.result import Result

from . import cursor, delivery, losses, store
from .mirror import Mirror

_SERVER_SECONDS = 10.0


@dataclass
class Synced:
    delivered: list[Run] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)


def sync(runs: Iterable[Run], observer: Observer = ignore, *, are_named: bool = False) -> Synced:
    """A run that a user has named is delivered again even if it was removed for good."""
    synced = Synced()
    unreachable: dict[store.Store, str] = {}  # so that each is waited for only once
    for run in runs:
        try:
            if _sync(run, unreachable, observer, is_named=are_named):
                synced.delivered.append(run)
        except OarlockError as problem:
            synced.findings += [replace(one, file=str(run.root)) for one in problem.findings]
    return synced


def _sync(
    run: Run, unreachable: dict[store.Store, str], observer: Observer, *, is_named: bool
) -> bool:
    """Whether anything was sent."""
    if run.is_alive():
        raise OarlockError(note("run-alive", "the run is still going, and delivers itself"))
    tracked = cursor.read(run)
    can_compare = bool(tracked.run_id) and not lookup.is_copy(run)
    if not cursor.is_behind(run):
        if not can_compare:
            return False
        if not store.is_in_use(tracked.store):
            raise OarlockError(_not_compared(tracked.store))
    target = delivery.destination(run)

    def deliver() -> bool:
        with run.exclusive():
            before = cursor.read(run)
            after = losses.reconciled(run, target, is_wanted=is_named) if can_compare else before
            if after != before:
                cursor.write(run, after)
            if after.is_deleted and (is_named or not before.is_deleted):
                raise delivery.deleted(run)
            if not cursor.is_behind(run):
                return False
            observer(events.progress(f"sending {run.root.name}"))
            mark_as_ended(run)
            delivery.Delivery(run).finish()
            return True

    return _trying(deliver, target, unreachable)


def _not_compared(label: str) -> Finding:
    message = f"it was delivered to {label}, which was not asked whether it still has it"
    return note("other-store", message, "To ask, name that store in MLFLOW_TRACKING_URI.")


def _trying(
    work: Callable[[], bool], target: store.Store, unreachable: dict[store.Store, str]
) -> bool:
    cause = unreachable.get(target)
    for _ in range(delivery.TRIES):
        if target in unreachable:
            break
        try:
            return work()
        except OarlockError:
            raise
        except Exception as problem:
            cause = store.cause(problem)
        if not target.answers():
            unreachable[target] = cause
    message = f"{target.label} did not take the run; its folder is complete\n{cause}"
    fix = "Check the store, MLFLOW_TRACKING_URI and its credentials, then sync again."
    if target.is_embedded:
        fix = "Check OARLOCK_HOME. If its mlflow.db is damaged, move that away and sync again."
    raise OarlockError(error("tracking-failed", message, fix))


def settle(run: Run) -> None:
    """A server gets one short try. After that, the run waits for `oarlock sync`."""
    if not lookup.is_own(run) or not delivery.is_open(run) or run.is_alive():
        return
    with suppress(Exception), run.exclusive():  # looking must work whatever the store does
        was_killed = mark_as_ended(run)
        if delivery.destination(run).is_embedded:
            delivery.Delivery(run).finish()
        elif was_killed:
            Mirror(run).finish(_SERVER_SECONDS)


def mark_as_ended(run: Run) -> bool:
    """For a run that no launcher works on. Returns whether its end was missing."""
    if run.has_ended():
        return False
    run.log_end(Result())  # interrupted
    return True
