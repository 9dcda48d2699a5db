"""The core: each function goes from a request to a `Result`, and never exits or prints."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import closing
from dataclasses import replace
from functools import wraps
from pathlib import Path
from typing import ParamSpec

from oarlock.common.observer import Observer, ignore, shown
from oarlock.config import stages
from oarlock.config.composition import Composed
from oarlock.config.overrides import Override
from oarlock.protocol import events
from oarlock.protocol.config import Config
from oarlock.protocol.errors import OarlockError, UsageError
from oarlock.protocol.findings import error
from oarlock.provisioning import compute
from oarlock.provisioning.environments import builds, declaration
from oarlock.runs import consent, creation, inputs, lookup, migrations
from oarlock.runs.comparison.verdicts import TOLERANCE
from oarlock.runs.folder import Run
from oarlock.runs.result import Result
from oarlock.serving import annotation_formats, auditing, exporting, loading, scoring
from oarlock.serving.feeds import Feed, InputReader
from oarlock.serving.loading import LoadedRun
from oarlock.serving.predictor import Prediction, Predictor, verify_options
from oarlock.supervision.ranks import nodes
from oarlock.tracking import retrieval, store
from oarlock.training import attempt, base_from_run
from oarlock.training.reproduction import locating, planning

Arguments = ParamSpec("Arguments")


def _never_raises(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    @wraps(function)
    def guarded(*args: Arguments.args, **kwargs: Arguments.kwargs) -> Result:
        try:
            return function(*args, **kwargs)
        except OarlockError as problem:
            return Result.of_error(problem)
        except KeyboardInterrupt:
            return Result()

    return guarded


@_never_raises
def finetune(
    composed: Composed,
    *,
    stage: str | None = None,
    stop_stage: str | None = None,
    ask: consent.Ask = consent.never,
    observer: Observer = ignore,
    tags: Mapping[str, str] | None = None,
    tracked: bool = True,
    on_begin: Callable[[Run], None] = lambda run: None,
) -> Result:
    """`tags` go to the MLflow run as they are. Unless `tracked`, the caller mirrors the run."""
    selection = stages.select(composed.config.recipe, stage, stop_stage)
    resolved = inputs.resolve(composed, find_run=base_from_run.finder(ask, observer))
    if selection.follows_training:
        run = _trained_with(resolved.config, selection.first)
        retrieval.restore_model(run, observer)
        if run.is_finished():
            return attempt.conclude_again(run, observer)
        return attempt.run_attempt(run, _environment_of(run, observer), selection, observer)
    if resolved.config.ranks.nodes > 1:
        nodes.meeting_place(resolved.config.ranks)
    tags = store.adoption_tags() if tags is None else tags
    run, environment = _begin(lookup.runs_folder(), composed, resolved, observer, tags)
    on_begin(run)
    return attempt.run_attempt(run, environment, selection, observer, tracked=tracked)


@_never_raises
def check(
    composed: Composed,
    *,
    data_only: bool = False,
    ask: consent.Ask = consent.never,
    observer: Observer = ignore,
) -> Result:
    """Everything before training. A check is not a run: it stays out of MLflow and of `last`."""
    recipe = composed.config.recipe
    selection = stages.select(recipe, last="check") if data_only else stages.before_training(recipe)
    resolved = inputs.resolve(
        composed, needs_base=not data_only, find_run=base_from_run.finder(ask, observer)
    )
    run, environment = _begin(lookup.checks_folder(), composed, resolved, observer)
    return attempt.run_attempt(run, environment, selection, observer, tracked=False)


@_never_raises
def resume(
    name: str,
    *,
    ask: consent.Ask = consent.never,
    observer: Observer = ignore,
    tracked: bool = True,
) -> Result:
    run = retrieval.find(name, observer)
    job, earlier = run.read_job(), run.result()
    if lookup.is_copy(run):
        return _not_resumable(run, earlier)
    if job.base is None:
        fix = "Start a run with `oarlock finetune`."
        raise UsageError(error("not-a-run", "this folder is a check of data alone", fix, run.root))
    retrieval.restore_model(run, observer)
    if run.is_finished():
        return attempt.conclude_again(run, observer)
    consent.require(run, ask, trains=True)
    compute.require(job.decisions, declaration.load(run.environment), _variant_of(run))
    told = shown(consent.notice(run), observer)
    first = "evaluate" if earlier.weights_sha256 else None
    selection = stages.select(job.config.recipe, first)
    environment = _environment_of(run, observer)
    result = attempt.run_attempt(run, environment, selection, observer, tracked=tracked)
    return replace(result, findings=list(dict.fromkeys([*told, *result.findings])))


@_never_raises
def reproduce(
    name: str,
    overrides: Sequence[Override] = (),
    *,
    config_dir: Path | None = None,
    tolerance: float = TOLERANCE,
    ask: consent.Ask = consent.never,
    observer: Observer = ignore,
) -> Result:
    """The verdict is in the result's `reproduction`."""
    original = retrieval.find(name, observer)
    run, environment, findings = planning.prepare(
        original, overrides, config_dir=config_dir, tolerance=tolerance, ask=ask, observer=observer
    )
    run.log_findings(findings, observer)
    return attempt.run_attempt(
        run, environment, stages.select(run.read_job().config.recipe), observer
    )


