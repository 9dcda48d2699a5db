"""Read Chinese characters, numbers and signs out, through PaddleSpeech's front end."""

import re
from collections.abc import Iterator

from .. import upstream
from . import phones
from .lexicon import Lexicon
from .segments import HAN
from .words import PAUSE, SENTENCE_END, Word

_AMOUNT = r"\d+(?:\.\d+)?"
_COUNTED = "[美欧]?元|英镑|千米|公里|平方|[块人个次名吨米]"
# Upstream deletes these signs, and breaks a number at its commas.
_REWRITES = (
    (r"(?<=\d),(?=\d{3}(?!\d))", ""),
    (rf"(?<![\d.])({_AMOUNT}) ?([¥$€£])(?! ?\d)", r"\2\1"),
    (r"¥ ?(\d[\d.]*[万亿]?)元?", r"\1元"),
    (r"\$ ?(\d[\d.]*[万亿]?)", r"\1美元"),
    (r"€ ?(\d[\d.]*[万亿]?)", r"\1欧元"),
    (r"£ ?(\d[\d.]*[万亿]?)", r"\1英镑"),
    (r"(?<!\d)\d+(?:\.\d+){2,}", lambda version: version[0].replace(".", "点")),
    (r"(?<=\d)[–—](?=\d)", "-"),
    (rf"(?<![\d.])({_AMOUNT})‰", r"千分之\1"),
    (r"(?<=\d) ?([*<>]) ?(?=\d)", lambda sign: {"*": "乘", "<": "小于", ">": "大于"}[sign[1]]),
    # It reads the hyphen of a range as a minus, or drops it.
    (r"(?<![\d-])([12]\d{3})[-~](?=[12]\d{3}年)", r"\1年到"),
    (r"(\d(?:[%点年月日号时天岁元万亿米人个次]|小时|分钟))-(?=\d)(?![\d.]+(?:摄氏)?度)", r"\1到"),
    (
        rf"(?<![\d.-])[1-9]\d{{6,7}}(?:\.\d+)?(?=[多余]?(?:{_COUNTED}))",
        lambda number: upstream.chinese_number(number[0]),
    ),
    (r"(?<!\d)~|~(?!\d)", ""),
    (r"(?<=\d) (?=\d)", ","),
    (r"\s", ""),
)
_SIGNS = str.maketrans(
    {"&": "和", "+": "加", "=": "等于", "×": "乘", "÷": "除以", "°": "度", "@": "艾特", "⁄": "/"}
)
_BREAK = re.compile(r"([。!?]+|\.(?!\d)|[,、;()—–]+|(?<!\d):|:(?!\d\d)|--+)")
_CHARACTERS = re.compile(f"[{HAN}]+")


def read(text: str, lexicon: Lexicon) -> Iterator[Word | str]:
    for pattern, replacement in _REWRITES:
        text = re.sub(pattern, replacement, text)
    for number, part in enumerate(_BREAK.split(text.translate(_SIGNS))):
        if number % 2:
            yield SENTENCE_END if part[0] in "。!?." else PAUSE
        elif any(map(str.isalnum, part)):
            yield from _clause(part, lexicon)


def _clause(text: str, lexicon: Lexicon) -> Iterator[Word]:
    # Before the numbers are spelled, since that step also simplifies the characters.
    for part, entry in lexicon.cut(text):
        if entry:
            yield entry
            continue
        spelled = upstream.chinese_frontend().text_normalizer.normalize_sentence(part)
        if characters := "".join(_CHARACTERS.findall(spelled)):
            yield from _syllables(characters)


def _syllables(characters: str) -> Iterator[Word]:
    found = upstream.chinese_phones(characters)
    return (Word("".join(syllable), [syllable]) for syllable in phones.words_of(found))
