"""How much of the data a base's vocabulary can spell."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

from oarlock.protocol.findings import Finding, error, warning

_NOTABLE_SHARE = 0.05
_MOST_PIECES_A_WORD = 3.5
_SAMPLED_CHARACTERS = 100_000
_SHOWN = 8
_FIX = "Name a base for the data's language in model.base."


def coverage_findings(
    texts: Sequence[str],
    tokenizer: Any,
    limit: float,
    file: Path,
    split_words: Callable[[str], Iterable[str]] | None = None,
) -> Iterator[Finding]:
    """Report words that the vocabulary lacks. A share above `limit` is an error.

    Marks and emoji are not counted: no base knows them all.
    """
    split_words = split_words or tokenizer.basic_tokenizer.tokenize
    sample = texts[:: sum(map(len, texts)) // _SAMPLED_CHARACTERS + 1]
    words = Counter(word for text in sample for word in split_words(text) if word[0].isalpha())
    if not words:
        return
    pieces = {word: tokenizer.tokenize(word) for word in words}
    unknown = Counter({one: n for one, n in words.items() if tokenizer.unk_token in pieces[one]})
    share = unknown.total() / words.total()
    if share > min(limit, _NOTABLE_SHARE):
        shown = " ".join(word[:20] for word, _ in unknown.most_common(_SHOWN))
        message = (
            f"the base's vocabulary lacks {share:.0%} of the words, such as {shown}\n"
            "The model sees each of them as [UNK]."
        )
        if share > limit:
            fix = f"{_FIX.removesuffix('.')}, or raise task.max_unknown from {limit}."
            yield error("unknown-tokens", message, fix, file)
        else:
            yield warning("unknown-tokens", message, _FIX, file)
    mean = sum(len(pieces[word]) * count for word, count in words.items()) / words.total()
    if mean > _MOST_PIECES_A_WORD:
        message = f"the base's vocabulary needs {mean:.1f} pieces to spell the average word"
        yield warning("fragmented-words", message, _FIX, file)
