"""Speak with the espeak-ng library, which unlike its command also says when each sound begins."""

import ctypes
import ctypes.util
from dataclasses import dataclass, field
from functools import cache
from typing import Any

import numpy as np

RATE = 22050

_SYNCHRONOUS, _WITH_PHONEMES, _UTF8, _WORDS_A_MINUTE = 2, 1, 1, 1
_WORD, _PHONEME = 1, 7


class _Event(ctypes.Structure):
    _fields_ = [
        *((name, ctypes.c_int) for name in ("type", "id", "position", "length", "ms", "sample")),
        ("user", ctypes.c_void_p),
        ("name", ctypes.c_char * 8),
    ]


_Callback = ctypes.CFUNCTYPE(
    ctypes.c_int, ctypes.POINTER(ctypes.c_short), ctypes.c_int, ctypes.POINTER(_Event)
)


@dataclass
class Speech:
    samples: Any = field(default_factory=lambda: np.zeros(0))
    # For each word, its sounds with their starts in seconds. A pause's name begins with "_".
    words: list[list[tuple[str, float]]] = field(default_factory=list)


def speak(text: str, voice: str, words_a_minute: int) -> Speech:
    library, speech = _library(), Speech()

    def receive(samples: Any, count: int, events: Any) -> int:
        speech.samples = np.append(speech.samples, np.array(samples[:count]) / 32768)
        for event in events:
            if not event.type:
                break
            if event.type == _WORD:
                speech.words.append([])
            elif event.type == _PHONEME and speech.words:
                speech.words[-1].append((event.name.decode("latin1"), event.ms / 1000))
        return 0

    callback, encoded = _Callback(receive), text.encode()
    library.espeak_SetSynthCallback(callback)
    if library.espeak_SetVoiceByName(voice.encode()):
        raise ValueError(f"espeak-ng has no voice {voice}")
    library.espeak_SetParameter(_WORDS_A_MINUTE, words_a_minute, 0)
    library.espeak_Synth(encoded, len(encoded) + 1, 0, 1, 0, _UTF8, None, None)
    speech.words = [word for word in speech.words if any(name[0] != "_" for name, _ in word)]
    return speech


@cache
def _library() -> ctypes.CDLL:
    library = ctypes.CDLL(ctypes.util.find_library("espeak-ng"))
    library.espeak_Initialize(_SYNCHRONOUS, 0, None, _WITH_PHONEMES)
    return library
