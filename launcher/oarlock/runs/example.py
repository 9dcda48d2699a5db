"""An input to try a run's model on, for the commands that Oarlock suggests and for MLflow."""

from pathlib import Path

from oarlock.common.redaction import without_secrets
from oarlock.protocol import events

from . import migrations
from .folder import Run


def as_argument(run: Run) -> str:
    """For `oarlock predict`: a text, or the path of a file on this machine."""
    config = run.read_job().config
    if config.run.example:
        return config.run.example
    held_out = _held_out(run)
    if held_out and not (config.recipe.predict_files and not Path(held_out).is_file()):
        return without_secrets(held_out)
    return config.recipe.example_input


def as_request(run: Run) -> str:
    """For a served or logged model: a text, or a data URI. It is never one of the user's files."""
    recipe = migrations.recipe_of(run)
    if recipe.predict_files or recipe.predict_example:
        return recipe.predict_example or recipe.example_input
    return as_argument(run)


def _held_out(run: Run) -> str | None:
    """What the worker chose. An older one chose nothing."""
    logged = (event for event, _ in events.read(run.events))
    return next((event["input"] for event in logged if event["type"] == "example"), None)
