"""A user's own pronunciations: on each line a word, then its ARPAbet or its pinyin."""

import re
import unicodedata
from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property
from itertools import dropwhile, takewhile
from pathlib import Path

from . import english, phones, pinyin
from .faults import BadInput
from .words import Word

FILE = "lexicon.txt"

_SEPARATORS = re.compile(r'[\s|,;:="]+(?<!u:)|(?<=[\s|,;="])')
_PROBABILITY = re.compile(r"\d+(\.\d+)?")
_NOT_SPEECH = (*phones.PAUSES, phones.NOISE)
_HEADINGS = ("word", "words", "词", "词语")


class Lexicon:
    def __init__(self, entries: Mapping[str, list[list[str]]] | None = None) -> None:
        self.entries = dict(entries or {})  # each word's pronunciations, by its lower case

    def find(self, word: str) -> Word | None:
        found = self.entries.get(word.lower())
        return Word(word, found) if found else None

    def cut(self, text: str) -> Iterator[tuple[str, Word | None]]:
        """Chinese text in parts, each with its entry if it is one. The longest entry wins."""
        start = position = 0
        while position < len(text):
            words = (text[position : position + length] for length in self._chinese_lengths)
            entry = next(filter(None, (self.find(one) for one in words if not one.isascii())), None)
            if entry:
                yield from [(text[start:position], None), (entry.text, entry)]
                start = position + len(entry.text)
            position = max(start, position + 1)
        yield text[start:], None

    def write(self, file: Path) -> None:
        rows = (f"{word} {' '.join(one)}\n" for word, all_ in self.entries.items() for one in all_)
        file.write_bytes("".join(rows).encode())

    @cached_property
    def _chinese_lengths(self) -> list[int]:
        return sorted({len(word) for word in self.entries if not word.isascii()}, reverse=True)


def parse(lines: Iterable[tuple[int, str]]) -> tuple[Lexicon, list[BadInput]]:
    """The entries of these numbered lines, and a fault for each wrong line."""
    entries: dict[str, list[list[str]]] = {}
    faults = []
    for number, line in lines:
        cells = list(filter(None, _SEPARATORS.split(unicodedata.normalize("NFKC", line))))
        if not cells or line.lstrip('" ').startswith(("#", ";;;")):
            continue
        word = re.sub(r"\(\d+\)$", "", english.plain(cells[0])).lower()  # CMUdict's variants
        cells = [cells[0], *_said(cells[1:])]
        if cells[1:] and all(one.lower() in _NOT_SPEECH for one in cells[1:]):
            continue  # an aligner's own entry, such as <unk>
        spoken = _pronunciation(cells[1:])
        if spoken and spoken not in entries.setdefault(word, []):
            entries[word].append(spoken)
        elif not spoken and (entries or word not in _HEADINGS):
            wrong = next((one for one in cells[1:] if not _pronunciation([one])), None)
            what = (
                f'"{wrong}" is not an ARPAbet phone or toned pinyin'
                if wrong
                else "it has no phones"
            )
            fix = "Write a word, then how it is said: Oarlock AO1 R L AA2 K, or 重庆 chong2 qing4."
            faults.append(BadInput("bad-lexicon", f"{cells[0]}: {what}", fix, number))
    return Lexicon(entries), faults


def _said(cells: list[str]) -> Iterator[str]:
    """Without the probabilities that MFA 2 puts before the phones, or a comment after them."""
    after_numbers = dropwhile(_PROBABILITY.fullmatch, cells)
    return takewhile(lambda cell: not cell.startswith("#"), after_numbers)


def _pronunciation(cells: list[str]) -> list[str] | None:
    spoken: list[str] = []
    for cell in cells:
        syllables = pinyin.numbered(cell) if pinyin.has_mark(cell) else [cell]
        for part in syllables or [cell]:
            has_tone = part[-1].isdigit()
            language = phones.language_of(part)
            # A lone initial or final is a phone, as in the aligner's simple.lexicon.
            is_phone = language == phones.MANDARIN and (has_tone or part[0] not in "aeiouv")
            if language == phones.ENGLISH or is_phone:
                spoken.append(part)
            elif found := pinyin.phones_of(part) if part.islower() else None:
                spoken += found
            else:
                return None
    return spoken
