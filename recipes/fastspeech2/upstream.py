"""Every workaround for a fault of PaddleSpeech 1.5.0 or of a package that it uses.

Each has a test in tests/recipes/fastspeech2/test_upstream.py. Importing this imports no Paddle.
"""

import importlib.util
import logging
import math
import re
import runpy
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from unittest import mock

from oarlock.worker import BadRecord

LONGEST_PHONE_FRAMES = 400

_MISREAD = str.maketrans("嗯呣噷麽", "恩恩哼么")
_LONGEST_CARDINAL = 15
_CURRENCIES = {
    "$": ("dollar", "cent", "cents"),
    "£": ("pound", "penny", "pence"),
    "€": ("euro", "cent", "cents"),
}


@cache
def pronunciation_guesser() -> Any:
    """g2p_en's network for words that are in no dictionary.

    g2p_en asks NLTK to download two data sets when it is imported, and reads one of them when it
    is constructed. The network needs neither.
    """
    import nltk

    with mock.patch.object(nltk, "download"):
        from g2p_en import g2p

    with mock.patch.dict(vars(g2p), cmudict=mock.Mock(dict=dict)):
        return g2p.G2p()


@cache
def pinyin_syllables() -> dict[str, list[str]]:
    """Each toneless syllable's initial, if it has one, and final.

    Importing the module that lists them would import Paddle, so it is run on its own.
    """
    package = importlib.util.find_spec("paddlespeech")
    assert package is not None
    file = Path(str(package.origin)).parent / "t2s" / "frontend" / "generate_lexicon.py"
    table = runpy.run_path(str(file))["generate_lexicon"](with_erhua=True)
    return {syllable: phones.split() for syllable, phones in table.items()}


@cache
def chinese_frontend() -> Any:
    """PaddleSpeech's Chinese front end, on pypinyin.

    It imports G2PW and a rhythm model whichever is asked for. They need packages that we leave
    out, and download weights. jieba trusts any jieba.cache in the shared temporary folder.
    """
    import jieba

    unused = ("g2pw", "rhy_prediction.rhy_predictor")
    for name in (f"paddlespeech.t2s.frontend.{one}" for one in unused):
        sys.modules.setdefault(name, mock.Mock())
    from paddlespeech.t2s.frontend.zh_frontend import Frontend

    jieba.setLogLevel(logging.WARNING)
    with TemporaryDirectory() as jieba.dt.tmp_dir:
        jieba.initialize()
    return Frontend(g2p_model="pypinyin")


def chinese_number(digits: str) -> str:
    """As an amount. The front end takes any seven or eight digits for a telephone number."""
    from paddlespeech.t2s.frontend.zh_normalization.num import num2str

    return str(num2str(digits))


def chinese_phones(clause: str) -> list[str]:
    """Initials and toned finals for Chinese characters.

    Upstream crashes on a character that pypinyin lacks, and gives 嗯, 呣 and 噷 finals that no
    base has, which its id look-up turns into pauses. It simplifies 麼 to 麽, which is read mo2.
    """
    from pypinyin import Style, lazy_pinyin

    frontend, clause = chinese_frontend(), clause.translate(_MISREAD)
    for character in dict.fromkeys(clause):
        if not any(lazy_pinyin(character, Style.FINALS, errors="ignore")):
            message = f'no dictionary says how to read "{character}"'
            raise BadRecord("unknown-character", message, "Give its pinyin in the lexicon.")
    (phones,) = frontend._g2p([clause], merge_sentences=False)
    return list(phones)


