"""Cut a text into its English, its Chinese characters and its pinyin."""

import re
import unicodedata
from collections.abc import Iterator
from typing import Literal, NamedTuple

from . import addresses, chinese_numbers, dictionary, english, markup, pinyin
from .faults import BadInput
from .phones import ENGLISH, MANDARIN

HAN = "\u3007\u3400-\u4dbf\u4e00-\u9fff\U00020000-\U0003134f"

_HAN = re.compile(f"[{HAN}]")
_LETTERS = "A-Za-zÀ-ÖØ-öø-ǜ"
_LATIN = re.compile(rf"[{_LETTERS}]+(?:(?<=[ln]u):e?)?(?:\d(?!\d))?")
_NUMBERED = re.compile(r"[A-Z]?[a-zü:]+\d")
# English words with what joins them. A number belongs to them only between two words.
_ENGLISH_RUN = re.compile(r"[A-Za-z]+(?:(?:[ '’&-]+|\.(?=[A-Za-z])|\d+ ?| \d+ )[A-Za-z]+)*")
_GREEK = re.compile("[α-ωΓΔΘΛΞΠΣΦΨΩ]")  # the Chinese front end names these
_TONELESS_WORDS = 4
_TEXTBOOK_LETTERS = str.maketrans("ɑɡ", "ag")
_V = str.maketrans("üÜ", "vV")
_RHOTIC_APART = re.compile(r"(?<=[a-z])([a-qs-z])([1-5]) ?r5(?!\w)")  # dictionaries' wan2 r5
_SAY_AS = re.compile(
    r"""<say-as [^<>]*?\bpinyin ?= ?["'“‘]([^"'”’<>]*)["'”’][^<>]*>([^<>]*)</say-as ?>""", re.I
)
_SAY_AS_FIX = "Write it as <say-as pinyin='chong2 xin1'>重新</say-as>, one syllable a character."
_PAUSE_NAME = re.compile(r"\b(?:sil|spl?)\b")


class Segment(NamedTuple):
    kind: Literal["english", "chinese", "pinyin"]  # "chinese" also has the numbers and marks
    text: str


def cleaned(text: str) -> str:
    """One spelling for all the ways in which the same text is typed."""
    parts = markup.SAY_AS.split(markup.removed(text))
    if len(parts) == 1:
        return _cleaned(parts[0])
    return "".join(
        _composed(part) if number % 2 else _cleaned(part, is_mandarin=True)
        for number, part in enumerate(parts)
    )


def _composed(text: str) -> str:
    visible = "".join(one for one in text if unicodedata.category(one) != "Cf")
    return " ".join(unicodedata.normalize("NFKC", visible).split())


def _cleaned(text: str, *, is_mandarin: bool = False) -> str:
    if _HAN.search(text):  # NFKC would make Latin letters of them
        text = re.sub(
            "(?<=[0-9])(?=[¼-¾⅐-⅞])", "又", text.translate(chinese_numbers.ROMAN_NUMERALS)
        )
        text = english.with_numbers_apart(text)
    composed = _composed(text)
    numbered = _with_tone_digits(composed.translate(_TEXTBOOK_LETTERS))
    numbered = _RHOTIC_APART.sub(r"\1r\2", pinyin.with_tones_last(numbered))
    if not (is_mandarin or _HAN.search(composed) or _is_pinyin(numbered)):
        return english.plain(text)
    numbered = re.sub(r"#[1-4](?!\d)", "", numbered)  # CSMSC's prosody marks
    # AISHELL-3 writes each character with its pinyin after it.
    glossed = re.fullmatch(rf"(?:[{HAN}]儿? [a-z]+[1-5] ?)+", numbered)
    kept = _HAN.sub("", numbered) if glossed else _without_glossed(numbered)
    return " ".join(_LATIN.sub(lambda word: english.plain(word[0].translate(_V)), kept).split())


def split(text: str) -> list[Segment]:
    """Raises `BadInput` for a text that cannot be read out."""
    parts = markup.SAY_AS.split(cleaned(text))
    given = [_say_as(tag) for tag in parts[1::2]]
    text = " ".join(parts[::2])
    has_characters = bool(given or _HAN.search(text))
    is_mandarin = has_characters or _is_pinyin(text)
    unread = _GREEK.sub("", _HAN.sub("", text)) if is_mandarin else text
    if foreign := [c for c in unread if (c.isalnum() and not c.isascii()) or c == "\ufffd"]:
        message = f'the text has "{"".join(foreign[:8])}", which is neither English nor Mandarin'
        fix = "Write the words as they sound, in English, Chinese characters or pinyin."
        raise BadInput("not-english", message, fix)
    if not (given or any(map(str.isalnum, text))):
        raise no_text()
    if not is_mandarin:
        _refuse_toneless_pinyin(text)
        _refuse_pinyin_in_pieces(text)
        return [Segment("english", text)]
    if not has_characters:
        _refuse_pinyin_in_pieces(text, has_tone_inside=pinyin.has_tone_inside(text))
        parts = [_PAUSE_NAME.sub(",", text)]
    found: list[Segment] = []
    for part, syllables in zip(parts[::2], [*given, []], strict=True):
        found += _mandarin(part, has_characters)
        found += (Segment("pinyin", one) for one in syllables)
    return [one for one in found if one.text.strip()]


