"""Make sound of a mel spectrogram with no vocoder."""

from functools import cache

import numpy as np

from .settings import Array, AudioSettings

ITERATIONS = 60


def sound(log_mel: Array, settings: AudioSettings) -> Array:
    import librosa  # only the export of a voice without a vocoder installs it

    mel = 10.0**log_mel.T
    shortfall = max(0, settings.n_fft // settings.n_shift + 2 - mel.shape[1])
    magnitudes = np.maximum(_inverse_filters(settings) @ np.pad(mel, ((0, 0), (0, shortfall))), 0)
    samples = librosa.griffinlim(
        magnitudes,
        n_iter=ITERATIONS,
        hop_length=settings.n_shift,
        win_length=settings.win_length,
        n_fft=settings.n_fft,
        window=settings.window,
        random_state=0,
    )
    return np.asarray(samples, np.float32)


def filters(settings: AudioSettings) -> Array:
    """The same mel filters as PaddleSpeech's extractor has."""
    import librosa

    band = {"fmin": settings.fmin or 0, "fmax": settings.fmax or settings.fs / 2}
    sizes = {"n_fft": settings.n_fft, "n_mels": settings.n_mels}
    return np.asarray(librosa.filters.mel(sr=settings.fs, **sizes, **band))


@cache
def _inverse_filters(settings: AudioSettings) -> Array:
    return np.linalg.pinv(filters(settings))
