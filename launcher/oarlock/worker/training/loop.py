"""The one training loop that all recipes share."""

from dataclasses import asdict, replace
from functools import partial
from typing import Generic

from oarlock.protocol.errors import Stopped
from oarlock.protocol.findings import error, note
from oarlock.worker.data.splits import Splits
from oarlock.worker.runtime import interruption
from oarlock.worker.sdk.batch_spec import BadBatch
from oarlock.worker.sdk.examples import Item
from oarlock.worker.sdk.task import Start, Task
from oarlock.worker.weights.tensors import Tensors, load_weights, weights_of

from . import evaluation, phases
from .checkpoints import Checkpoint, CheckpointName, Checkpoints, Diverged, TrainingProgress
from .guards import diagnosis
from .guards.bad_batches import BadBatchGuard
from .guards.base import Batch
from .guards.divergence import DivergenceGuard
from .guards.learning import LearningGuard, LearningState
from .guards.loss_scale import LossScaleGuard, LossScaleState
from .guards.memory import MicroBatchSchedule
from .optimizer import PhaseOptimizer
from .parallel.leader import Leader, SingleRank
from .stepping import Stepper, StepResult


class Trainer(Generic[Item]):
    def __init__(self, task: Task[Item], start: Start, splits: Splits[Item]) -> None:
        self.task, self.context, self.config = task, task.context, task.context.config
        self.model, self.moments, self.dev = start.model, start.moments, splits.dev
        self.dev_before: Tensors = {}  # the outputs on the dev split at step 0
        self.dev_latest: Tensors = {}  # and at the latest evaluation
        self.emit = self.context.channel.emit
        self.stepper = stepper = Stepper(task, start.model, splits)
        self.ranks = Leader(stepper) if self.context.store else SingleRank(stepper)
        self.lr = phases.learning_rate(task)
        self.checkpoints = Checkpoints(self.context.run.checkpoints)
        self.loss_scale = LossScaleGuard(stepper, LossScaleState())
        self.bad_batches = BadBatchGuard(stepper, self.checkpoints)
        self.divergence = DivergenceGuard(stepper, self.checkpoints, self.bad_batches.batch_at)
        learning = LearningGuard(stepper, LearningState())
        self.guards = (self.loss_scale, self.bad_batches, self.divergence, learning)

    def run(self) -> TrainingProgress:
        """Train from the start, or from the last checkpoint if the run has one."""
        try:
            progress = self._train()
        finally:  # however training ends, what was saved reaches the disk
            self.checkpoints.wait()
        self.checkpoints.remove("good", "previous")
        for guard in self.guards:
            guard.end_training(progress)
        return progress

    def _train(self) -> TrainingProgress:
        saved = self.checkpoints.load_for_resume(self.context)
        has_work = not (saved and saved.progress.finished)
        if has_work:
            self.ranks.begin()
        progress = self._resume(saved) if saved else self._start()
        del saved
        self.micro_batches = MicroBatchSchedule(self.stepper, progress.step)
        with interruption.deferred():
            while not progress.finished:
                try:
                    self._train_phase(progress)
                    self._end_phase(progress)
                except Diverged as cause:
                    self._roll_back(progress, cause)
            if has_work:
                self.ranks.finish()
            self.checkpoints.wait()  # in here, a signal cannot cut the last write short
        return progress

    def _train_phase(self, progress: TrainingProgress) -> None:
        train, phase = self.config.train, self.stepper.plan[progress.phase]
        self.stepper.enter(phase)
        self.ranks.enter(progress.phase)
        optimizer = PhaseOptimizer(self.stepper, self.moments)
        self.moments = {}  # the optimizer has them now
        self.stepper.use_micro_batches(self.micro_batches.at(progress.step))
        self.context.step = first = progress.step
        self.emit({"type": "phase", "name": phase.name, "step": first, "steps": phase.steps})
        while progress.phase_step < phase.steps and not progress.has_stalled(train.patience):
            values = self._step(progress, optimizer)
            progress.step += 1
            progress.phase_step += 1
            scores = self._score_if_due(progress)
            self.context.step = progress.step
            self.emit({"type": "metrics", "step": progress.step, "values": values | scores})
            for guard in self.guards:
                guard.after_step(progress)
            self._save_if_due(progress, optimizer, values | scores if scores else None)
            self._show(progress, values.get("train/loss"))
        self.checkpoints.wait()  # its copy of the state goes before another is made
        self.moments = optimizer.moments()

    def _step(self, progress: TrainingProgress, optimizer: PhaseOptimizer) -> dict[str, float]:
        """Take a batch, ask the guards, and apply its gradients. A skipped step has no metrics."""
        self.stepper.use_micro_batches(self.micro_batches.at(progress.step))
        if not (batch := self.bad_batches.batch_at(progress.step)):
            return {}
        result = self._compute_gradients(batch, progress.step)
        if not all(guard.accepts(batch, result, progress.step) for guard in self.guards):
            return {}
        lr = self.lr * self.divergence.state.rate * self.stepper.phase.schedule(progress.phase_step)
        optimizer.step(lr, result.values["grad_norm"])
        for guard in self.guards:
            guard.after_update(progress, result.values["loss"])
        return {f"train/{name}": value for name, value in {**result.values, "lr": lr}.items()}

    def _compute_gradients(self, batch: Batch, step: int) -> StepResult:
        try:
            return self.loss_scale.run(partial(self.ranks.compute_gradients, batch, step))
        except BadBatch as fault:
            finding = diagnosis.bad_batch(fault, batch, lambda one: self.stepper.run([one], step))
            raise Stopped(finding) from None

    @property
    def _eval_every(self) -> int:
        return self.config.train.eval_every or self.stepper.order.steps_per_epoch

    def _score_if_due(self, progress: TrainingProgress) -> dict[str, float]:
        if progress.step % self._eval_every and progress.phase_step != self.stepper.phase.steps:
            return {}
        self.emit({"type": "scoring"})
        self.dev_latest = {}
        return evaluation.score(self.task, self.model, self.dev, outputs=self.dev_latest)

    def _save_if_due(
        self, progress: TrainingProgress, optimizer: PhaseOptimizer, scores: dict[str, float] | None
    ) -> None:
        """Save after a step, if it is the best so far, is due, or is the last before a stop."""
        metric, must_stop = self.config.recipe.metric, interruption.requested.is_set()
        self.checkpoints.raise_if_failed()
        scored = replace(progress)  # a state that cannot be saved must not count as the best
        if scores and scored.record(metric, scores):
            self._save(scored, optimizer, "best")
        elif progress.step % self.config.train.checkpoint_every == 0 or must_stop:
            self._save(scored, optimizer)
        if scores:
            progress.record(metric, scores)
        if must_stop:
            raise KeyboardInterrupt

    def _start(self) -> TrainingProgress:
        self.context.activity("scoring the dev set before training")
        with evaluation.stopping_on_nan(self.task, self.model, self.dev):
            before = evaluation.score(self.task, self.model, self.dev, outputs=self.dev_before)
        self.emit({"type": "metrics", "step": 0, "values": before})
        self.emit({"type": "results", "values": {f"before/{k}": v for k, v in before.items()}})
        progress = TrainingProgress(evaluation.main_score(self.config.recipe.metric, before))
        self._start_phase(progress)
        return progress

    def _resume(self, checkpoint: Checkpoint) -> TrainingProgress:
        for guard in self.guards:
            guard.restore(checkpoint.guards)
        self.dev_before = checkpoint.dev_before
        return self._load_tensors(checkpoint).progress

    def _start_phase(self, progress: TrainingProgress) -> None:
        self.stepper.enter(self.stepper.plan[progress.phase])
        progress.phase_step = progress.evaluations_since_best = 0
        for guard in self.guards:
            guard.start_phase()
        self._save_as_good(progress)

    def _end_phase(self, progress: TrainingProgress) -> None:
        for guard in self.guards:
            guard.end_phase(progress)
        if progress.phase_step < self.stepper.phase.steps:
            self._report_early_stop(progress)
        if progress.phase + 1 == len(self.stepper.plan):
            progress.finished = True
            self._save(progress, None)
        else:
            self._load_tensors(self.checkpoints.load("best"))  # each phase starts from the best
            progress.phase += 1
            self._start_phase(progress)

    def _roll_back(self, progress: TrainingProgress, cause: Diverged) -> None:
        """Go back to the good checkpoint. Step numbers keep counting up."""
        if not self.config.guards.enabled:
            raise Stopped(error("non-finite", str(cause), "Start again with a lower train.lr."))
        self.stepper.undo({})
        good = self._load_tensors(self.checkpoints.load("good"))
        self.divergence.count_rollback(progress, good.progress, cause)
        for guard in self.guards:
            guard.roll_back(good.guards)
        progress.step, progress.phase_step = progress.step + 1, good.progress.phase_step
        progress.evaluations_since_best, progress.finished = 0, False
        del good  # saving needs the memory
        self._save_as_good(progress)

    def _report_early_stop(self, progress: TrainingProgress) -> None:
        patience, phase = self.config.train.patience, self.stepper.phase
        message = (
            f"the phase {phase.name} ended after {progress.phase_step} of {phase.steps} steps\n"
            f"{self.config.recipe.metric.name} did not improve in {patience} evaluation(s), "
            f"so more would overfit. The model of step {progress.best_step} is kept."
        )
        self.context.report(note("early-stop", message, "To train longer, raise train.patience."))

    def _show(self, progress: TrainingProgress, loss: float | None) -> None:
        left = sum(one.steps for one in self.stepper.plan[progress.phase :]) - progress.phase_step
        step = "skipped" if loss is None else f"loss {loss:.3f}"
        metric, phase = self.config.recipe.metric.name, self.stepper.phase
        if progress.best is None:  # the score of step 0 would look as if nothing were learnt
            due = min(-progress.step % self._eval_every, phase.steps - progress.phase_step)
            score = f"first {metric} at step {progress.step + due}"
        else:
            score = f"best {metric} {progress.best:.3f}"
        detail = f"{phase.name}: {step}, {score}"
        self.context.progress(progress.step, progress.step + left, "steps", detail)

    def _save_as_good(self, progress: TrainingProgress) -> None:
        """Also replace `previous`: the steps before this read checkpoints that have changed."""
        self._save(progress, None, "good", "previous")
        if progress.step:  # so that damage to one file does not cost the whole run
            self.checkpoints.link("last", "previous", copy=True)

    def _save(
        self, progress: TrainingProgress, optimizer: PhaseOptimizer | None, *names: CheckpointName
    ) -> None:
        """Copy the state, and leave the writing to the background."""
        self.checkpoints.wait()  # so that there is never a second copy
        moments = optimizer.moments() if optimizer else self.moments
        guards = {k: v for guard in self.guards for k, v in asdict(guard.state).items()}
        dev = self.dev_latest if "best" in names else {}
        state = Checkpoint(weights_of(self.model), moments, progress, guards, self.dev_before, dev)
        state.require_finite()
        if progress.finished and not self.config.run.keep_checkpoints:
            state = replace(state, moments={})  # no step follows
        self.checkpoints.save(state, *names, then=partial(self._announce, names, progress.step))

    def _announce(self, names: tuple[CheckpointName, ...], step: int) -> None:
        for name in ("best", "last") if "best" in names else ("last",):
            self.emit({"type": "checkpoint", "name": name, "step": step})

    def _load_tensors(self, checkpoint: Checkpoint) -> Checkpoint:
        load_weights(self.model, checkpoint.weights)
        self.moments = checkpoint.moments
        return checkpoint
