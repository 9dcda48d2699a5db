"""Compare a run's cursor with what its store really has, and wind it back over what is lost."""

import posixpath
from dataclasses import replace
from datetime import datetime
from typing import Any

from oarlock.protocol import events
from oarlock.runs.folder import Run

from . import cursor as cursors
from . import models, pyfunc, store
from .cursor import Cursor

_MAKING_SECONDS = 60  # a store's first run is a little older than the store


def reconciled(run: Run, target: store.Store, *, is_wanted: bool) -> Cursor:
    """`is_wanted` brings a run back that a user may have removed for good."""
    client, cursor = target.connect(), cursors.read(run)
    if not cursor.run_id:
        return cursor
    found = store.run_or_none(client, cursor.run_id)
    if found is None:
        began = datetime.fromisoformat(run.read_manifest()["created"]).timestamp()
        if not is_wanted and was_removed(target, cursor, began):
            return replace(cursor, is_open=False, is_deleted=True)
        return Cursor(cursor.store, "", former_ids=[*cursor.former_ids, cursor.run_id])
    if found.info.lifecycle_stage == "deleted":
        return replace(cursor, is_open=False, is_deleted=True)
    cursor = replace(cursor, is_deleted=False)
    if not cursors.is_behind(run) and _is_outdated(found, run, cursor):
        # MLflow drops the points that it has already.
        names = ("store_created", "former_ids", "uploaded", "note_sha256")
        kept = {name: getattr(cursor, name) for name in names}
        had_model = bool(cursor.model_uri)
        cursor = Cursor(cursor.store, cursor.run_id, is_open=True, lacks_model=had_model, **kept)
    held = _holdings(target, found.info.artifact_uri, list(cursor.uploaded))
    uploaded = {
        name: stamp for name, stamp in cursor.uploaded.items() if held[name] in (None, stamp[0])
    }
    if cursor.model_uri and run.model.is_dir() and not _has_model(target, found, run, cursor):
        cursor = replace(cursor, model_uri="", lacks_model=True, is_open=True)
    if uploaded != cursor.uploaded:
        cursor = replace(cursor, uploaded=uploaded, is_open=True)
    return cursor


def was_removed(target: store.Store, cursor: Any, began: float) -> bool:
    """Whether `mlflow gc` may have taken a run that is missing, and its artifacts with it.

    A store that was restored whole from an older backup looks the same.
    """
    if cursor.is_deleted:
        return True
    if target.is_embedded and store.artifacts_of(cursor.run_id).exists():
        return False
    created = store.creation_time(target.connect())
    if cursor.store_created:
        return bool(created == cursor.store_created)
    return 0 < created / 1000 < began + _MAKING_SECONDS


def _is_outdated(found: Any, run: Run, cursor: Cursor) -> bool:
    """As in a backup from before the run's end."""
    ended = max((event["time"] for event, _ in events.read(run.events)), default=0)
    lacks_records = not found.data.params or (cursor.step >= 0 and not found.data.metrics)
    is_open = found.info.status == "RUNNING" or (found.info.end_time or 0) / 1000 < ended - 1
    return bool(lacks_records or is_open)


def _has_model(target: store.Store, found: Any, run: Run, cursor: Cursor) -> bool:
    """One that a user has deleted counts as there."""
    address = models.address_of(target.connect(), cursor.model_uri, found)
    held = _holdings(target, address, models.file_names(run)) if address else {}
    sent = {f"{pyfunc.DATA}/{name}": size for name, (size, _) in cursor.uploaded.items()}
    return -1 not in held.values() and all(held.get(k) in (None, size) for k, size in sent.items())


def _holdings(target: store.Store, address: str, names: list[str]) -> dict[str, int | None]:
    """The size of each file: -1 if it is missing, and None if that is not known.

    Each folder costs a request, so a server is asked about two levels only.
    """
    repository, sizes = store.artifacts_at(target, address), dict[str, int | None]()
    depth = 2 if target.is_server else None
    asked = {name: "/".join(name.split("/")[:depth]) for name in names}
    for folder in {posixpath.dirname(one) for one in asked.values()}:
        sizes |= {one.path: one.file_size for one in repository.list_artifacts(folder or None)}
    return {name: -1 if part not in sizes else sizes.get(name) for name, part in asked.items()}
