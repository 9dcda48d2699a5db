"""Linear layers and activations."""

from collections.abc import Sequence
from typing import Any

from oarlock.worker.sdk.task import Layer, Tensor
from oarlock.worker.weights.tensors import Array

from . import kernels
from .arrays import Backward, empty, operator, product_type, rows
from .kernels import converted, multiply
from .onednn import FLOAT32

ACTIVATIONS = ("relu", "gelu", "tanh")


def projections(values: Array, *parameters: Array, narrow: bool) -> tuple[list[Array], Backward]:
    """`parameters` are a weight and a bias for each result."""
    shape, given_type, dtype = values.shape, values.dtype, product_type()
    inputs = rows(converted(values, dtype))
    weights = [converted(one, dtype) for one in parameters[::2]]
    results = [empty((*shape[:-1], one.shape[1]), dtype if narrow else FLOAT32) for one in weights]
    for weight, bias, result in zip(weights, parameters[1::2], results, strict=True):
        multiply(inputs, weight, result, bias)

    def backward(wanted: list[bool], *gradients: Array, onto: Array | None = None) -> list[Any]:
        """The input's gradient is added to `onto`, if that is given."""
        found: list[Any] = [empty(shape, given_type) if wanted[0] and onto is None else onto]
        for n, (weight, gradient) in enumerate(zip(weights, gradients, strict=True)):
            of_weight, of_bias = wanted[1 + 2 * n : 3 + 2 * n]
            narrowed = rows(converted(gradient, dtype))
            if wanted[0]:
                multiply(narrowed, weight.T, found[0], keep=n > 0 or onto is not None)
            found.append(multiply(inputs.T, narrowed, empty(weight.shape)) if of_weight else None)
            found.append(kernels.column_sums(narrowed) if of_bias else None)
        return found

    return results, backward


_linears = operator(projections)


def linears(layers: Sequence[Layer], values: Tensor, *, narrow: bool = False) -> Sequence[Tensor]:
    """Several `Linear` layers on one input.

    `narrow` leaves a result in the products' type, for the one fast operator that takes it next.
    """
    parameters = (one for layer in layers for one in (layer.weight, layer.bias))
    results: Sequence[Tensor] = _linears(values, *parameters, narrow=narrow)
    return results


def linear(layer: Layer, values: Tensor) -> Tensor:
    return linears([layer], values)[0]


def activation(values: Array, *, name: str) -> tuple[Array, Backward]:
    def backward(_: Any, gradient: Array) -> list[Array]:
        return [kernels.activation_gradient(values, gradient, name)]

    return kernels.activated(values, name), backward


_activate = operator(activation)


def activate(values: Tensor, name: str) -> Tensor:
    """`name` is one of `ACTIVATIONS`. GELU is the exact one."""
    return _activate(values, name=name)
