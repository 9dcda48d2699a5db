"""Find a run from what a user typed for RUN."""

from pathlib import Path

from oarlock.common import locations
from oarlock.protocol.errors import UsageError
from oarlock.protocol.findings import error, some_of

from .folder import Run

_MOST_NAMED = 10


def runs_folder() -> Path:
    return locations.home() / "runs"


def copies_folder() -> Path:
    """Runs that were fetched from MLflow, in a folder for each store."""
    return locations.cache() / "runs"


def is_own(run: Run) -> bool:
    return run.root.resolve().parent == runs_folder().resolve()


def checks_folder() -> Path:
    return locations.home() / "checks"


def evaluations_folder() -> Path:
    return locations.home() / "evaluations"


def audits_folder() -> Path:
    return locations.home() / "audits"


def is_check(run: Run) -> bool:
    return run.root.parent == checks_folder()


def is_copy(run: Run) -> bool:
    return run.root.resolve().parent.parent == copies_folder().resolve()


def all_runs() -> list[Run]:
    """The newest first. Folder names start with the time, in UTC."""
    folders = sorted(runs_folder().glob("[!.]*"), reverse=True)
    return [Run(folder) for folder in folders if Run.is_at(folder)]


def matches(text: str) -> list[Run]:
    if text == "last":
        return all_runs()[:1]
    if not text:
        return []
    for path in (locations.user_path(text), runs_folder() / text):
        if Run.is_at(path):
            return [Run(path)]
    return [run for run in all_runs() if _has_id(run, text) or _has_name(run, text)]


def _has_id(run: Run, start: str) -> bool:
    return any(one.startswith(start.lower()) for one in run.ids)


def _has_name(run: Run, name: str) -> bool:
    try:
        return run.read_manifest().get("name") == name
    except UsageError:  # an unreadable run must not hide the others
        return False


def find(text: str) -> Run:
    found = matches(text)
    if len(found) == 1:
        return found[0]
    if any(_has_name(run, text) for run in found):
        handles = some_of([run.handle for run in found], _MOST_NAMED)
        message = f'"{text}" may mean several runs, the newest first: {handles}'
        raise UsageError(error("ambiguous-run", message, "Give one of these in its place."))
    if found:
        raise ambiguous(text, [run.handle for run in found])
    raise unknown(text, str(runs_folder()))


def ambiguous(text: str, ids: list[str]) -> UsageError:
    message = f'"{text}" starts several run ids: {", ".join(ids)}'
    return UsageError(error("ambiguous-run", message, "Type more of the id."))


def unknown(text: str, where: str) -> UsageError:
    fix = (
        'RUN is an id or its start, a name, a run folder, or "last". `oarlock runs` lists them. '
        "For a run on a server, set MLFLOW_TRACKING_URI."
    )
    return UsageError(error("unknown-run", f'there is no run "{text}" in {where}', fix))
