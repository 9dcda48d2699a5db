"""Layer norm and batch norm, with the channels last."""

from collections.abc import Callable, Iterator
from itertools import pairwise
from typing import Any

import numpy as np
from paddle import nn

from oarlock.worker.sdk.task import Layer, Tensor
from oarlock.worker.weights.tensors import Array

from . import kernels
from .arrays import Backward, like, operator, rows, view
from .dropout import Mask
from .kernels import BACKWARD, TRAINING, Layouts
from .onednn import Handle, descriptor, is_available, run

_STORED_STATISTICS, _SCALE_AND_SHIFT = 1, 2 | 4  # oneDNN's flags


def _describe_layer(given: Layouts, attributes: Handle | None, epsilon: float) -> Handle:
    settings = given["src"], given["src"], given["mean"], epsilon, _SCALE_AND_SHIFT
    forward = descriptor("layer_normalization_forward", TRAINING, *settings, attributes)
    if "diff_dst" not in given:
        return forward
    arguments = BACKWARD, given["src"], *settings, forward, attributes
    return descriptor("layer_normalization_backward", *arguments)


def _describe_batch(given: Layouts, attributes: Handle, epsilon: float, flags: int) -> Handle:
    settings = given["src"], given["src"], epsilon, flags
    forward = descriptor("batch_normalization_forward", TRAINING, *settings, attributes)
    if "diff_dst" not in given:
        return forward
    arguments = BACKWARD, given["src"], *settings, forward, attributes
    return descriptor("batch_normalization_backward", *arguments)


def _pieces(**arrays: Array) -> Iterator[dict[str, Any]]:
    """The rows in up to three pieces of round sizes, so that few kernels are compiled."""
    count = len(arrays["src"])
    for start, end in pairwise((0, count & ~0x1FF, count & ~0xF, count)):
        if end > start:
            yield {name: one[start:end] for name, one in arrays.items()}


def layer_norm(
    values: Array,
    residual: Array | None,
    scale: Array,
    shift: Array,
    *,
    layer: Layer,
    rate: float,
) -> tuple[Array, Backward]:
    """Of dropout(values, rate) + residual, or of the values alone."""
    kernels.require_width(values, len(scale))
    epsilon, mask = float(layer._epsilon), Mask(values.shape, rate) if rate else None
    if residual is not None:
        values = mask.apply(values, residual) if mask else kernels.added(values, residual)
    mean, variance = np.empty((2, len(rows(values))), np.float32)
    kept, result = {"src": rows(values), "mean": mean, "variance": variance}, like(values)
    for piece in _pieces(**kept, dst=rows(result)):
        run(_describe_layer, epsilon, scale=scale, shift=shift, **piece)

    def backward(wanted: list[bool], gradient: Array) -> list[Any]:
        of_sum = like(values)
        pieces = list(_pieces(**kept, diff_dst=rows(gradient), diff_src=rows(of_sum)))
        parts = np.empty((2, len(pieces), len(scale)), np.float32)
        for piece, of_scale, of_shift in zip(pieces, *parts, strict=True):
            piece |= {"diff_scale": of_scale, "diff_shift": of_shift}
            run(_describe_layer, epsilon, scale=scale, shift=shift, **piece)
        of_values = mask.apply(of_sum) if mask else of_sum
        if wanted[1] and not mask:
            np.copyto(of_values := like(of_sum), of_sum)
        return [of_values, of_sum, *(one.sum(axis=0, out=like(scale)) for one in parts)]

    return result, backward


def in_place(values: Array) -> Callable[[Array, Array, float], None]:
    """A function of a scale, a shift and an epsilon that normalises the rows of `values`."""
    mean, variance = np.empty((2, len(values)), np.float32)
    arrays: dict[str, Any] = {"src": values, "mean": mean, "variance": variance, "dst": values}
    return lambda scale, shift, epsilon: run(
        _describe_layer, epsilon, scale=scale, shift=shift, **arrays
    )


_layer_norm = operator(layer_norm)


def normalise(layer: Layer, values: Tensor) -> Tensor:
    """A `LayerNorm`, over the last dimension."""
    if not is_available():  # Paddle's leaves a frozen scale out of the gradient that it passes back
        normal = nn.functional.layer_norm(values, values.shape[-1], epsilon=layer._epsilon)
        return normal * layer.weight + layer.bias
    return _layer_norm(values, None, layer.weight, layer.bias, layer=layer, rate=0.0)


@operator
def _batch_norm(
    values: Array, scale: Array, shift: Array, *, layer: Layer
) -> tuple[Array, Backward]:
    kernels.require_width(values, len(scale))
    stored, is_fixed = [view(layer._mean), view(layer._variance)], not layer.training
    mean, variance = stored if is_fixed else map(like, stored)
    settings = float(layer._epsilon), _SCALE_AND_SHIFT | _STORED_STATISTICS * is_fixed
    kept: dict[str, Any] = {"src": _as_image(values), "mean": mean, "variance": variance}
    kept["scale"] = scale
    run(_describe_batch, *settings, **kept, shift=shift, dst=_as_image(result := like(values)))
    for average, own in () if is_fixed else zip(stored, (mean, variance), strict=True):
        average[:] += (1 - layer._momentum) * (own - average)

    def backward(_: Any, gradient: Array) -> list[Array]:
        found = [like(values), like(scale), like(shift)]
        gradients: dict[str, Any] = {
            "diff_dst": _as_image(gradient),
            "diff_src": _as_image(found[0]),
        }
        run(
            _describe_batch,
            *settings,
            **kept,
            **gradients,
            diff_scale=found[1],
            diff_shift=found[2],
        )
        return found

    return result, backward


def _as_image(values: Array) -> Array:
    return values.reshape(1, -1, 1, values.shape[-1]).transpose(0, 3, 1, 2)


def is_plain_batch_norm(layer: Layer) -> bool:
    """One with channels first, which uses its stored statistics exactly when it is not training."""
    if type(layer) is not nn.BatchNorm2D or layer.weight is None or layer.bias is None:
        return False
    return layer._use_global_stats is None and layer._data_format == "NCHW"


def batch_norm(layer: Layer, values: Tensor) -> Tensor:
    """It is compiled for each shape."""
    return _batch_norm(values, layer.weight, layer.bias, layer=layer)
