"""The phones of English and Mandarin, and those that one base has."""

import re
from collections.abc import Iterable, Sequence
from functools import cache

from . import upstream
from .faults import BadInput

ENGLISH, MANDARIN = "en", "zh"
LANGUAGE_NAMES = {ENGLISH: "English", MANDARIN: "Mandarin"}
SILENCE, SHORT_PAUSE, LONG_PAUSE, NOISE = "sil", "sp", "spl", "spn"
PAUSES = (SILENCE, SHORT_PAUSE, LONG_PAUSE)

_ARPABET = (
    "AA AE AH AO AW AY B CH D DH EH ER EY F G HH IH IY JH K L M N NG OW OY P R S SH T TH UH UW V W "
    "Y Z ZH"
)
_RHOTIC = re.compile(r"(?!er\d)([a-z]+)r(\d)")
_RARE_FINALS = {"io", "ueng"}  # a few thousand sentences may well lack them


def bare(phone: str) -> str:
    """Without its stress or tone."""
    return phone.rstrip("012345")


def language_of(phone: str) -> str | None:
    sound = bare(_RHOTIC.sub(r"\1\2", phone))
    return next((language for language, known in _sounds().items() if sound in known), None)


def words_of(phones: Iterable[str]) -> list[list[str]]:
    """Mandarin phones as syllables: each ends with its toned final."""
    syllables: list[list[str]] = [[]]
    for phone in phones:
        syllables[-1].append(phone)
        if phone[-1].isdigit():
            syllables.append([])
    return list(filter(None, syllables))


class PhoneSet:
    def __init__(self, phones: Sequence[str]) -> None:
        self._ids = {phone: number for number, phone in enumerate(phones)}
        heard = set(map(bare, phones))
        self.languages = {
            language
            for language, sounds in _sounds().items()
            if SHORT_PAUSE in self._ids and sounds - _RARE_FINALS <= heard
        }

    def ids(self, phones: Iterable[str]) -> list[int]:
        return [self._ids[self.stand_in(phone)] for phone in phones]

    def fitted(self, phones: Iterable[str]) -> list[str]:
        """An r-coloured final that the base lacks becomes two phones, as in PaddleSpeech."""
        result: list[str] = []
        for phone in phones:
            match = _RHOTIC.fullmatch(phone)
            result += [match[1] + match[2], "er2"] if match and phone not in self._ids else [phone]
        self.ids(result)
        return result

    def stand_in(self, phone: str) -> str:
        """The phone itself, or the same sound at another stress or tone if the base lacks it."""
        if phone in self._ids:
            return phone
        plain = _RHOTIC.sub(r"\1\2", phone)
        sound = SHORT_PAUSE if phone in (LONG_PAUSE, NOISE) else bare(plain)
        for choice in (plain, *(sound + mark for mark in "120435"), sound):
            if choice in self._ids:
                return choice
        self.require(filter(None, [language_of(phone)]))
        fix = "Respell the word, or give it other phones in the lexicon."
        raise BadInput("unknown-phone", f'the base has no phone "{phone}"', fix)

    def require(self, languages: Iterable[str]) -> None:
        for language in set(languages) - self.languages:
            other = " and ".join(LANGUAGE_NAMES[one] for one in sorted(self.languages))
            message = f"the text has {LANGUAGE_NAMES[language]}, and the base speaks only {other}"
            fix = "Use a base that speaks it, such as mix; or respell the words in the lexicon."
            raise BadInput("not-english" if language == MANDARIN else "not-mandarin", message, fix)


@cache
def english_phones() -> PhoneSet:
    """For reading English before a base is known. Stress is left to stand-ins."""
    return PhoneSet([SHORT_PAUSE, *_ARPABET.split()])


@cache
def _sounds() -> dict[str, set[str]]:
    mandarin = {phone for phones in upstream.pinyin_syllables().values() for phone in phones}
    plain = {phone for phone in mandarin if phone in ("r", "er") or not phone.endswith("r")}
    return {ENGLISH: set(_ARPABET.split()), MANDARIN: plain}
