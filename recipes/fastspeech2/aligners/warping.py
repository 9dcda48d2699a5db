"""Dynamic time warping of a recording onto a synthesis of its text, with room for pauses.

The settings were chosen on 80 clips of CMU ARCTIC's bdl. Adapting the features to the path, and
synthesising again with the durations found, gained nothing there.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.fft import dct
from scipy.spatial.distance import cdist

from oarlock.worker import Array

PAUSE = -1

_CEPSTRA = 13
_SLOPE_WEIGHT = 0.7
# Shifts of the spectrum, as shares of its bands: about -20% to +25% in vocal tract length.
_SHIFTS = (0.0, -0.035, 0.035, -0.07, 0.07)
_LINEAR_BANDS = 0.3  # the share of the mel bands below 1 kHz, where a shift fades out
# Costs, where the distance between two frames at random is 1.
_OFF_PACE, _PAUSE_START, _SILENT_FRAME, _LOUDEST_AS_PAUSE = 0.1, 1.5, 0.25, 3.0
_STAY, _STEP, _SKIP, _FROM_PAUSE = range(4)


@dataclass(frozen=True)
class Warp:
    path: Array  # for each frame of the recording, its frame of the synthesis or PAUSE
    # Its cost against that of the synthesis played backwards: near 1 if the text is wrong.
    relative_cost: float


def loudness(log_mel: Array) -> Array:
    """For each frame: 0 at the noise floor, and 1 at the level of loud speech."""
    level = 20 * np.log10((10.0**log_mel).mean(axis=1))
    floor, loud = np.percentile(level, [2.5, 95])
    floor = np.clip(floor, loud - 55, loud - 30)  # a clip may have no silence, or digital zeros
    return np.asarray((level - floor) / (loud - floor))


def is_speech(log_mel: Array) -> Array:
    return loudness(log_mel) > 0.25


def warp(recording: Array, synthesis: Array, word_starts: Sequence[int]) -> Warp | None:
    """Both are log mel spectrograms. None if the recording is too short for the synthesis."""
    speech, starts = is_speech(recording), np.asarray(word_starts)
    as_pause = _SILENT_FRAME + _LOUDEST_AS_PAUSE * np.clip(loudness(recording) - 0.2, 0, 1)

    def attempt(ours: Array, theirs: Array) -> tuple[float, Array]:
        distances = cdist(ours, theirs)
        return _cheapest_path(distances / (distances[speech].mean() or 1.0), as_pause, starts)

    target = _features(synthesis, is_speech(synthesis))
    candidates = [_features(_shifted(recording, shift), speech) for shift in _SHIFTS]
    results = [attempt(one, target) for one in candidates]
    best = int(np.argmin([cost for cost, _ in results]))
    cost, path = results[best]
    if not np.isfinite(cost):
        return None
    backwards = _features(synthesis[::-1], is_speech(synthesis)[::-1])
    chance, chance_path = attempt(candidates[best], backwards)
    # Silence fits any text, so a long one must not dilute the comparison.
    silence = as_pause[(path == PAUSE) & (chance_path == PAUSE) & ~speech].sum()
    return Warp(path, float((cost - silence) / (chance - silence)))


def _shifted(log_mel: Array, shift: float) -> Array:
    bands = np.arange(log_mel.shape[1])
    fade = np.minimum(1.0, (bands + 2) / (_LINEAR_BANDS * len(bands) + 2))
    sources = bands + shift * len(bands) * fade
    return np.asarray(
        log_mel @ np.stack([np.interp(sources, bands, row) for row in np.eye(len(bands))])
    )


def _features(log_mel: Array, speech: Array) -> Array:
    """Cepstra and their slopes, with the speaker's and the microphone's average taken out."""
    cepstra = dct(log_mel, norm="ortho")[:, :_CEPSTRA]
    cepstra -= cepstra[speech].mean(axis=0)
    # Full whitening would give the high cepstra, which are mostly the speaker's, too much say.
    cepstra /= np.sqrt(cepstra[speech].std(axis=0) + 1e-6)
    slopes = np.gradient(cepstra, axis=0)
    return np.hstack([_unit(cepstra, speech), _SLOPE_WEIGHT * _unit(slopes, speech)])


def _unit(values: Array, speech: Array) -> Array:
    return np.asarray(values / (np.sqrt((values[speech] ** 2).mean()) + 1e-6))


def _cheapest_path(distances: Array, as_pause: Array, starts: Array) -> tuple[float, Array]:
    """Viterbi. Gap n is the pause before word n, and the last gap follows the last word."""
    frames, length = distances.shape
    ends = np.append(starts[1:], length) - 1
    entry = np.append(np.full(len(starts) - 1, _PAUSE_START), 0.0)
    speaking, pausing = np.full(length, np.inf), np.append(0.0, np.full(len(starts), np.inf))
    choices = np.full((4, length), np.inf)
    moves = np.empty((frames, length), np.int8)
    began = np.zeros((frames, len(pausing)), bool)
    for frame in range(frames):
        choices[_STAY] = speaking + _OFF_PACE
        choices[_STEP, 1:] = speaking[:-1]
        choices[_SKIP, 2:] = speaking[:-2] + _OFF_PACE
        choices[_FROM_PAUSE, starts] = pausing[:-1]
        entering = speaking[ends] + entry
        began[frame, 1:] = entering < pausing[1:]
        pausing[1:] = np.minimum(entering, pausing[1:])
        pausing += as_pause[frame]
        moves[frame] = choices.argmin(axis=0)
        speaking = choices.min(axis=0) + distances[frame]
    cost, path = float(min(speaking[-1], pausing[-1])), np.full(frames, PAUSE)
    position, gap = length - 1, len(starts) if pausing[-1] <= speaking[-1] else None
    for frame in reversed(range(frames if np.isfinite(cost) else 0)):
        if gap is None:
            path[frame], move = position, int(moves[frame, position])
            gap = int(np.searchsorted(starts, position)) if move == _FROM_PAUSE else None
            position -= move
        elif began[frame, gap]:
            position, gap = int(ends[gap - 1]), None
    return cost, path
