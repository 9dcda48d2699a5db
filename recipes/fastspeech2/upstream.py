"""Every workaround for a fault of PaddleSpeech 1.5.0's networks. text/upstream.py has the rest.

Each has a test in tests/recipes/fastspeech2/test_upstream.py. Importing this imports no Paddle.
"""

import math
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any
from unittest import mock

LONGEST_PHONE_FRAMES = 400


def bound_durations(model: Any) -> None:
    """Keep a barely trained or diverged model able to speak.

    FastSpeech2 crashes when every predicted duration rounds to zero, and allocates without limit
    when one is huge. Sound predictions pass unchanged.
    """
    import paddle

    predict = model.duration_predictor.inference

    def bounded(*args: Any) -> Any:
        durations = paddle.clip(predict(*args), max=LONGEST_PHONE_FRAMES)
        return paddle.where(
            durations.sum(-1, keepdim=True) > 0, durations, paddle.ones_like(durations)
        )

    model.duration_predictor.inference = bounded


@contextmanager
def without_host_reads() -> Iterator[None]:
    """The same arithmetic in the encoder and the decoder, with no tensor read back to the host.

    Attention and the positional encodings hold sizes in tensors, and a GPU runs dry whenever one
    is read. The positions' table is computed anew at each call. Attention also asks NumPy for the
    least bfloat16, which fails.
    """
    from paddlespeech.t2s.modules.transformer import attention, embedding

    from .model import static_shapes as ours

    with ExitStack() as stack:
        for owner, function in (
            (attention.MultiHeadedAttention, ours.attention),
            (attention.RelPositionMultiHeadedAttention, ours.relative_attention),
            (embedding.PositionalEncoding, ours.add_positions),
            (embedding.ScaledPositionalEncoding, ours.add_scaled_positions),
            (embedding.RelPositionalEncoding, ours.with_relative_positions),
        ):
            stack.callback(setattr, owner, "forward", owner.forward)
            owner.forward = function
        yield


@contextmanager
def traceable(model: Any) -> Iterator[None]:
    """The same arithmetic, in operations that make a static graph which paddle2onnx converts.

    `masked_fill` compares sizes that a graph does not know yet, and fails. The length regulator
    fills a matrix in a loop over the phones, and the positions' table is filled by slices. A
    conformer's stored table makes Paddle Inference crash as it loads the graph. Layers keep their
    last attention and table, which would be saved with the weights, and may be five times as large.
    """
    import paddle
    from paddlespeech.t2s.modules.predictor import duration_predictor, variance_predictor
    from paddlespeech.t2s.modules.transformer import attention, embedding

    def masked_fill(values: Any, mask: Any, filler: float) -> Any:
        kept = 1 - mask.astype(values.dtype)
        return values * kept + (1 - kept) * filler

    def expand(encodings: Any, durations: Any) -> Any:
        ends = paddle.cumsum(durations, axis=1).unsqueeze(1)
        frames = paddle.arange(0, paddle.max(ends), dtype="int64").reshape([1, -1, 1])
        is_own = paddle.logical_and(frames < ends, frames >= ends - durations.unsqueeze(1))
        return paddle.matmul(is_own.astype(encodings.dtype), encodings)

    def waves(places: Any) -> Any:
        angles = places.astype("float32").reshape([-1, 1, 1]) * paddle.assign(rates)
        return paddle.concat([angles.sin(), angles.cos()], axis=2).reshape([1, -1, width])

    def extend_pe(layer: Any, values: Any) -> None:
        layer.pe = waves(paddle.arange(0, paddle.shape(values)[1]))

    def with_relative_places(layer: Any, values: Any) -> tuple[Any, Any]:
        length = paddle.shape(values)[1].astype("int64")
        return values * layer.xscale, waves(length - 1 - paddle.arange(0, 2 * length - 1))

    # Computed here, since a last bit of difference in a rate grows with the position.
    width = model.duration_predictor.conv[0][0].weight.shape[1]
    exponents = paddle.arange(0, width, 2, "float32") * -(math.log(10000.0) / width)
    rates = paddle.exp(exponents).reshape([1, -1, 1]).numpy()
    for layer in model.sublayers():
        for name in layer._buffers.keys() & {"attn", "pe"}:
            delattr(layer, name)
            setattr(layer, name, None)
    with ExitStack() as stack:
        for owner, name, function in (
            (attention, "masked_fill", masked_fill),
            (duration_predictor, "masked_fill", masked_fill),
            (variance_predictor, "masked_fill", masked_fill),
            (model.length_regulator, "expand", expand),
            (embedding.PositionalEncoding, "extend_pe", extend_pe),
            (embedding.RelPositionalEncoding, "forward", with_relative_places),
        ):
            # Paddle would rewrite each from its source, and so lose the variables around it.
            stack.enter_context(mock.patch.object(owner, name, paddle.jit.not_to_static(function)))
        yield
