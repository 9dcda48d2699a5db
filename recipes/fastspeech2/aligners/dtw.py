"""Align in any language that the base speaks: it says the text, and the two are warped together.

These are the steps that the cache stores. The settings of all the modules behind them were chosen
on AISHELL-1's speaker S0150.
"""

from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, fields
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import paddle

from oarlock.worker import Array, Computed, Entry, Keyed, Tensors, json_sha256

from .. import audio
from ..data import features
from ..model.bundle import Bundle
from ..speech.settings import AudioSettings
from ..text.phones import SILENCE, bare
from . import cepstra, speaker_model, warping
from .result import aligned, misaligned
from .utterance import Synthesis, Utterance

_SHORTEST_PHONE = 2  # frames; the path may skip one, but then no whole phone
_QUIET_SPEECH = 1.08  # closures and soft sounds are speech too
# Shifts of the spectrum, as shares of its bands: about -30% to +40% in vocal tract length.
_SHIFTS = (0.0, -0.035, 0.035, -0.07, 0.07, -0.105, 0.105)


@dataclass(frozen=True)
class Reference:
    """The base, as the voice that recordings are compared with."""

    model: Any
    bundle: Bundle
    speaker: int | None

    @cached_property
    def sounds(self) -> list[str]:
        return sorted(set(map(bare, self.bundle.phones)))

    def say(self, words: Sequence[Sequence[str]], frames: float | None = None) -> Synthesis:
        """In about that many frames, or else at its own pace."""
        numbers = self.bundle.phone_set.ids(phone for word in words for phone in word)
        ids = paddle.to_tensor(numbers, "int64")
        speaker = None if self.speaker is None else paddle.to_tensor([self.speaker])
        self.model.eval()
        with paddle.no_grad():
            own = self.model.inference(ids, spk_id=speaker)[1].numpy()
            wanted = own if frames is None else own * frames / own.sum()
            durations = np.maximum(np.round(wanted), _SHORTEST_PHONE).astype(np.int64)
            forced = {"durations": paddle.to_tensor(durations), "use_teacher_forcing": True}
            normalised = self.model.inference(ids, spk_id=speaker, **forced)[0].numpy()
        log_mel = self.bundle.log_mel(normalised)
        return Synthesis(
            cepstra.of(log_mel),
            cepstra.loudness(log_mel),
            durations,
            np.array([self.sounds.index(bare(self.bundle.phones[one])) for one in numbers]),
            np.cumsum([0, *map(len, words[:-1])]),
        )


@dataclass(frozen=True)
class Stored:
    """An utterance in the cache."""

    clip: Entry  # from `read`
    decoy: Entry  # from `say`

    def load(self) -> Utterance:
        arrays, text = self.clip.arrays(), json_sha256(self.clip.facts["phones"])
        said, decoy = _synthesis(arrays), _synthesis(self.decoy.arrays())
        return Utterance(arrays["heard"], arrays["heard_loudness"], said, decoy, text)


def say(words: list[list[str]], reference: Keyed[Reference]) -> Computed:
    return Computed({}, asdict(reference.value.say(words)))


def read(recording: Path, words: list[list[str]], reference: Keyed[Reference]) -> Computed:
    """The recording's features, and the base's synthesis of its text at the same pace."""
    settings = reference.value.bundle.audio
    samples = audio.read_at(recording, settings.fs)
    padded = np.pad(samples, (0, max(0, settings.n_fft - len(samples))))
    log_mel = features.mel_extractor(settings).get_log_mel_fbank(padded)
    phones, loudness = [phone for word in words for phone in word], cepstra.loudness(log_mel)
    if len(phones) >= len(log_mel):
        raise misaligned()
    said = reference.value.say(words, _QUIET_SPEECH * cepstra.is_speech(loudness).sum())
    if not warping.is_possible(len(log_mel), len(said.cepstra)):
        raise misaligned()
    heard = nearest_features(log_mel, said)
    return Computed(
        {"phones": phones, "seconds": len(samples) / settings.fs},
        {**asdict(said), "heard": heard, "heard_loudness": loudness},
    )


def nearest_features(log_mel: Array, said: Synthesis) -> Array:
    """The recording's features at the vocal tract length that is most like the base's."""
    loudness, target = cepstra.loudness(log_mel), said.features
    candidates = [cepstra.features(cepstra.of(log_mel, shift), loudness) for shift in _SHIFTS]
    pairs = [warping.Pair(heard, target, said.word_starts) for heard in candidates]
    return candidates[np.argmin([one.costs.sum() for one in warping.warp(pairs, loudness)])]


def adapt(clips: list[Stored], sounds: int, pulse: Keyed[Callable[[], None]]) -> Computed:
    arrays = asdict(speaker_model.fit([one.load() for one in clips], sounds, pulse.value))
    return Computed({"folds": arrays.pop("folds")}, arrays)


def align(clip: Stored, speaker: Entry, settings: AudioSettings) -> Computed:
    """`speaker` is from `adapt`."""
    utterance, phones = clip.load(), clip.clip.facts["phones"]
    model = speaker_model.SpeakerModel(speaker.facts["folds"], **speaker.arrays())
    path, confidence = model.judge(utterance)
    durations = utterance.said.durations
    owners = np.append(np.repeat(np.arange(len(phones)), durations), warping.PAUSE)[path]
    firsts = np.flatnonzero(np.diff(owners, prepend=warping.PAUSE - 1))
    names = [
        SILENCE if owners[first] == warping.PAUSE else phones[owners[first]] for first in firsts
    ]
    # A frame is centred on its time, so a boundary lies half a frame before one.
    seconds = (np.append(firsts, len(owners)) - 0.5) * settings.n_shift / settings.fs
    return aligned(names, np.clip(seconds, 0, clip.clip.facts["seconds"]), confidence)


def _synthesis(arrays: Tensors) -> Synthesis:
    return Synthesis(**{one.name: arrays[one.name] for one in fields(Synthesis)})
