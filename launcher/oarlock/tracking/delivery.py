"""Copy what a run folder holds into MLflow. A cursor in the folder says how far that has got."""

import threading
from collections.abc import Container, Iterator
from dataclasses import replace
from datetime import datetime
from pathlib import Path
from typing import Any

from oarlock.common import redaction
from oarlock.protocol import events
from oarlock.protocol.errors import OarlockError
from oarlock.protocol.files import json_sha256
from oarlock.protocol.findings import note
from oarlock.reports import writing
from oarlock.runs import lookup, model_files, retention, snapshot
from oarlock.runs.folder import Run

from . import cursor as cursors
from . import description, models, points, store, timeouts
from . import note as notes
from .cursor import Cursor, is_open

__all__ = [
    "TRIES",
    "Abandoned",
    "Cursor",
    "Deleted",
    "Delivery",
    "deleted",
    "destination",
    "is_open",
    "unsent_bytes",
]

# With a store that answers. MLflow fails one of two runs that log the same new dataset at once.
TRIES = 3

_STATUSES = {"ok": "FINISHED", "interrupted": "KILLED"}
_FOLDER_TAG, _PARENT_TAG = "oarlock.folder_sha256", "mlflow.parentRunId"
_LONGEST_VALUE = 6000
_POINTS_AT_ONCE = 900


class Abandoned(Exception):
    """Whoever wanted the delivery has stopped waiting for it."""


class Deleted(OarlockError):
    """Its finding is only a note."""


def deleted(run: Run) -> Deleted:
    message = "the run has been deleted in MLflow, which gets no more of it"
    fix = f"To have it back, restore it there if you can, and run `oarlock sync {run.handle}`."
    return Deleted(note("run-deleted", message, fix, run.root))


def destination(run: Run) -> store.Store:
    cursor = cursors.read(run)
    # A run that has not reached a store yet may still be sent to another.
    if not cursor.store or (not cursor.run_id and store.is_named()):
        return store.current()
    return store.of_run(cursor.store, is_own=lookup.is_own(run))


def unsent_bytes(run: Run) -> int:
    files = _unsent(run, cursors.read(run), _first_files(run) + _last_files(run))
    weights = () if cursors.read(run).model_uri else snapshot.stored_files(run.model).values()
    return sum(size for _, _, (size, _) in files) + sum(one.stat().st_size for one in weights)