def spell_numbers(text: str) -> str:
    """PaddleSpeech's reading of numbers and money, mended.

    It reads 3.14 as "three point fourteen", 007 as "seven", $0.5 as "five cents" and 1,250 as a
    year, and fails past 36 digits.
    """
    import inflect
    from paddlespeech.t2s.frontend.normalizer.numbers import normalize_numbers

    def cardinal(digits: str) -> str:
        if len(digits) > _LONGEST_CARDINAL:
            return " ".join(digits)
        return str(inflect.engine().number_to_words(digits, andword=""))

    def money(match: re.Match[str]) -> str:
        sign, whole, fraction, scale = match.groups("")
        unit, part, parts = _CURRENCIES[sign]
        units = whole.replace(",", "")
        if scale or len(fraction) > 2:
            return f"{whole}{'.' if fraction else ''}{fraction}{scale} {unit}s"
        cents = int(fraction.ljust(2, "0"))
        large = f"{cardinal(units)} {unit}{'' if units == '1' else 's'}"
        small = f"{cardinal(str(cents))} {part if cents == 1 else parts}"
        return large if not cents else f"{large} {small}" if units.strip("0") else small

    grouped = r"\d{1,3}(?:,\d{3})+(?!\d)"
    scales = r" (?:thousand|million|billion|trillion)\b"
    text = re.sub(rf"([$£€]) ?({grouped}|\d+)(?:\.(\d+))?({scales})?", money, text)
    text = re.sub(r"(?<![A-Za-z.])\.(\d+)", lambda match: f" point {' '.join(match[1])}", text)
    text = re.sub(rf"{grouped}(?!th)", lambda match: cardinal(match[0].replace(",", "")), text)
    text = re.sub(r"(?<=\d),(?=\d)(?!000th)", ", ", text)
    text = re.sub(r"(?<![\d,])0\d+|\d{13,}", lambda match: " ".join(match[0]), text)
    return str(normalize_numbers(text)).strip()


def bound_durations(model: Any) -> None:
    """Keep a barely trained or diverged model able to speak.

    FastSpeech2 crashes when every predicted duration rounds to zero, and allocates without limit
    when one is huge. Sound predictions pass unchanged.
    """
    import paddle

    predict = model.duration_predictor.inference

    def bounded(*args: Any) -> Any:
        durations = paddle.clip(predict(*args), max=LONGEST_PHONE_FRAMES)
        return paddle.where(
            durations.sum(-1, keepdim=True) > 0, durations, paddle.ones_like(durations)
        )

    model.duration_predictor.inference = bounded


@contextmanager
def traceable(model: Any) -> Iterator[None]:
    """The same arithmetic, in operations that make a static graph which paddle2onnx converts.

    `masked_fill` compares sizes that a graph does not know yet, and fails. The length regulator
    fills a matrix in a loop over the phones, and the positions' table is filled by slices. A
    conformer's stored table makes Paddle Inference crash as it loads the graph.
    """
    import paddle
    from paddlespeech.t2s.modules.predictor import duration_predictor, variance_predictor
    from paddlespeech.t2s.modules.transformer import attention, embedding

    def masked_fill(values: Any, mask: Any, filler: float) -> Any:
        kept = 1 - mask.astype(values.dtype)
        return values * kept + (1 - kept) * filler

    def expand(encodings: Any, durations: Any) -> Any:
        ends = paddle.cumsum(durations, axis=1).unsqueeze(1)
        frames = paddle.arange(0, paddle.max(ends), dtype="int64").reshape([1, -1, 1])
        is_own = paddle.logical_and(frames < ends, frames >= ends - durations.unsqueeze(1))
        return paddle.matmul(is_own.astype(encodings.dtype), encodings)

    def waves(places: Any) -> Any:
        angles = places.astype("float32").reshape([-1, 1, 1]) * paddle.assign(rates)
        return paddle.concat([angles.sin(), angles.cos()], axis=2).reshape([1, -1, width])

    def extend_pe(layer: Any, values: Any) -> None:
        layer.pe = waves(paddle.arange(0, paddle.shape(values)[1]))

    def with_relative_places(layer: Any, values: Any) -> tuple[Any, Any]:
        length = paddle.shape(values)[1].astype("int64")
        return values * layer.xscale, waves(length - 1 - paddle.arange(0, 2 * length - 1))

    # Computed here, since a last bit of difference in a rate grows with the position.
    width = model.duration_predictor.conv[0][0].weight.shape[1]
    exponents = paddle.arange(0, width, 2, "float32") * -(math.log(10000.0) / width)
    rates = paddle.exp(exponents).reshape([1, -1, 1]).numpy()
    with ExitStack() as stack:
        for owner, name, function in (
            (attention, "masked_fill", masked_fill),
            (duration_predictor, "masked_fill", masked_fill),
            (variance_predictor, "masked_fill", masked_fill),
            (model.length_regulator, "expand", expand),
            (embedding.PositionalEncoding, "extend_pe", extend_pe),
            (embedding.RelPositionalEncoding, "forward", with_relative_places),
        ):
            # Paddle would rewrite each from its source, and so lose the variables around it.
            stack.enter_context(mock.patch.object(owner, name, paddle.jit.not_to_static(function)))
        yield
