"""Mel spectrograms, pitch and energy, from PaddleSpeech's own extractors."""

from collections.abc import Iterable
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from oarlock.worker import Array, BadRecord, Computed, Entry, Tensors

from .. import audio
from ..speech.settings import AudioSettings
from ..text.phones import LONG_PAUSE, SHORT_PAUSE, SILENCE

KINDS = ("speech", "pitch", "energy")

_LONG_PAUSE_FRAMES = 14  # as in PaddleSpeech's own preparation
_SMALLEST_SCALE = 1e-5


def extract(recording: Path, alignment: Entry, settings: AudioSettings) -> Computed:
    """Features of the clip without its outer silence. They are normalised when they are batched."""
    from paddlespeech.t2s.datasets.get_feats import Energy, Pitch

    hop = settings.n_shift
    samples, durations = aligned_samples(recording, alignment, settings)
    frames = int(durations.sum())
    if len(samples) < settings.n_fft:
        raise BadRecord("clip-too-short", "the clip holds almost no speech", "Record it again.")
    pitch = Pitch(settings.fs, hop, settings.f0min, settings.f0max)
    energy = Energy(settings.n_fft, hop, settings.win_length, settings.window)
    arrays = {
        "speech": mel_extractor(settings).get_log_mel_fbank(samples)[:frames],
        "pitch": pitch.get_pitch(samples, duration=durations),
        "energy": energy.get_energy(samples, duration=durations),
    }
    if not arrays["pitch"].any():
        message = f"no pitch between {settings.f0min:g} and {settings.f0max:g} Hz was found"
        raise BadRecord("unvoiced", message, "Record it again in a speaking voice.")
    phones = [
        phone if phone != SILENCE else SHORT_PAUSE if length < _LONG_PAUSE_FRAMES else LONG_PAUSE
        for phone, length in zip(alignment.facts["phones"], durations, strict=True)
    ]
    arrays = {kind: values.astype(np.float32) for kind, values in arrays.items()}
    return Computed({"phones": phones, "frames": frames}, {**arrays, "durations": durations})


def aligned_samples(
    recording: Path, alignment: Entry, settings: AudioSettings
) -> tuple[Array, Array]:
    """The samples from the first phone to the last, and each phone's frames."""
    hop = settings.n_shift
    # Rounding the boundaries, not the durations, makes the durations add up to the frames.
    # DTW's all lie at half frames, and must all go the same way.
    bounds = (np.array(alignment.facts["bounds"]) * settings.fs / hop + 0.501).astype(np.int64)
    # A phone at the edge of a tightly cut clip may have no frame, and would get a pitch of 1 Hz.
    ramp = np.arange(len(bounds))
    bounds = np.maximum.accumulate(bounds - ramp) + ramp
    samples = np.pad(audio.read_at(recording, settings.fs), (0, hop * len(bounds)))
    return samples[bounds[0] * hop : bounds[-1] * hop], np.diff(bounds)


@cache
def mel_extractor(settings: AudioSettings) -> Any:
    from paddlespeech.t2s.datasets.get_feats import LogMelFBank

    return LogMelFBank(
        sr=settings.fs,
        n_fft=settings.n_fft,
        hop_length=settings.n_shift,
        win_length=settings.win_length,
        window=settings.window,
        n_mels=settings.n_mels,
        fmin=settings.fmin,
        fmax=settings.fmax,
    )


def statistics(entries: Iterable[Entry]) -> Tensors:
    """Rows of mean and scale for each kind, for a base that has none yet."""
    sums: dict[str, Any] = dict.fromkeys(KINDS, 0.0)
    for entry in entries:
        arrays = entry.arrays()
        for kind in KINDS:
            values = arrays[kind].astype(np.float64)
            sums[kind] += np.stack([(values**power).sum(axis=0) for power in range(3)])
    result = {}
    for kind, (count, total, squares) in sums.items():
        mean = total / count
        scale = np.sqrt(np.maximum(squares / count - mean**2, _SMALLEST_SCALE**2))
        result[kind] = np.stack([mean, scale]).astype(np.float32)
    return result
