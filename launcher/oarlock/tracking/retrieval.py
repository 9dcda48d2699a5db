"""Find a run on this machine, or else in MLflow, and copy its files from there."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path, PureWindowsPath
from tempfile import TemporaryDirectory
from typing import Any

from oarlock.common.locking import claim_cache, exclusively
from oarlock.common.observer import Observer, ignore
from oarlock.protocol import events
from oarlock.protocol.errors import OarlockError, SetupError, UsageError
from oarlock.protocol.files import (
    atomic_folder,
    file_sha256,
    json_sha256,
    move,
    read_json,
    write_json,
)
from oarlock.protocol.findings import error
from oarlock.runs import lookup, model_files, snapshot
from oarlock.runs.folder import Run

from . import cursor, models, store, timeouts
from .description import RUN_DIR_TAG, STATUS_TAG

_ID = re.compile(r"[0-9a-f]{4,32}")
_LARGE_FILE_BYTES = 500_000_000  # stands in for the size of a download, which is not known
_FULL_ID = 32
_FOLDER_NAME = re.compile(r"\d{8}-\d{6}-\d{6}-")
_MOST_MATCHES = 5
_UNSENT = "Wait for the run to end, or run `oarlock sync` on the machine that made it."


def find(text: str, observer: Observer = ignore) -> Run:
    """A copy from MLflow has the run's records only, until `complete` fetches more."""
    if run := find_or_none(text, observer):
        return run
    places = [str(lookup.runs_folder())]
    places += [store.current().label] if _ID.fullmatch(text.lower()) and store.is_named() else []
    raise lookup.unknown(text, " or in ".join(places))


def find_or_none(text: str, observer: Observer = ignore) -> Run | None:
    if lookup.matches(text):
        return lookup.find(text)
    if models.is_uri(text):
        return _of_model(text, observer)
    if not _ID.fullmatch(start := text.lower()):
        return None
    for source in _stores():
        try:
            with _asking(source):
                if found := _by_id(source.connect(), start):
                    return _copy(source, found, observer)
        except SetupError:
            claim_cache()
            earlier = list(_copies(source).glob(f"{start}*/{Run(Path()).fetched.name}"))
            if len(earlier) != 1:
                raise
            return Run(earlier[0].parent)  # it serves while the store is away
    return None


def by_folder(folder: str, observer: Observer = ignore) -> Run | None:
    """The run that had this folder, on whichever machine."""
    name = PureWindowsPath(folder).name  # it knows both separators
    if not (stamp := _FOLDER_NAME.match(name)):
        return find_or_none(name, observer) if len(name) == _FULL_ID else None
    if lookup.matches(name):
        return lookup.find(name)
    for source in _stores():
        with _asking(source):
            for found in _search(source.connect(), f"tags.`{RUN_DIR_TAG}` LIKE '%{stamp[0]}%'"):
                if PureWindowsPath(found.data.tags[RUN_DIR_TAG]).name == name:
                    return _copy(source, found, observer)
    return None


def complete(run: Run, *parts: Path, observer: Observer = ignore) -> None:
    """Fetch more of a copy, such as `run.model`. A part that the run lacks stays missing."""
    if not lookup.is_copy(run) or all(part.exists() or not has(run, part) for part in parts):
        return
    source = store.labelled(cursor.read(run).store)
    with _asking(source), _turn(run, observer):
        for part in (one for one in parts if has(run, one) and not one.exists()):
            observer(events.progress(f"fetching {part.name} from MLflow"))
            with TemporaryDirectory(dir=run.root, prefix=".partial-") as partial:
                _download(source, run.root.name, part.name, partial)
                move(Path(partial, part.name), part)


def restore_model(run: Run, observer: Observer = ignore) -> None:
    """Fetch a deleted `model/` from MLflow, for a run that has no checkpoint to package again."""
    tracked, sent = cursor.read(run), f"{run.model.name}/"
    if run.model.exists() or any(run.checkpoints.glob("best.*")):
        return
    if not any(name.startswith(sent) for name in tracked.uploaded):
        return
    source = store.of_run(tracked.store, is_own=lookup.is_own(run))
    observer(events.progress(f"fetching {run.model.name} from MLflow"))
    with run.exclusive(), TemporaryDirectory(dir=run.root, prefix=".partial-") as partial:
        with _asking(source):
            _download(source, tracked.run_id, run.model.name, partial)
        fetched = Run(Path(partial))
        if names := model_files.changed(fetched, run.read_manifest().get("model_files", {})):
            raise model_files.damaged(run, names)
        move(fetched.model, run.model)


def has(copy: Run, part: Path) -> bool:
    return part.name in read_json(copy.fetched)["artifacts"]


def is_whole(run: Run) -> bool:
    return not lookup.is_copy(run) or bool(read_json(run.fetched)["is_whole"])


