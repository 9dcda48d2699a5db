"""How close a model comes to held-out clips."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from scipy.fft import dct

from oarlock.worker import Array, Mean, Scores

from ..data.clip import Clip
from ..text.phones import PAUSES
from ..upstream import LONGEST_PHONE_FRAMES
from .teacher_forcing import TERMS
from .voices import VOCODER_TERM, Voices

_CEPSTRA = slice(1, 25)  # the first is the loudness
_CENTS_A_NEPER = 1200 / np.log(2)


def scores(model: Any, voices: Voices, clips: Sequence[Clip]) -> Scores:
    """Clip by clip, so that padding and the batch size have no say."""
    means: dict[str, list[Mean]] = defaultdict(list)
    for clip in clips:
        for name, mean, count in _means(model, voices, clip):
            means[name].append(Mean(mean, count))
    found = Scores(means)
    if len(voices.bundle.voices) > 1:
        for voice, count in Counter(clip.voice for clip in clips).items():
            own = [m for m, clip in zip(means["mel_l1"], clips, strict=True) if clip.voice == voice]
            found |= Scores({f"mel_l1/{voice}": own}, {f"{voice}/count": count})
    return found


def distortion_db(one: Array, other: Array) -> Array:
    """The mel-cepstral distortion of each frame of two log10 mel spectrograms."""
    cepstra = dct(one - other, norm="ortho")[:, _CEPSTRA]
    return np.asarray(20 * np.sqrt((cepstra**2).sum(axis=1) / one.shape[1]))


def _means(model: Any, voices: Voices, clip: Clip) -> Iterator[tuple[str, float, int]]:
    (terms, batch, output), bundle = voices.forward(model, [clip]), voices.bundle
    frames, phones = clip.entry.facts["frames"], clip.entry.facts["phones"]
    yield "mel_l1", float((output.mel - batch.speech).abs().mean()), frames
    for term in TERMS[1:]:
        yield term, float(terms[term]), len(phones)
    if VOCODER_TERM in terms:
        yield VOCODER_TERM, float(terms[VOCODER_TERM]), frames
    ours, theirs = (bundle.log_mel(one.numpy()[0]) for one in (output.mel, batch.speech))
    yield "mcd_db", float(distortion_db(ours, theirs).mean()), frames
    spoken = np.array([phone not in PAUSES for phone in phones])
    pitch = (output.pitch - batch.pitch).numpy().ravel() * bundle.statistics["pitch"][1]
    yield "pitch_error_cents", float(np.abs(pitch[spoken]).mean() * _CENTS_A_NEPER), spoken.sum()
    predicted = np.expm1(np.clip(output.log_durations.numpy(), 0, np.log1p(LONGEST_PHONE_FRAMES)))
    misses = np.abs(predicted.round() - batch.durations).ravel()[spoken]
    milliseconds = 1000 * bundle.audio.n_shift / bundle.audio.fs
    yield "duration_error_ms", float(misses.mean() * milliseconds), spoken.sum()
