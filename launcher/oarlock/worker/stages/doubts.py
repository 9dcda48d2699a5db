"""Findings on scores that rest on too few records, and on labels that the model hardly finds."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from oarlock.protocol import scores
from oarlock.protocol.files import read_json
from oarlock.protocol.findings import Finding, some_of, warning
from oarlock.protocol.scores import COUNT, FEWEST_OF_A_LABEL
from oarlock.worker.data.splits import Splits, items_of
from oarlock.worker.sdk.examples import Item
from oarlock.worker.sdk.task import Task

from .assessment import Assessment

# With 30, the 95% interval of an accuracy of 0.8 is still 0.28 wide.
_FEWEST_FOR_A_SHARE, _FEWEST_RECORDS = 30, 5
_LOWEST_RECALL = 0.25
_LARGEST_DEV_SHARE = 0.5
_NAMED = 8


def of_training(task: Task[Item], splits: Splits[Item], found: Assessment[Item]) -> list[Finding]:
    labels = task.labels(items_of(splits.train))
    unsure = [*_small_dev(task, splits, found), *_few_held_out(found.metrics, labels)]
    if not (task.context.config.data.path or task.context.config.data.dev):
        # The recipe's sample is small on purpose, and the user cannot add to it.
        unsure = [replace(one, severity="note", fix=None) for one in unsure]
    fix = "Check the training examples of these labels, and add more. Or train for more steps."
    return [*_rarely_found(found.metrics, fix), *unsure]


def of_evaluation(task: Task[Item], splits: Splits[Item], found: Assessment[Item]) -> list[Finding]:
    """A label that never occurs in the new data is not reported."""
    fix = "Check these labels in the new data, and train with more examples like its own."
    findings = list(_rarely_found(found.metrics, fix))
    for split in splits.counts():
        if small := _too_small(task, splits, found, split):
            message = f"{split} is too small for a firm score: {small[0]}"
            findings.append(warning("small-test", message, "Score more data."))
    if few := {
        label: n for label, n in _counts(found.metrics).items() if 0 < n < FEWEST_OF_A_LABEL
    }:
        findings.append(_few(few, f"Score at least {FEWEST_OF_A_LABEL} examples of each label."))
    return findings


def _small_dev(
    task: Task[Item], splits: Splits[Item], found: Assessment[Item]
) -> Iterator[Finding]:
    if small := _too_small(task, splits, found, "dev"):
        message = (
            f"dev is too small to choose a model by: {small[0]}\n"
            "The best step, or the best of several runs, may be the best by chance."
        )
        yield warning("small-dev", message, _how_to_grow(task, splits, small[1]))


def _too_small(
    task: Task[Item], splits: Splits[Item], found: Assessment[Item], split: str
) -> tuple[str, float] | None:
    """What the split has, and how many times as large it should be."""
    name = f"{split}/{task.context.config.recipe.metric.name.removeprefix('dev/')}"
    if name not in found.is_share:  # nothing tells what kind of score it is
        return None
    examples = getattr(splits, split)
    records = len({one.group for one in examples})
    unit = task.unit.removesuffix("s") if records == 1 else task.unit
    said = f"it has {records} {'distinct ' * (records < len(examples))}{unit}"
    factor = _FEWEST_RECORDS / records
    if found.is_share[name]:
        counts = _counts(found.metrics, split)
        labelled = sum(counts.values()) if counts else len(examples)
        said += f" with {labelled} annotation(s)" * (labelled != len(examples))
        size = labelled * records / len(examples)
        factor = max(factor, _FEWEST_FOR_A_SHARE / max(size, 1))
    if name in found.intervals:
        said += ", so {} may be anywhere from {:.2f} to {:.2f}".format(name, *found.intervals[name])
    return (said, factor) if factor > 1 else None


def _few_held_out(metrics: Mapping[str, float], labels: Sequence[str]) -> Iterator[Finding]:
    counts = _counts(metrics)
    every = {label: counts.get(label, 0) for label in labels} if counts else {}
    if few := {label: n for label, n in every.items() if n < FEWEST_OF_A_LABEL}:
        fix = (
            f"Collect {FEWEST_OF_A_LABEL} or more new examples of each of these labels, "
            "and score them with `oarlock evaluate RUN data.path=PATH`."
        )
        yield _few(few, fix)


def _few(counts: Mapping[str, int], fix: str) -> Finding:
    listed = [f"{label} ({counts[label]})" for label in sorted(counts, key=counts.__getitem__)]
    message = (
        f"too few held-out examples to tell how well the model finds {some_of(listed, _NAMED)}\n"
        f"With fewer than {FEWEST_OF_A_LABEL}, even a perfect score says little."
    )
    return warning("few-held-out", message, fix)


def _rarely_found(metrics: Mapping[str, float], fix: str) -> Iterator[Finding]:
    rare: dict[str, str] = {}
    for split, labels in scores.by_label(metrics).items():
        for label, measures in labels.items():
            count, recall = round(measures.get(COUNT, 0)), measures.get("recall", 1)
            if count >= FEWEST_OF_A_LABEL and recall < _LOWEST_RECALL:
                rare[label] = f"{label} ({round(recall * count)} of {count} in {split})"
    if rare:
        message = (
            f"the model hardly ever finds {some_of(list(rare.values()), _NAMED)}\n"
            "The overall score hides that."
        )
        yield warning("rarely-found", message, fix)


def _counts(metrics: Mapping[str, float], only: str | None = None) -> dict[str, int]:
    """How many of each label there are, in the split that has the most."""
    counts: dict[str, int] = {}
    for split, labels in scores.by_label(metrics).items():
        for label, measures in labels.items():
            if COUNT in measures and only in (None, split):
                counts[label] = max(counts.get(label, 0), round(measures[COUNT]))
    return counts


def _how_to_grow(task: Task[Item], splits: Splits[Item], factor: float) -> str:
    context, wanted = task.context, math.ceil(factor * len(splits.dev))
    if "data/dev" in read_json(context.run.fingerprints)["parts"]:
        return f"Give dev about {wanted} {task.unit} or more."
    share = math.ceil(100 * wanted / (len(splits.train) + len(splits.dev))) / 100
    if share > _LARGEST_DEV_SHARE:
        return f"Add data, and hold out about {wanted} {task.unit} with data.dev or data.dev_share."
    data = context.config.data
    settings = [f"data.dev_share={share}"] * (share > data.dev_share)
    settings += ["data.dev_limit=null"] * (wanted > (data.dev_limit or wanted))
    return f"Add data, or hold out more with {' '.join(settings) or 'data.dev'}."
