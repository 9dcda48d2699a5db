"""Texts that are known to be wrong, to show how well any text at all would fit a recording."""

from collections import Counter
from collections.abc import Sequence
from contextlib import suppress

import numpy as np

from ..text.faults import BadInput
from ..text.phones import ENGLISH, MANDARIN, PhoneSet, language_of
from .utterance import Synthesis

_COUNT = 6
# Everyday sentences, as phones, so that no lexicon or front end changes them.
_TEXTS = {
    # 周末我们打算坐火车去北方看一位老朋友，他家门前的小河已经结冰了，
    # 孩子总是在那里玩到天黑才回来吃饭
    MANDARIN: (
        "zh ou1, m o4, uo3, m en5, d a3, s uan4, z uo4, h uo3, ch e1, q v4, b ei3, f ang1, k an4, "
        "i2, uei4, l ao3, p eng2, iou5, t a1, j ia1, m en2, q ian2, d e5, x iao3, h e2, i3, "
        "j ing1, j ie2, b ing1, l e5, h ai2, z ii5, z ong3, sh iii4, z ai4, n a4, l i3, uan2, "
        "d ao4, t ian1, h ei1, c ai2, h uei2, l ai2, ch iii1, f an4"
    ),
    # My neighbour keeps a few goats behind the village school, and every morning just before
    # sunrise she walks them down to a patch of thick grass.
    ENGLISH: (
        "M AY1, N EY1 B ER0, K IY1 P S, AH0, F Y UW1, G OW1 T S, B IH0 HH AY1 N D, DH AH0, "
        "V IH1 L AH0 JH, S K UW1 L, AH0 N D, EH1 V R IY0, M AO1 R N IH0 NG, JH AH1 S T, "
        "B IH0 F AO1 R, S AH1 N R AY2 Z, SH IY1, W AO1 K S, DH EH1 M, D AW1 N, T UW1, AH0, "
        "P AE1 CH, AH1 V, TH IH1 K, G R AE1 S"
    ),
}
_RANDOM_WORDS = 40


def words_like(words: Sequence[Sequence[str]], base: Sequence[str]) -> list[list[str]]:
    """The decoy text in the main language of `words`, or else the base's phones at random."""
    languages = Counter(language_of(phone) for word in words for phone in word)
    if text := _TEXTS.get(languages.most_common(1)[0][0] or ""):
        with suppress(BadInput):  # a user's own alignments may come with any set of phones
            PhoneSet(base).ids(text.replace(",", "").split())
            return [word.split() for word in text.split(",")]
    phones = [phone for phone in base if not phone.startswith("<")]
    picks = np.random.default_rng(0).integers(len(phones), size=(_RANDOM_WORDS, 2))
    return [[phones[pick] for pick in word] for word in picks]


def excerpts(decoy: Synthesis, like: Synthesis) -> list[Synthesis]:
    """Parts of the decoy, each with as many phones and frames as `like`."""
    starts = decoy.first_phones[np.arange(_COUNT) * len(decoy.first_phones) // _COUNT]
    return [_excerpt(decoy, start, len(like.sounds), len(like.cepstra)) for start in starts]


def _excerpt(decoy: Synthesis, start: int, phones: int, frames: int) -> Synthesis:
    chosen, bounds = (start + np.arange(phones)) % len(decoy.sounds), decoy.bounds
    own = np.concatenate([np.arange(bounds[phone], bounds[phone + 1]) for phone in chosen])
    # Each phone keeps one frame, and the others are shared out at the decoy's own rhythm.
    ends = np.cumsum(decoy.durations[chosen])
    new_ends = ends * (frames - phones) // ends[-1] + np.arange(1, phones + 1)
    times = np.interp(np.arange(frames) + 0.5, np.append(0, new_ends), np.append(0, ends)) - 0.5
    cepstra = [np.interp(times, np.arange(len(own)), column) for column in decoy.cepstra[own].T]
    return Synthesis(
        np.stack(cepstra, axis=1),
        np.interp(times, np.arange(len(own)), decoy.loudness[own]),
        np.diff(new_ends, prepend=0),
        decoy.sounds[chosen],
        np.flatnonzero(np.isin(chosen, decoy.first_phones)),
    )
