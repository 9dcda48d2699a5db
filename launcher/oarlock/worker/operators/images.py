"""The layers of a convolutional network, on [images, height, width, channels].

Between `channels_last` and `channels_first`, tensors have the products' type.
"""

import math
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from paddle import nn

from oarlock.worker.sdk.task import Layer, Tensor
from oarlock.worker.weights.tensors import Array

from . import kernels
from .arrays import Backward, empty, like, operator, product_type, rows, view
from .kernels import TRAINING, Layouts
from .normalisation import batch_norm
from .onednn import ALGORITHMS, FLOAT32, Handle, descriptor, run, run_with_weights

_RELU = ("relu", 0.0, 0.0)
_SMALL_SIDE = 8
_FIRST, _LAST = (0, 3, 1, 2), (0, 2, 3, 1)


def _describe_convolution(given: Layouts, attributes: Handle, *geometry: Any) -> Handle:
    direct = ALGORITHMS["direct"]
    if "diff_src" in given:
        layouts = given["diff_src"], given["weights"], given["diff_dst"]
        return descriptor(
            "convolution_backward_data", direct, *layouts, *geometry, None, attributes
        )
    if "diff_weights" in given:
        weights = map(given.get, ("src", "diff_weights", "diff_bias", "diff_dst"))
        return descriptor(
            "convolution_backward_weights", direct, *weights, *geometry, None, attributes
        )
    forward = map(given.get, ("src", "weights", "bias", "dst"))
    return descriptor("convolution_forward", TRAINING, direct, *forward, *geometry, attributes)


def _describe_pooling(given: Layouts, attributes: Handle, *geometry: Any) -> Handle:
    is_forward = "src" in given
    ends = ("src", "dst") if is_forward else ("diff_src", "diff_dst")
    settings = ALGORITHMS["max"], *map(given.get, ends), *geometry
    forward = descriptor("pooling_forward", TRAINING, *settings, attributes)
    return forward if is_forward else descriptor("pooling_backward", *settings, forward, attributes)


@operator
def _transposed(values: Array, *, axes: Any, dtype: Any) -> tuple[Array, Backward]:
    given_type = values.dtype

    def backward(_: Any, gradient: Array) -> list[Array]:
        return [kernels.copied(gradient.transpose(np.argsort(axes)), given_type)]

    return kernels.copied(values.transpose(axes), dtype), backward


def channels_last(images: Tensor) -> Tensor:
    return _transposed(images, axes=_LAST, dtype=product_type())


def channels_first(images: Tensor) -> Tensor:
    return _transposed(images, axes=_FIRST, dtype=FLOAT32)


@operator
def _convolution(
    values: Array, weight: Array, bias: Any, residual: Any, *, layer: Layer, relu: bool
) -> tuple[Array, Backward]:
    stride, dilation, padding = (
        _pair(one) for one in (layer._stride, layer._dilation, layer._padding)
    )
    gaps, dtype = tuple(one - 1 for one in dilation), values.dtype
    kernel = _describe_convolution, stride, gaps, padding, padding
    reach = np.multiply(dilation, np.subtract(weight.shape[2:], 1)) + 1
    result = empty((len(values), *_size_after(values, reach, stride, padding), len(weight)), dtype)
    groups = (layer._groups, -1, *weight.shape[1:]) if layer._groups > 1 else weight.shape
    fused = (("add",),) * (residual is not None) + (_RELU,) * relu
    forward = _oriented(src=values, dst=result, operand0=residual)
    run_with_weights(
        *kernel, fused=fused, dtype=dtype, weights=weight.reshape(groups), bias=bias, **forward
    )
    # On small maps, and for one tap, a matrix product gives the weights' gradient sooner.
    is_small = max(result.shape[1:3]) <= _SMALL_SIDE or weight.shape[2:] == (1, 1)
    is_product = is_small and (layer._groups, *dilation) == (1, 1, 1)

    def backward(wanted: list[bool], gradient: Array) -> list[Any]:
        if relu:
            gradient = kernels.activation_gradient(result, gradient, "relu")
        found: list[Any] = [None, None, None, gradient]
        if wanted[0]:
            found[0] = like(values)
            ends = _oriented(diff_src=found[0], diff_dst=gradient)
            run_with_weights(*kernel, dtype=dtype, weights=weight.reshape(groups), **ends)
        if (wanted[1] or wanted[2]) and is_product:
            windows = _windows(values, weight.shape[2:], stride, padding)
            by_tap = empty(weight.transpose(_LAST).shape)
            kernels.multiply(rows(gradient).T, windows, by_tap)
            found[1] = kernels.copied(by_tap.transpose(_FIRST), FLOAT32)
            found[2] = kernels.column_sums(rows(gradient))
        elif wanted[1] or wanted[2]:
            found[1:3] = like(weight), None if bias is None else like(bias)
            ends = _oriented(src=values, diff_dst=gradient) | {"diff_bias": found[2]}
            run_with_weights(*kernel, dtype=FLOAT32, diff_weights=found[1].reshape(groups), **ends)
        return found

    return result, backward


