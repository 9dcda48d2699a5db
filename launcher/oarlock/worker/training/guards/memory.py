"""Fit the micro-batch to the memory that there is, and shrink it when that has run out."""

import gc
import math
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from typing import Any

from oarlock.protocol import events, system
from oarlock.protocol.findings import warning
from oarlock.worker.data.splits import items_of
from oarlock.worker.runtime import device
from oarlock.worker.sdk.context import Context
from oarlock.worker.sdk.examples import Example, Item
from oarlock.worker.training.stepping import Stepper

DECISION = "micro_batch_size"

_BACKWARD_FACTOR = 1.6  # the backward pass and the allocator, on top of what forward keeps
_USABLE_SHARE = 0.9


@dataclass(frozen=True)
class MemoryNeeds:
    """The bytes that training needs, beyond what the process holds before it trains."""

    weights: int
    trained: int
    example: int  # what the forward pass keeps for the largest one
    on_gpu: bool = False
    per_pass: int = 0  # what it keeps for any number of them

    def at(self, size: int) -> int:
        """The device memory needed with micro-batches of this size."""
        activations = self.per_pass + round(_BACKWARD_FACTOR * self.example * size)
        if self.on_gpu:  # gradients and moments; checkpoints are put together on the host
            return 3 * self.trained + activations
        held = 3 * self.trained  # gradients, and Adam's two moments
        return held + self.checkpoint + activations  # a checkpoint is written beside the next step

    def of_host(self, size: int) -> int:
        return 2 * self.trained + self.checkpoint if self.on_gpu else self.at(size)

    @property
    def checkpoint(self) -> int:
        return self.weights + 2 * self.trained


def measure(stepper: Stepper[Item], largest: Sequence[Example[Item]]) -> MemoryNeeds:
    """Measure the needs of the current phase."""
    name, items = stepper.context.job.decisions.device, items_of(largest[:1])
    example = alone = _kept_for(stepper, items)
    if stepper.is_fast:  # those operators keep copies of the weights too
        example = min(alone, _kept_for(stepper, [*items, *items]) - alone)
    state = stepper.model.state_dict().values()
    trained = sum(map(_bytes, stepper.trained().values()))
    return MemoryNeeds(sum(map(_bytes, state)), trained, example, name == "gpu", alone - example)


def _kept_for(stepper: Stepper[Item], items: Sequence[Item]) -> int:
    name = stepper.context.job.decisions.device
    with stepper.temporarily(), stepper.casting(), ExitStack() as stack:
        gc.disable()  # older tensors that it freed meanwhile would be taken off the count
        stack.callback(gc.enable)
        stepper.set_modes()
        before = device.allocated_bytes(name)
        terms = stepper.task.loss(stepper.model, items)
        kept = device.allocated_bytes(name) - before
        del terms
    return kept


def fit(stepper: Stepper[Any], needs: Sequence[MemoryNeeds]) -> None:
    """Choose the first micro-batch size, and log it as a decision."""
    context, wanted = stepper.context, stepper.micro_batch_size
    free, ranks = _free_for_a_rank(context), context.config.ranks.count
    if not context.config.guards.enabled or free is None:
        return

    def fits(size: int) -> bool:
        return all(one.at(size) <= _USABLE_SHARE * free for one in needs)

    # Of the sizes that give the same number of micro-batches, the most even one.
    counts = range(ranks, stepper.batch_size + ranks, ranks)
    even = {math.ceil(stepper.batch_size / count) for count in counts}
    size = wanted if fits(wanted) else max((n for n in even if n < wanted and fits(n)), default=1)
    if context.decide(DECISION, lambda: size) == size and not fits(wanted):
        needed = max(one.at(wanted) for one in needs)
        place = " on the GPU" if needs[0].on_gpu else " for each rank" if ranks > 1 else ""
        message = (
            f"{wanted} {stepper.task.unit} at once need about {needed / 1e9:.1f} GB, "
            f"and {free / 1e9:.1f} GB is free{place}\n"
            f"Each batch of {stepper.batch_size} is summed from micro-batches of {size}."
        )
        fix = None if fits(size) else "Even that may not fit: free memory, or use a smaller base."
        context.guarded(warning("micro-batch", message, fix), 0)


class MicroBatchSchedule:
    """The micro-batch size by step. It halves for each time that memory ran out."""

    def __init__(self, stepper: Stepper[Any], step: int) -> None:
        context = stepper.context
        first = context.decisions.get(DECISION) or stepper.micro_batch_size
        self._sizes = [(0, first)]
        log = (event for event, _ in events.read(context.run.events))
        for number in range(1, 1 + sum(event["type"] == "out_of_memory" for event in log)):
            before = self._sizes[-1][1]
            halved = [step, math.ceil(before / 2)]
            start, size = context.decide(f"{DECISION}.{number}", halved.copy)
            self._sizes.append((start, size))
            message = (
                f"memory ran out\nFrom step {start + 1}, micro-batches hold {size}, not {before}."
            )
            context.guarded(warning("micro-batch", message), start + 1)

    def at(self, step: int) -> int:
        return min(size for start, size in self._sizes if start <= step)


def _free_for_a_rank(context: Context) -> int | None:
    """The free bytes of a card, or a share of the host's: other ranks have not started yet."""
    if context.job.decisions.device == "gpu":
        return device.free_card_bytes()
    free, sharing = system.available_memory(), context.config.ranks.per_node
    return free and max(0, free - (sharing - 1) * system.resident_memory()) // sharing


def _bytes(tensor: Any) -> int:
    return int(tensor.size * tensor.element_size())
