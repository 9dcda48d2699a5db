"""Skip a batch that gives NaN or ruins a statistic, and leave out the records that cause it."""

from dataclasses import dataclass, field
from typing import Any

from oarlock.protocol.errors import Stopped
from oarlock.protocol.findings import error, warning
from oarlock.worker.training.checkpoints import Checkpoints, Diverged
from oarlock.worker.training.stepping import Stepper, StepResult
from oarlock.worker.weights.tensors import Tensors

from . import diagnosis
from .base import Batch, Guard

_DECISION = "recovery.skip."  # and the step
_REPEAT_STEPS = 10
_JUMP_FACTOR = 1000.0


@dataclass
class BadBatchState:
    skipped: int = 0
    set_aside: list[int] = field(default_factory=list)  # indices of training examples
    last_hit: int | None = None  # the step of the last NaN that no record explained


class BadBatchGuard(Guard[BadBatchState]):
    kept_on_rollback = ("skipped", "set_aside")

    def __init__(self, stepper: Stepper[Any], checkpoints: Checkpoints) -> None:
        super().__init__(stepper, BadBatchState())
        self._checkpoints = checkpoints

    def batch_at(self, step: int) -> Batch:
        """The examples of a step, without those that were set aside."""
        indices = self.stepper.order.at(step)
        return [self.stepper.examples[n] for n in indices if n not in self.state.set_aside]

    def accepts(self, batch: Batch, result: StepResult, step: int) -> bool:
        if not result.is_finite:
            self.stepper.undo(result.before)
            self._skip_non_finite(batch, step)
            return False
        return not (self._skip_outlier(batch, result, step) or self._replay_skip(result, step))

    def _skip_non_finite(self, batch: Batch, step: int) -> None:
        """Raises `Diverged` if the cause is the model and not the batch."""
        stepper, state = self.stepper, self.state
        origin = diagnosis.origin(stepper, batch, step)
        what = f"step {step + 1} became NaN or infinite, first in {origin}"
        suspects = diagnosis.non_finite_records(stepper, batch, step)
        with stepper.temporarily(self._checkpoints.load("good", moments=False).weights):
            bad = diagnosis.non_finite_records(stepper, suspects, step)
        is_repeat = state.last_hit is not None and step - state.last_hit <= _REPEAT_STEPS
        if not self.settings.enabled or (not bad and (is_repeat or len(suspects) == len(batch))):
            raise Diverged(f"{what}\n{self._save_batch(batch, suspects, step)}")
        state.last_hit = state.last_hit if bad else step
        self._skip(what, batch, bad, step)

    def _skip_outlier(self, batch: Batch, result: StepResult, step: int) -> bool:
        """Undo the step if one record would ruin a batch-norm statistic."""
        stepper, before, after = self.stepper, result.before, result.after
        name = self.settings.enabled and len(batch) > 2 and _jumped_variance(before, after)
        if not name:
            return False
        stepper.restore(before)
        bad = []
        for example in batch:
            stepper.run([one for one in batch if one is not example], step, backward=False)
            bad += [example] if _jumped_variance(stepper.statistics(), after) else []
            stepper.restore(before)
        if not bad:  # the data as a whole has that scale
            stepper.restore(after)
            return False
        stepper.undo(before)
        self._skip(f"step {step + 1} made {name} grow over 1,000 times", batch, bad, step)
        return True

    def _replay_skip(self, result: StepResult, step: int) -> bool:
        """Undo a healthy step if the run's log says that it was skipped."""
        if not (logged := self.context.decisions.get(f"{_DECISION}{step + 1}")):
            return False
        self.stepper.undo(result.before)
        self.restore({**logged, "skipped": self.state.skipped + 1})
        message = f"step {step + 1} was skipped, as the run's log says"
        finding = warning("batch-skipped", f"{message}\nThe problem did not happen again.")
        self.context.guarded(finding, step + 1)
        return True

    def _skip(self, what: str, batch: Batch, bad: Batch, step: int) -> None:
        stepper, state = self.stepper, self.state
        place = (bad[0].file, bad[0].line) if bad else ()
        message = f"{what}\n{self._save_batch(batch, bad, step)}"
        state.skipped += 1
        if state.skipped > self.settings.max_skips:
            message += f"\nThat is {state.skipped} bad batches, over guards.max_skips."
            fix = "Correct the records that the warnings name; if they name none, lower train.lr."
            raise Stopped(error("non-finite", message, fix, *place))
        indices = stepper.order.at(step)
        state.set_aside += [n for n in indices if any(stepper.examples[n] is one for one in bad)]
        message += "\nIt was skipped" + (", and the cause is left out from now on." if bad else ".")
        fix = "Correct or remove the record." if bad else "If this recurs, lower train.lr."
        self.context.guarded(warning("batch-skipped", message, fix, *place), step + 1)
        decision = {"set_aside": list(state.set_aside), "last_hit": state.last_hit}
        self.context.decide(f"{_DECISION}{step + 1}", lambda: decision)

    def _save_batch(self, batch: Batch, bad: Batch, step: int) -> str:
        """Write the batch into the run folder, and return a sentence on it."""
        file = diagnosis.save_batch(self.stepper, batch, step).relative_to(self.context.run.root)
        if 0 < len(bad) < len(batch) or len(bad) == 1:
            return f"The cause is {diagnosis.places(bad)}. The batch is in {file}."
        return f"The batch is in {file}, with {diagnosis.places(batch)}."


def _jumped_variance(before: Tensors, after: Tensors) -> str | None:
    names = (name for name in after if name.endswith("._variance"))
    return next((n for n in names if after[n].mean() > _JUMP_FACTOR * (before[n].mean() + 1)), None)
