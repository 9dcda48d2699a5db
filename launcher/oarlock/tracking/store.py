"""The MLflow store: the one in MLFLOW_TRACKING_URI, or else the embedded SQLite one."""

import logging
import os
import re
import shutil
from dataclasses import dataclass
from functools import partial
from itertools import chain
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any

from filelock import FileLock

from oarlock.common import locations
from oarlock.common.redaction import without_credentials, without_secrets
from oarlock.protocol.errors import UsageError
from oarlock.protocol.files import atomic_file
from oarlock.protocol.findings import error

from . import timeouts

if TYPE_CHECKING:
    from mlflow import MlflowClient

EMBEDDED = "embedded"

# MLflow sends telemetry, and asks GitHub for a model catalogue, unless it is told not to.
OFFLINE = {"MLFLOW_DISABLE_TELEMETRY": "true", "MLFLOW_MODEL_CATALOG_URI": ""}
# It would also print a run's address into the output of --json.
_SILENT = {
    "MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT": "true",
    "MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR": "false",
}
# Its own defaults would wait minutes on a server that is down.
_PATIENCE = {
    "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "1",
    timeouts.VARIABLE: str(timeouts.SMALL_CALL_SECONDS),
}
_CREDENTIALS = ("MLFLOW_TRACKING_TOKEN", "MLFLOW_TRACKING_PASSWORD")
# Without this, MLflow opens an experiment on its traces.
_TRAINING = {"mlflow.experimentKind": "custom_model_development"}
_SQLITE = "sqlite:///"
_LONGEST_CAUSE = 300
ADOPTION_TAG = "oarlock.started_in"


@dataclass(frozen=True)
class Store:
    uri: str
    is_embedded: bool

    @property
    def label(self) -> str:
        """How a run folder names its store. It holds no password."""
        return EMBEDDED if self.is_embedded else without_credentials(self.uri)

    @property
    def is_server(self) -> bool:
        return self.uri.startswith(("http://", "https://"))

    def connect(self) -> "MlflowClient":
        if self.is_embedded and (misread := re.search(r"\?|%[0-9a-fA-F]{2}", self.uri)):
            message = f'the embedded store cannot be in a folder with "{misread[0]}" in its path'
            raise UsageError(error("bad-home", message, "Move OARLOCK_HOME.", locations.home()))
        os.environ.update(OFFLINE | _SILENT)
        for name, value in _PATIENCE.items():
            os.environ.setdefault(name, value)
        from mlflow import MlflowClient  # takes over a second

        for name in ("mlflow", "alembic", "urllib3"):  # a failure reaches the user as a finding
            logging.getLogger(name).setLevel(logging.CRITICAL)
        if self.is_server:
            return MlflowClient(self.uri)
        with _setup_lock():  # two launches would both create the tables
            if self.is_embedded and not _database().exists():
                _create_database(MlflowClient)
            return MlflowClient(self.uri)

    def answers(self) -> bool:
        try:
            self.connect().search_experiments(max_results=1)
        except Exception:
            return False
        return True

    def experiment_id(self, client: "MlflowClient", name: str) -> str:
        from mlflow.exceptions import MlflowException

        if (experiment := client.get_experiment_by_name(name)) is None:
            location = artifacts_folder().as_uri() if self.is_embedded else None
            try:
                return str(client.create_experiment(name, location, _TRAINING))
            except MlflowException:  # another launch may have been quicker
                if (experiment := client.get_experiment_by_name(name)) is None:
                    raise
        if experiment.lifecycle_stage == "deleted":  # MLflow never frees such a name
            _restore_empty(client, experiment.experiment_id)
        return str(experiment.experiment_id)


def _restore_empty(client: "MlflowClient", experiment: str) -> None:
    """Restoring an experiment also restores its runs, which a user has deleted."""
    from mlflow.entities import ViewType

    search = partial(client.search_runs, [experiment], "", ViewType.DELETED_ONLY)
    pages = [search()]
    while token := pages[-1].token:
        pages.append(search(page_token=token))
    client.restore_experiment(experiment)
    for run in chain(*pages):
        client.delete_run(run.info.run_id)


