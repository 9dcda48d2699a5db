"""Read Chinese characters, numbers and signs out, through PaddleSpeech's front end."""

import re
from collections.abc import Iterator

from . import chinese_numbers, polyphones, upstream
from .lexicon import Lexicon
from .phones import MANDARIN, PhoneSet
from .segments import HAN
from .words import PAUSE, SENTENCE_END, Word

_BREAK = re.compile(r"([。!?]+|\.(?!\d)|[,、;:()—–|]+|--+)")
_CHARACTERS = re.compile(f"[{HAN}]+")


def read(text: str, lexicon: Lexicon, base: PhoneSet) -> Iterator[Word | str]:
    text = re.sub(f"(?<=[{HAN}]) (?=[{HAN}])", "", text)
    for part, entry in lexicon.cut(text):  # before its characters are simplified
        if entry:
            yield entry
            continue
        corrected = chinese_numbers.corrected(upstream.simplified(part))
        for number, clause in enumerate(_BREAK.split(corrected)):
            if number % 2:
                yield SENTENCE_END if clause[0] in "。!?." else PAUSE
            elif any(map(str.isalnum, clause)):
                base.require([MANDARIN])  # an English voice's export has no jieba
                yield from _clause(clause)


def _clause(text: str) -> Iterator[Word]:
    if re.search(r"\d", text):
        text = upstream.chinese_numbers(text)
    # This names Greek letters, and reads "/" as 每.
    spelled = upstream.chinese_frontend().text_normalizer.normalize_sentence(
        re.sub("[~ ]", "", text)
    )
    if characters := "".join(_CHARACTERS.findall(spelled)):
        for typed, phones in upstream.chinese_phones(characters, polyphones.readings(characters)):
            yield Word(typed, [phones])
