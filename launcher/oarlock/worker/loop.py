"""The one training loop that all recipes share."""

import math
from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace
from typing import Generic, TypeVar

from oarlock.protocol.errors import Stopped, UsageError
from oarlock.protocol.findings import error, note

from . import interruption, phases
from .batches import BatchOrder
from .checkpoints import Checkpoint, Checkpoints, Progress, Which
from .evaluation import main_score, score
from .examples import Example, Item
from .optimizer import PhaseOptimizer
from .phases import PlannedPhase
from .randomness import reseed
from .splits import Splits, items_of
from .task import Start, Task
from .tensors import load_weights, weights_of

Number = TypeVar("Number", int, float)

_RANK = 0


class Trainer(Generic[Item]):
    def __init__(self, task: Task[Item], start: Start, splits: Splits[Item]) -> None:
        self.task, self.context, self.config = task, task.context, task.context.config
        self.model, self.moments = start.model, start.moments
        self.dev = items_of(splits.dev)
        self.examples = [
            replace(one, item=part)
            for one in splits.train
            for part in task.training_parts(one.item)
        ]
        lengths = [task.length(example.item) for example in self.examples]
        self.order = BatchOrder(lengths, batch_size(task), self.config.seed)
        train = phases.with_groups_expanded(self.config.train, task.layer_groups)
        trained = self.context.base is not None and self.context.base.trained
        self.plan = phases.plan(train, self.order.steps_per_epoch, base_is_trained=trained)
        self.lr = train.lr or _asked_of_the_recipe(task, "lr", task.default_lr)
        self.checkpoints = Checkpoints(self.context.run.checkpoints)
        # Batch-norm statistics are parameters too, but never trainable ones.
        self.parameters = {n: p for n, p in self.model.named_parameters() if not p.stop_gradient}

    def run(self) -> Progress:
        """Train from the start, or from the last checkpoint if the run has one."""
        if self.checkpoints.file("last").exists():
            progress = self._restore("last")
        else:
            before = score(self.task, self.model, self.dev, "dev")
            self.context.emit("metrics", step=0, values=before)
            self.context.emit("results", values={f"before/{k}": v for k, v in before.items()})
            progress = Progress(before=main_score(self.config.recipe.metric, before))
        with interruption.deferred():
            while not progress.finished:
                self._train_phase(self.plan[progress.phase], progress)
                progress.finished = progress.phase + 1 == len(self.plan)
                if not progress.finished:
                    self._restore("best")  # each phase starts from the best so far
                    progress.phase += 1
                    progress.phase_step = progress.evaluations_since_best = 0
                self._save("last", progress)
        return progress

    def _train_phase(self, phase: PlannedPhase, progress: Progress) -> None:
        train = self.config.train
        optimizer = PhaseOptimizer(self.parameters, phase, train, self.moments)
        self.context.emit("phase", name=phase.name, step=progress.step, steps=phase.steps)
        while progress.phase_step < phase.steps and not self._is_stalled(phase, progress):
            values = self._update(phase, optimizer, progress)
            progress.step += 1
            progress.phase_step += 1
            improved = False
            is_due = progress.step % (train.eval_every or self.order.steps_per_epoch) == 0
            if is_due or progress.phase_step == phase.steps:
                values |= score(self.task, self.model, self.dev, "dev")
                improved = progress.record(self.config.recipe.metric, values)
            self.context.emit("metrics", step=progress.step, values=values)
            self._show(phase, progress, values["train/loss"])
            if improved:
                self._save("best", progress, optimizer)
            if interruption.requested.is_set():
                self._save("last", progress, optimizer)
                raise KeyboardInterrupt
            if progress.step % train.checkpoint_every == 0:
                self._save("last", progress, optimizer)
        self.moments = optimizer.moments()

    def _update(
        self, phase: PlannedPhase, optimizer: PhaseOptimizer, progress: Progress
    ) -> dict[str, float]:
        """One step: gradients summed over the micro-batches, clipped, checked and applied."""
        self.model.train()
        for name, layer in self.model.named_sublayers():
            layer.training = not phase.is_still(name, layer)
        batch = [self.examples[index] for index in self.order.at(progress.step)]
        items = items_of(batch)
        size = self.config.train.micro_batch_size or len(items)
        terms: dict[str, float] = defaultdict(float)
        for number, first in enumerate(range(0, len(items), size)):
            reseed(self.config.seed, phase.name, progress.step, number, _RANK)
            part, loss = items[first : first + size], None
            for term, mean in self.task.loss(self.model, part).items():
                share = self.task.loss_count(term, part) / (self.task.loss_count(term, items) or 1)
                loss = mean * share if loss is None else loss + mean * share
                terms[term] += float(mean) * share
            if loss is not None:
                loss.backward()
        rate = self.lr * phase.schedule(progress.phase_step)
        values = {**terms, "loss": sum(terms.values()), "grad_norm": optimizer.clip(), "lr": rate}
        _require_finite(values, batch, progress.step + 1)
        optimizer.step(rate)
        return {f"train/{name}": value for name, value in values.items()}

    def _is_stalled(self, phase: PlannedPhase, progress: Progress) -> bool:
        patience = self.config.train.patience
        if patience is None or progress.evaluations_since_best < patience:
            return False
        message = (
            f"the phase {phase.name} ended after {progress.phase_step} of {phase.steps} steps\n"
            f"{self.config.recipe.metric.name} did not improve in {patience} evaluation(s), "
            f"so more would overfit. The model of step {progress.best_step} is kept."
        )
        self.context.report(note("early-stop", message, "To train on, raise train.patience."))
        return True

    def _show(self, phase: PlannedPhase, progress: Progress, loss: float) -> None:
        left = sum(one.steps for one in self.plan[progress.phase :]) - progress.phase_step
        best = progress.before if progress.best is None else progress.best
        detail = f"{phase.name}: loss {loss:.3f}, {self.config.recipe.metric.name} {best:.3f}"
        self.context.progress(progress.step, progress.step + left, "steps", detail)

    def _save(self, which: Which, progress: Progress, live: PhaseOptimizer | None = None) -> None:
        moments = live.moments() if live else self.moments
        self.checkpoints.save(which, Checkpoint(weights_of(self.model), moments, progress))
        self.context.emit("checkpoint", name=which, step=progress.step)

    def _restore(self, which: Which) -> Progress:
        checkpoint = self.checkpoints.load(which)
        load_weights(self.model, checkpoint.weights)
        self.moments = checkpoint.moments
        return checkpoint.progress


def batch_size(task: Task[Item]) -> int:
    size = task.context.config.train.batch_size
    return size or _asked_of_the_recipe(task, "batch_size", task.default_batch_size)


def _asked_of_the_recipe(task: Task[Item], key: str, ask: Callable[[], Number | None]) -> Number:
    value = task.context.decide(key, ask)
    if value is None:
        raise UsageError(error("bad-value", f"train.{key} is null", "This recipe needs a number."))
    code = "default-lr" if key == "lr" else "default-batch-size"
    task.context.report(note(code, f"train.{key} is {value:.3g} for this base"))
    return value


def _require_finite(values: dict[str, float], batch: list[Example[Item]], step: int) -> None:
    if broken := [name for name, value in values.items() if not math.isfinite(value)]:
        names = ", ".join(example.name for example in batch)
        message = (
            f"{', '.join(broken)} became NaN or infinite at step {step}\n"
            f"The step was not applied. Its batch held: {names}."
        )
        fix = "Start again with a lower train.lr. If it recurs on the same records, check them."
        raise Stopped(error("non-finite", message, fix))
