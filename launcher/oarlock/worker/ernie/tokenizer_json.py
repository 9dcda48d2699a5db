"""PaddleNLP's ERNIE tokenizer as a tokenizer.json, which `tokenizers` and transformers load."""

import string
import sys
import unicodedata
from collections.abc import Iterable
from functools import cache
from itertools import groupby
from typing import Any

# PaddleNLP makes a word of each of these letters too, and of each character in these ranges.
_LIKE_SYMBOLS = "\xb2\xb5\xba\xd8\u014b\u01b1\u3007"
_CHINESE = (
    (0x3400, 0x4DBF), (0x4E00, 0x9FFF), (0xF900, 0xFAFF),
    (0x20000, 0x2A6DF), (0x2A700, 0x2CEAF), (0x2F800, 0x2FA1F),
)  # fmt: skip
_SURROGATES = range(0xD800, 0xE000)  # no pattern can name them


def tokenizer_json(tokenizer: Any) -> str:
    """The file gives this tokenizer's ids for any text.

    The library's own BERT steps would not: they keep a symbol such as € or an emoji inside its
    word, and know another version of Unicode. So the characters are listed as Python sees them.
    There are no added tokens, because "[SEP]" in a user's text is text.
    """
    from tokenizers import Tokenizer, decoders, models, normalizers, pre_tokenizers, processors

    control, accents, alone = _character_classes()
    steps = [normalizers.Replace(_pattern(control), "")]
    if tokenizer.do_lower_case:
        without_accents = normalizers.Replace(_pattern(accents), "")
        steps += [normalizers.Lowercase(), normalizers.NFD(), without_accents]
    vocabulary = dict(tokenizer.vocab.token_to_idx)
    made = Tokenizer(models.WordPiece(vocabulary, unk_token=tokenizer.unk_token))
    made.normalizer = normalizers.Sequence(steps)
    made.pre_tokenizer = pre_tokenizers.Sequence(
        [pre_tokenizers.WhitespaceSplit(), pre_tokenizers.Split(_pattern(alone), "isolated")]
    )
    made.post_processor = processors.BertProcessing(
        (tokenizer.sep_token, tokenizer.sep_token_id), (tokenizer.cls_token, tokenizer.cls_token_id)
    )
    made.decoder = decoders.WordPiece()
    return str(made.to_str())


@cache
def _character_classes() -> tuple[set[int], set[int], set[int]]:
    """Those that are dropped, those that lowering drops, and those that are words by themselves."""
    groups: dict[str, set[int]] = {}
    for code in range(sys.maxunicode + 1):
        category = unicodedata.category(chr(code))
        groups.setdefault("Mn" if category == "Mn" else category[0], set()).add(code)
    control = (groups["C"] | {0xFFFD}) - {*map(ord, "\t\n\r"), *_SURROGATES}
    alone = groups["P"] | groups["S"] | set(map(ord, string.punctuation + _LIKE_SYMBOLS))
    alone.update(*(range(first, last + 1) for first, last in _CHINESE))
    return control, groups["Mn"], alone


def _pattern(codes: Iterable[int]) -> Any:
    from tokenizers import Regex

    runs = groupby(enumerate(sorted(codes)), lambda pair: pair[1] - pair[0])
    ranges = ([code for _, code in run] for _, run in runs)
    return Regex("[" + "".join(rf"\x{{{one[0]:X}}}-\x{{{one[-1]:X}}}" for one in ranges) + "]")