def _windows(values: Array, size: Any, stride: Any, padding: Any) -> Array:
    """A row for each place of a convolution, with all that it reads there."""
    if any(padding):
        values = np.pad(values, ((0, 0), (padding[0],) * 2, (padding[1],) * 2, (0, 0)))
    places = sliding_window_view(values, size, axis=(1, 2))[:, :: stride[0], :: stride[1]]
    return np.ascontiguousarray(np.moveaxis(places, 3, -1)).reshape(math.prod(places.shape[:3]), -1)


@operator
def _folded(
    weight: Array, scale: Array, shift: Array, *, norm: Layer
) -> tuple[list[Array], Backward]:
    """The weight and bias of a convolution that also does a batch norm with fixed statistics."""
    mean, inverse = view(norm._mean), 1 / np.sqrt(view(norm._variance) + np.float32(norm._epsilon))
    factor = scale * inverse

    def backward(_: Any, of_weight: Array, of_bias: Array) -> list[Array]:
        by_output = of_weight.reshape(len(weight), 1, -1) @ weight.reshape(len(weight), -1, 1)
        of_factor = by_output.ravel() - mean * of_bias
        of_scale = np.multiply(of_factor, inverse, out=like(scale))
        return [_scaled(of_weight, factor), of_scale, np.positive(of_bias, out=like(shift))]

    return [_scaled(weight, factor), np.subtract(shift, mean * factor, out=like(shift))], backward


def _scaled(weight: Array, factor: Array) -> Array:
    result = like(weight)
    values, factors, into = (one.reshape(1, len(weight), -1) for one in (weight, factor, result))
    run(kernels.describe_binary, "mul", src=values, other=factors, dst=into)
    return result


@operator
def _rectified_sum(values: Array, residual: Array | None) -> tuple[Array, Backward]:
    if residual is None:
        result = kernels.activated(values, "relu")
    else:
        result = kernels.added(values, residual, (_RELU,))

    def backward(_: Any, gradient: Array) -> list[Array]:
        return [kernels.activation_gradient(result, gradient, "relu")] * 2

    return result, backward


def convolve(layer: Layer, values: Tensor) -> Tensor:
    return _convolution(values, layer.weight, layer.bias, None, layer=layer, relu=False)


def convolve_and_normalise(
    layer: Layer, norm: Layer, values: Tensor, residual: Tensor = None, *, relu: bool = True
) -> Tensor:
    """relu(norm(layer(values)) + residual), where `layer` has no bias. A residual needs `relu`."""
    if not norm.training:
        parameters = _folded(layer.weight, norm.weight, norm.bias, norm=norm)
        return _convolution(values, *parameters, residual, layer=layer, relu=relu)
    normal = batch_norm(norm, convolve(layer, values))
    return _rectified_sum(normal, residual) if relu else normal


@operator
def _fork(_: Array, *, twin: Tensor) -> tuple[list[Array], Backward]:
    return [view(twin)] * 2, lambda _, one, other: [kernels.added(one, other)]


def fork(values: Tensor) -> Any:
    """The same values twice. Paddle is slow to add two gradients of bfloat16."""
    # Paddle would take a result that is the input itself for a change in place.
    return _fork(values, twin=values.detach().reshape([-1]).reshape(values.shape))


@operator
def _max_pool(values: Array, *, layer: Layer) -> tuple[Array, Backward]:
    size, stride, padding = map(_pair, (layer.ksize, layer.stride or layer.ksize, layer.padding))
    kernel, shape = (_describe_pooling, stride, size, (0, 0), padding, padding), values.shape
    result = empty((shape[0], *_size_after(values, size, stride, padding), shape[3]), values.dtype)
    winners = np.empty(result.shape, np.uint8)
    run(*kernel, **_oriented(src=values, dst=result, workspace=winners))

    def backward(_: Any, gradient: Array) -> list[Array]:
        found = empty(shape, gradient.dtype)
        run(*kernel, **_oriented(diff_src=found, diff_dst=gradient, workspace=winners))
        return [found]

    return result, backward


def max_pool(layer: Layer, values: Tensor) -> Tensor:
    return _max_pool(values, layer=layer)


def is_plain_convolution(layer: Layer) -> bool:
    if type(layer) is not nn.Conv2D:
        return False
    return (layer._data_format, layer._padding_mode) == ("NCHW", "zeros") and _is_pair(
        layer._padding
    )


def is_plain_max_pool(layer: Layer) -> bool:
    if type(layer) is not nn.MaxPool2D or layer.ceil_mode or layer.return_mask:
        return False
    is_small = max(_pair(layer.ksize)) < 16  # the winner's place in the window must fit a byte
    return layer.data_format == "NCHW" and _is_pair(layer.padding) and is_small


def _is_pair(value: Any) -> bool:
    return not isinstance(value, str) and np.shape(value) in ((), (2,))


def _pair(value: Any) -> tuple[int, ...]:
    return (value, value) if isinstance(value, int) else tuple(value)


def _size_after(values: Array, window: Any, stride: Any, padding: Any) -> list[int]:
    each = zip(values.shape[1:3], window, stride, padding, strict=True)
    return [int(side + 2 * edge - reach) // step + 1 for side, reach, step, edge in each]


def _oriented(**images: Array | None) -> dict[str, Any]:
    """oneDNN numbers the channels' axis second, wherever it lies."""
    return {name: one.transpose(_FIRST) for name, one in images.items() if one is not None}
