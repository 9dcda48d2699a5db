"""The stages before training: check everything, then prepare each example."""

from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Generic

from oarlock.protocol.config import SHARED_STAGES
from oarlock.protocol.errors import Refused, UsageError
from oarlock.protocol.findings import error, note, warning
from oarlock.protocol.job import Base
from oarlock.worker.data import archives, example_input, fingerprints, splits, summary
from oarlock.worker.data.splits import Splits
from oarlock.worker.data.text import reading_data
from oarlock.worker.runtime import paddle_setup
from oarlock.worker.sdk.cache import NotCached
from oarlock.worker.sdk.examples import BadRecord, Example, Item
from oarlock.worker.sdk.task import Task
from oarlock.worker.training import phases


class Preparation(Generic[Item]):
    """Holds the examples of each split that was given, as far as they have been prepared."""

    def __init__(self, task: Task[Item]) -> None:
        self._task, self._context = task, task.context
        self._given: dict[str, list[Example[Item]]] = {}
        self._files: dict[str, dict[str, str]] = {}
        self._skipped: Counter[str] = Counter()  # the labels of the records that were set aside

    def check(self) -> str:
        """Report every fault of the data and of the base before refusing."""
        context = self._context
        for stage in context.config.recipe.stages:
            if stage not in SHARED_STAGES:
                self._method(stage)
        with fingerprints.watching() as read, reading_data(context.config.data.encoding):
            self._read_splits()
            self._task.review(self._given)
        parts = self._parts()
        if context.job.base is not None:
            parts["base"] = self._check_base(context.job.base)
        self._refuse_on_errors()
        divided = self.splits()
        self._task.review_training(splits.items_of(divided.train))
        context.report(*splits.duplicates(divided), *splits.leaks(divided))
        self._files["data"] = fingerprints.of_data(context, read, self._given)
        fingerprints.record(context, parts, self._files)
        if example := example_input.choose(self._task, divided.dev):
            context.channel.emit({"type": "example", "input": example})
        return self._announce(divided)

    def prepare(self, stage: str, *, stored_only: bool = False) -> tuple[str, str]:
        """Run a stage on each example. Return its status, and a few words on it."""
        context = self._context
        context.cache.read_only = stored_only
        queue = [(split, one) for split, examples in self._given.items() for one in examples]
        self._given = {split: [] for split in self._given}
        computed = 0
        mapped = context.map_ahead if stage in self._task.threaded_stages else map
        outcomes = mapped(partial(self._attempt, stage), (example for _, example in queue))
        for split, example in context.each(queue, self._task.unit):
            outcome, was_computed = next(outcomes)
            if isinstance(outcome, BadRecord):
                self._report(outcome, example)
            else:
                self._given[split].append(outcome)
            computed += was_computed
        context.cache.read_only = False
        self._task.after_stage(stage, [one for part in self._given.values() for one in part])
        self._refuse_on_errors()
        if sum(map(len, self._given.values())) < len(queue):
            self._announce(self.splits())
        emit, reused = context.channel.emit, len(queue) - computed
        emit({"type": "prepared", "stage": stage, "computed": computed, "reused": reused})
        detail = f"{computed} of {len(queue)} {self._task.unit} prepared, {reused} reused"
        return "ran" if computed else "cached", detail

    def splits(self) -> Splits[Item]:
        return splits.divide(self._given, self._context.config.data)

    def _attempt(
        self, stage: str, example: Example[Item]
    ) -> tuple[Example[Item] | BadRecord, bool]:
        """The prepared example or its fault, and whether anything had to be computed."""
        context, misses = self._context, self._context.cache.misses
        outcome: Example[Item] | BadRecord
        try:
            with (
                reading_data(context.config.data.encoding),
                context.checked_files.reading([example.digest]),
            ):
                outcome = replace(example, item=self._method(stage)(example))
        except BadRecord as bad:
            outcome = bad
        except NotCached:
            message = f"the stage {stage} has not been run on {example.name}"
            fix = f"Start earlier, with --stage {stage}, or leave --stage out."
            raise UsageError(error("stage-not-run", message, fix)) from None
        return outcome, context.cache.misses > misses

    def _parts(self) -> dict[str, dict[str, str]]:
        return {
            f"data/{split}": {one.name: one.digest for one in examples}
            for split, examples in self._given.items()
        }

    def _method(self, stage: str) -> Callable[[Example[Item]], Item]:
        method: Callable[[Example[Item]], Item] | None = getattr(self._task, stage, None)
        if not callable(method):
            message = f"the stage {stage} has no method in {type(self._task).__name__}"
            fix = "Add the method, or take the stage out of recipe.yaml."
            raise UsageError(error("bad-recipe", message, fix))
        return method

    def _read_splits(self) -> None:
        for split, path in data_paths(self._task).items():
            self._given[split] = self._read(path)

    def _read(self, path: Path) -> list[Example[Item]]:
        examples = []
        try:
            for record in self._task.read(path):
                if isinstance(record, BadRecord):
                    self._report(record)
                else:
                    examples.append(record)
        except Refused as refusal:
            self._context.report(*refusal.findings)
        return examples

    def _check_base(self, base: Base) -> dict[str, str]:
        context, task = self._context, self._task
        has_failed = context.has_errors() or not self._given["train"]
        if not base.path:
            name = base.name or self._default_base()
            base = replace(base, name=name, path=context.fetch_base(name, cached_only=has_failed))
        if not base.path:
            return {}
        context.base = base
        paddle_setup.take_card(context)
        context.activity(f"loading the base {base.name}")
        try:
            files, parameters = task.check_base(base)
        except Refused as refusal:
            context.report(*refusal.findings)
            return {}
        train = phases.with_groups_expanded(context.config.train, task.layer_groups)
        phases.verify_layers(train, parameters, task.optional_layers)
        digests: dict[str, str] = {}
        self._files["base"] = fingerprints.of_files(context, files)
        for file in files:
            name = f"{file.parent.name}/{file.name}" if file.name in digests else file.name
            digests[name] = self._files["base"][str(file)]
        return digests

    def _default_base(self) -> str:
        context, defaults = self._context, self._context.config.recipe.default_base
        language = self._task.language(splits.items_of(self._given["train"]))
        if language not in defaults:
            message = f"the recipe has default bases only for: {', '.join(defaults)}"
            raise UsageError(error("no-base", message, "Name one for your data in model.base."))
        name = context.decide("base", lambda: defaults[language])
        context.report(note("default-base", f"the base is {name}", "model.base names another."))
        return name

    def _report(self, bad: BadRecord, example: Example[Item] | None = None) -> None:
        message, file, line = bad.message, bad.file, bad.line
        if example is not None:
            message, file, line = f"{example.name}: {message}", example.file, example.line
        if bad.set_aside or self._context.config.data.on_bad == "skip":
            self._skipped.update(summary.labels_of(self._task, example) if example else bad.labels)
            finding = warning(bad.code, f"{message}\nIt was set aside.", bad.fix, file, line)
        else:
            fix = f"{bad.fix.removesuffix('.')}, or set it aside with data.on_bad=skip."
            finding = error(bad.code, message, fix, file, line)
        self._context.report(finding)

    def _refuse_on_errors(self) -> None:
        if self._context.has_errors():
            raise Refused()

    def _announce(self, divided: Splits[Item]) -> str:
        task, items = self._task, splits.items_of([*divided.train, *divided.dev, *divided.test])
        sizes = divided.counts()
        counts = {split: summary.counts(task, getattr(divided, split)) for split in sizes}
        self._context.report(*summary.lost_labels(self._skipped, chain(*counts.values())))
        first = self._given.get("train") or self._given["test"]
        self._context.channel.emit(
            {
                "type": "data",
                "examples": sizes,
                "labels": task.labels(items),
                "counts": counts,
                "preview": summary.preview(task, first),
            }
        )
        in_words = ", ".join(f"{count} {split}" for split, count in sizes.items())
        return "; ".join(filter(None, [f"{in_words} {task.unit}", task.describe(items)]))


def data_paths(task: Task[Item]) -> dict[str, Path]:
    """Find each split. From here on, the job's data names what its archives hold."""
    context, data = task.context, task.context.job.data
    if task.unpacks_archives:
        data |= {split: str(archives.unpacked(Path(data[split]), context)) for split in data}
    named = {split: Path(path) for split, path in data.items()}
    found = task.find_splits(named.pop("train"))
    if others := [f"{split} is {found[split].name}" for split in found.keys() - {"train", *named}]:
        context.report(note("found-splits", ", ".join(sorted(others))))
    return found | named
