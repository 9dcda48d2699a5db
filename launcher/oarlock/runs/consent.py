"""A run's snapshot is code. Someone else's runs only if the user agrees."""

from collections.abc import Callable
from pathlib import Path

from oarlock.config import recipes
from oarlock.config.recipes import RecipeFolder
from oarlock.protocol.config import NamedBase, Recipe
from oarlock.protocol.errors import OarlockError, Refused
from oarlock.protocol.files import read_json
from oarlock.protocol.findings import Finding, error, note
from oarlock.protocol.records import from_json

from . import lookup, snapshot
from .folder import Run

Ask = Callable[[str], bool]

_TRUST = "If you trust whoever made it, add --yes."


def never(question: str) -> bool:
    return False


def always(question: str) -> bool:
    return True


def once(ask: Ask) -> Ask:
    """One yes covers everything that a command takes from a run."""
    answers: list[bool] = []

    def remembering(question: str) -> bool:
        if not answers:
            answers.append(ask(question))
        return answers[0]

    return remembering


def is_the_user_s(run: Run) -> bool:
    """Made here, or fetched from the user's own embedded store."""
    if lookup.is_copy(run):
        return bool(read_json(run.tracking)["store"] == "embedded")
    return lookup.is_own(run)


def require(run: Run, ask: Ask, *, trains: bool = False) -> None:
    """`trains` says that the run's base is loaded, from wherever it says, and not its model."""
    if is_the_user_s(run):
        return
    if _is_installed_code(run) and not (
        _base_may_be_code(run) if trains else _holds_code(run.model)
    ):
        return
    if not ask(f"This runs the code in {run.root} and installs its lock. Go on?"):
        message = "the run was made elsewhere, with other code than is installed here"
        raise Refused(error("foreign-code", message, _TRUST, run.code))


def require_for_base(folder: Path, ask: Ask) -> None:
    """For a base that came with someone else's run."""
    if _holds_code(folder) and not ask(f"The base in {folder} is code, which this runs. Go on?"):
        message = "the base comes from a run that was made elsewhere, and holds code"
        raise Refused(error("foreign-code", message, _TRUST, folder))


def notice(run: Run) -> list[Finding]:
    """Nothing, if the run's code and lock are the installed ones, or its recipe's, anyway."""
    message = "this uses the code and the lock that are stored with the run, not today's"
    # The run says where its recipe was, so that counts for this note, and never for consent.
    origin = run.read_manifest().get("recipe_folder")
    is_same = _is_code_of(run, RecipeFolder(Path(origin))) if origin else _is_installed_code(run)
    return [] if is_same else [note("stored-code", message)]


def _holds_code(model: Path) -> bool:
    return model.suffix == ".py" or any(model.rglob("*.py*"))


def _is_installed_code(run: Run) -> bool:
    folder = recipes.available().get(run.read_job().config.recipe.name)
    return folder is not None and _is_code_of(run, folder)


def _is_code_of(run: Run, folder: RecipeFolder) -> bool:
    recipe = run.read_job().config.recipe
    try:
        environment, code = folder.environment(), snapshot.code_files(recipe, folder.path)
    except OarlockError:  # a stored run does not need today's files to be sound
        return False
    variant = run.read_manifest()["environment"]["variant"]
    if variant not in environment.variants:
        return False
    pairs = (
        (run.code, code),
        (run.environment, snapshot.environment_files(environment, variant)),
    )
    return all(
        snapshot.digest(snapshot.stored_files(stored)) == snapshot.digest(installed)
        for stored, installed in pairs
    )


def _base_may_be_code(run: Run) -> bool:
    """A downloaded base can be code too, so its address matters as much as the snapshot."""
    job = run.read_job()
    if job.base and job.base.path and _holds_code(Path(job.base.path)):
        return True
    stored = job.config.recipe
    installed = from_json(Recipe, recipes.available()[stored.name].document()["recipe"])
    theirs, ours = stored.bases | stored.extras, installed.bases | installed.extras
    return stored.huggingface != installed.huggingface or any(
        name not in ours or _source(base) != _source(ours[name]) for name, base in theirs.items()
    )


def _source(base: NamedBase) -> tuple[object, ...]:
    return base.urls, base.huggingface, base.paddlehub
