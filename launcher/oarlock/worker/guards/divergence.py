"""Decide what a NaN or a rising loss means: a bad record, a bad batch, or a model gone wrong."""

import statistics
from dataclasses import replace
from typing import Generic

from oarlock.protocol.errors import Stopped
from oarlock.protocol.findings import error, warning

from ..checkpoints import Checkpoints, Progress
from ..examples import Example, Item
from ..stepping import Stepper
from . import diagnosis
from .health import Diverged, is_far_above

_REPEAT_STEPS = 10
_LASTING_STEPS = 8
_PLAIN_FACTOR = 10.0  # at a phase's end there is no waiting to see whether a spike lasts
_COMPARED_BATCHES = 3
_FIRST_CUT, _LATER_CUT = 0.5, 0.1
_LOWER = "Start again with a lower train.lr, such as a tenth of it."


class DivergenceGuard(Generic[Item]):
    def __init__(self, stepper: Stepper[Item], checkpoints: Checkpoints) -> None:
        self._stepper, self._checkpoints = stepper, checkpoints
        self._context, self._limits = stepper.context, stepper.context.config.guards

    def batch_at(self, step: int, progress: Progress) -> list[Example[Item]]:
        indices = self._stepper.order.at(step)
        return [self._stepper.examples[n] for n in indices if n not in progress.health.set_aside]

    def skip(self, batch: list[Example[Item]], progress: Progress) -> None:
        """For a step that went non-finite and was not applied. Raises if skipping will not do."""
        stepper, health, step = self._stepper, progress.health, progress.step
        kept = diagnosis.keep(stepper, batch, step).relative_to(self._context.run.root)
        origin = diagnosis.origin(stepper, batch, step)
        what = f"step {step + 1} became NaN or infinite, first in {origin}"
        suspects = diagnosis.unsound_records(stepper, batch, step)
        held = f"The batch is in {kept}, with {diagnosis.places(suspects or batch)}."
        if not self._limits.enabled:
            raise Stopped(error("non-finite", f"{what}\n{held}", _LOWER))
        with stepper.untraced(self._checkpoints.load("good").weights):
            guilty = diagnosis.unsound_records(stepper, suspects, step)
        if guilty:
            indices = stepper.order.at(step)
            health.set_aside += [
                n for n in indices if any(stepper.examples[n] is g for g in guilty)
            ]
            message = (
                f"{what}\nThe cause is {diagnosis.places(guilty)}, which is left out from now on. "
                f"The batch was skipped, and is in {kept}."
            )
            finding = warning(
                "batch-skipped",
                message,
                "Mend or remove the record.",
                guilty[0].file,
                guilty[0].line,
            )
        else:
            is_repeat = health.last_hit is not None and step - health.last_hit <= _REPEAT_STEPS
            if is_repeat or len(suspects) == len(batch):
                raise Diverged(f"{what}\n{held}")
            health.last_hit = step
            message = f"{what}\nIt was skipped. {held}"
            finding = warning("batch-skipped", message, "If this recurs, lower train.lr.")
        health.skipped += 1
        if health.skipped > self._limits.max_skips:
            message = f"{what}\nThat is {health.skipped} bad batches, over guards.max_skips. {held}"
            fix = "Mend the records that the warnings name; if they name none, lower train.lr."
            raise Stopped(error("non-finite", message, fix, finding.file, finding.line))
        self._context.guarded(finding, step + 1)

    def watch(self, loss: float, progress: Progress, *, is_last: bool) -> None:
        """For a step that was applied. Raises `Diverged` on a lasting spike."""
        health = progress.health
        if not self._limits.enabled:
            return
        health.observe(loss)
        is_plain = is_last and health.streak and is_far_above(loss, health.usual, _PLAIN_FACTOR)
        if health.streak < _LASTING_STEPS and not is_plain:
            return
        # Harder batches raise the loss too, but then the last good weights do no better on them.
        steps = range(progress.step + 1)[-min(health.streak, _COMPARED_BATCHES) :]
        with self._stepper.untraced():
            now = self._mean_loss(steps, progress)
        with self._stepper.untraced(self._checkpoints.load("good").weights):
            then = self._mean_loss(steps, progress)
        if not now <= then + abs(then):
            start = progress.step + 2 - health.streak
            raise Diverged(
                f"the loss rose from about {health.usual:.3g} to {loss:.3g}, from step {start} on"
            )
        health.forget_losses()

    def rolled_back(self, progress: Progress, good: Progress, cause: Diverged) -> Progress:
        """The progress with which to go on from the good checkpoint. Steps keep counting up."""
        health, step = progress.health, progress.step + 1
        if health.rollbacks >= self._limits.max_rollbacks:
            tried = f"{health.rollbacks} rollback(s), to {health.rate:.2g} of the rate,"
            raise Stopped(error("diverged", f"{cause}\n{tried} did not help.", _LOWER))
        rate = health.rate * (_LATER_CUT if health.rollbacks else _FIRST_CUT)
        message = f"{cause}\nTraining went back to step {good.step}, at {rate:.2g} of the rate."
        fix = "Unless the result is good, start again with a lower train.lr."
        self._context.guarded(warning("rolled-back", message, fix), step)
        health = replace(
            good.health,
            rate=rate,
            rollbacks=health.rollbacks + 1,
            skipped=health.skipped,
            set_aside=health.set_aside,
            awaits_proof=False,
        )
        return replace(
            progress, step=step, phase_step=good.phase_step, evaluations_since_best=0, health=health
        )

    def _mean_loss(self, steps: range, progress: Progress) -> float:
        batches = [(step, self.batch_at(step, progress)) for step in steps]
        return statistics.fmean(
            self._stepper.run(batch, step, backward=False)["loss"]
            for step, batch in batches
            if batch
        )
