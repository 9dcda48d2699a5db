"""Copy what a run folder holds into MLflow. A cursor in the folder says how far that has got."""

import re
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

from oarlock.config.schema import flatten
from oarlock.protocol import events
from oarlock.protocol.files import json_sha256, read_json, write_json
from oarlock.protocol.records import from_json
from oarlock.runs.folder import Run

from . import store

_STATUSES = {"ok": "FINISHED", "interrupted": "KILLED"}
_FOLDER_TAG = "oarlock.folder_sha256"
_LONGEST_NAME, _LONGEST_VALUE = 240, 6000


@dataclass(frozen=True)
class Cursor:
    store: str
    run_id: str
    is_described: bool = False
    offset: int = 0
    step: int = -1  # a resumed run repeats steps, and MLflow would keep both copies
    results: dict[str, float] = field(default_factory=dict)
    guards: list[str] = field(default_factory=list)  # a resumed run repeats these too
    is_open: bool | None = None  # MLflow shows it as running; None in an older folder
    version: int = 1


def is_open(run: Run) -> bool:
    try:
        said = read_json(run.tracking).get("is_open")
    except (OSError, ValueError):
        return False
    return not run.has_ended() if said is None else bool(said)


class Delivery:
    def __init__(self, run: Run) -> None:
        self._run = run
        fresh = not run.tracking.exists()
        self._cursor = Cursor("", "") if fresh else from_json(Cursor, read_json(run.tracking))
        # A run that has not reached a store yet may still go to another.
        target = store.labelled(self._cursor.store) if self._cursor.run_id else store.current()
        self._client = target.connect()
        self._advance(replace(self._cursor, store=target.label, is_open=True))
        if self._cursor.run_id:
            self._client.update_run(self._cursor.run_id, status="RUNNING")
        else:
            self._advance(replace(self._cursor, run_id=self._create(target)))

    def _create(self, target: store.Store) -> str:
        """A launcher that was killed just after creating the run has left it to be found."""
        run, client = self._run, self._client
        experiment = target.experiment_id(client, run.read_job().config.tracking.experiment)
        manifest = run.read_manifest()
        mark = json_sha256([run.root.name, manifest["created"]])
        for found in client.search_runs([experiment], f"tags.`{_FOLDER_TAG}` = '{mark}'"):
            return str(found.info.run_id)
        tags = {**manifest.get("tags", {}), _FOLDER_TAG: mark}
        created = client.create_run(experiment, tags=tags, run_name=manifest["name"])
        return str(created.info.run_id)

    def catch_up(self) -> None:
        from mlflow.entities import Metric

        if not self._cursor.is_described:
            self._describe()
        cursor, metrics, tags = self._cursor, [], {}
        for event, offset in events.read(self._run.events, cursor.offset):
            points, cursor = _points(event, replace(cursor, offset=offset))
            moment = int(event["time"] * 1000)
            metrics += [Metric(_name(name), value, moment, step) for name, value, step in points]
            if points and event["type"] == "guard":
                name = _name(f"guard.{len(cursor.guards):03}.{event['code']}")
                tags[name] = event["message"][:_LONGEST_VALUE]
        if tags:
            self._tag(tags)
        if cursor != self._cursor:
            self._client.log_batch(cursor.run_id, metrics=metrics)
            self._advance(cursor)

    def finish(self) -> None:
        self.catch_up()
        run, result = self._run, self._run.result()
        records = (run.manifest, run.findings, run.fingerprints, run.events, run.log)
        self._upload(*records, run.batches, run.samples, run.model)
        outcome = {"status": result.status, "weights_sha256": result.weights_sha256}
        outcome |= {f"decision.{name}": value for name, value in result.decisions.items()}
        self._tag({**outcome, **run.read_manifest()["fingerprints"]})
        self._client.set_terminated(self._cursor.run_id, _STATUSES.get(result.status, "FAILED"))
        self._advance(replace(self._cursor, is_open=False))

    def _describe(self) -> None:
        from mlflow.entities import Param

        run, job, manifest = self._run, self._run.read_job(), self._run.read_manifest()
        settings = {**asdict(job.config), "recipe": job.config.recipe.name}
        values = flatten({**settings, "decisions": asdict(job.decisions)})
        parameters = [Param(_name(key), str(one)[:_LONGEST_VALUE]) for key, one in values.items()]
        self._client.log_batch(self._cursor.run_id, params=parameters)
        facts = {"recipe": manifest["recipe"], "version": manifest["oarlock"], "run_dir": run.root}
        self._tag({**facts, "lock_sha256": job.lock_sha256, "code_sha256": job.code_sha256})
        self._upload(run.config, run.job, run.manifest, run.environment, run.code)
        self._advance(replace(self._cursor, is_described=True))

    def _tag(self, values: dict[str, Any]) -> None:
        from mlflow.entities import RunTag

        known = {name: value for name, value in values.items() if value is not None}
        tags = [RunTag(f"oarlock.{name}", str(value)) for name, value in known.items()]
        self._client.log_batch(self._cursor.run_id, tags=tags)

    def _upload(self, *paths: Path) -> None:
        for path in paths:
            if path.is_dir():
                self._client.log_artifacts(self._cursor.run_id, str(path), path.name)
            elif path.exists():
                self._client.log_artifact(self._cursor.run_id, str(path))

    def _advance(self, cursor: Cursor) -> None:
        write_json(self._run.tracking, asdict(cursor))
        self._cursor = cursor


def _points(event: events.Event, cursor: Cursor) -> tuple[list[tuple[str, float, int]], Cursor]:
    """The metrics of an event that MLflow doesn't have yet."""
    if event["type"] == "metrics" and event["step"] > cursor.step:
        points = [(name, value, event["step"]) for name, value in event["values"].items()]
        return points, replace(cursor, step=event["step"])
    if event["type"] == "guard" and (key := _guard_key(event)) not in cursor.guards:
        point = f"guard/{event['code']}", 1.0, event["step"]
        return [point], replace(cursor, guards=[*cursor.guards, key])
    if event["type"] == "results":
        # One step past the last, so that MLflow's latest value is the delivered model's.
        points = [
            (name, value, 0 if name.startswith("before/") else cursor.step + 1)
            for name, value in event["values"].items()
            if name not in cursor.results
        ]
        return points, replace(cursor, results={**cursor.results, **event["values"]})
    return [], cursor


def _guard_key(event: events.Event) -> str:
    return json_sha256([event["step"], event["code"], event["message"]])[:16]


def _name(text: str) -> str:
    """MLflow refuses other characters, and names that would be odd as paths."""
    parts = re.sub(r"[^\w ./-]", "_", text[:_LONGEST_NAME]).split("/")
    return "/".join(part if part.strip(".") else "_" for part in parts)