def no_text() -> BadInput:
    return BadInput("no-text", "the text has no words", "Write the words that are spoken.")


def languages(segments: list[Segment]) -> frozenset[str]:
    """None for bare numbers, which any base can read out."""
    if are_numbers(segments):
        return frozenset()
    return frozenset(ENGLISH if one.kind == "english" else MANDARIN for one in segments)


def are_numbers(segments: list[Segment]) -> bool:
    return not any(character.isalpha() for one in segments for character in one.text)


def _say_as(tag: str) -> list[str]:
    """Its syllables."""
    match = _SAY_AS.fullmatch(tag)
    if not match:
        unpaired = "needs an opening tag, plain text and a closing </say-as>"
        what = "has no pinyin in quotes" if tag.count("<") > 1 else unpaired
        raise BadInput("bad-say-as", f"{tag} {what}", _SAY_AS_FIX)
    syllables: list[str] = []
    for word in _LATIN.findall(match[1]):
        syllables += (pinyin.has_mark(word) and pinyin.numbered(word)) or [word.translate(_V)]
    wrong = [one for one in syllables if not pinyin.phones_of(one)]
    if wrong := wrong or re.findall(r"\w+", _LATIN.sub(" ", match[1])):
        message = f'"{wrong[0]}" in {tag} is not a pinyin syllable with a tone from 1 to 5'
        raise BadInput("bad-say-as", message, _SAY_AS_FIX)
    characters = _HAN.findall(match[2])
    # 儿 may be merged into the syllable before it. Digits and letters have any number of them.
    fits = len(characters) - characters.count("儿") <= len(syllables) <= len(characters)
    if not syllables or not (fits or re.search(r"[A-Za-z\d]", match[2])):
        message = f"{tag} has {len(syllables)} syllable(s) for {len(characters)} character(s)"
        raise BadInput("bad-say-as", message, _SAY_AS_FIX)
    return [one.lower() for one in syllables]


def _mandarin(text: str, has_characters: bool) -> Iterator[Segment]:
    for number, part in enumerate(addresses.ONLINE.split(text)):
        if number % 2:
            yield Segment("english", part)
        else:
            yield from _with_pinyin(chinese_numbers.without_latin_units(part), has_characters)


def _with_pinyin(text: str, has_characters: bool) -> Iterator[Segment]:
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
        raise BadInput("invalid-pinyin", message, fix)
    return is_valid and (word[-1].isdigit() or word.islower())


def _characters_and_english(text: str) -> Iterator[Segment]:
    done = 0
    for match in _ENGLISH_RUN.finditer(text):
        yield Segment("chinese", text[done : match.start()])
        yield Segment("english", match[0])
        done = match.end()
    yield Segment("chinese", text[done:])


def _without_glossed(text: str) -> str:
    """Only the pinyin, if all the characters are also written in it, on their own line or not."""
    words, characters = _LATIN.findall(text), "".join(_HAN.findall(text))
    syllables = [word for word in words if _is_syllable(word, among_characters=True)]
    if len(syllables) < 2 or not characters or not pinyin.glosses(syllables, characters):
        return text
    first = next(one for one in _LATIN.finditer(text) if one[0] in syllables)
    if not _HAN.search(text, first.start()):
        text = re.sub(r"^\W+", "", _HAN.split(text)[-1])
    return re.sub(rf"[{HAN}()\[\]]", " ", text)


def _with_tone_digits(text: str) -> str:
    """Tone marks as digits, unless they are only the accents of a foreign word or two."""
    words = _LATIN.findall(text)
    marked = list(filter(pinyin.has_mark, words))
    # French has the marks of the second and fourth tones too.
    is_telling = len(marked) >= _TONELESS_WORDS or any(one in text for one in "āēīōūǖǎěǐǒǔǚăĕĭŏŭ")
    # Among English words, only the third tone's mark tells it from names such as Kōbe.
    is_sure = len(marked) > 1 and any(one in text for one in "ǎǐǒǔǚ")
    tried = marked if is_sure else words
    if not is_telling or sum(bool(pinyin.numbered(word)) for word in tried) < 0.75 * len(tried):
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


def _refuse_pinyin_in_pieces(text: str, *, has_tone_inside: bool = False) -> None:
    """Else it would be read as English letters and numbers."""
    words = re.findall(r"[^\W_]+", text)
    letters, tones = words[::2], words[1::2]
    is_apart = len(letters) == len(tones) > 1 and set(tones) <= set("12345")
    is_apart = is_apart and all(one.islower() and pinyin.phones_of(one) for one in letters)
    if is_apart or has_tone_inside or (re.search(r"[a-z][1-5]", text) and pinyin.are_phones(words)):
        fix = "Write each syllable whole, with its tone at its end, as in ni3 hao3."
        raise BadInput("invalid-pinyin", "the text is pinyin with its syllables cut apart", fix)


def _refuse_toneless_pinyin(text: str) -> None:
    words = _LATIN.findall(text)
    if len(words) < _TONELESS_WORDS or not all(map(pinyin.phones_of, words)):
        return
    if not all(map(dictionary.has, words)):
        fix = "Add each syllable's tone, as in ni3 hao3; or write Chinese characters."
        raise BadInput("invalid-pinyin", "the text is pinyin without tones", fix)