def load(name: str, *, ask: consent.Ask = consent.never, observer: Observer = ignore) -> LoadedRun:
    """Get a run ready to predict. This one raises `OarlockError`, since it has no `Result`."""
    return loading.for_action(loading.find_finished(name, observer), "predict", ask, observer)


@_never_raises
def predict(
    name: str,
    items: Sequence[str] | Callable[[InputReader], Feed],
    output_dir: Path,
    *,
    options: Mapping[str, str] | None = None,
    column: str | None = None,
    encoding: str | None = None,
    annotation_format: str | None = None,
    on_prediction: Callable[[Prediction], None] | None = None,
    ask: consent.Ask = consent.never,
    observer: Observer = ignore,
) -> Result:
    """Predict with the run's own code and environment. Its folder is only read.

    `items` are the inputs, or a function that reads them. With `on_prediction`, each prediction
    goes there as it comes, and the result keeps none. With `annotation_format`, predictions are
    records for that tool, and a bad input has none.
    """
    run, output = loading.find_finished(name, observer), output_dir.absolute()
    verify_options(options or {}, run.read_job().config.recipe, run)
    predictions: list[Prediction] = []

    def keep(prediction: Prediction) -> None:
        predictions.append(prediction)
        observer(events.stamped({"type": "prediction", "value": prediction}))

    take = on_prediction or keep
    if annotation_format:
        recipe = migrations.recipe_of(run)
        take = annotation_formats.converting(take, annotation_format, recipe, run.root.name)
    loaded = loading.for_action(run, "predict", ask, observer)
    with closing(Predictor(loaded, observer)) as predictor:
        reader = predictor.reader(output, column, encoding)
        feed = items(reader) if callable(items) else reader.arguments(items)
        result = predictor.tally(feed, output, options or {}, take)
    return replace(result, predictions=predictions)


@_never_raises
def export(
    name: str,
    output: Path | None = None,
    *,
    formats: Sequence[str] = (),
    int8: bool = False,
    int8_tolerance: float | None = None,
    ask: consent.Ask = consent.never,
    observer: Observer = ignore,
) -> Result:
    """Export in each of `formats`, or else in every one that is possible."""
    options = exporting.options(formats, int8, int8_tolerance)
    return exporting.export(name, output, options, ask, observer)


@_never_raises
def evaluate(
    name: str,
    overrides: Sequence[Override],
    *,
    ask: consent.Ask = consent.never,
    observer: Observer = ignore,
) -> Result:
    """Score the run's model on new data. The result's `run_dir` is the evaluation's own."""
    return scoring.evaluate(loading.find_finished(name, observer), overrides, ask, observer)


@_never_raises
def audit(
    name: str,
    overrides: Sequence[Override] = (),
    *,
    ask: consent.Ask = consent.never,
    observer: Observer = ignore,
) -> Result:
    """Rank the run's records in the result's `suspects`. Its `run_dir` is the audit's own."""
    run, ask = loading.find_with_code(name, observer), consent.once(ask)
    auditing.verify(run, overrides)
    loaded = loading.for_audit(run, ask, observer)
    found = locating.likeliest(run, overrides, ask, observer)
    return auditing.audit(loaded, found, overrides, observer)


def _not_resumable(copy: Run, result: Result) -> Result:
    if result.status == "ok" and retrieval.has(copy, copy.model):
        return replace(result, findings=[*result.findings, attempt.ALREADY_DONE])
    message = "the run's checkpoints are in its folder, which MLflow does not have"
    fix = f"Resume it where it ran, or start over with `oarlock reproduce {copy.handle}`."
    raise UsageError(error("no-checkpoint", message, fix))


def _begin(
    parent: Path,
    composed: Composed,
    resolved: inputs.Inputs,
    observer: Observer,
    tags: Mapping[str, str] | None = None,
) -> tuple[Run, builds.Environment]:
    choice = compute.choose(resolved.config, composed.recipe.path)
    findings = shown([*choice.findings, *resolved.findings], observer)  # before any download
    environment = builds.ensure(choice.declaration, choice.variant, observer)
    run = creation.create(parent, composed, resolved, environment, choice.decisions, tags=tags)
    run.log_findings(findings)
    return run, environment


def _variant_of(run: Run) -> str:
    return run.read_manifest()["environment"]["variant"]


def _environment_of(run: Run, observer: Observer) -> builds.Environment:
    declared, python = (
        declaration.load(run.environment),
        run.read_manifest()["environment"]["python"],
    )
    return builds.ensure(declared, _variant_of(run), observer, prefer_python=python)


def _trained_with(config: Config, stage: str) -> Run:
    """Training is never shared between runs, so a later stage continues the run that trained."""
    for run in lookup.all_runs():
        if migrations.has_config(run, config) and run.result().weights_sha256:
            return run
    message = (
        f"--stage {stage} needs a run that has trained with the same config, and there is none"
    )
    fix = "Give that run's overrides, or start from --stage train."
    raise UsageError(error("stage-not-run", message, fix))
