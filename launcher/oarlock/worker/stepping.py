"""The forward and backward passes of a step, which the loop, the trial and the guards all use."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Generic

import paddle

from . import phases, settings
from .batches import BatchOrder
from .examples import Example, Item
from .phases import PlannedPhase
from .randomness import reseed
from .splits import Splits, items_of
from .task import Layer, Task
from .tensors import Tensors, load_weights, non_finite, weights_of

_RANK = 0


class Stepper(Generic[Item]):
    def __init__(self, task: Task[Item], model: Layer, splits: Splits[Item]) -> None:
        self.task, self.context, self.model = task, task.context, model
        config, base = task.context.config, task.context.base
        self.examples = [
            replace(one, item=part)
            for one in splits.train
            for part in task.training_parts(one.item)
        ]
        self.lengths = [task.length(example.item) for example in self.examples]
        self.batch_size = min(settings.batch_size(task), len(self.examples))
        self.order = BatchOrder(self.lengths, self.batch_size, config.seed)
        train = phases.with_groups_expanded(config.train, task.layer_groups)
        trained = base is not None and base.trained
        self.plan = phases.plan(train, self.order.steps_per_epoch, base_is_trained=trained)
        self.micro_batch_size = min(
            config.train.micro_batch_size or self.batch_size, self.batch_size
        )
        self._announced = 0
        # Batch-norm statistics are parameters too, but never trainable ones.
        self.parameters = {n: p for n, p in model.named_parameters() if not p.stop_gradient}
        self._statistics = {n: t for n, t in model.state_dict().items() if n not in self.parameters}

    def enter(self, phase: PlannedPhase) -> None:
        self.phase = phase
        for name, parameter in self.parameters.items():
            parameter.stop_gradient = phase.is_frozen(name)
        layers = dict(self.model.named_sublayers(include_self=True))
        self._modes = [(one, not phase.is_still(name, one)) for name, one in layers.items()]
        self._moving = {
            name: tensor
            for name, tensor in self._statistics.items()
            if not phase.is_still(owner := name.rpartition(".")[0], layers.get(owner))
        }

    def set_modes(self) -> None:
        for layer, is_training in self._modes:
            layer.training = is_training

    def trained(self) -> dict[str, Layer]:
        return {name: one for name, one in self.parameters.items() if not one.stop_gradient}

    def use_micro_batches(self, size: int) -> None:
        if size != self._announced:  # the launcher shrinks it only while there is room to
            self.context.emit("micro_batch", size=size)
        self.micro_batch_size = self._announced = size

    def run(
        self, batch: Sequence[Example[Item]], step: int, *, backward: bool = True
    ) -> dict[str, float]:
        """The loss and its terms. Gradients are summed over the micro-batches."""
        self.set_modes()
        task, items, size = self.task, items_of(batch), self.micro_batch_size
        terms: dict[str, float] = defaultdict(float)
        for number, first in enumerate(range(0, len(items), size)):
            reseed(self.context.config.seed, self.phase.name, step, number, _RANK)
            part, loss = items[first : first + size], None
            with paddle.set_grad_enabled(backward):
                for term, mean in task.loss(self.model, part).items():
                    share = task.loss_count(term, part) / (task.loss_count(term, items) or 1)
                    loss = mean * share if loss is None else loss + mean * share
                    terms[term] += float(mean) * share
            if backward and loss is not None:
                loss.backward()
        return {**terms, "loss": sum(terms.values())}

    def gradient_norm(self) -> float:
        gradients = [one.grad for one in self.trained().values() if one.grad is not None]
        with paddle.no_grad():
            squares = [one.square().sum() for one in gradients]
            return math.sqrt(float(paddle.stack(squares).sum())) if squares else 0.0

    def is_finite(self, loss_and_norm: float) -> bool:
        """A finite loss proves nothing: Paddle caps the cross-entropy, even of NaN."""
        return math.isfinite(loss_and_norm) and not non_finite(self.statistics())

    def statistics(self) -> Tensors:
        """What a forward pass changes in this phase."""
        return {name: tensor.numpy() for name, tensor in self._moving.items()}

    def restore(self, statistics: Tensors) -> None:
        for name, values in statistics.items():
            self._moving[name].set_value(values)

    def undo(self, statistics: Tensors) -> None:
        self.restore(statistics)
        for parameter in self.parameters.values():
            parameter.clear_gradient(False)

    @contextmanager
    def untraced(self, weights: Tensors | None = None) -> Iterator[None]:
        """Passes inside leave the model as it was. They may borrow other weights."""
        statistics, own = self.statistics(), weights and weights_of(self.model)
        if weights:
            load_weights(self.model, weights)
        try:
            yield
        finally:
            if own:
                load_weights(self.model, own)
            self.undo(statistics)
