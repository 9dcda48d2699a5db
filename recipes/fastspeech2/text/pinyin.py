"""Toned pinyin, with its tones as digits or as marks."""

import re
import unicodedata

from .. import upstream

NEUTRAL = "5"

_MARKS = {"\u0304": "1", "\u0301": "2", "\u030c": "3", "\u0300": "4"}
_OTHER_SPELLINGS = {"n": "en", "ng": "en", "m": "en", "nue": "nve", "lue": "lve"}
_LONGEST_SYLLABLE = len("zhuangr")
_LONGEST_WORD = 60


def phones_of(syllable: str) -> list[str] | None:
    """For "hao3". One without a digit has the neutral tone, which is how pypinyin writes it."""
    match = re.fullmatch(r"([a-z]+)([0-5]?)", syllable.lower().replace("ü", "v").replace("u:", "v"))
    if not match:
        return None
    letters = re.sub(r"(?<=^[jqxy])v", "u", match[1])
    found = upstream.pinyin_syllables().get(_OTHER_SPELLINGS.get(letters, letters))
    return found and [*found[:-1], found[-1] + (match[2].strip("0") or NEUTRAL)]


def has_mark(word: str) -> bool:
    return any(one in _MARKS for one in unicodedata.normalize("NFD", word))


def numbered(word: str) -> list[str] | None:
    """The syllables of "nǐhǎo" as ni3 and hao3, or None if it is not pinyin."""
    letters: list[str] = []
    tones: dict[int, str] = {}
    for character in unicodedata.normalize("NFD", word.lower()).replace("u\u0308", "v"):
        if character in _MARKS:
            tones[len(letters) - 1] = _MARKS[character]
        else:
            letters.append(character)
    if len(letters) > _LONGEST_WORD:
        return None
    # From the end: the best way to cut what follows each position.
    rests: dict[int, list[str]] = {len(letters): []}
    for start in reversed(range(len(letters))):
        if start and letters[start] in "aeo":  # such a syllable would have an apostrophe before it
            continue
        for end in range(start + _LONGEST_SYLLABLE, start, -1):
            own = [tones[at] for at in range(start, end) if at in tones]
            syllable = "".join(letters[start:end])
            if end in rests and len(own) < 2 and syllable in upstream.pinyin_syllables():
                rests[start] = [syllable + (own[0] if own else NEUTRAL), *rests[end]]
                break
    return rests.get(0)
