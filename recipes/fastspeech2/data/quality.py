"""Explain a bad voice before it is trained."""

import statistics
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import numpy as np
import pyworld

from oarlock.worker import Array, Example, Finding, warning

from .. import audio
from ..speech.settings import AudioSettings
from .clip import Clip

_NARROW_DB = -33.0
_CLIPPED_SHARE = 0.001
_LEAST_SPEECH_SHARE, _LONG_SILENCE_SECONDS = 0.35, 3.0
_UNEVEN_DB = 10.0
# Dry studio speech falls by over 16 dB, and by under 13 in a room that rings for 0.4 s.
_LEAST_SIGNAL_TO_NOISE_DB, _LEAST_FALL_DB = 26.0, 13.0
_NOISY_SHARE = 0.25  # one short clip may have no quiet moment, so a voice is judged as a whole
_LEAST_SECONDS = 60.0
_PITCH_CLIPS, _PITCH_RATE, _LOWEST_HZ, _HIGHEST_HZ = 12, 16000, 45.0, 900.0
_UNHEARD_SHARE = 0.2
_FAR_DEVIATIONS = 3.0


def by_voice(examples: Iterable[Example[Clip]]) -> dict[str, list[Example[Clip]]]:
    voices = defaultdict(list)
    for example in examples:
        voices[example.item.voice].append(example)
    return voices


def of_clips(examples: Sequence[Example[Clip]]) -> Iterator[Finding]:
    for voice, own in by_voice(examples).items():
        yield from _of_room(voice, [one.item for one in own])
        usual = statistics.median(one.item.sound.loudness_db for one in own)
        for example in own:
            for code, message, fix in _faults(example.item, usual):
                yield warning(code, message, fix, example.item.recording)


def of_repeats(examples: Sequence[Example[Clip]]) -> Iterator[Finding]:
    firsts: dict[str, Example[Clip]] = {}
    for example in examples:
        first = firsts.setdefault(example.item.heard, example)
        if (first.item.text, first.item.voice) != (example.item.text, example.item.voice):
            message = f"{example.name} is the recording {first.name} with another text or voice"
            fix = "Remove the one that is wrong."
            yield warning("conflicting-labels", message, fix, example.file, example.line)


def of_amount(trained: Sequence[Example[Clip]]) -> Iterator[Finding]:
    for voice, own in by_voice(trained).items():
        seconds = sum(one.item.sound.speech_seconds for one in own)
        if seconds < _LEAST_SECONDS:
            message = (
                f"{voice} has {seconds:.0f} s of speech\n"
                "Many sounds will never occur in it, and the model will overfit early."
            )
            yield warning("little-speech", message, "Record five minutes or more.")


def of_pitch(
    trained: Sequence[Example[Clip]], settings: AudioSettings, base_pitch: Array | None
) -> Iterator[Finding]:
    """`base_pitch` is the mean and deviation of the log pitch that the base was trained on."""
    for voice, own in by_voice(trained).items():
        chosen = sorted(own, key=lambda one: one.digest)[:_PITCH_CLIPS]
        hertz = np.concatenate([_pitches(one.item) for one in chosen])
        if not len(hertz):
            continue
        usual = f"{voice} speaks at about {np.median(hertz):.0f} Hz"
        unheard = np.mean((hertz < settings.f0min) | (hertz > settings.f0max))
        if unheard > _UNHEARD_SHARE:
            message = (
                f"{usual}, and {unheard:.0%} of that lies outside the base's "
                f"{settings.f0min:g} to {settings.f0max:g} Hz\n"
                "Pitch is misread there, which makes a voice rough or buzzing."
            )
            fix = "Widen f0min and f0max in a copy of the base's default.yaml."
            yield warning("pitch-range", message, fix)
        elif base_pitch is not None:
            mean, deviation = base_pitch.ravel()
            if abs(np.log(np.median(hertz)) - mean) > _FAR_DEVIATIONS * deviation:
                message = (
                    f"{usual}, and the base has heard little but {np.exp(mean):.0f} Hz\n"
                    "The voice will need more speech and more steps to sound clean."
                )
                yield warning("pitch-range", message, "A base with many speakers starts closer.")


def _of_room(voice: str, clips: Sequence[Clip]) -> Iterator[Finding]:
    noisy = [one for one in clips if one.sound.signal_to_noise_db < _LEAST_SIGNAL_TO_NOISE_DB]
    if len(noisy) > _NOISY_SHARE * len(clips):
        usual = statistics.median(one.sound.signal_to_noise_db for one in noisy)
        message = (
            f"in {len(noisy)} of {voice}'s {len(clips)} clips, the speech is only about "
            f"{usual:.0f} dB above the noise\nThe voice will learn the noise, and hiss or hum."
        )
        fix = "Record nearer to the microphone, away from fans and traffic. Aim for 35 dB."
        yield warning("noisy", message, fix, _whole(noisy[0]))
    # Noise also fills the gaps, and is not to be taken for echo.
    limits = (min(_LEAST_FALL_DB, one.sound.signal_to_noise_db / 2 - 1) for one in clips)
    ringing = [one for one, limit in zip(clips, limits, strict=True) if one.sound.fall_db < limit]
    if 2 * len(ringing) > len(clips):
        message = (
            f"in {len(ringing)} of {voice}'s {len(clips)} clips, the room echoes after each "
            "sound\nThe voice will be blurred and distant."
        )
        fix = "Record nearer to the microphone, in a room with curtains, a bed or a carpet."
        yield warning("echo", message, fix, _whole(ringing[0]))


def _whole(clip: Clip) -> Path:
    return clip.origin.recording if clip.origin else clip.recording


def _faults(clip: Clip, usual_db: float) -> Iterator[tuple[str, str, str]]:
    sound = clip.sound
    if sound.upper_band_db < _NARROW_DB:
        message = (
            "the clip has almost no sound above about 4 kHz, like a telephone call\n"
            "The voice will be muffled or buzz. Raising a clip's rate afterwards does not help."
        )
        yield "narrow-band", message, "Record at 24 kHz or more, and not over Bluetooth."
    if sound.clipped_share > _CLIPPED_SHARE:
        message = f"{sound.clipped_share:.1%} of the speech is clipped\nThe voice will crackle."
        yield "clipping", message, "Record it again with less gain."
    silence = clip.seconds - sound.speech_seconds
    if (
        sound.speech_seconds < _LEAST_SPEECH_SHARE * clip.seconds
        and silence > _LONG_SILENCE_SECONDS
    ):
        message = f"{silence:.0f} of the clip's {clip.seconds:.0f} s are silent"
        yield "much-silence", message, "Check that it holds the whole text, and cut long gaps."
    if abs(difference := sound.loudness_db - usual_db) > _UNEVEN_DB:
        message = (
            f"the clip is {abs(difference):.0f} dB {'louder' if difference > 0 else 'quieter'} "
            "than its voice's usual level\nThe voice's loudness will jump about."
        )
        yield "uneven-loudness", message, "Bring the clips to one level, or record it again."


def _pitches(clip: Clip) -> Array:
    samples = audio.read_at(clip.recording, _PITCH_RATE).astype(np.float64)
    hertz, _ = pyworld.dio(samples, _PITCH_RATE, _LOWEST_HZ, _HIGHEST_HZ, frame_period=20.0)
    return np.asarray(hertz[hertz > 0])
