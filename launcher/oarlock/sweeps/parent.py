"""Copy a sweep into MLflow as a parent run, and nest its trials' runs under it.

Every step can be repeated without effect, so a delivery that was cut off is simply made again.
"""

from collections.abc import Iterator
from dataclasses import asdict, dataclass, replace
from typing import TYPE_CHECKING, Any

from filelock import Timeout

from oarlock import __version__
from oarlock.protocol.errors import OarlockError
from oarlock.protocol.files import json_sha256, read_json, write_json
from oarlock.protocol.findings import Finding, error, note
from oarlock.protocol.records import from_json
from oarlock.tracking import losses, store
from oarlock.tracking.points import allowed_name

from .folder import Sweep, SweepRecord
from .ranking import Ranking

if TYPE_CHECKING:
    from mlflow import MlflowClient

PARENT_TAG, SWEEP_TAG, TRIAL_TAG = "mlflow.parentRunId", "oarlock.sweep", "oarlock.trial"

_STATUSES = {"running": "RUNNING", "ok": "FINISHED", "interrupted": "KILLED"}
_LONGEST_VALUE = 6000


@dataclass(frozen=True)
class ParentCursor:
    store: str = ""
    run_id: str = ""
    delivered: str = ""  # a digest of all that MLflow has been told
    store_created: int = 0
    is_deleted: bool = False  # in MLflow, by a user


def deliver_pending() -> list[Finding]:
    """Deliver the sweeps that MLflow lacks in part. Call it after their runs were delivered."""
    findings: list[Finding] = []
    failures: dict[store.Store, str] = {}  # so that each store is waited for only once
    for sweep in Sweep.all():
        try:
            with sweep.lock.acquire(timeout=0):
                findings += _deliver(sweep, failures)
        except Timeout:  # it is still going, and delivers itself
            continue
        except OarlockError as problem:
            findings += [replace(one, file=one.file or str(sweep.root)) for one in problem.findings]
    return findings


def _deliver(sweep: Sweep, failures: dict[store.Store, str]) -> list[Finding]:
    record = sweep.read()
    if record.status in ("running", "interrupted"):  # with its lock free, it is not running
        record.status = "interrupted"
    elif any(one.result and one.result.status == "ok" for one in record.trials):
        record.status = "ok"  # if need be, by a trial that was resumed
    parent = ParentRun(sweep)
    if not (record.has_parent and (parent.is_behind(record) or parent.can_be_compared)):
        return []
    target = parent.destination()
    if (cause := failures.get(target)) is None:
        try:
            if not parent.needs_delivery(record):
                return []
            parent.deliver(record)
            message = f"delivered the sweep {record.name}, as {parent.run_id}"
            return [note("sweep-delivered", message, None, sweep.root)]
        except OarlockError:
            raise
        except Exception as problem:
            cause = failures[target] = store.cause(problem)
    message = f"{target.label} did not take the sweep; its folder is complete\n{cause}"
    fix = "Check the store, MLFLOW_TRACKING_URI and its credentials, then sync again."
    return [error("tracking-failed", message, fix, sweep.root)]


