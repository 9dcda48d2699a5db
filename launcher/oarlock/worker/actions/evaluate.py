"""Score a delivered model, which is the job's base, on the job's data."""

from functools import partial
from pathlib import Path
from typing import Any

from oarlock.protocol.config import SHARED_STAGES
from oarlock.protocol.errors import UsageError
from oarlock.protocol.files import atomic_folder
from oarlock.protocol.findings import error
from oarlock.protocol.job import Request
from oarlock.worker.data import fingerprints, splits
from oarlock.worker.data.splits import Splits
from oarlock.worker.data.text import reading_data
from oarlock.worker.runtime import paddle_setup
from oarlock.worker.sdk.examples import BadRecord, Example, Item
from oarlock.worker.sdk.task import Task
from oarlock.worker.stages.pipeline import run_stage
from oarlock.worker.stages.preparation import Preparation
from oarlock.worker.weights.tensors import weights_of, weights_sha256


def run(task: Task[Any], request: Request) -> None:
    context, data = task.context, _NewData(task)
    run_stage(context, "check", lambda: ("ran", data.check()))
    for stage in (one for one in context.config.recipe.stages if one not in SHARED_STAGES):
        run_stage(context, stage, partial(data.prepare, stage))
    run_stage(context, "evaluate", lambda: ("ran", _score(task, data.splits(), request)))


class _NewData(Preparation[Item]):
    """Nothing is held out: each split is scored whole, and one alone is called test."""

    def check(self) -> str:
        context = self._context
        with fingerprints.watching() as read, reading_data(context.config.data.encoding):
            self._read_splits()
        if len(self._given) == 1:
            self._given = {"test": self._given["train"]}
        self._refuse_on_errors()
        self.splits()  # an empty one is refused before the model is loaded
        assert context.base is not None
        paddle_setup.take_card(context)
        context.activity("loading the model")
        with context.without_notes():  # they would say how a base is taken for training
            self._task.adopt(context.base, self._given)
        self._given = {split: [*filter(self._admits, x)] for split, x in self._given.items()}
        self._refuse_on_errors()
        divided = self.splits()
        context.report(*splits.duplicates(divided))
        fingerprints.of_data(context, read, self._given)
        fingerprints.record(context, self._parts())
        return self._announce(divided)

    def splits(self) -> Splits[Item]:
        return splits.as_given(self._given)

    def _admits(self, example: Example[Item]) -> bool:
        try:
            self._task.admit(example)
        except BadRecord as bad:
            self._report(bad, example)
            return False
        return True


def _score(task: Task[Item], data: Splits[Item], request: Request) -> str:
    from oarlock.worker.stages import assessment, doubts, model_stages  # imports Paddle

    context = task.context
    everything = Splits([*data.train, *data.dev, *data.test], [], [])
    with context.without_notes():
        model = model_stages.build(task, everything).model
    if weights_sha256(weights_of(model)) != request.weights_sha256:
        message = "what the recipe builds from the run's model is not the model that was trained"
        fix = "Restore the model's files. In a recipe of your own, `adopt` must load all of them."
        folder = Path(context.base.path) if context.base else None
        raise UsageError(error("other-weights", message, fix, folder))
    with atomic_folder(context.run.samples) as samples:
        found = assessment.Assessment(task, samples)
        for split in data.counts():
            context.activity(f"scoring {split}")
            found.add(model, getattr(data, split), split, "after")
    found.announce()
    context.report(*doubts.of_evaluation(task, data, found))
    name = context.config.recipe.metric.name.removeprefix("dev/")
    names = (f"{split}/{name}" for split in data.counts())
    return ", ".join(f"{one} {found.metrics[one]:.4f}" for one in names)
