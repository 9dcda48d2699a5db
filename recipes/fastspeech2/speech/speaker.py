"""Speak sentences: phones to a mel spectrogram, and on to sound."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from ..text import script
from ..text.lexicon import Lexicon
from ..text.phones import PhoneSet
from . import griffin_lim, world
from .settings import Array, AudioSettings

MARGIN_SECONDS = 0.15

ACOUSTIC, WORLD, VOCODER = "fastspeech2", "world", "vocoder"  # the networks' names

# Takes a network's inputs by their names, and gives its outputs in their order.
Network = Callable[[dict[str, Array]], Sequence[Array]]


@dataclass(frozen=True)
class SpeechModel:
    """With neither `world` nor `vocoder`, Griffin-Lim makes the sound."""

    audio: AudioSettings
    phone_set: PhoneSet
    lexicon: Lexicon
    voices: dict[str, int | None]  # those that it was tuned on, with their speaker ids
    speakers: list[str]  # by id, with the base's own
    acoustic: Network
    world: Network | None = None
    vocoder: Network | None = None
    takes_noise: bool = False  # Parallel WaveGAN does


@dataclass(frozen=True)
class Speaker:
    model: SpeechModel
    row: int | None
    speed: float = 1.0  # 2 is twice as fast
    pitch: float = 1.0  # 2 is an octave higher

    def sentences(self, text: str) -> Iterator[list[str]]:
        """Raises `BadInput` at once, for a fault anywhere in the text."""
        return script.sentences(script.of(text, self.model.lexicon, self.model.phone_set))

    def say(self, sentences: Iterable[list[str]]) -> Iterator[Array]:
        """One sentence's sound at a time, so that memory does not grow with the text."""
        for phones in sentences:
            samples = self._sound(self.mel(self.model.phone_set.ids(phones)))
            yield np.pad(samples, round(MARGIN_SECONDS * self.model.audio.fs))

    def mel(self, ids: list[int]) -> Array:
        given: dict[str, Array] = {
            "phone_ids": np.array(ids, np.int64),
            "speed": np.array([self.speed], np.float32),
            # WORLD takes a pitch as it is, which is more exact than asking the network for one.
            "pitch": np.array([1 if self.model.world else self.pitch], np.float32),
        }
        if self.row is not None:
            given["speaker_id"] = np.array([self.row], np.int64)
        return self.model.acoustic(given)[0]

    def _sound(self, mel: Array) -> Array:
        model, given = self.model, {"log_mel": mel}
        if model.world:
            f0, voicing, envelope, aperiodicity = model.world(given)
            return world.synthesise(self.pitch * f0, voicing, envelope, aperiodicity, model.audio)
        if not model.vocoder:
            return griffin_lim.sound(mel, model.audio)
        if model.takes_noise:
            given["noise"] = noise(len(mel) * model.audio.n_shift)
        return model.vocoder(given)[0]


def noise(samples: int) -> Array:
    """RandomState, unlike `default_rng`, draws the same in every version of NumPy."""
    return np.random.RandomState(0).standard_normal(samples).astype(np.float32)
