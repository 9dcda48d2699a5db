"""The forward methods of PaddleSpeech's attention and positional encodings, with sizes as ints.

`upstream.without_host_reads` puts them in place.
"""

import math
from functools import cache
from typing import Any

import paddle
from paddle.nn import functional


def attention(layer: Any, query: Any, key: Any, value: Any, mask: Any) -> Any:
    queries, keys = _heads(layer, layer.linear_q(query)), _heads(layer, layer.linear_k(key))
    return _attend(layer, paddle.matmul(queries, keys, transpose_y=True), value, mask)


def relative_attention(
    layer: Any, query: Any, key: Any, value: Any, offsets: Any, mask: Any
) -> Any:
    def scores(bias: Any, keys: Any) -> Any:
        biased = _heads(layer, queries + bias.flatten())
        return paddle.matmul(biased, _heads(layer, keys), transpose_y=True)

    queries, length = layer.linear_q(query), query.shape[1]
    by_offset = scores(layer.pos_bias_v, layer.linear_pos(offsets))
    # Transformer-XL's shift, from a column for each offset to a column for each key.
    widened = paddle.concat([paddle.zeros_like(by_offset[..., :1]), by_offset], axis=-1)
    by_key = widened.reshape([0, 0, -1, length])[:, :, 1:].reshape(by_offset.shape)[..., :length]
    if layer.zero_triu:
        raise NotImplementedError("model.zero_triu is not supported: PaddleSpeech crashes on it")
    return _attend(layer, scores(layer.pos_bias_u, layer.linear_k(key)) + by_key, value, mask)


def add_positions(layer: Any, values: Any) -> Any:
    return layer.dropout(values * layer.xscale + _waves(0, values.shape[1], layer.d_model))


def add_scaled_positions(layer: Any, values: Any) -> Any:
    return layer.dropout(values + _waves(0, values.shape[1], layer.d_model) * layer.alpha)


def with_relative_positions(layer: Any, values: Any) -> tuple[Any, Any]:
    length = values.shape[1]
    offsets = _waves(1 - length, length, layer.d_model).flip(0).unsqueeze(0)
    return layer.dropout(values * layer.xscale), layer.dropout(offsets)


def _heads(layer: Any, values: Any) -> Any:
    return values.reshape([0, 0, layer.h, layer.d_k]).transpose([0, 2, 1, 3])


def _attend(layer: Any, scores: Any, value: Any, mask: Any) -> Any:
    penalty = mask.logical_not().unsqueeze(1).astype(scores.dtype) * paddle.finfo(scores.dtype).min
    weights = layer.dropout(functional.softmax(scores / math.sqrt(layer.d_k) + penalty))
    mixed = paddle.matmul(weights, _heads(layer, layer.linear_v(value)))
    return layer.linear_out(mixed.transpose([0, 2, 1, 3]).flatten(2))


def _waves(start: int, stop: int, width: int) -> Any:
    """The sines and cosines of these positions. `start` is above `-stop`."""
    reach = 2 ** stop.bit_length()
    return _table(reach, width)[reach + start : reach + stop]


@cache
def _table(reach: int, width: int) -> Any:
    rates = paddle.exp(paddle.arange(0, width, 2, "float32") * -(math.log(10000.0) / width))
    angles = paddle.arange(-reach, reach, dtype="float32").unsqueeze(1) * rates
    return paddle.stack([angles.sin(), angles.cos()], axis=-1).flatten(1)
