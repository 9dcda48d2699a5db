"""Every workaround for a fault of PaddleSpeech 1.5.0 or of a package that it uses.

Each has a test in tests/recipes/fastspeech2/test_upstream.py. Importing this imports no Paddle.
"""

import importlib.util
import logging
import math
import re
import runpy
import sys
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from functools import cache, lru_cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from unittest import mock

from oarlock.worker import BadRecord

LONGEST_PHONE_FRAMES = 400
CHINESE_DIGITS = str.maketrans("0123456789", "零一二三四五六七八九")

_MISREAD = str.maketrans("嗯呣噷", "恩恩哼")
_LONGEST_AMOUNT = 16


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


def simplified(text: str) -> str:
    """In simplified characters, one for one. Upstream turns 麼 into 麽, which is read mo2."""
    chinese_frontend()
    from paddlespeech.t2s.frontend.zh_normalization import char_convert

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
            raise BadRecord("unknown-character", message, "Give its pinyin in the lexicon.")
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
def without_host_reads() -> Iterator[None]:
    """The same arithmetic in the encoder and the decoder, with no tensor read back to the host.

    Attention and the positional encodings hold sizes in tensors, and a GPU runs dry whenever one
    is read. The positions' table is computed anew at each call. Attention also asks NumPy for the
    least bfloat16, which fails.
    """
    from paddlespeech.t2s.modules.transformer import attention, embedding

    from .model import static_shapes as ours

    with ExitStack() as stack:
        for owner, function in (
            (attention.MultiHeadedAttention, ours.attention),
            (attention.RelPositionMultiHeadedAttention, ours.relative_attention),
            (embedding.PositionalEncoding, ours.add_positions),
            (embedding.ScaledPositionalEncoding, ours.add_scaled_positions),
            (embedding.RelPositionalEncoding, ours.with_relative_positions),
        ):
            stack.callback(setattr, owner, "forward", owner.forward)
            owner.forward = function
        yield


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
