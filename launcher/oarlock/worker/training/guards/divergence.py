"""Notice a loss that rises and stays high, mark checkpoints as good, and ration rollbacks."""

import math
import statistics
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from oarlock.protocol.errors import Stopped
from oarlock.protocol.findings import error, warning
from oarlock.worker.training.checkpoints import Checkpoints, Diverged, TrainingProgress
from oarlock.worker.training.stepping import Stepper
from oarlock.worker.weights.tensors import Tensors

from .base import Batch, Guard

_DECISION = "recovery.rollback."  # and the step
_SPIKE_FACTOR = 3.0
# A loss that has all but vanished triples by chance, so a spike must also undo much of the run.
_SHARE_OF_FIRST_LOSS = 0.25
_CALM_STEPS, _SETTLED_STEPS, _LASTING_STEPS = 50, 10, 8
_COMPARED_BATCHES, _COMPARED_EXAMPLES = 2, 16
_FIRST_CUT, _LATER_CUT = 0.5, 0.1
_LOWER = "Start again with a lower train.lr, such as a tenth of it."


@dataclass
class DivergenceState:
    rate: float = 1.0  # what rollbacks have left of the learning rate
    rollbacks: int = 0
    first_loss: float = 0.0
    calm: list[float] = field(default_factory=list)  # the latest losses that were not high
    lowest: float | None = None  # of their medians, so that a slow rise is not taken as usual
    streak: int = 0  # high losses in a row
    awaits_proof: bool = False  # the last checkpoint is good if the step after it is calm

    @property
    def usual(self) -> float:
        return statistics.median(self.calm) if self.lowest is None else self.lowest

    def is_spike(self, loss: float, usual: float) -> bool:
        is_far_above = loss - usual > (_SPIKE_FACTOR - 1) * abs(usual)
        return is_far_above and loss > _SHARE_OF_FIRST_LOSS * self.first_loss

    def observe(self, loss: float) -> None:
        self.first_loss = self.first_loss or loss
        if self.calm and self.is_spike(loss, self.usual):
            self.streak += 1
            return
        self.streak, self.calm = 0, [*self.calm, loss][-_CALM_STEPS:]
        if len(self.calm) >= _SETTLED_STEPS:
            self.lowest = min(self.usual, statistics.median(self.calm))

    def forget_losses(self) -> None:
        self.calm, self.lowest, self.streak = [], None, 0


class DivergenceGuard(Guard[DivergenceState]):
    kept_on_rollback = ("rate", "rollbacks", "awaits_proof")

    def __init__(
        self, stepper: Stepper[Any], checkpoints: Checkpoints, batch_at: Callable[[int], Batch]
    ) -> None:
        super().__init__(stepper, DivergenceState())
        self._checkpoints, self._batch_at = checkpoints, batch_at

    def start_phase(self) -> None:
        self.state.forget_losses()
        self.state.awaits_proof = False

    def after_update(self, progress: TrainingProgress, loss: float) -> None:
        state = self.state
        if self.settings.enabled:
            state.observe(loss)
            if state.streak >= _LASTING_STEPS:
                self._compare_with_good(progress.step)
                state.forget_losses()  # the model is no worse, so the batches have become harder
        self._replay_rollback(progress)
        is_proven = self.settings.enabled and state.awaits_proof and not state.streak
        if is_proven and not self._will_be_undone(progress.step):
            self._checkpoints.link("last", "good")

    def after_step(self, progress: TrainingProgress) -> None:
        is_saved = progress.step % self.context.config.train.checkpoint_every == 0
        self.state.awaits_proof = is_saved and not self.state.streak

    def end_phase(self, progress: TrainingProgress) -> None:
        if self.settings.enabled:
            self._compare_with_good(progress.step)  # no later step will show a late divergence
            self._replay_rollback(progress)

    def end_training(self, progress: TrainingProgress) -> None:
        """Stop a run that diverged and then never beat its base."""
        metric, best = self.context.config.recipe.metric, progress.best
        if (
            self.state.rollbacks
            and best is not None
            and not metric.is_better(best, progress.before)
        ):
            message = (
                f"training did not recover in {self.state.rollbacks} rollback(s)\n"
                f"{metric.name} was {progress.before:.4g} before, and is {best:.4g} at best."
            )
            raise Stopped(error("diverged", message, _LOWER))

    def count_rollback(
        self, now: TrainingProgress, good: TrainingProgress, cause: Diverged
    ) -> None:
        """Lower the rate and log the rollback, or raise `Stopped` if the budget is spent."""
        state, step = self.state, now.step + 1
        if state.rollbacks >= self.settings.max_rollbacks:
            tried = f"{state.rollbacks} rollback(s), to {state.rate:.2g} of the rate,"
            raise Stopped(error("diverged", f"{cause}\n{tried} did not help.", _LOWER))
        state.rate *= _LATER_CUT if state.rollbacks else _FIRST_CUT
        state.rollbacks += 1
        state.awaits_proof = False
        place = f"step {good.phase_step} of the phase {self.stepper.phase.name}"
        message = f"{cause}\nTraining went back to {place}, at {state.rate:.2g} of the rate."
        fix = "Unless the result is good, start again with a lower train.lr."
        self.context.guarded(warning("rolled-back", message, fix), step)
        # With the phase, because the end of one and the start of the next share a step.
        decision = {"phase": now.phase, "to_step": good.step}
        self.context.decide(f"{_DECISION}{step}", lambda: decision)

    def _replay_rollback(self, progress: TrainingProgress) -> None:
        logged = self.context.decisions.get(f"{_DECISION}{progress.step + 1}")
        if logged and logged["phase"] == progress.phase:
            raise Diverged(f"the run's log has a rollback at step {progress.step + 1}")

    def _will_be_undone(self, step: int) -> bool:
        return any(
            name.startswith(_DECISION) and one["to_step"] < step < int(name.removeprefix(_DECISION))
            for name, one in self.context.decisions.items()
        )

    def _compare_with_good(self, step: int) -> None:
        """Raise `Diverged` if the weights do much worse than the good ones on the next batches."""
        count = max(_COMPARED_BATCHES, _COMPARED_EXAMPLES // self.stepper.batch_size)
        steps, streak = range(step + 1, step + 1 + count), self.state.streak
        batches = {later: batch for later in steps if (batch := self._batch_at(later))}
        good = self._checkpoints.load("good", moments=False)
        pairs = zip(self._losses(batches, good.weights), self._losses(batches), strict=True)
        finite = [pair for pair in pairs if math.isfinite(pair[0])]
        then, now = (sum(one) / len(one) for one in zip(*finite or [(0.0, 0.0)], strict=True))
        if math.isnan(now) or self.state.is_spike(now, then):
            when = f"from step {step + 2 - streak} on" if streak else f"by step {step}"
            raise Diverged(f"the loss rose from {then:.3g} to {now:.3g}, {when}")

    def _losses(self, batches: dict[int, Batch], weights: Tensors | None = None) -> list[float]:
        with self.stepper.temporarily(weights):
            return [self.stepper.run(one, n, backward=False)["loss"] for n, one in batches.items()]
