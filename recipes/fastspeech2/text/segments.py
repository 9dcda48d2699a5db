"""Cut a text into its English, its Chinese characters and its pinyin. Imports no Paddle."""

import html
import re
import unicodedata
from collections.abc import Iterator
from typing import Literal, NamedTuple

from oarlock.worker import BadRecord

from . import dictionary, english, pinyin
from .phones import ENGLISH, MANDARIN

HAN = "\u3007\u3400-\u4dbf\u4e00-\u9fff\U00020000-\U0003134f"

_MARKUP = re.compile(r"</?[a-z]+ ?/?>|\x1b\[[\d;]*m")  # tags and colour codes are not spoken
_HAN = re.compile(f"[{HAN}]")
_LETTERS = "A-Za-zÀ-ÖØ-öø-ǜ"
_LATIN = re.compile(rf"[{_LETTERS}]+(?:(?<=[ln]u):e?)?(?:\d(?!\d))?")
_NUMBERED = re.compile(r"[A-Z]?[a-zü:]+\d")
# English words with what joins them. A number belongs to them only between two words.
_ENGLISH_RUN = re.compile(r"[A-Za-z]+(?:(?:[ '’&-]+|\.(?=[A-Za-z])|\d+ ?| \d+ )[A-Za-z]+)*")
_UNITS = {
    "°C": "摄氏度", "km/h": "千米每小时", "cm2": "平方厘米", "cm3": "立方厘米", "km2": "平方千米",
    "m2": "平方米", "m3": "立方米", "mm": "毫米", "cm": "厘米", "km": "千米", "m": "米",
    "mg": "毫克", "kg": "千克", "g": "克", "ml": "毫升", "ms": "毫秒", "s": "秒", "h": "小时",
    "dB": "分贝",
}  # fmt: skip
_UNIT = re.compile(rf"(?<![A-Za-z\d])(\d+) ?({'|'.join(_UNITS)})(?![A-Za-z\d])")
_GREEK = re.compile("[α-ωΓΔΘΛΞΠΣΦΨΩ]")  # the Chinese front end names these
_TONELESS_WORDS = 4


class Segment(NamedTuple):
    kind: Literal["english", "chinese", "pinyin"]  # "chinese" also has the numbers and marks
    text: str


def cleaned(text: str) -> str:
    """One spelling for all the ways in which the same text is typed."""
    unmarked = _MARKUP.sub(" ", html.unescape(text))
    visible = "".join(one for one in unmarked if unicodedata.category(one) != "Cf")
    composed = " ".join(unicodedata.normalize("NFKC", visible).split())
    numbered = _with_tone_digits(composed)
    if not (_HAN.search(composed) or _is_pinyin(numbered)):
        return english.plain(unmarked)
    numbered = re.sub(r"#[1-4](?!\d)", "", numbered)  # CSMSC's prosody marks
    # AISHELL-3 writes each character with its pinyin after it.
    glossed = re.fullmatch(rf"(?:[{HAN}]儿? [a-z]+[1-5] ?)+", numbered)
    kept = _HAN.sub("", numbered) if glossed else numbered
    return " ".join(_LATIN.sub(lambda word: english.plain(word[0].replace("ü", "v")), kept).split())


def split(text: str) -> list[Segment]:
    """Raises `BadRecord` for a text that cannot be read out."""
    text = cleaned(text)
    has_characters = bool(_HAN.search(text))
    is_mandarin = has_characters or _is_pinyin(text)
    unread = _GREEK.sub("", _HAN.sub("", text)) if is_mandarin else text
    if foreign := [c for c in unread if (c.isalnum() and not c.isascii()) or c == "\ufffd"]:
        message = f'the text has "{"".join(foreign[:8])}", which is neither English nor Mandarin'
        fix = "Write the words as they sound, in English, Chinese characters or pinyin."
        raise BadRecord("not-english", message, fix)
    if not any(map(str.isalnum, text)):
        raise BadRecord("no-text", "the text has no words", "Write the words that are spoken.")
    if not is_mandarin:
        _refuse_toneless_pinyin(text)
        return [Segment("english", text)]
    text = _UNIT.sub(lambda match: match[1] + _UNITS[match[2]], text)
    return [one for one in _mandarin(text, has_characters) if one.text.strip()]


def languages(segments: list[Segment]) -> frozenset[str]:
    return frozenset(ENGLISH if one.kind == "english" else MANDARIN for one in segments)


def _mandarin(text: str, has_characters: bool) -> Iterator[Segment]:
    done = 0
    for match in _LATIN.finditer(text):
        if _is_syllable(match[0], has_characters):
            yield from _characters_and_english(text[done : match.start()])
            yield Segment("pinyin", match[0])
            done = match.end()
    yield from _characters_and_english(text[done:])


def _is_syllable(word: str, among_characters: bool) -> bool:
    is_valid, has_tone = pinyin.phones_of(word) is not None, bool(_NUMBERED.fullmatch(word))
    if among_characters:
        return is_valid and has_tone and word.islower()
    if has_tone and not is_valid:
        message = f'"{word}" is not a pinyin syllable with a tone from 1 to 5'
        fix = "Write one syllable and its tone at a time, as in lv4 se4. Put English in capitals."
        raise BadRecord("invalid-pinyin", message, fix)
    return is_valid and (word[-1].isdigit() or word.islower())


def _characters_and_english(text: str) -> Iterator[Segment]:
    done = 0
    for match in _ENGLISH_RUN.finditer(text):
        yield Segment("chinese", text[done : match.start()])
        yield Segment("english", match[0])
        done = match.end()
    yield Segment("chinese", text[done:])


def _with_tone_digits(text: str) -> str:
    """Tone marks as digits, unless they are only the accents of a foreign word or two."""
    words = _LATIN.findall(text)
    marked = list(filter(pinyin.has_mark, words))
    # French has the marks of the second and fourth tones too.
    is_telling = len(marked) >= _TONELESS_WORDS or any(one in text for one in "āēīōūǖǎěǐǒǔǚ")
    if not is_telling or sum(bool(pinyin.numbered(word)) for word in words) < 0.75 * len(words):
        return text

    def converted(word: re.Match[str]) -> str:
        syllables = pinyin.numbered(word[0]) if pinyin.has_mark(word[0]) else None
        return " ".join(syllables or [word[0]])

    return _LATIN.sub(converted, text)


def _is_pinyin(text: str) -> bool:
    words = _LATIN.findall(text)
    toned = [word for word in words if _NUMBERED.fullmatch(word) or word[:2].isalpha()]
    toned = [word for word in toned if word[-1].isdigit()]
    valid = [word for word in toned if pinyin.phones_of(word)]
    is_all_pinyin = all(word in toned or pinyin.phones_of(word) for word in words)
    return len(valid) > 1 or (is_all_pinyin and (bool(valid) or sum(map(str.islower, toned)) > 1))


def _refuse_toneless_pinyin(text: str) -> None:
    words = _LATIN.findall(text)
    if len(words) < _TONELESS_WORDS or not all(map(pinyin.phones_of, words)):
        return
    if not all(map(dictionary.has, words)):
        fix = "Add each syllable's tone, as in ni3 hao3; or write Chinese characters."
        raise BadRecord("invalid-pinyin", "the text is pinyin without tones", fix)
