"""Give a model's layers the fast operators. It keeps its classes and its tensors."""

from functools import partial

import paddle
from paddle import nn
from paddle.vision.models import resnet

from oarlock.worker.sdk.task import Layer, Tensor

from . import images, onednn
from .dense import linear
from .dropout import dropout, rate_of
from .normalisation import is_plain_batch_norm, normalise


class _FastForward(partial[Tensor]):
    """A layer's new `forward`. Its class tells it from one that a recipe has set."""


def replace_basic_layers(model: Layer) -> None:
    """Each `Linear`, `LayerNorm` and `Dropout`, but no subclass or setting that does more."""
    for layer in model.sublayers() if onednn.is_available() else ():
        kind = type(layer)
        if kind is nn.Linear:
            layer.forward = _FastForward(linear, layer)
        elif kind is nn.LayerNorm and layer.weight is not None and layer.bias is not None:
            if len(layer._normalized_shape) == 1:
                layer.forward = _FastForward(normalise, layer)
        elif kind is nn.Dropout and (layer.axis, layer.mode) == (None, "upscale_in_train"):
            layer.forward = _FastForward(_dropout, layer)


def replace_image_layers(model: Layer) -> None:
    """Each plain `Conv2D`. Paddle's own `ResNet` is replaced whole."""
    for layer in model.sublayers() if onednn.is_available() else ():
        if type(layer) is resnet.ResNet and _is_plain_resnet(layer):
            layer.forward = _FastForward(_resnet, layer)
        elif images.is_plain_convolution(layer):
            layer.forward = _FastForward(_convolution, layer)


def has_fast_layers(model: Layer) -> bool:
    """Whether one of the two functions above has replaced the arithmetic of any layer."""
    layers = model.sublayers(include_self=True)
    return any(isinstance(layer.forward, _FastForward) for layer in layers)


def _dropout(layer: Layer, values: Tensor) -> Tensor:
    return dropout(values, rate_of(layer))


def _convolution(layer: Layer, values: Tensor) -> Tensor:
    """Turning the channels costs more than a batch norm or a pooling alone would gain."""
    return images.channels_first(images.convolve(layer, images.channels_last(values)))


def _is_plain_resnet(network: Layer) -> bool:
    containers = nn.Sequential, resnet.BasicBlock, resnet.BottleneckBlock
    return all(
        type(layer) in (*containers, nn.ReLU, nn.AdaptiveAvgPool2D, nn.Linear)
        or (images.is_plain_convolution(layer) and layer.bias is None)
        or images.is_plain_max_pool(layer)
        or is_plain_batch_norm(layer)
        for layer in network.sublayers()
    )


def _resnet(network: Layer, pixels: Tensor) -> Tensor:
    """It keeps the channels last from end to end, and does a whole layer in each convolution."""
    values = images.convolve_and_normalise(network.conv1, network.bn1, images.channels_last(pixels))
    values = images.max_pool(network.maxpool, values)
    for block in (*network.layer1, *network.layer2, *network.layer3, *network.layer4):
        values = _residual_block(block, values)
    values = images.channels_first(values)
    if network.with_pool:
        values = values.mean(axis=[2, 3], keepdim=True)
    return network.fc(paddle.flatten(values, 1)) if network.num_classes > 0 else values


def _residual_block(block: Layer, values: Tensor) -> Tensor:
    values, shortcut = images.fork(values)
    if block.downsample is not None:
        layer, norm = block.downsample
        shortcut = images.convolve_and_normalise(layer, norm, shortcut, relu=False)
    *inner, last = (
        (getattr(block, f"conv{n}"), getattr(block, f"bn{n}"))
        for n in range(1, 4 if type(block) is resnet.BottleneckBlock else 3)
    )
    for pair in inner:
        values = images.convolve_and_normalise(*pair, values)
    return images.convolve_and_normalise(*last, values, shortcut)
