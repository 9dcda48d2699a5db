"""FastSpeech2's training pass and loss, with PaddleSpeech's layers and results.

PaddleSpeech's own read lengths back from the device, and a GPU runs dry at each read.
"""

from typing import Any, NamedTuple

import numpy as np
import paddle
from paddle.nn import functional

from oarlock.worker import Array

from .. import upstream
from .batches import Batch, in_float32

TERMS = ("l1_loss", "duration_loss", "pitch_loss", "energy_loss")


class Predicted(NamedTuple):
    """The mels are made from the clips' own durations, pitch and energy."""

    rough_mel: Any  # before the postnet
    mel: Any
    log_durations: Any
    pitch: Any
    energy: Any


def forward(model: Any, batch: Batch) -> Predicted:
    with upstream.without_host_reads():
        hidden, _ = model.encoder(batch.text, batch.phone_mask)
        if model.spk_embed_dim is not None:
            hidden = _with_speakers(model, hidden, batch.speakers)
        is_padding = batch.phone_mask.logical_not().transpose([0, 2, 1])
        pitch = model.pitch_predictor(
            hidden.detach() if model.stop_gradient_from_pitch_predictor else hidden, is_padding
        )
        energy = model.energy_predictor(
            hidden.detach() if model.stop_gradient_from_energy_predictor else hidden, is_padding
        )
        log_durations = model.duration_predictor(hidden, is_padding.squeeze(-1))
        given_pitch = _channels_first(model.pitch_embed, batch.pitch)
        hidden = hidden + _channels_first(model.energy_embed, batch.energy) + given_pitch
        decoded = model.decoder(_expanded(hidden, batch.frame_sources), batch.frame_mask)
    rough = decoded if model.decoder_type == "cnndecoder" else model.feat_out(decoded[0])
    mel = rough if model.postnet is None else rough + _channels_first(model.postnet, rough)
    return Predicted(rough, mel, log_durations, pitch, energy)


def loss(
    predicted: Predicted, batch: Batch, *, use_masking: bool, use_weighted_masking: bool
) -> dict[str, Any]:
    """The terms of FastSpeech2Loss, as weighted sums. The options are named as in a bundle."""

    def weights(is_real: Array, width: int = 1) -> Any:
        if use_weighted_masking:  # each clip weighs the same
            shares = is_real / is_real.sum(axis=1, keepdims=True)
        else:
            shares = is_real if use_masking else np.ones_like(is_real)
        return paddle.to_tensor((shares / (shares.sum() * width)).astype(np.float32))

    def squared_error(found: Any, wanted: Any) -> Any:
        errors = in_float32(found).flatten() - wanted.flatten()
        return (errors.square() * of_phones).sum()

    of_frames = weights(batch.is_frame, batch.speech.shape[-1])
    of_phones = weights(batch.is_phone).flatten()
    log_durations = paddle.to_tensor(np.log1p(batch.durations).astype(np.float32))
    rough, final = (
        (in_float32(mel) - batch.speech).abs().sum(axis=-1)
        for mel in (predicted.rough_mel, predicted.mel)
    )
    terms = (
        ((rough + final) * of_frames).sum(),
        squared_error(predicted.log_durations, log_durations),
        squared_error(predicted.pitch, batch.pitch),
        squared_error(predicted.energy, batch.energy),
    )
    return dict(zip(TERMS, terms, strict=True))


def _with_speakers(model: Any, hidden: Any, speakers: Any) -> Any:
    voices = functional.normalize(model.spk_embedding_table(speakers))
    if model.spk_embed_integration_type == "add":
        return hidden + model.spk_projection(voices).unsqueeze(1)
    repeated = voices.unsqueeze(1).expand([-1, hidden.shape[1], -1])
    return model.spk_projection(paddle.concat([hidden, repeated], axis=-1))


def _channels_first(layer: Any, values: Any) -> Any:
    return layer(values.transpose([0, 2, 1])).transpose([0, 2, 1])


def _expanded(phones: Any, sources: Any) -> Any:
    """The length regulator. An embedding's gradient is deterministic on a GPU, unlike gather's."""
    rows = phones.flatten(0, 1)
    return functional.embedding(sources, paddle.concat([paddle.zeros_like(rows[:1]), rows]))
