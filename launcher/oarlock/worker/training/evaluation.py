"""Score a model on held-out items."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager

import paddle

from oarlock.protocol.config import Metric
from oarlock.protocol.errors import Stopped, UsageError
from oarlock.protocol.findings import error
from oarlock.worker.data.splits import items_of
from oarlock.worker.sdk.batch_spec import BadBatch
from oarlock.worker.sdk.examples import Example, Item
from oarlock.worker.sdk.task import Layer, Task
from oarlock.worker.weights.tensors import Tensors

from .checkpoints import Diverged
from .guards import diagnosis
from .randomness import reseed


def score(
    task: Task[Item],
    model: Layer,
    examples: Sequence[Example[Item]],
    prefix: str = "dev",
    compute: Callable[[], Mapping[str, float]] | None = None,
    outputs: Tensors | None = None,
) -> dict[str, float]:
    """Run `compute`, or else the task's `evaluate`, in evaluation mode. A NaN raises `Diverged`.

    `outputs` holds what is known of these weights on these examples, and gets what is computed.
    """
    reseed(task.context.config.seed, "evaluate")
    model.eval()
    with (
        paddle.no_grad(),
        task.context.checked_files.reading([one.digest for one in examples]),
        task.dev_outputs.using({} if outputs is None else outputs, model, items_of(examples)),
    ):
        try:
            scores = compute() if compute else task.evaluate_once(model, items_of(examples))
        except BadBatch as fault:
            found = diagnosis.bad_batch(
                fault, examples, lambda one: task.evaluate(model, [one.item])
            )
            raise Stopped(found) from None
    metrics = {f"{prefix}/{name}": float(value) for name, value in scores.items()}
    if broken := _non_finite(metrics):
        raise Diverged(f"the model's {', '.join(broken)} is NaN or infinite")
    return metrics


@contextmanager
def stopping_on_nan(
    task: Task[Item], model: Layer, examples: Sequence[Example[Item]]
) -> Iterator[None]:
    """Where no rollback could help, a score of NaN stops the run and names the records."""
    try:
        yield
    except Diverged as cause:
        with paddle.no_grad():
            tried = task.context.each(examples, "records", "looking for the cause of a NaN")
            bad = [one for one in tried if _non_finite(task.evaluate(model, [one.item]))]
        message = (
            f"{cause}\nThis happens for {len(bad)} of {len(examples)}: {diagnosis.places(bad)}."
        )
        place = (bad[0].file, bad[0].line) if bad else ()
        fix = "Correct or remove those records. If it happens for all of them, try another base."
        raise Stopped(error("non-finite", message, fix, *place)) from None


def main_score(metric: Metric, scores: dict[str, float]) -> float:
    for name in filter(None, (metric.name, metric.tie_break)):
        if name not in scores:
            message = f"recipe.metric names {name}, which the recipe does not compute"
            raise UsageError(error("unknown-metric", message, f"It computes: {', '.join(scores)}."))
    return scores[metric.name]


def _non_finite(scores: Mapping[str, float]) -> list[str]:
    return [name for name, value in scores.items() if not math.isfinite(value)]
