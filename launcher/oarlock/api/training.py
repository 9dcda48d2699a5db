"""Train, check, resume and reproduce. Each gives a `Result`, whatever came of it."""

from oarlock import launch
from oarlock.common.observer import Observer
from oarlock.config import config_file
from oarlock.config.composition import compose_config
from oarlock.config.overrides import Override
from oarlock.runs.comparison.verdicts import TOLERANCE
from oarlock.runs.result import Result

from .arguments import (
    Consent,
    Overrides,
    PathLike,
    Progress,
    RunLike,
    asking,
    name_of,
    outcome,
    overrides_of,
    path_of,
)


def finetune(
    recipe: PathLike | None = None,
    overrides: Overrides = (),
    *,
    config: PathLike | None = None,
    data: PathLike | None = None,
    base: RunLike | None = None,
    config_dir: PathLike | None = None,
    stage: str | None = None,
    stop_stage: str | None = None,
    yes: Consent = False,
    progress: Progress = True,
) -> Result:
    """Check, prepare, train, evaluate and package. Without `data`, the recipe's sample is used."""

    def work(observer: Observer) -> Result:
        given = _settings(recipe, overrides, data, base, config, config_dir, observer)
        composed = compose_config(given, path_of(config_dir))
        return launch.finetune(
            composed, stage=stage, stop_stage=stop_stage, ask=asking(yes), observer=observer
        )

    return outcome(progress, work)


def check(
    recipe: PathLike | None = None,
    overrides: Overrides = (),
    *,
    config: PathLike | None = None,
    data: PathLike | None = None,
    base: RunLike | None = None,
    config_dir: PathLike | None = None,
    data_only: bool = False,
    yes: Consent = False,
    progress: Progress = True,
) -> Result:
    """Everything before training. With `data_only`, it only reads the data."""

    def work(observer: Observer) -> Result:
        given = _settings(recipe, overrides, data, base, config, config_dir, observer)
        composed = compose_config(config_file.without_hydra(given), path_of(config_dir))
        return launch.check(composed, data_only=data_only, ask=asking(yes), observer=observer)

    return outcome(progress, work)


def resume(run: RunLike, *, yes: Consent = False, progress: Progress = True) -> Result:
    """Continue a run from its last checkpoint."""
    return outcome(
        progress, lambda seen: launch.resume(name_of(run), ask=asking(yes), observer=seen)
    )


def reproduce(
    run: RunLike,
    overrides: Overrides = (),
    *,
    data: PathLike | None = None,
    config_dir: PathLike | None = None,
    tolerance: float | None = None,
    yes: Consent = False,
    progress: Progress = True,
) -> Result:
    """Train a stored run again. The verdict is in the result's `reproduction`."""

    def work(observer: Observer) -> Result:
        return launch.reproduce(
            name_of(run),
            overrides_of(overrides, {"data.path": data}),
            config_dir=path_of(config_dir),
            tolerance=TOLERANCE if tolerance is None else tolerance,
            ask=asking(yes),
            observer=observer,
        )

    return outcome(progress, work)


def _settings(
    recipe: PathLike | None,
    overrides: Overrides,
    data: PathLike | None,
    base: RunLike | None,
    config: PathLike | None,
    config_dir: PathLike | None,
    observer: Observer,
) -> list[Override]:
    named = {"recipe": recipe, "data.path": data, "model.base": base}
    files = [file] if (file := path_of(config)) else []
    return config_file.merged(files, overrides_of(overrides, named), path_of(config_dir), observer)
