"""Log a finished run's model in MLflow, and enter it in the Model Registry."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from oarlock.protocol.errors import UsageError
from oarlock.protocol.findings import error
from oarlock.runs import lookup, model_files, snapshot
from oarlock.runs.folder import Run

from . import points, pyfunc, shared_files, store, timeouts

NAME = "model"

_MODELS, _RUNS = "models:/", "runs:/"
_OLD_SERVER_FOLDER = "pyfunc"  # among the run's artifacts, whose model/ has upstream's files alone
_ABSENT = ("RESOURCE_DOES_NOT_EXIST", "INVALID_PARAMETER_VALUE")  # the second is for an alias


def log(client: Any, run: Run, run_id: str, *, again: bool = False) -> str:
    """The model's URI. An attempt that was cut off is completed, and never doubled."""
    from mlflow.entities import LoggedModelOutput
    from mlflow.exceptions import MlflowException

    model_files.require_unchanged(run)
    found = client.get_run(run_id)
    try:
        model = _logged_for(client, found)
    except MlflowException as problem:
        if problem.error_code != "ENDPOINT_NOT_FOUND" and "404" not in problem.message[:200]:
            raise
        with _assembled(run, run_id=run_id, artifact_path=_OLD_SERVER_FOLDER) as folder:
            client.log_artifacts(run_id, folder, _OLD_SERVER_FOLDER)  # MLflow 2
        return f"{_RUNS}{run_id}/{_OLD_SERVER_FOLDER}"
    if again or model.status != "READY":
        model_id, place = model.model_id, model.artifact_location
        with _assembled(run, run_id=run_id, model_id=model_id, artifact_path=place) as folder:
            weights, artifacts = f"{pyfunc.DATA}/{pyfunc.WEIGHTS}", found.info.artifact_uri
            stored = f"{artifacts}/{run.model.name}"
            shared_files.link_stored(Path(folder, weights), stored, f"{place}/{weights}")
            client.log_model_artifacts(model_id, folder)
        _log_scores(client, run, run_id, model)
        if not (found.outputs and found.outputs.model_outputs):
            client.log_outputs(run_id, [LoggedModelOutput(model_id, 0)])
        client.finalize_logged_model(model_id, "READY")
    return f"{_MODELS}{model.model_id}"


def _log_scores(client: Any, run: Run, run_id: str, model: Any) -> None:
    """MLflow adds a model's metric to its run too, unless the run has the very same point."""
    from mlflow.entities import Metric

    known = {one.key for one in model.metrics or ()}
    metrics = [
        Metric(key, value, moment, step, model_id=model.model_id)
        for (name, value, step), moment in points.of_delivered_model(run)
        if (key := points.allowed_name(name)) not in known
    ]
    client.log_batch(run_id, metrics=metrics)


def address_of(client: Any, uri: str, run: Any) -> str | None:
    """Where a logged model's files are. None if it has been deleted."""
    from mlflow.exceptions import MlflowException

    if uri.startswith(_RUNS):
        return f"{run.info.artifact_uri}/{_OLD_SERVER_FOLDER}"
    try:
        return str(client.get_logged_model(uri.removeprefix(_MODELS)).artifact_location)
    except MlflowException as problem:
        if problem.error_code not in _ABSENT:
            raise
        return None


def file_names(run: Run) -> list[str]:
    """The files without which a logged model cannot be loaded."""
    own = run.read_manifest().get("model_files") or model_files.digests(run.model)
    weights = (f"{pyfunc.DATA}/{pyfunc.WEIGHTS}/{name}" for name in own)
    return ["MLmodel", f"code/{pyfunc.LOADER}.py", f"{pyfunc.DATA}/{pyfunc.RECORDS}", *weights]


def is_alias_of_later_run(client: Any, wanted: str, run_id: str) -> bool:
    if "@" not in wanted or not (holder := run_id_of(client, _MODELS + wanted)):
        return False
    theirs, own = (store.run_or_none(client, one) for one in (holder, run_id))
    return bool(theirs and theirs.info.end_time and theirs.info.end_time > own.info.end_time)


def register(client: Any, uri: str, run_id: str, wanted: str) -> str:
    """`wanted` is NAME or NAME@ALIAS. A run that is a version already stays that version."""
    from mlflow.exceptions import MlflowException

    name, _, alias = wanted.partition("@")
    try:
        client.create_registered_model(name)
    except MlflowException as problem:
        if problem.error_code != "RESOURCE_ALREADY_EXISTS":
            raise
    earlier = client.search_model_versions(f"run_id = '{run_id}'")
    version = next((one for one in earlier if one.name == name), None)
    if version is None:
        model_id = uri.removeprefix(_MODELS) if uri.startswith(_MODELS) else None
        # Given the URI, a database's registry would look it up in MLflow's default store.
        source = client.get_logged_model(model_id).artifact_location if model_id else uri
        version = client.create_model_version(name, source, run_id, model_id=model_id)
    if alias:
        client.set_registered_model_alias(name, alias, version.version)
    return f"{_MODELS}{name}/{version.version}"


def is_uri(text: str) -> bool:
    return text.startswith((_MODELS, _RUNS))


def run_id_of(client: Any, uri: str) -> str | None:
    """Of models:/NAME@ALIAS, NAME/VERSION, NAME/latest, a logged model's id, or runs:/ID/PATH."""
    from mlflow.exceptions import MlflowException

    if uri.startswith(_RUNS):
        return uri.removeprefix(_RUNS).strip("/").partition("/")[0]
    try:
        return _source_run(client, uri.removeprefix(_MODELS).strip("/"))
    except MlflowException as problem:
        if problem.error_code not in _ABSENT:
            raise
        return None


def unknown(uri: str, where: str) -> UsageError:
    fix = (
        "Write models:/NAME@ALIAS or models:/NAME/VERSION. `oarlock register` makes them. "
        "For a registry on a server, set MLFLOW_TRACKING_URI."
    )
    return UsageError(error("unknown-run", f"{uri} is not a run's model in {where}", fix))


def _source_run(client: Any, path: str) -> str | None:
    name, _, version = path.rpartition("/")
    if version == "latest":
        versions = client.get_registered_model(name).latest_versions or ()  # one for each stage
        newest = max(versions, key=lambda one: int(one.version), default=None)
        return str(newest.run_id or "") if newest else None
    if name:
        return str(client.get_model_version(name, version).run_id or "")
    name, _, alias = path.rpartition("@")
    if name:
        return str(client.get_model_version_by_alias(name, alias).run_id or "")
    return str(client.get_logged_model(path).source_run_id or "")


def _logged_for(client: Any, run: Any) -> Any:
    run_id, experiment = run.info.run_id, run.info.experiment_id
    wanted = f"name = '{NAME}' AND source_run_id = '{run_id}'"
    earlier = client.search_logged_models([experiment], wanted)
    return earlier[0] if earlier else client.create_logged_model(experiment, NAME, run_id)


@contextmanager
def _assembled(run: Run, **identity: str) -> Iterator[str]:
    # Inside the run's folder, the weights can be linked instead of copied.
    parent = run.root if lookup.is_own(run) or lookup.is_copy(run) else None
    with TemporaryDirectory(dir=parent, prefix=".partial-") as folder:
        pyfunc.assemble(run, Path(folder), **identity)
        files = snapshot.stored_files(Path(folder)).values()
        with timeouts.for_transfer(max(file.stat().st_size for file in files)):
            yield folder