def embedded() -> Store:
    return Store(_SQLITE + _database().as_posix(), is_embedded=True)


def is_named() -> bool:
    return bool(os.environ.get("MLFLOW_TRACKING_URI"))


def current() -> Store:
    uri = _absolute(os.environ.get("MLFLOW_TRACKING_URI", "").strip())
    return Store(uri, is_embedded=False) if uri and uri != embedded().uri else embedded()


def labelled(label: str) -> Store:
    """The store that a run began in."""
    if _same(label, current().label):
        return current()
    return embedded() if label == EMBEDDED else Store(label, is_embedded=False)


def of_run(label: str, *, is_own: bool) -> Store:
    """Likewise, but MLflow's credentials never go to a server that they were not set for."""
    found = labelled(label)
    has_credentials = is_named() and any(map(os.environ.get, _CREDENTIALS))
    if found not in (current(), embedded()) and (has_credentials or not is_own):
        message = f"the run belongs to {found.label}, which MLFLOW_TRACKING_URI does not name"
        raise UsageError(error("other-store", message, "Set it to that store."))
    return found


def is_in_use(label: str) -> bool:
    """Another store, such as a server of long ago, is not asked without need."""
    return labelled(label) in (current(), embedded())


def exists(store: Store) -> bool:
    """False where connecting would create a database."""
    return not store.uri.startswith(_SQLITE) or Path(store.uri.removeprefix(_SQLITE)).is_file()


def run_or_none(client: "MlflowClient", run_id: str) -> Any:
    from mlflow.exceptions import MlflowException

    try:
        return client.get_run(run_id) if run_id else None
    except MlflowException as problem:
        if problem.error_code != "RESOURCE_DOES_NOT_EXIST":
            raise
        return None


def creation_time(client: "MlflowClient") -> int:
    """Of the store, which makes its default experiment first. 0 if it does not say."""
    from mlflow.exceptions import MlflowException

    try:
        return int(client.get_experiment("0").creation_time or 0)
    except MlflowException as problem:
        if problem.error_code in ("INTERNAL_ERROR", "TEMPORARILY_UNAVAILABLE"):
            raise
        return 0


def artifacts_at(target: Store, address: str) -> Any:
    """By their own address: the client's way would add a logged model of the same name."""
    from mlflow.store.artifact.artifact_repository_registry import get_artifact_repository

    return get_artifact_repository(address, tracking_uri=target.uri)


def cause(problem: BaseException) -> str:
    """A store's failure, in a line."""
    said = without_secrets(str(problem)).strip().partition("\n")[0]
    return said[:_LONGEST_CAUSE] or type(problem).__name__


def _same(label: str, other: str) -> bool:
    return without_credentials(_absolute(label)).rstrip("/") == other.rstrip("/")


def _absolute(uri: str) -> str:
    """A database's relative path would mean another one in the next folder."""
    path = uri.removeprefix(_SQLITE)
    return _SQLITE + Path(path).absolute().as_posix() if path != uri else uri


def artifacts_folder() -> Path:
    return locations.home() / "artifacts"


def artifacts_of(run_id: str) -> Path:
    """In the embedded store."""
    return artifacts_folder() / run_id / "artifacts"


def _database() -> Path:
    return locations.home() / "mlflow.db"


def _create_database(client: type["MlflowClient"]) -> None:
    """Whole or not at all: MLflow cannot open one whose creation was cut off."""
    with TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        draft = Path(scratch, "mlflow.db")
        client(f"sqlite:///{draft.as_posix()}")
        with atomic_file(_database()) as file:
            shutil.copyfile(draft, file)


def _setup_lock() -> FileLock:
    locations.home().mkdir(parents=True, exist_ok=True)
    return FileLock(locations.home() / "mlflow.lock")


def offered_run() -> str | None:
    """`mlflow run` creates a run, and expects the command that it starts to fill it."""
    return os.environ.get("MLFLOW_RUN_ID") or None


def adoption_tags() -> dict[str, str]:
    """For a new run's manifest, since the variable is gone by the time of a later delivery."""
    return {ADOPTION_TAG: run_id} if (run_id := offered_run()) else {}
