"""Compare Mandarin texts by their sound, since a recogniser writes other characters for it."""

import re
from functools import cache
from itertools import pairwise

from ...text import chinese_numbers, segments, upstream

_CHARACTERS = re.compile(f"[{segments.HAN}]+")
_INITIAL = re.compile("[^aeiouv]*")
_MERGED = {"zh": "z", "ch": "c", "sh": "s", "n": "l", "r": "l", "f": "h"}  # as many accents do
_WINDOW, _LEAST_LIKENESS = 5, 0.6  # of any so many syllables in a row


def of(text: str) -> list[str]:
    """Pinyin without tones, and any English word as it is. Raises `BadInput`."""
    from pypinyin import lazy_pinyin

    found = []
    for kind, part in segments.split(text):
        if kind == "chinese" or not any(map(str.isalpha, part)):
            has_digits = any(map(str.isdigit, part))
            spelled = (
                upstream.chinese_numbers(chinese_numbers.corrected(part)) if has_digits else part
            )
            found += [one for run in _CHARACTERS.findall(spelled) for one in lazy_pinyin(run)]
        else:
            found += re.findall("[a-z]+", part.lower())
    return found


def likeness(heard: list[str], written: list[str]) -> float | None:
    """None if some of them are too unlike to be the recogniser's own errors."""
    scores = [_likeness(*pair) for pair in zip(heard, written, strict=True)]
    size = min(_WINDOW, len(scores))
    worst = min(sum(scores[at : at + size]) / size for at in range(len(scores) - size + 1))
    is_other_word = any(one == following == 0 for one, following in pairwise(scores))
    return None if is_other_word or worst < _LEAST_LIKENESS else sum(scores) / len(scores)


def _likeness(one: str, other: str) -> float:
    return sum(ours == theirs for ours, theirs in zip(_parts(one), _parts(other), strict=True)) / 2


@cache
def _parts(syllable: str) -> tuple[str, str]:
    final = _INITIAL.sub("", syllable, count=1)
    initial = syllable.removesuffix(final)
    return _MERGED.get(initial, initial), final.removesuffix("g").replace("v", "u")
