"""From tokens to word pieces, and their labels."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

from .tags import EntitySpan
from .words import word_offsets

IGNORED = -100

_HANDLE_SIGNS = ("@", "#")


@dataclass(frozen=True)
class Encoded:
    """A token has one word or more, and a word's first piece carries its tag."""

    ids: list[int]
    firsts: list[int]  # for each word, where its first piece is in `ids`
    owners: list[int]  # for each word, its token
    dropped: int  # tokens of which the tokenizer left nothing
    handles: list[int] = field(default_factory=list)  # tokens such as @name and #topic


def encode(tokens: Sequence[str], tokenizer: Any) -> Encoded:
    ids: list[int] = []
    firsts, owners, dropped = [], [], 0
    for number, token in enumerate(tokens):
        words = (_pieces(token[start:end], tokenizer) for start, end in word_offsets(token))
        kept = [pieces for pieces in words if pieces]
        dropped += not kept
        for pieces in kept or [[tokenizer.unk_token_id]]:  # a stand-in keeps the token's tag
            firsts.append(len(ids))
            owners.append(number)
            ids += pieces
    handles = [number for number, token in enumerate(tokens) if token.startswith(_HANDLE_SIGNS)]
    return Encoded(ids, firsts, owners, dropped, handles)


@lru_cache(maxsize=1 << 17)
def _pieces(word: str, tokenizer: Any) -> list[int]:
    return list(tokenizer.convert_tokens_to_ids(tokenizer.tokenize(word)))


def piece_labels(encoded: Encoded, spans: Sequence[EntitySpan], types: Sequence[str]) -> list[int]:
    """An id of `tags.tag_set` at each word's first piece.

    O on "#london" says that the hashtag is not an entity, and nothing about the name in it.
    """
    span_at = {token: span for span in spans for token in range(span.start, span.end)}
    labels, previous = [IGNORED] * len(encoded.ids), None
    handles, previous_owner = set(encoded.handles), None
    for first, owner in zip(encoded.firsts, encoded.owners, strict=True):
        span = span_at.get(owner)
        if span is None:
            labels[first] = IGNORED if owner in handles and owner == previous_owner else 0
        elif span.label in types:
            labels[first] = 2 * types.index(span.label) + (2 if span == previous else 1)
        previous, previous_owner = span, owner
    return labels