class Delivery:
    """Any step may be cut off and done again: MLflow keeps one copy of a point that comes twice."""

    def __init__(self, run: Run, abandoned: threading.Event | None = None) -> None:
        self._run, self._abandoned = run, abandoned or threading.Event()
        self._cursor, target = cursors.read(run), destination(run)
        self._advance(replace(self._cursor, store=target.label, is_open=True, is_deleted=False))
        self._client = target.connect()
        self._mark = json_sha256([run.root.name, run.read_manifest()["created"]])
        if self._cursor.run_id:
            self._require_undeleted()
            self._client.update_run(self._cursor.run_id, status="RUNNING")
        else:
            created = store.creation_time(self._client)
            run_id = self._create(target)
            self._advance(replace(self._cursor, run_id=run_id, store_created=created))

    def catch_up(self) -> None:
        if not self._cursor.is_described:
            self._describe()
        self._send_points(self._run.events, "offset")
        self._send_points(self._run.system_metrics, "system_offset")
        if not self._cursor.uploaded.keys() >= {self._run.job.name}:
            self._upload(_first_files(self._run))

    def finish(self) -> None:
        run, run_id = self._run, self._cursor.run_id
        self._require_undeleted()
        run.mask_logs()
        self.catch_up()
        self._send_datasets()
        writing.write(run)  # by now it can name the run's id
        self._upload(_first_files(run) + _last_files(run), self._withheld())
        self._tag(description.last_tags(run))
        self._send_note()
        self._remove_twins()
        ended = max((event["time"] for event, _ in events.read(run.events)), default=None)
        status = _STATUSES.get(run.result().status, "FAILED")
        self._client.set_terminated(run_id, status, int(ended * 1000) if ended else None)
        if self._withheld() - self._cursor.uploaded.keys():
            model_files.require_unchanged(run)
        self._log_model()  # after the run itself, which a refusal of this must not cost
        self._register()
        retention.drop_checkpoints(run)
        self._advance(replace(self._cursor, is_open=False))

    def _withheld(self) -> set[str]:
        """A model's file that has changed must not replace the good copy."""
        folder, cursor = f"{self._run.model.name}/", self._cursor
        sent = {name for name in cursor.uploaded if name.startswith(folder) and cursor.model_uri}
        return sent | {folder + name for name in model_files.changed(self._run)}

    def _log_model(self) -> None:
        tracking, cursor = self._run.read_job().config.tracking, self._cursor
        is_wanted = tracking.log_model or tracking.register or cursor.lacks_model
        if is_wanted and self._run.model.is_dir() and not cursor.model_uri:
            uri = models.log(self._client, self._run, cursor.run_id, again=cursor.lacks_model)
            self._advance(replace(cursor, model_uri=uri, lacks_model=False))

    def _register(self) -> None:
        """Last, so that an alias never names a run that is not whole."""
        wanted, cursor = self._run.read_job().config.tracking.register, self._cursor
        if (
            wanted
            and cursor.model_uri
            and not cursor.registered
            and self._run.result().status == "ok"
        ):
            if cursor.former_ids and models.is_alias_of_later_run(
                self._client, wanted, cursor.run_id
            ):
                wanted = wanted.partition("@")[0]
            version = models.register(self._client, cursor.model_uri, cursor.run_id, wanted)
            self._advance(replace(cursor, registered=version))

    def _require_undeleted(self) -> None:
        if self._client.get_run(self._cursor.run_id).info.lifecycle_stage == "deleted":
            self._advance(replace(self._cursor, is_open=False, is_deleted=True))
            raise deleted(self._run)

    def _create(self, target: store.Store) -> str:
        client, manifest = self._client, self._run.read_manifest()
        tags = {**manifest.get("tags", {}), _FOLDER_TAG: self._mark}
        if offered := store.run_or_none(client, tags.pop(store.ADOPTION_TAG, "")):
            if offered.data.tags.get(_FOLDER_TAG, self._mark) == self._mark:
                return self._adopt(offered.info.run_id, tags)
            tags[_PARENT_TAG] = offered.info.run_id  # an earlier command has filled it
        experiment = target.experiment_id(client, self._run.read_job().config.tracking.experiment)
        # A launcher that was killed just after creating the run has left it to be found.
        for found in self._marked(experiment):
            return str(found.info.run_id)
        started = int(datetime.fromisoformat(manifest["created"]).timestamp() * 1000)
        name = tags.pop(description.NAME_TAG, manifest["name"])
        created = client.create_run(experiment, started, tags, name)
        return str(created.info.run_id)

    def _adopt(self, run_id: str, tags: dict[str, str]) -> str:
        self._cursor = replace(self._cursor, run_id=run_id)
        self._tag(tags)
        if name := self._run.read_job().config.run.name:
            self._client.update_run(run_id, name=name)
        return run_id

    def _marked(self, experiment: str) -> list[Any]:
        wanted = f"tags.`{_FOLDER_TAG}` = '{self._mark}'"
        return list(self._client.search_runs([experiment], wanted))

    def _remove_twins(self) -> None:
        """A request to create the run may have timed out, and been carried out after all."""
        experiment = self._client.get_run(self._cursor.run_id).info.experiment_id
        for other in self._marked(experiment):
            if other.info.run_id != self._cursor.run_id and not other.data.params:
                self._client.delete_run(other.info.run_id)

    def _describe(self) -> None:
        self._send_parameters(description.parameters(self._run))
        self._tag(description.first_tags(self._run))
        self._advance(replace(self._cursor, is_described=True))

    def _send_parameters(self, given: dict[str, Any]) -> None:
        from mlflow.entities import Param

        if not given:
            return
        run_id = self._cursor.run_id
        taken = self._client.get_run(run_id).data.params  # by `mlflow run`; they cannot change
        values = {points.allowed_name(key): one for key, one in given.items()}
        new = [Param(key, _value(one)) for key, one in values.items() if key not in taken]
        self._client.log_batch(run_id, params=new)

    def _send_note(self) -> None:
        """A description that a user has written or edited in MLflow stays."""
        shown = self._client.get_run(self._cursor.run_id).data.tags.get(notes.TAG)
        text = _value(notes.of(self._run))
        if not shown or shown == text or json_sha256(shown) == self._cursor.note_sha256:
            self._client.set_tag(self._cursor.run_id, notes.TAG, text)
            self._advance(replace(self._cursor, note_sha256=json_sha256(text)), durable=False)

    def _send_points(self, log: Path, field: str) -> None:
        from mlflow.entities import Metric

        cursor, metrics = self._cursor, []
        for event, offset in events.read(log, getattr(cursor, field)):
            moved: dict[str, Any] = {field: offset}
            new, cursor = points.of_event(event, replace(cursor, **moved))
            moment = points.time_of(event)
            metrics += [Metric(points.allowed_name(k), value, moment, n) for k, value, n in new]
            if new and event["type"] == "guard":
                self._tag(
                    {f"oarlock.guard.{len(cursor.guards):03}.{event['code']}": event["message"]}
                )
            if event["type"] == "decision":
                chosen = description.chosen_parameter(self._run, event["name"], event["value"])
                self._send_parameters(chosen)
            if event["type"] == "trial":  # the inputs are known by now
                self._send_datasets()
            if len(metrics) >= _POINTS_AT_ONCE:
                self._send(metrics, cursor)
                metrics = []
        if cursor != self._cursor:
            self._send(metrics, cursor)

    def _send(self, metrics: list[Any], cursor: Cursor) -> None:
        self._client.log_batch(cursor.run_id, metrics=metrics)
        self._advance(cursor)

    def _send_datasets(self) -> None:
        if datasets := description.datasets(self._run):
            self._client.log_inputs(self._cursor.run_id, datasets)

    def _tag(self, values: dict[str, Any]) -> None:
        from mlflow.entities import RunTag

        known = {name: value for name, value in values.items() if value is not None}
        tags = [RunTag(points.allowed_name(name), _value(one)) for name, one in known.items()]
        self._client.log_batch(self._cursor.run_id, tags=tags)

    def _upload(self, paths: list[Path], withheld: Container[str] = ()) -> None:
        for name, file, stamp in list(_unsent(self._run, self._cursor, paths)):
            if name in withheld:
                continue
            folder = name.rpartition("/")[0] or None
            with timeouts.for_transfer(stamp[0]):
                self._client.log_artifact(self._cursor.run_id, str(file), folder)
            uploaded = {**self._cursor.uploaded, name: stamp}
            self._advance(replace(self._cursor, uploaded=uploaded), durable=False)

    def _advance(self, cursor: Cursor, *, durable: bool = True) -> None:
        if self._abandoned.is_set():  # the folder may be another command's by now
            raise Abandoned
        cursors.write(self._run, cursor, durable=durable)
        self._cursor = cursor


def _first_files(run: Run) -> list[Path]:
    """Those that are there from the start. job.json is last, so it says that all have gone."""
    return [run.config, run.manifest, run.environment, run.code, run.original.root, run.job]


def _last_files(run: Run) -> list[Path]:
    records = [run.report, run.findings, run.fingerprints, *run.logs()]
    return [*records, run.batches, run.samples, run.model, run.stored_inputs]


def _unsent(run: Run, cursor: Cursor, paths: list[Path]) -> Iterator[tuple[str, Path, list[int]]]:
    for path in paths:
        for file in snapshot.stored_files(path).values() if path.is_dir() else [path]:
            if file.is_file():
                name, status = file.relative_to(run.root).as_posix(), file.stat()
                if cursor.uploaded.get(name) != (stamp := [status.st_size, status.st_mtime_ns]):
                    yield name, file, stamp


def _value(value: Any) -> str:
    return redaction.without_secrets(description.as_text(value))[:_LONGEST_VALUE]
