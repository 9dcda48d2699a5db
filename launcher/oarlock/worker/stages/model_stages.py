"""The stages that hold a model: trial, train, evaluate and package."""

import math
from weakref import WeakSet

import paddle
from paddle.utils import unique_name

from oarlock.protocol.errors import Refused
from oarlock.protocol.files import atomic_folder
from oarlock.protocol.findings import error, warning
from oarlock.worker.data.splits import Splits, items_of
from oarlock.worker.exporting import probes
from oarlock.worker.runtime import device
from oarlock.worker.sdk.batch_spec import FIX, BadBatch
from oarlock.worker.sdk.examples import Item
from oarlock.worker.sdk.task import Layer, Snapshot, Start, Task
from oarlock.worker.training.checkpoints import Checkpoints
from oarlock.worker.training.loop import Trainer
from oarlock.worker.training.parallel.follower import follow
from oarlock.worker.training.phases import batch_size
from oarlock.worker.training.randomness import reseed
from oarlock.worker.training.stepping import Stepper
from oarlock.worker.weights.tensors import load_weights, weights_sha256

from . import doubts
from .assessment import Assessment
from .dry_run import DryRun

_PULSING: WeakSet[Layer] = WeakSet()  # a recipe may give the same model to each stage


def trial(task: Task[Item], splits: Splits[Item]) -> str:
    return DryRun(Stepper(task, build(task, splits).model, splits)).run()


def train(task: Task[Item], splits: Splits[Item]) -> str:
    context = task.context
    if context.rank:
        return follow(context, lambda: Stepper(task, build(task, splits).model, splits))
    progress = Trainer(task, build(task, splits), splits).run()
    best = Checkpoints(context.run.checkpoints).load("best", moments=False)
    digest = weights_sha256(best.weights)
    context.channel.emit({"type": "weights", "sha256": digest, "step": progress.best_step})
    return f"{progress.step} steps; the best was step {progress.best_step}"


def evaluate(task: Task[Item], splits: Splits[Item]) -> str:
    context, metric = task.context, task.context.config.recipe.metric
    model = build(task, splits).model
    best = Checkpoints(context.run.checkpoints).load("best", moments=False)
    with atomic_folder(context.run.samples) as samples:
        found = Assessment(task, samples)
        for moment, known in (("before", best.dev_before), ("after", best.dev)):
            if moment == "after":
                load_weights(model, best.weights)
                best.weights.clear()  # the model has them now
            for split, examples in (("dev", splits.dev), ("test", splits.test)):
                if examples:
                    context.activity(f"scoring {split}, {moment} training")
                    found.add(model, examples, split, moment, known if split == "dev" else None)
        probes.keep(task, splits, samples)
    found.announce()
    context.report(*doubts.of_training(task, splits, found))
    before, after = found.metrics[f"before/{metric.name}"], found.metrics[metric.name]
    if not metric.is_better(after, before):
        message = f"training did not improve {metric.name}: {before:.4f} before, {after:.4f} after"
        fix = "Try a lower train.lr, more steps or more data. Until then the base is as good."
        context.guarded(warning("no-improvement", message, fix), best.progress.step)
    return f"{metric.name} {before:.4f} -> {after:.4f}"


def package(task: Task[Item], splits: Splits[Item]) -> str:
    context = task.context
    best = Checkpoints(context.run.checkpoints).load("best")
    model, step = build(task, splits).model, best.progress.step
    load_weights(model, best.weights)
    parts = sum(len(task.training_parts(item)) for item in items_of(splits.train))
    epoch = step // math.ceil(parts / batch_size(task))
    model.eval()
    with paddle.no_grad():
        task.calibrate(model, items_of(splits.train), items_of(splits.dev))
    with atomic_folder(context.run.model) as folder:
        task.package(model, Snapshot(best.weights, best.moments, step, epoch), folder)
    context.channel.emit({"type": "model"})
    size = sum(file.stat().st_size for file in context.run.model.rglob("*") if file.is_file())
    return f"{size / 1e6:.1f} MB"


def build(task: Task[Item], splits: Splits[Item]) -> Start:
    task.context.activity("building the model")
    device.take(task.context)
    reseed(task.context.config.seed, "build")
    with unique_name.guard():  # parameters get the names that a fresh process would give them
        try:
            start = task.build(items_of(splits.train))
        except BadBatch as fault:
            raise Refused(error("bad-batch", f"{fault.record}: {fault}", FIX)) from None
    if start.model not in _PULSING:
        _PULSING.add(start.model)
        for layer in (start.model, *start.model.children()):
            layer.register_forward_pre_hook(task.context.pulse)
    return start
