"""The forward and backward passes of a step, which the loop, the trial and the guards all use."""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from typing import Generic, NamedTuple

import numpy as np
import paddle

from oarlock.worker import operators
from oarlock.worker.data.splits import Splits, items_of
from oarlock.worker.operators import arrays, kernels
from oarlock.worker.operators.layers import has_fast_layers
from oarlock.worker.runtime import precision
from oarlock.worker.sdk.examples import Example, Item
from oarlock.worker.sdk.task import Layer, Task, Tensor
from oarlock.worker.weights.tensors import Array, Tensors, load_weights, non_finite, weights_of

from . import phases
from .phases import PlannedPhase
from .prefetching import Prefetcher
from .randomness import BatchOrder, reseed

_HALF_TYPES = (paddle.float16, paddle.bfloat16)  # too narrow for a loss that is scaled


class Term(NamedTuple):
    """One term of one micro-batch's loss."""

    name: str
    share: float  # of the whole batch's count
    mean: Tensor  # or its value, once that is on the host


@dataclass(frozen=True)
class StepResult:
    """What the guards need to know about a step."""

    values: dict[str, float]  # the terms, "loss" and "grad_norm"
    before: Tensors  # the batch-norm statistics, before the forward pass
    after: Tensors

    @property
    def is_finite(self) -> bool:
        """A finite loss proves nothing: Paddle caps the cross-entropy, even of NaN."""
        return self._forward_is_finite and math.isfinite(self.values["grad_norm"])

    @property
    def overflowed(self) -> bool:
        """Whether only the backward pass is not finite."""
        return self._forward_is_finite and not math.isfinite(self.values["grad_norm"])

    @property
    def _forward_is_finite(self) -> bool:
        return math.isfinite(self.values["loss"]) and not non_finite(self.after)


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
        self.batch_size = min(phases.batch_size(task), len(self.examples))
        self.order = BatchOrder(self.lengths, self.batch_size, config.seed)
        train = phases.with_groups_expanded(phases.with_default_shares(task), task.layer_groups)
        trained = base is not None and base.trained
        self.plan = phases.plan(train, self.order.steps_per_epoch, base_is_trained=trained)
        each_rank = math.ceil(self.batch_size / config.ranks.count)
        self.micro_batch_size = min(config.train.micro_batch_size or each_rank, each_rank)
        self._announced = 0
        self.casting = partial(
            precision.casting, self.context, precision.choose(self.context, model)
        )
        # Batch-norm statistics are parameters too, but never trainable ones.
        self.parameters = {n: p for n, p in model.named_parameters() if not p.stop_gradient}
        # Whether oneDNN also does the update. A model of Paddle's layers keeps Paddle's bits.
        self.is_fast = (
            operators.are_wanted(self.context)
            and has_fast_layers(model)
            and all(one.dtype == paddle.float32 for one in self.parameters.values())
        )
        self._statistics = {n: t for n, t in model.state_dict().items() if n not in self.parameters}
        self._types = {name: tensor.numpy().dtype for name, tensor in self._statistics.items()}
        self._layers = dict(model.named_sublayers(include_self=True))

    def enter(self, phase: PlannedPhase) -> None:
        self.phase = phase
        self._prefetcher: Prefetcher[Item] = Prefetcher(self.context, phase.name)
        for name, parameter in self.parameters.items():
            parameter.stop_gradient = phase.is_frozen(name)
        layers = self._layers
        self._modes = [(one, not phase.is_in_eval_mode(name, one)) for name, one in layers.items()]
        self.moving = {
            name: tensor
            for name, tensor in self._statistics.items()
            if not phase.is_in_eval_mode(owner := name.rpartition(".")[0], layers.get(owner))
        }

    def set_modes(self) -> None:
        for layer, is_training in self._modes:
            if layer.training != is_training:  # setting a layer's attribute is slow
                layer.training = is_training

    def trained(self) -> dict[str, Layer]:
        return {name: one for name, one in self.parameters.items() if not one.stop_gradient}

    def use_micro_batches(self, size: int) -> None:
        if size != self._announced:  # the launcher shrinks it only while there is room to
            self.context.channel.emit({"type": "micro_batch", "size": size})
        self.micro_batch_size = self._announced = size

    def micro_batches_in(self, examples: int) -> int:
        return math.ceil(examples / self.micro_batch_size)

    def passes(
        self,
        batch: Sequence[Example[Item]],
        step: int,
        numbers: range | None = None,
        *,
        backward: bool = True,
        scale: float = 1.0,
        prefetch: bool = True,
    ) -> list[Term]:
        """Sum the gradients of these micro-batches, or of all, without waiting for the device.

        A micro-batch's seed does not depend on who runs it, so one process can replay any rank.
        With `prefetch`, the same part of the next step's batch is loaded meanwhile.
        """
        self.set_modes()
        task, items, size = self.task, items_of(batch), self.micro_batch_size
        numbers = range(self.micro_batches_in(len(items))) if numbers is None else numbers
        if load := task.item_loader(self.model):
            own = slice(numbers.start * size, numbers.stop * size)
            self._prefetcher.start(load, batch[own], step)
            if prefetch:
                following = [self.examples[n] for n in self.order.at(step + 1)[own]]
                self._prefetcher.start(load, following, step + 1)

        def micro_batch(number: int) -> list[Term]:
            """A function of its own, so that its activations are let go before the next one's."""
            reseed(self.context.config.seed, self.phase.name, step, number, 0)
            examples, loss, terms = batch[number * size : (number + 1) * size], None, []
            part, digests = items_of(examples), [one.digest for one in examples]
            with paddle.set_grad_enabled(backward):
                with self.casting(), self.context.checked_files.reading(digests):
                    loaded = self._prefetcher.take(examples, step) if load else part
                    means = task.loss(self.model, loaded)
                for name, mean in means.items():
                    share = task.loss_count(name, part) / (task.loss_count(name, items) or 1)
                    weighted = (
                        mean.astype("float32") if mean.dtype in _HALF_TYPES else mean
                    ) * share
                    loss = weighted if loss is None else loss + weighted
                    terms.append(Term(name, float(share), mean.detach()))
            if backward and loss is not None:
                (loss if scale == 1 else loss * scale).backward()
            return terms

        return [term for number in numbers for term in micro_batch(number)]

    def conclude(
        self, terms: Sequence[Term], before: Mapping[str, Tensor], scale: float
    ) -> StepResult:
        """Take the scale off the gradients. This is a step's one wait for the device."""
        with paddle.no_grad():
            for gradient in self._gradients() if scale != 1 else ():
                gradient.scale_(1 / scale)
            for name, input_scale in self.task.input_scales.items():
                if name in self.parameters and (gradient := self.parameters[name].grad) is not None:
                    gradient.scale_(1 / input_scale)  # the optimizer scales the weight to match
        wanted = [self._squared_norm(), *before.values(), *self.moving.values()]
        arrays = iter(_fetch([*wanted, *_still_on_device(terms)]))
        norm = math.sqrt(next(arrays).item())
        earlier, later = (
            {name: next(arrays).astype(self._types[name]) for name in self.moving} for _ in range(2)
        )
        return StepResult({**_summed(_filled(terms, arrays)), "grad_norm": norm}, earlier, later)

    def on_host(self, terms: Sequence[Term]) -> list[Term]:
        return _filled(terms, iter(_fetch(_still_on_device(terms))))

    def run(
        self, batch: Sequence[Example[Item]], step: int, *, backward: bool = True
    ) -> dict[str, float]:
        """Compute the loss and its terms in this process alone."""
        return _summed(self.on_host(self.passes(batch, step, backward=backward, prefetch=False)))

    def gradient_norm(self) -> float:
        return math.sqrt(float(self._squared_norm()))

    def runs_finite(self, batch: Sequence[Example[Item]], step: int) -> bool:
        """Run a step, and tell whether its loss, gradients and statistics are all finite."""
        loss = self.run(batch, step)["loss"]
        return math.isfinite(loss + self.gradient_norm()) and not non_finite(self.statistics())

    def statistics(self) -> Tensors:
        """The tensors that a forward pass changes in this phase, on the host."""
        return {name: tensor.numpy() for name, tensor in self.moving.items()}

    def copy_statistics(self) -> dict[str, Tensor]:
        """Copy the statistics without leaving the device."""
        return {name: tensor.clone() for name, tensor in self.moving.items()}

    def momentum(self, statistic: str) -> float:
        """The share of a statistic's old value that a forward pass keeps."""
        return float(getattr(self._layers.get(statistic.rpartition(".")[0]), "_momentum", 1.0))

    def restore(self, statistics: Tensors) -> None:
        for name, values in statistics.items():
            self.moving[name].set_value(values)

    def undo(self, statistics: Tensors) -> None:
        """Restore the statistics, and drop the gradients."""
        self.restore(statistics)
        for parameter in self.parameters.values():
            parameter.clear_gradient(False)

    @contextmanager
    def temporarily(self, weights: Tensors | None = None) -> Iterator[None]:
        """Undo the passes that run inside. If `weights` are given, those passes use them."""
        statistics, own = self.statistics(), weights and weights_of(self.model)
        if weights:
            load_weights(self.model, weights)
        try:
            yield
        finally:
            if own:
                load_weights(self.model, own)
            self.undo(statistics)

    def _gradients(self) -> list[Tensor]:
        return [one.grad for one in self.trained().values() if one.grad is not None]

    def _squared_norm(self) -> Tensor:
        gradients = self._gradients()
        if self.is_fast:
            return paddle.to_tensor(kernels.squared_norm(map(arrays.view, gradients)), "float32")
        with paddle.no_grad():
            squares = [one.square().sum() for one in gradients]
            return paddle.stack(squares).sum() if squares else paddle.zeros([])


def _still_on_device(terms: Sequence[Term]) -> list[Tensor]:
    return [term.mean for term in terms if not isinstance(term.mean, float)]


def _filled(terms: Sequence[Term], fetched: Iterator[Array]) -> list[Term]:
    return [
        term if isinstance(term.mean, float) else term._replace(mean=next(fetched).item())
        for term in terms
    ]


def _summed(terms: Sequence[Term]) -> dict[str, float]:
    sums: dict[str, float] = defaultdict(float)
    for name, share, mean in terms:
        sums[name] += mean * share
    return {**sums, "loss": sum(sums.values())}


def _fetch(tensors: Sequence[Tensor]) -> list[Array]:
    """Copy to the host as float64 in one transfer, since each waits for all the GPU's work."""
    if not tensors:
        return []
    with paddle.no_grad():
        flat = paddle.concat([one.astype("float64").reshape([-1]) for one in tensors]).numpy()
    parts = np.split(flat, np.cumsum([one.size for one in tensors])[:-1])
    return [part.reshape(one.shape) for part, one in zip(parts, tensors, strict=True)]
