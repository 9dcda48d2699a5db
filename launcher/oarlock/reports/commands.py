"""The commands that repeat a run, continue it and use its model, quoted for the user's shell."""

from collections.abc import Iterator, Mapping
from pathlib import Path

from oarlock.common import quoting
from oarlock.config.schema import flatten
from oarlock.protocol.errors import INTERRUPTED_EXIT
from oarlock.runs import example, lookup

from .record import ReportData


def of(record: ReportData) -> list[tuple[str, str]]:
    """Each command, with its purpose."""
    found = _of_evaluation(record) if record.evaluates else _of_run(record)
    return [(purpose, quoting.join(["oarlock", *words])) for purpose, words in found]


def name_of(origin: Mapping[str, object]) -> str:
    """What a user can type for a run that a manifest refers to."""
    return str(origin.get("run_id") or origin.get("run_dir"))


def _overrides(record: ReportData) -> list[str]:
    """As they were typed, but with the absolute paths that the run made of relative ones."""
    stored = flatten(record.run.read_settings()) | {"recipe": record.manifest.get("recipe_folder")}

    def from_anywhere(word: str) -> str:
        key = word.partition("=")[0]
        value = stored.get(key.lstrip("+"))
        return f"{key}={value}" if isinstance(value, str) and Path(value).is_absolute() else word

    return list(map(from_anywhere, record.manifest["overrides"]))


def _of_run(record: ReportData) -> Iterator[tuple[str, list[str]]]:
    result, manifest, overrides = record.result, record.manifest, _overrides(record)
    if folder := manifest.get("config_dir"):
        overrides = [*overrides, "--config-dir", folder]
    name = result.run_id or str(record.run.root)
    if record.is_check:
        yield "Check again", ["check", *overrides]
        if result.status == "ok":
            yield "Train", ["finetune", *overrides]
        return
    # With any other status it would only end the same way.
    can_go_on = result.exit_status in (0, 1, INTERRUPTED_EXIT) and result.status != "running"
    if can_go_on and not record.has_model and not lookup.is_copy(record.run):
        yield "Go on", ["resume", name]
    if manifest["fingerprints"]:
        yield "Reproduce it", ["reproduce", name]
    if origin := manifest.get("reproduces"):
        yield "It was started as", ["reproduce", name_of(origin), *overrides]
    else:
        yield "It was started as", ["finetune", *overrides]
    if record.has_model:
        yield "Predict", ["predict", name, example.as_argument(record.run)]
        yield "Score new data", ["evaluate", name, "data.path=PATH"]
        yield "Find wrong labels", ["audit", name]
        yield "Export", ["export", name]
        yield "Serve", ["serve", name]


def _of_evaluation(record: ReportData) -> Iterator[tuple[str, list[str]]]:
    name = name_of(record.evaluates)
    yield "Score again", ["evaluate", name, *_overrides(record)]
    yield "See the training", ["report", name]
