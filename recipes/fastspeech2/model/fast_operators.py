"""On a CPU, give PaddleSpeech's layers the worker's fast operators. They compute the same."""

from collections.abc import Iterable
from functools import partial
from typing import Any

from paddle import nn
from paddlespeech.t2s.modules.layer_norm import LayerNorm
from paddlespeech.t2s.modules.tacotron2.decoder import Postnet
from paddlespeech.t2s.modules.transformer.attention import MultiHeadedAttention
from paddlespeech.t2s.modules.transformer.multi_layer_conv import MultiLayeredConv1d

from oarlock.worker import Context, operators

from . import world_net


def apply(model: Any, context: Context) -> None:
    if not operators.are_wanted(context):
        return
    operators.replace_basic_layers(model)
    for layer in model.sublayers():
        kind = type(layer)
        if kind is MultiHeadedAttention:
            layer.forward = partial(_attend, layer)
        elif kind is LayerNorm and layer.dim == -1:
            layer.forward = partial(operators.normalise, layer)
        elif kind is MultiLayeredConv1d and _put_channels_last(layer.children()):
            layer.forward = partial(_feed_forward, layer)
        elif kind is Postnet:
            _turn_stack(layer.postnet)
        elif kind is world_net.Convolution:
            layer.forward = partial(operators.convolve, layer)
    for predictor in (model.duration_predictor, model.pitch_predictor, model.energy_predictor):
        _turn_stack(predictor.conv)


def _attend(layer: Any, query: Any, key: Any, value: Any, mask: Any = None) -> Any:
    """In FastSpeech2, the query, the key and the value are one tensor."""
    clips, longest, _ = query.shape
    lengths = [longest] * clips if mask is None else mask.numpy().sum(axis=(1, 2)).tolist()
    spans = [operators.Span(n * longest, length, longest) for n, length in enumerate(lengths)]
    projections = layer.linear_q, layer.linear_k, layer.linear_v
    query, key, value = operators.linears(projections, query, narrow=True)
    rate = operators.rate_of(layer.dropout)
    return layer.linear_out(operators.attention(query, key, value, layer.h, spans, rate))


def _feed_forward(layer: Any, values: Any) -> Any:
    inner = operators.activate(operators.convolve(layer.w_1, values, narrow=True), "relu")
    return layer.w_2(layer.dropout(inner))


def _turn_stack(blocks: Any) -> None:
    """A stack of convolutions takes channels first, and has them last from end to end."""
    if _put_channels_last(layer for block in blocks for layer in block):
        blocks[0].register_forward_pre_hook(lambda _, given: given[0].transpose([0, 2, 1]))
        blocks[-1].register_forward_post_hook(lambda *call: call[-1].transpose([0, 2, 1]))


def _put_channels_last(layers: Iterable[Any]) -> bool:
    """Of all these layers, or of none."""
    forwards = {}
    for layer in layers:
        if operators.keeps_length(layer):
            forwards[layer] = partial(operators.convolve, layer)
        elif type(layer) is LayerNorm and layer.dim == 1:
            forwards[layer] = partial(operators.normalise, layer)
        elif type(layer) is nn.BatchNorm1D:
            forwards[layer] = partial(_batch_norm, layer)
        elif type(layer) in (nn.ReLU, nn.Tanh):
            forwards[layer] = partial(operators.activate, name=type(layer).__name__.lower())
        elif type(layer) is not nn.Dropout:
            return False
    for layer, forward in forwards.items():
        layer.forward = forward
    return True


def _batch_norm(layer: Any, values: Any) -> Any:
    frames = values.reshape([-1, values.shape[-1]])
    return nn.BatchNorm1D.forward(layer, frames).reshape(values.shape)
