"""What a recipe declares, so that its model can be exported and the export verified."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from oarlock.worker.weights.tensors import Array, Tensors

from .batch_spec import Field
from .examples import Example

# What is kept of a held-out example: a text, or an array of numbers.
Probe = str | Array
Prediction = dict[str, Any]


@dataclass(frozen=True)
class Network:
    """A Paddle layer whose `forward` takes `inputs` and gives `outputs`, in their order.

    A dimension that has a name stays free, so the cases should give it several sizes.
    """

    layer: Any
    inputs: Mapping[str, Field]
    outputs: Mapping[str, Field]
    cases: Mapping[str, Mapping[str, Any]]  # inputs to verify it on, by a few words on each
    name: str = "model"  # of its files
    # The outputs as `predict` computes them. By default the layer itself gives them.
    reference: Callable[[Tensors], Sequence[Array]] | None = None
    scores: str = ""  # an output whose largest value on the last axis is the model's decision
    # Workarounds that hold only while Paddle makes the graph.
    tracing: Callable[[], AbstractContextManager[Any]] = nullcontext
    # How `--int8` quantises it. "dynamic" takes matrix products and embeddings. "static" takes
    # convolutions, and measures their ranges on training examples. None leaves it in float.
    quantisation: Literal["dynamic", "static"] | None = "dynamic"
    # The layer's buffers that a caller of the ONNX file may also give, as inputs of these names.
    optional_inputs: Sequence[str] = ()


@dataclass(frozen=True)
class Int8:
    """How `--int8` scores the float and the 8-bit model. The examples come straight from `read`."""

    metric: str  # the score's name, such as "accuracy"
    input_of: Callable[[Example[Any]], str]  # the text or the path that predict.py gets
    score: Callable[[Sequence[Example[Any]], Sequence[Prediction]], float]
    tolerance: float = 0.01  # by how much the 8-bit model's score may be worse
    goal: Literal["max", "min"] = "max"
    most_examples: int = 1000


@dataclass(frozen=True)
class Script:
    """What an export's predict.py needs to go from a raw input to the final answer.

    `load(folder, usage, networks)` gets the export's folder, `Export.usage` as JSON gives it back,
    and for each network's name a function from its inputs to its outputs, both arrays by name. It
    returns an object whose `predict(inputs, options, output)` yields what the task's `predict`
    does, and raises ValueError for a wrong value of an option.

    The module of `load` is copied into the export, with each module that it reaches by relative
    imports. None of them may import Paddle or Oarlock, except under `if TYPE_CHECKING`.
    """

    load: Callable[[Path, Any, Mapping[str, Callable[[Tensors], Tensors]]], Any]
    # Texts or paths, by a few words on each. The answers must be those of the task's `predict`.
    cases: Mapping[str, str]
    # Packages that those modules import, besides numpy and onnxruntime. Versions are added.
    requirements: Sequence[str] = ()
    options: Sequence[Mapping[str, str]] = ()  # as `--set` gives them; each is tried on one case
    # How far the script's answer is from the task's. By default that is the largest difference
    # between their fractional numbers, and all else must be equal.
    difference: Callable[[Prediction, Prediction], float] | None = None
    tolerance: float = 1e-3
    int8: Int8 | None = None  # without it, `--int8` is refused
    # What those modules read, by its path in their package: a file to copy, or a text.
    files: Mapping[str, Path | str] = field(default_factory=dict)


@dataclass(frozen=True)
class Export:
    model: Any  # the delivered model, which is held to the run's digest
    networks: Sequence[Network]
    # To lie beside the networks, by name: a file to copy, or a text.
    files: Mapping[str, Path | str] = field(default_factory=dict)
    # For export.json: the labels, and the numbers that are needed before and after the networks.
    usage: Mapping[str, Any] = field(default_factory=dict)
    script: Script | None = None  # without it, the export has no predict.py
    why_no_script: str = ""  # for the user, where this model cannot have one
