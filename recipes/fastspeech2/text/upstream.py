"""Every workaround for a fault of the libraries that read text.

Each has a test in tests/recipes/fastspeech2/test_upstream.py.
"""

import logging
import re
from collections.abc import Mapping
from functools import cache, lru_cache
from tempfile import TemporaryDirectory
from typing import Any

from . import third_party
from .faults import BadInput
from .third_party import FRONTEND, GUESSER

CHINESE_DIGITS = str.maketrans("0123456789", "零一二三四五六七八九")

_MISREAD = str.maketrans("嗯呣噷", "恩恩哼")
_LONGEST_AMOUNT = 16


@cache
def pronunciation_guesser() -> Any:
    """g2p_en's network for words that are in no dictionary."""
    return third_party.module(GUESSER).G2p()


@cache
def pinyin_syllables() -> dict[str, list[str]]:
    """Each toneless syllable's initial, if it has one, and final."""
    table = third_party.module(f"{FRONTEND}.generate_lexicon").generate_lexicon(with_erhua=True)
    return {syllable: phones.split() for syllable, phones in table.items()}


@cache
def chinese_frontend() -> Any:
    """PaddleSpeech's Chinese front end, on pypinyin.

    jieba trusts any jieba.cache in the shared temporary folder.
    """
    import jieba

    jieba.setLogLevel(logging.WARNING)
    with TemporaryDirectory() as jieba.dt.tmp_dir:
        jieba.initialize()
    return third_party.module(f"{FRONTEND}.zh_frontend").Frontend(g2p_model="pypinyin")


def simplified(text: str) -> str:
    """In simplified characters, one for one. Upstream turns 麼 into 麽, which is read mo2."""
    char_convert = third_party.module(f"{FRONTEND}.zh_normalization.char_convert")
    return str(char_convert.tranditional_to_simplified(text)).replace("麽", "么")


def chinese_phones(
    clause: str, chosen: Mapping[int, str] | None = None
) -> list[tuple[str, list[str]]]:
    """Each syllable's characters, and its initial and toned final after tone sandhi.

    `chosen` has the pinyin of some characters, by position. The front end has no way to take that,
    and makes every 地, 得 and 的 at a word's end neutral, so its steps are called from here.
    It crashes on a character that pypinyin lacks, and gives 嗯, 呣 and 噷 finals that no base has,
    which its id look-up turns into pauses.
    """
    from jieba import posseg
    from pypinyin import Style, lazy_pinyin

    frontend, readable, chosen = chinese_frontend(), clause.translate(_MISREAD), chosen or {}
    for character in dict.fromkeys(readable):
        if not any(lazy_pinyin(character, Style.FINALS, errors="ignore")):
            message = f'no dictionary says how to read "{character}"'
            raise BadInput("unknown-character", message, "Give its pinyin in the lexicon.")
    syllables: list[tuple[str, list[str]]] = []
    start = 0
    for word, kind in frontend.tone_modifier.pre_merge_for_modify(posseg.lcut(readable)):
        initials, finals = frontend._get_initials_finals(word)
        own = {at: chosen[start + at] for at in range(len(word)) if start + at in chosen}
        for at, reading in own.items():
            *initial, final = pinyin_syllables()[reading[:-1]]
            initials[at], finals[at] = "".join(initial), final + reading[-1]
        changed = frontend.tone_modifier.modified_tone(word, kind, list(finals))
        finals = [
            finals[at] if at in own and one.endswith("5") else one for at, one in enumerate(changed)
        ]
        initials, finals = frontend._merge_erhua(initials, finals, word, kind)
        typed, last = clause[start : start + len(word)], len(finals) - 1
        characters = [*typed[:last], typed[last:]]  # a merged 儿 has no syllable of its own
        for text, initial, final in zip(characters, initials, finals, strict=True):
            syllables.append((text, [initial, final] if initial else [final]))
        start += len(word)
    return syllables


def chinese_numbers(clause: str) -> str:
    """wetext's reading of the numbers in a clause.

    It takes quadratic time over a run of digits, and garbles amounts from 10^12 up. It reads 110,
    119 and 120 as telephone numbers wherever no measure word follows. PaddleSpeech's bases were
    trained on 二百, where it says 两百.
    """
    import wetext

    def in_parts(match: re.Match[str]) -> str:
        digits = match[0]
        if len(digits) > _LONGEST_AMOUNT:
            return digits.translate(CHINESE_DIGITS)
        return f"{int(digits[:-8])}亿{int(digits[-8:]) or ''}"

    clause = re.sub(r"(?<![\d.])[1-9]\d{12,}|\d{17,}", in_parts, clause)
    clause = re.sub(r"(?<![\d.:/])(11[0249]|12[02])(?![\d.:/%])", _hundred_and, clause)
    spoken = str(wetext.normalize(clause, lang="zh"))
    return spoken if "两百" in clause else spoken.replace("两百", "二百")


def _hundred_and(match: re.Match[str]) -> str:
    digits = match[0].translate(CHINESE_DIGITS)
    return f"一百{digits[1]}十{digits[2].strip('零')}"


@lru_cache(maxsize=4096)
def english_amount(amount: str) -> str:
    """wetext's reading of one number, fraction or ordinal, or of a number and its unit.

    Given a sentence, it drops a web address, reads "Sat" as Saturday and "1990s" as seconds, and
    fails on "+1". Given an amount, it takes four digits for a year, leaves the "one" out of "one
    thousand", says "oh" in decimals, and "and" after only some hundreds.
    """
    import wetext

    amount = re.sub(r"^0+(?=\d)", "", amount)
    grouped = re.sub(r"^\d{4,}", lambda whole: f"{int(whole[0]):,}", amount)
    spoken = str(wetext.normalize(grouped, lang="en"))
    if "/" not in amount:
        spoken = spoken.replace(" and ", " ")
    return re.sub(r"\boh\b", "zero", re.sub("^thousand", "one thousand", spoken))
