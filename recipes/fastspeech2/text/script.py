"""The one front end, for training and for prediction."""

import re
from collections.abc import Iterator
from dataclasses import replace

from . import chinese, dictionary, english, heteronyms, pinyin, segments
from .lexicon import Lexicon
from .phones import ENGLISH, SHORT_PAUSE, PhoneSet
from .words import SENTENCE_END, Script, Word

# Attention costs the square of the length, and the model has only heard single sentences.
LONGEST_PHONES = 200
_LONGEST_INITIALISM = 3


def of(text: str, lexicon: Lexicon, base: PhoneSet) -> Script:
    """Raises `BadInput` if the base cannot say it."""
    parts = segments.split(text)
    if segments.are_numbers(parts) and ENGLISH not in base.languages:
        parts = [segments.Segment("chinese", one.text) for one in parts]
    script: Script = []
    for kind, part in parts:
        if kind == "english":
            script += _english(part, lexicon, among_chinese=len(parts) > 1)
        elif kind == "chinese":
            script += chinese.read(part, lexicon, base)
        else:
            script.append(lexicon.find(part) or Word(part, [pinyin.phones_of(part) or []]))
    if not words_in(script):
        raise segments.no_text()
    return [
        replace(one, pronunciations=[base.fitted(phones) for phones in one.pronunciations])
        if isinstance(one, Word)
        else one
        for one in script
    ]


def words_in(script: Script) -> list[Word]:
    return [one for one in script if isinstance(one, Word)]


def spoken(script: Script) -> str:
    """The words as they are read aloud. Chinese has a space only where it has a pause."""
    text = " ".join(one.text.lower() if isinstance(one, Word) else "" for one in script)
    return " ".join(re.sub(f"(?<=[{segments.HAN}]) (?=[{segments.HAN}])", "", text).split())


def sentences(script: Script) -> Iterator[list[str]]:
    """The phones of each sentence, with a pause at its inner punctuation."""
    phones: list[str] = []
    for token in [*script, SENTENCE_END]:
        if isinstance(token, Word):
            phones += token.pronunciations[0]
        elif phones and phones[-1] != SHORT_PAUSE:
            phones.append(SHORT_PAUSE)
        # A long sentence is cut at a pause where one comes in time.
        longest = LONGEST_PHONES if isinstance(token, Word) else LONGEST_PHONES // 2
        if phones and (token == SENTENCE_END or len(phones) >= longest):
            yield phones[:-1] if phones[-1] == SHORT_PAUSE else phones
            phones = []


def _english(text: str, lexicon: Lexicon, *, among_chinese: bool) -> Iterator[Word | str]:
    """The lexicon sees each word as it was typed, such as "C++", and then as it is read out."""
    unread: list[str] = []
    for typed in text.split():
        match = re.fullmatch(r"""(["'(]*)(.*?)([.,;:!?"')]*)""", typed)
        assert match is not None
        if entry := lexicon.find(match[2]):
            yield from _read_out(" ".join([*unread, match[1]]), lexicon, among_chinese)
            yield entry
            unread = [match[3]]
        else:
            unread.append(typed)
    yield from _read_out(" ".join(unread), lexicon, among_chinese)


def _read_out(text: str, lexicon: Lexicon, among_chinese: bool) -> Iterator[Word | str]:
    tokens = english.tokens(text)
    for position, token in enumerate(tokens):
        stem = lexicon.find(token[:-2]) if token.lower().endswith("'s") else None
        if not english.is_word(token):
            yield token
        elif entry := lexicon.find(token) or (stem and dictionary.possessive(stem)):
            yield entry
        elif among_chinese and re.fullmatch(f"[A-Z]{{1,{_LONGEST_INITIALISM}}}", token):
            yield from (dictionary.look_up(f"{letter}_") for letter in token)
        else:
            yield heteronyms.in_context(dictionary.look_up(token), tokens, position)
