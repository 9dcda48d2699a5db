"""How far apart two sounds are, by their spectrograms.

Samples cannot be compared: the least change in a pitch moves every later pulse of WORLD's.
"""

import math
from pathlib import Path

import numpy as np
import soundfile

from oarlock.worker import Array

from .. import audio
from ..aligners import cepstra, warping
from ..data.features import mel_extractor
from ..model.scoring import distortion_db
from ..speech.settings import AudioSettings

_FLOOR = -4.0  # of a log-mel value: just above the rounding noise of 16 bits
_ROUNDED_FRAMES = 2


def between_sounds(one: Path, other: Path, settings: AudioSettings) -> float:
    """The mean difference in decibels between two files that should sound the same."""
    sounds = [soundfile.read(file, dtype="float32")[0] for file in (one, other)]
    gap = abs(len(sounds[0]) - len(sounds[1]))
    if gap > _ROUNDED_FRAMES * settings.n_shift:
        return math.inf
    mels = [_log_mel(sound, settings) for sound in sounds]
    if gap:  # two runtimes may round a phone of 4.5 frames either way, which shifts all the rest
        mels = [np.log10((100.0**mel).mean(axis=0)) / 2 for mel in mels]
    return float(20 * np.abs(mels[0] - mels[1]).mean())


def to_recording(spoken: Path, recording: Path, settings: AudioSettings) -> Array:
    """The mel-cepstral distortion of each frame of speech in the recording, after time warping.

    There is none if the spoken text takes over twice as long.
    """
    said = _log_mel(soundfile.read(spoken, dtype="float32")[0], settings)
    heard = _log_mel(audio.read_at(recording, settings.fs), settings)
    if not warping.is_possible(len(heard), len(said)):
        return np.empty(0)
    real, made = (cepstra.features(cepstra.of(mel), cepstra.loudness(mel)) for mel in (heard, said))
    loudness = cepstra.loudness(heard)
    (warp,) = warping.warp([warping.Pair(real, made, word_starts=np.arange(len(said)))], loudness)
    counted = cepstra.is_speech(loudness) & (warp.path != warping.PAUSE)
    return distortion_db(heard[counted], said[warp.path[counted]])


def _log_mel(samples: Array, settings: AudioSettings) -> Array:
    return np.asarray(mel_extractor(settings).get_log_mel_fbank(samples).clip(min=_FLOOR))
