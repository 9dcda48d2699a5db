"""Toned pinyin, with its tones as digits or as marks."""

import re
import unicodedata

from . import upstream

NEUTRAL = "5"

# The last is a breve, which is often typed for the third tone's caron.
_MARKS = {"\u0304": "1", "\u0301": "2", "\u030c": "3", "\u0300": "4", "\u0306": "3"}
_OTHER_SPELLINGS = {"n": "en", "ng": "en", "m": "en", "nue": "nve", "lue": "lve"}
_LONGEST_SYLLABLE = len("zhuangr")
_LONGEST_WORD = 60
_TONE_INSIDE = re.compile(r"\b([A-Z]?[a-zü]{0,5})([1-5])([a-z]{1,5})\b")
_AFTER_MARKED_VOWEL = re.compile(r"(?:[iou]|ng?)?r?")


def phones_of(syllable: str) -> list[str] | None:
    """For "hao3". One without a digit has the neutral tone, which is how pypinyin writes it."""
    match = re.fullmatch(r"([a-z]+)([0-5]?)", syllable.lower().replace("ü", "v").replace("u:", "v"))
    if not match:
        return None
    letters = re.sub(r"(?<=^[jqxy])v", "u", match[1])
    found = upstream.pinyin_syllables().get(_OTHER_SPELLINGS.get(letters, letters))
    return found and [*found[:-1], found[-1] + (match[2].strip("0") or NEUTRAL)]


def with_tones_last(text: str) -> str:
    """jin1 for ji1n, which has its tone where the mark would stand, as pypinyin's TONE2 does."""

    def moved(word: re.Match[str]) -> str:
        is_one = _is_split(word) and _AFTER_MARKED_VOWEL.fullmatch(word[3])
        return word[1] + word[3] + word[2] if is_one else word[0]

    return _TONE_INSIDE.sub(moved, text)


def has_tone_inside(text: str) -> bool:
    """As in hu2ang, which may be one syllable or two."""
    return any(map(_is_split, _TONE_INSIDE.finditer(text)))


def _is_split(word: re.Match[str]) -> bool:
    return bool(word[1] and phones_of(word[1] + word[3]))


def are_phones(words: list[str]) -> bool:
    """Whether these are initials and finals apart, as an aligner writes them: n i3 h ao3."""
    syllables = upstream.pinyin_syllables().values()
    initials, finals = {one[0] for one in syllables if one[1:]}, {one[-1] for one in syllables}
    toned = [word[:-1] in finals and word[-1] in "12345" for word in words]
    others = {word for word, is_final in zip(words, toned, strict=True) if not is_final}
    return any(toned) and bool(others & initials) and others <= initials | {"sil", "sp"}


def glosses(syllables: list[str], characters: str) -> bool:
    """Whether the syllables say the characters over again."""
    from pypinyin import Style, pinyin

    position = 0
    for syllable in (one.lower().replace("ü", "v").rstrip("012345") for one in syllables):
        if position >= len(characters):
            return False
        (readings,) = pinyin(characters[position], Style.NORMAL, heteronym=True)
        is_rhotic = characters[position + 1 : position + 2] == "儿" and syllable[:-1] in readings
        if not (is_rhotic or syllable in readings):
            return False
        position += 1 + is_rhotic
    return position == len(characters)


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
