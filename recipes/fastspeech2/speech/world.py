"""Make sound of WORLD's parameters. Only the export of a voice that has them installs pyworld."""

import warnings

import numpy as np

from .settings import Array, AudioSettings

STEPS_A_FRAME = 2  # a mel frame is too long for the burst of a stop

warnings.filterwarnings("ignore", "pkg_resources is deprecated", module="pyworld")


def step_ms(settings: AudioSettings) -> float:
    return 1000 * settings.n_shift / settings.fs / STEPS_A_FRAME


def fft_size(settings: AudioSettings) -> int:
    import pyworld

    return int(pyworld.get_cheaptrick_fft_size(settings.fs, settings.f0min))


def synthesise(
    f0: Array, voicing: Array, envelope: Array, aperiodicity: Array, settings: AudioSettings
) -> Array:
    import pyworld

    rate, size = settings.fs, fft_size(settings)
    samples = pyworld.synthesize(
        np.where(voicing > 0, f0, 0).astype(np.float64),
        pyworld.decode_spectral_envelope(np.ascontiguousarray(envelope, np.float64), rate, size),
        pyworld.decode_aperiodicity(np.ascontiguousarray(aperiodicity, np.float64), rate, size),
        rate,
        step_ms(settings),
    )
    return np.asarray(samples, np.float32)
