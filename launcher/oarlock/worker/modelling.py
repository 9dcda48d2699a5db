"""The stages that hold a model: train, evaluate and package."""

import math
from functools import partial

import paddle
from paddle.utils import unique_name

from oarlock.protocol.files import atomic_folder
from oarlock.protocol.findings import warning

from .checkpoints import Checkpoints
from .evaluation import measure
from .examples import Item
from .loop import Trainer, batch_size
from .randomness import reseed
from .splits import Splits, items_of
from .task import Layer, Snapshot, Start, Task
from .tensors import load_weights, weights_sha256


def train(task: Task[Item], splits: Splits[Item]) -> str:
    context = task.context
    progress = Trainer(task, _build(task, splits), splits).run()
    best = Checkpoints(context.run.checkpoints).load("best")
    context.emit("weights", sha256=weights_sha256(best.weights), step=progress.best_step)
    return f"{progress.step} steps; the best was step {progress.best_step}"


def evaluate(task: Task[Item], splits: Splits[Item]) -> str:
    context, metric = task.context, task.context.config.recipe.metric
    model, best = _build(task, splits).model, Checkpoints(context.run.checkpoints).load("best")
    results: dict[str, float] = {}
    with atomic_folder(context.run.samples) as samples:
        for moment, prefix in (("before", "before/"), ("after", "")):
            if moment == "after":
                load_weights(model, best.weights)
            for split, examples in (("dev", splits.dev), ("test", splits.test)):
                if examples:
                    context.activity(f"scoring {split}, {moment} training")
                    assess = partial(task.assess, model, examples, samples, split, moment)
                    results |= measure(task, model, assess, prefix + split)
    context.emit("results", values=results)
    before, after = results[f"before/{metric.name}"], results[metric.name]
    if not metric.is_better(after, before):
        message = f"training did not improve {metric.name}: {before:.4f} before, {after:.4f} after"
        fix = "Try a lower train.lr, more steps or more data. Until then the base is as good."
        context.report(warning("no-improvement", message, fix))
    return f"{metric.name} {before:.4f} -> {after:.4f}"


def package(task: Task[Item], splits: Splits[Item]) -> str:
    context = task.context
    best = Checkpoints(context.run.checkpoints).load("best")
    model: Layer = _build(task, splits).model
    load_weights(model, best.weights)
    step = best.progress.step
    parts = sum(len(task.training_parts(item)) for item in items_of(splits.train))
    epoch = step // math.ceil(parts / batch_size(task))
    with atomic_folder(context.run.model) as folder:
        task.package(model, Snapshot(best.weights, best.moments, step, epoch), folder)
    context.emit("model")
    size = sum(file.stat().st_size for file in context.run.model.rglob("*") if file.is_file())
    return f"{size / 1e6:.1f} MB"


def _build(task: Task[Item], splits: Splits[Item]) -> Start:
    task.context.activity("building the model")
    paddle.set_device(task.context.job.decisions.device)
    reseed(task.context.config.seed, "build")
    with unique_name.guard():  # parameters get the names that a fresh process would give them
        return task.build(items_of(splits.train))