def require_whole(run: Run) -> None:
    if not is_whole(run):
        raise SetupError(error("incomplete-run", "MLflow does not have all of the run", _UNSENT))


def with_code(run: Run, observer: Observer = ignore) -> None:
    """Fetch the code and the lock if need be, and hold them to the digests in the job."""
    complete(run, run.code, run.environment, observer=observer)
    job, variant = run.read_job(), run.read_manifest()["environment"]["variant"]
    lock = run.environment / f"{variant}.lock"
    is_same = {
        run.code: snapshot.digest(snapshot.stored_files(run.code)) == job.code_sha256,
        lock: lock.is_file() and file_sha256(lock) == job.lock_sha256,
    }
    for part in (path for path, is_sound in is_same.items() if not is_sound):
        fix = "Restore it: the run's folder and its artifacts in MLflow each hold a copy."
        raise UsageError(error("damaged-run", "this is not what the run was made with", fix, part))


def _of_model(uri: str, observer: Observer) -> Run:
    source, run_id = store.current(), None  # the same name in another store is another model
    if store.exists(source):
        with _asking(source):
            run_id = models.run_id_of(source.connect(), uri)
    if run_id and _ID.fullmatch(run_id) and (run := find_or_none(run_id, observer)):
        return run
    raise models.unknown(uri, "the embedded store" if source.is_embedded else source.label)


def _download(source: store.Store, run_id: str, name: str, folder: str) -> None:
    address = source.connect().get_run(run_id).info.artifact_uri
    with timeouts.for_transfer(_LARGE_FILE_BYTES):
        store.artifacts_at(source, address).download_artifacts(name, folder)


def _stores() -> list[store.Store]:
    return [one for one in dict.fromkeys([store.current(), store.embedded()]) if store.exists(one)]


def _copies(source: store.Store) -> Path:
    """Each embedded store is another one."""
    key = source.uri if source.is_embedded else source.label
    return lookup.copies_folder() / json_sha256(key)[:12]


def _by_id(client: Any, start: str) -> Any:
    if len(start) == _FULL_ID:
        return store.run_or_none(client, start)
    found = _search(client, f"attributes.run_id LIKE '{start}%'")
    if len(found) > 1:
        raise lookup.ambiguous(start, [one.info.run_id for one in found])
    return found[0] if found else None


def _search(client: Any, wanted: str) -> list[Any]:
    experiments, page = [], None
    while page is None or page.token:
        page = client.search_experiments(page_token=page and page.token)
        experiments += [one.experiment_id for one in page]
    return list(client.search_runs(experiments, wanted, max_results=_MOST_MATCHES))


def _copy(source: store.Store, found: Any, observer: Observer) -> Run:
    run_id, client = found.info.run_id, source.connect()
    if not _ID.fullmatch(run_id) or RUN_DIR_TAG not in found.data.tags:
        message = f"{run_id} is not a run that Oarlock trained"
        best = found.data.tags.get("oarlock.best_run_id")
        fix = f"It is a sweep, whose best trial is {best}." if best else "Name one that it did."
        raise UsageError(error("not-a-run", message, fix))
    run = Run(_copies(source) / run_id)
    has_ended = found.info.status != "RUNNING" and STATUS_TAG in found.data.tags
    state = {"ended": found.info.end_time, "is_whole": has_ended}
    with _turn(run, observer):
        if has_ended and run.fetched.exists() and state.items() <= read_json(run.fetched).items():
            return run
        observer(events.progress("fetching the run from MLflow"))
        listed = [one.path for one in client.list_artifacts(run_id)]
        if not {run.manifest.name, run.job.name} <= set(listed):
            message = f"{source.label} has the run, but not its files"
            fix = f"{_UNSENT} A server that others fetch from must serve its artifacts."
            raise SetupError(error("incomplete-run", message, fix))
        with atomic_folder(run.root) as partial:
            draft = Run(partial)
            for part in (draft.job, draft.manifest, draft.events, draft.fingerprints):
                if part.name in listed:
                    client.download_artifacts(run_id, part.name, str(partial))
            cursor.write(draft, cursor.Cursor(source.label, run_id, is_open=False))
            write_json(draft.fetched, {"version": 1, **state, "artifacts": listed})
    return run


def _turn(run: Run, observer: Observer) -> Any:
    lock = run.root.with_name(f".{run.root.name}.lock")
    return exclusively(lock, observer, "waiting for another command's download")


@contextmanager
def _asking(source: store.Store) -> Iterator[None]:
    try:
        yield
    except OarlockError:
        raise
    except Exception as problem:
        message = f"the run cannot be fetched from {source.label}\n{store.cause(problem)}"
        fix = "Check MLFLOW_TRACKING_URI, its credentials, and that the server is up."
        raise SetupError(error("store-unreachable", message, fix)) from None
