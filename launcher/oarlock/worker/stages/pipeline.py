"""Run the selected stages in their declared order, and report on each."""

import time
from collections.abc import Callable
from functools import partial
from typing import Generic

from oarlock.protocol import events, system
from oarlock.protocol.job import Request
from oarlock.worker.runtime import checked_files
from oarlock.worker.sdk.context import Context
from oarlock.worker.sdk.examples import Item
from oarlock.worker.sdk.task import Task
from oarlock.worker.training.checkpoints import Checkpoints

from .preparation import Preparation


class Pipeline(Generic[Item]):
    def __init__(self, task: Task[Item], request: Request) -> None:
        self._task, self._context = task, task.context
        self._preparation, self._wants_trial = Preparation(task), request.trial
        self._stages = list(self._context.config.recipe.stages)
        self._first = self._stages.index(request.first_stage or self._stages[0])
        self._last = self._stages.index(request.last_stage or self._stages[-1])

    def run(self) -> None:
        emit = self._context.channel.emit
        has_trained = Checkpoints(self._context.run.checkpoints).file("last").exists()
        for position, name in enumerate(self._stages):
            is_earlier = position < self._first
            # The later stages need the examples, so those that make them are never skipped.
            is_skipped = position > self._last or (is_earlier and name in ("train", "evaluate"))
            # The trial has no place among the declared stages, whose numbers scripts rely on.
            is_tried = self._wants_trial or not (is_skipped or has_trained)
            if name == "train" and is_tried and self._context.rank == 0:
                run_stage(self._context, "trial", partial(self._with_model, "trial"))
            if is_skipped:
                emit({"type": "stage", "name": name, "status": "skipped", "seconds": 0.0})
            else:
                run_stage(self._context, name, partial(self._do_stage, name, is_earlier))

    def _with_model(self, name: str) -> tuple[str, str]:
        from . import model_stages  # imports Paddle

        return "ran", getattr(model_stages, name)(self._task, self._preparation.splits())

    def _do_stage(self, name: str, is_earlier: bool) -> tuple[str, str]:
        if name == "check":
            return "ran", self._preparation.check()
        if name in ("train", "evaluate", "package"):
            return self._with_model(name)
        # A run that has trained may outlive its prepared data, which is then made again.
        stored_only = is_earlier and self._first <= self._stages.index("train")
        return self._preparation.prepare(name, stored_only=stored_only)


def run_stage(context: Context, stage: str, work: Callable[[], tuple[str, str]]) -> None:
    """Run a stage between its two events. `work` returns its status and a few words on it."""
    context.channel.emit(events.stage_begun(stage))
    started = time.monotonic()
    status, detail, context.stage = "failed", "", stage
    try:
        with checked_files.listening(context.checked_files.on_open):
            status, detail = work()
        system.release_freed_memory()
    finally:
        context.channel.emit(events.stage_ended(stage, status, started, detail))
