"""WORLD's parameters of speech: pitch, voicing, spectral envelope and aperiodicity."""

from pathlib import Path

import numpy as np
import pyworld

from oarlock.worker import Computed, Entry

from ..speech.settings import AudioSettings
from ..speech.world import STEPS_A_FRAME, fft_size, step_ms
from .features import aligned_samples

LOWEST_RATE = 16000  # below it, WORLD measures no aperiodicity
CEPSTRA = 60

# The columns of a step. The bands of aperiodicity, in dB, are more at a higher sampling rate.
LOG_F0, VOICING, ENVELOPE, APERIODICITY = 0, 1, slice(2, 2 + CEPSTRA), slice(2 + CEPSTRA, None)


def columns(settings: AudioSettings) -> int:
    return int(2 + CEPSTRA + pyworld.get_num_aperiodicities(settings.fs))


def analyse(recording: Path, alignment: Entry, settings: AudioSettings) -> Computed:
    """`steps`, with the same span as the clip's mel spectrogram."""
    trimmed, durations = aligned_samples(recording, alignment, settings)
    samples, rate, size = trimmed.astype(np.float64), settings.fs, fft_size(settings)
    rough, times = pyworld.dio(
        samples, rate, settings.f0min, settings.f0max, frame_period=step_ms(settings)
    )
    found = pyworld.stonemask(samples, rough, times, rate)
    voiced = found > 0
    # A pitch without gaps is easier to learn, and keeps the envelope smooth where voicing ends.
    known = (times[voiced], np.log(found[voiced])) if voiced.any() else ([0], [np.log(100)])
    f0 = np.exp(np.interp(times, *known))
    envelope = pyworld.cheaptrick(samples, f0, times, rate, fft_size=size)
    aperiodicity = pyworld.d4c(samples, f0, times, rate, threshold=0.0, fft_size=size)
    steps = np.column_stack(
        [
            np.log(f0),
            np.where(voiced, 1, -1),
            pyworld.code_spectral_envelope(envelope, rate, CEPSTRA),
            pyworld.code_aperiodicity(aperiodicity, rate),
        ]
    )
    return Computed({}, {"steps": steps[: STEPS_A_FRAME * durations.sum()].astype(np.float32)})
