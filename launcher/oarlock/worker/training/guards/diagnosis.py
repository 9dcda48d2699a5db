"""Replay a bad batch, to name the layer and the records where the fault begins."""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, suppress
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import paddle

from oarlock.protocol.files import write_json
from oarlock.protocol.findings import Finding, error, some_of
from oarlock.worker.sdk.batch_spec import FIX, BadBatch
from oarlock.worker.sdk.examples import Example, Item
from oarlock.worker.training.stepping import Stepper
from oarlock.worker.weights.tensors import Tensors, non_finite, write_safetensors

_NAMED_RECORDS = 5


def places(examples: Sequence[Example[Any]]) -> str:
    named = list(dict.fromkeys(f"{one.name} ({one.place})" for one in examples))
    return some_of(named, _NAMED_RECORDS)


def non_finite_records(
    stepper: Stepper[Item], batch: Sequence[Example[Item]], step: int
) -> list[Example[Item]]:
    """The records that give NaN or infinity when each is run alone."""
    found = []
    for example in stepper.context.each(batch, "records", "looking for the cause of a NaN"):
        with stepper.temporarily():
            if not stepper.runs_finite([example], step):
                found.append(example)
    return found


def origin(stepper: Stepper[Item], batch: Sequence[Example[Item]], step: int) -> str:
    """Where the first NaN or infinity appears, in words."""
    trace = _Trace()
    with ExitStack() as stack:
        stack.enter_context(stepper.temporarily())
        for name, layer in stepper.model.named_sublayers(include_self=True):
            hook = layer.register_forward_post_hook(partial(trace.see, name or "the model"))
            stack.callback(hook.remove)
        terms = stepper.run(batch, step)
        if trace.forward:
            return trace.forward
        if broken := [name for name, value in terms.items() if not math.isfinite(value)]:
            return f"the loss {broken[0]}, from finite outputs"
        trained = stepper.trained().items()
        weights = {name.rpartition(".")[0] for name, one in trained if not _is_finite(one.grad)}
        for name in reversed(trace.order):
            if name in trace.bad_gradients:
                return f"the backward pass, between the loss and {name}'s output"
            if name in weights:
                return f"the backward pass, in {name}"
        if statistics := non_finite(stepper.statistics()):
            return f"the statistic {statistics[0]}"
    return "the gradients, whose norm overflows"


def save_batch(stepper: Stepper[Item], batch: Sequence[Example[Item]], step: int) -> Path:
    """Write the batch's records and its arrays into the run folder."""
    context, arrays = stepper.context, Tensors()

    def first_input(layer: Any, inputs: Any) -> None:
        for tensor in _tensors(inputs) if not (arrays or held) else ():
            arrays["input"] = tensor.numpy()

    with ExitStack() as stack:
        stack.enter_context(stepper.temporarily())
        held = stack.enter_context(context.recording())
        for layer in stepper.model.sublayers(include_self=True):
            stack.callback(layer.register_forward_pre_hook(first_input).remove)
        stepper.run(batch, step, backward=False)
    arrays |= {
        f"{n}/{name}": values for n, part in enumerate(held) for name, values in part.items()
    }
    file = context.run.batches / f"step-{step + 1}.json"
    records = [{"name": one.name, "file": str(one.file), "line": one.line} for one in batch]
    write_json(file, {"version": 1, "records": records})
    write_safetensors(file.with_suffix(".safetensors"), arrays)
    return file


def bad_batch(
    fault: BadBatch, batch: Sequence[Example[Item]], attempt: Callable[[Example[Item]], object]
) -> Finding:
    """Find the record that breaks the batch's spec. `attempt` makes a batch of one record."""
    for example in batch:
        try:
            attempt(example)
        except BadBatch as own:
            return error("bad-batch", f"{example.name}: {own}", FIX, example.file, example.line)
    return error("bad-batch", f"{fault}\nThe batch held {places(batch)}.", FIX)


class _Trace:
    """Hooks run as each layer ends, so the innermost one that goes wrong comes first."""

    def __init__(self) -> None:
        self.forward = ""
        self.order: list[str] = []
        self.bad_gradients: set[str] = set()

    def see(self, name: str, layer: Any, inputs: Any, outputs: Any) -> None:
        self.order.append(name)
        if not self.forward and not all(map(_is_finite, _tensors(outputs))):
            where = "in" if all(map(_is_finite, _tensors(inputs))) else "in the input of"
            self.forward = f"the forward pass, {where} {name}"
        for tensor in _tensors(outputs):
            with suppress(RuntimeError):  # it needs no gradient
                tensor.register_hook(partial(self._see_gradient, name))

    def _see_gradient(self, name: str, gradient: Any) -> None:
        if not _is_finite(gradient):
            self.bad_gradients.add(name)


def _tensors(value: Any) -> Iterator[Any]:
    if isinstance(value, paddle.Tensor):
        yield value
    elif isinstance(value, list | tuple | dict):
        for member in value.values() if isinstance(value, dict) else value:
            yield from _tensors(member)


def _is_finite(tensor: Any) -> bool:
    if tensor is not None and tensor.dtype == paddle.bfloat16:  # NumPy would see integers
        tensor = tensor.astype("float32")
    return tensor is None or bool(np.isfinite(tensor.numpy()).all())