class ParentRun:
    def __init__(self, sweep: Sweep) -> None:
        self._sweep = sweep
        try:
            self._cursor = from_json(ParentCursor, read_json(sweep.tracking))
        except (OSError, ValueError, TypeError):  # the run, if there is one, is found by its tag
            self._cursor = ParentCursor()

    @property
    def run_id(self) -> str | None:
        return self._cursor.run_id or None

    def destination(self) -> store.Store:
        """The store in which the parent run is. Until there is one, MLFLOW_TRACKING_URI wins."""
        label = self._cursor.store
        is_bound = label and (self.run_id or not store.is_named())
        return store.of_run(label, is_own=True) if is_bound else store.current()

    @property
    def can_be_compared(self) -> bool:
        return bool(self.run_id) and store.is_in_use(self._cursor.store)

    def needs_delivery(self, record: SweepRecord) -> bool:
        """Ask the store, which may have lost the parent run or a part of it."""
        if not self.run_id:
            return True
        target = self.destination()
        client = target.connect()
        if run := store.run_or_none(client, self.run_id):
            is_deleted = run.info.lifecycle_stage == "deleted"
        else:
            is_deleted = losses.was_removed(target, self._cursor, record.created)
        if is_deleted != self._cursor.is_deleted:
            self._advance(is_deleted=is_deleted)
        if is_deleted:
            return False
        is_whole = run and run.info.status != "RUNNING" and client.list_artifacts(self.run_id)
        return not is_whole or self.is_behind(record)

    def is_behind(self, record: SweepRecord) -> bool:
        return _digest(record, _ranking(record)) != self._cursor.delivered

    def deliver(self, record: SweepRecord) -> None:
        ranking, target = _ranking(record), self.destination()
        digest = _digest(record, ranking)  # before the search, which may find more than it counts
        self._advance(store=target.label)
        client = target.connect()
        experiment = target.experiment_id(client, record.experiment)
        if (run := store.run_or_none(client, self._cursor.run_id)) is None:
            run = _find_or_create(client, experiment, record)
            self._advance(run_id=run.info.run_id, store_created=store.creation_time(client))
        if run.info.lifecycle_stage != "deleted":
            self._describe(client, record, ranking)
            self._nest(client, experiment, record)
            self._conclude(client, record, ranking)
        self._advance(delivered=digest)

    def _describe(self, client: "MlflowClient", record: SweepRecord, ranking: Ranking) -> None:
        from mlflow.entities import Metric, Param, RunTag

        given = {"overrides": " ".join(record.overrides), "sweeper": record.sweeper}
        given["launcher"] = record.launcher
        params = [Param(f"sweep.{name}", text[:_LONGEST_VALUE]) for name, text in given.items()]
        facts = {"sweep": record.id, "version": __version__, "sweep_dir": str(self._sweep.root)}
        facts |= {"status": record.status, "trials": str(len(ranking.by_number))}
        # The same time at each delivery, since MLflow drops a point only if it is equal in all.
        moment, metrics = int(record.created * 1000), []
        for trial in ranking.by_number:
            if trial.metric and trial.score is not None:
                name = allowed_name(f"trial/{trial.metric.name}")
                metrics.append(Metric(name, trial.score, moment, trial.number))
        if (best := ranking.best) and best.metric and best.result and best.score is not None:
            facts |= {"best_trial": str(best.number), "best_values": best.label}
            facts |= {"best_run_id": best.result.run_id or ""}
            if record.status != "running":  # a trial that is resumed later may add a better one
                name = allowed_name(f"best/{best.metric.name}")
                metrics.append(Metric(name, best.score, moment, len(ranking.ranks)))
        if ranking.best_setting:
            facts["best_setting"] = ranking.best_setting.label
        tags = [RunTag(f"oarlock.{name}", text[:_LONGEST_VALUE]) for name, text in facts.items()]
        client.log_batch(self._cursor.run_id, metrics=metrics, params=params, tags=tags)

    def _nest(self, client: "MlflowClient", experiment: str, record: SweepRecord) -> None:
        names = {one.experiment for one in record.trials if one.experiment} - {record.experiment}
        others = filter(None, map(client.get_experiment_by_name, names))
        for run in _runs_of(client, [experiment, *(one.experiment_id for one in others)], record):
            tags = run.data.tags
            if TRIAL_TAG in tags and tags.get(PARENT_TAG) != self._cursor.run_id:
                client.set_tag(run.info.run_id, PARENT_TAG, self._cursor.run_id)

    def _conclude(self, client: "MlflowClient", record: SweepRecord, ranking: Ranking) -> None:
        if record.status == "running":
            return
        write_json(self._sweep.ranking, ranking.to_json())
        client.log_artifact(self._cursor.run_id, str(self._sweep.ranking))
        client.set_terminated(self._cursor.run_id, _STATUSES.get(record.status, "FAILED"))

    def _advance(self, **changes: Any) -> None:
        self._cursor = replace(self._cursor, **changes)
        write_json(self._sweep.tracking, asdict(self._cursor))


def _find_or_create(client: "MlflowClient", experiment: str, record: SweepRecord) -> Any:
    for run in _runs_of(client, [experiment], record):
        if TRIAL_TAG not in run.data.tags:
            return run
    if offered := store.run_or_none(client, record.offered_run or ""):
        return offered
    started, tags = int(record.created * 1000), {SWEEP_TAG: record.id}
    return client.create_run(experiment, started, tags, run_name=record.name)


def _runs_of(client: "MlflowClient", experiments: list[str], record: SweepRecord) -> Iterator[Any]:
    query, token = f"tags.`{SWEEP_TAG}` = '{record.id}'", None
    while True:
        page = client.search_runs(experiments, query, page_token=token)
        yield from page
        if not (token := page.token):
            return


def _ranking(record: SweepRecord) -> Ranking:
    return Ranking([one.with_run_id() for one in record.trials])


def _digest(record: SweepRecord, ranking: Ranking) -> str:
    return json_sha256([record.status, ranking.trials_to_json()])
