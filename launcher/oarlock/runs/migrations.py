"""All that makes up for what a run of an earlier version lacks."""

from dataclasses import dataclass, replace
from typing import Any

from oarlock.config import recipes
from oarlock.protocol import scores
from oarlock.protocol.config import Config, Recipe
from oarlock.protocol.errors import UsageError
from oarlock.protocol.files import read_json
from oarlock.protocol.findings import Finding, error, note
from oarlock.protocol.records import from_json
from oarlock.provisioning.environments import declaration
from oarlock.provisioning.environments.declaration import Declaration

from . import snapshot
from .folder import Run


@dataclass(frozen=True)
class Program:
    """The code, the config and the environment that a worker runs with."""

    config: Config
    code: snapshot.Files
    declared: Declaration
    findings: list[Finding]


def stored_program(run: Run) -> Program:
    config = replace(run.read_job().config, recipe=recipe_of(run))
    return Program(config, snapshot.stored_files(run.code), declaration.load(run.environment), [])


def program_for(run: Run, action: str) -> Program:
    """The run's own, unless its code is older than this action of a `Request`."""
    own = stored_program(run)
    if action == "predict" or _has_action(run, action):
        return own
    if action != "audit" and not run.result().weights_sha256:
        fix = "Restore its events.jsonl; MLflow has a copy among the run's artifacts."
        raise UsageError(error("damaged-run", "the run's log has no digest", fix, run.events))
    older, folder = f"the run's code is older than {action}, so", _installed(run)
    if folder is None:  # a recipe of the user's own
        recipe_files = {name: file for name, file in own.code.items() if name.startswith("recipe/")}
        told = note("installed-code", f"{older} today's worker runs its recipe")
        code = {**snapshot.worker_files(own.declared), **recipe_files}
        return replace(own, code=code, findings=[told])
    document = folder.document()
    recipe = replace(own.config.recipe, stages=document["recipe"]["stages"])
    return Program(
        replace(own.config, recipe=recipe, task={**document.get("task", {}), **own.config.task}),
        snapshot.code_files(recipe, folder.path),
        declaration.find(document["recipe"]["environment"], folder.path),
        [note("installed-code", f"{older} today's code and lock are used")],
    )


def keeps_model_loaded(run: Run) -> bool:
    """Whether its worker predicts one batch after another. An older one takes a single batch."""
    return _has_action(run, "predict")


def keeps_checkpoints(run: Run) -> bool:
    """Whether they stay once the run has finished, as they always did in format 1."""
    return run.read_manifest()["version"] == 1 or run.read_job().config.run.keep_checkpoints


def can_export(run: Run) -> bool:
    return _has_action(run, "export")


def can_write_script(code: snapshot.Files) -> bool:
    """Whether this code's exports can have a predict.py and an 8-bit model."""
    return "oarlock/worker/exporting/predict.py" in code


def recipe_of(run: Run) -> Recipe:
    """The run's recipe. What an older one does not say of `predict` comes from today's."""
    stored = run.read_job().config.recipe
    keys = ("predict_files", "predict_outputs", "predict_example")
    if keys[0] in read_json(run.job)["config"]["recipe"]:
        return stored
    return replace(stored, **{key: value for key, value in _declared(run).items() if key in keys})


def metric_help(run: Run) -> dict[str, str]:
    """What the recipe says of its metrics. For an older run, today's recipe says it."""
    stored = run.read_settings()["recipe"]
    return dict((stored if "metric_help" in stored else _declared(run)).get("metric_help", {}))


def is_offered_today(run: Run, key: str, name: str) -> bool:
    """Whether today's recipe lists the name under this key, so that a new run would have it."""
    return name in _declared(run).get(key, ())


def has_config(run: Run, config: Config) -> bool:
    """Whether the run was made with this config, but for the settings that older runs lack."""
    stored = run.read_job().config
    tracking = replace(stored.tracking, system_metrics=config.tracking.system_metrics)
    return config == replace(stored, guards=config.guards, tracking=tracking, recipe=recipe_of(run))


def record_scores(run: Run, split: str) -> scores.RecordScores | None:
    """Each held-out record's scores. An older run has none, and a damaged file counts as none."""
    try:
        stored = from_json(scores.RecordScores, read_json(run.samples / scores.file_of(split)))
        is_whole = len(stored.digests) == len(stored.groups) and all(
            map(stored.by_group, stored.metrics)
        )
    except (OSError, ValueError, TypeError, AttributeError):
        return None
    return stored if is_whole and stored.version == scores.VERSION else None


def _has_action(run: Run, action: str) -> bool:
    return (run.code / "oarlock" / "worker" / "actions" / f"{action}.py").is_file()


def _declared(run: Run) -> dict[str, Any]:
    folder = _installed(run)
    return folder.document()["recipe"] if folder else {}


def _installed(run: Run) -> recipes.RecipeFolder | None:
    """Today's version of the shipped recipe that the run was made with."""
    stored = run.read_job().config.recipe
    folder = recipes.available().get(stored.name)
    return folder if folder and folder.document()["recipe"]["task"] == stored.task else None
