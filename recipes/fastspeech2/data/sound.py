"""Measure what makes a recording a poor one to learn a voice from."""

from dataclasses import dataclass

import numpy as np

from oarlock.worker import Array

_FRAME_SECONDS = 0.032
_SPEECH_RANGE_DB = 35
_TELEPHONE_BAND, _UPPER_BAND = (2000, 3400), (4600, 7000)
_FLAT_SAMPLES = 3


@dataclass(frozen=True)
class Sound:
    loudness_db: float  # of its speech, below full scale
    speech_seconds: float
    clipped_share: float  # of its speech
    upper_band_db: float  # against the top of the telephone band; -inf if the rate has no room


def measure(samples: Array, rate: int) -> Sound:
    size = round(_FRAME_SECONDS * rate)
    frames = samples[: len(samples) // size * size].reshape(-1, size).astype(np.float64)
    powers = frames.var(axis=1) + 1e-12
    speech = powers >= np.percentile(powers, 99) / 10 ** (_SPEECH_RANGE_DB / 10)
    spectrum = (np.abs(np.fft.rfft(frames[speech] * np.blackman(size))) ** 2).mean(axis=0) + 1e-20
    hertz = np.fft.rfftfreq(size, 1 / rate)
    lower, upper = (
        spectrum[(a <= hertz) & (hertz <= b)] for a, b in (_TELEPHONE_BAND, _UPPER_BAND)
    )
    has_room = rate / 2 >= _UPPER_BAND[1]
    return Sound(
        loudness_db=float(10 * np.log10(powers[speech].mean())),
        speech_seconds=float(speech.sum() * size / rate),
        clipped_share=_flat_samples(samples) / (int(speech.sum()) * size),
        upper_band_db=float(10 * np.log10(upper.mean() / lower.mean())) if has_room else -np.inf,
    )


def _flat_samples(samples: Array) -> int:
    """Flat tops at the clip's own peak, so that turning it down afterwards does not hide them."""
    at_peak = np.abs(samples) >= 0.999 * np.abs(samples).max()
    runs = np.convolve(at_peak, np.ones(_FLAT_SAMPLES), "valid")
    return int((runs == _FLAT_SAMPLES).sum())
