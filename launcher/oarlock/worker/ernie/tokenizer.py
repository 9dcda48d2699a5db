"""PaddleNLP's tokenizer for a checkpoint's vocabulary."""

from collections.abc import Callable
from typing import Any

from oarlock.protocol.errors import Refused
from oarlock.protocol.findings import Finding, error, warning

from . import upstream
from .checkpoint import Checkpoint


def create_tokenizer(base: Checkpoint, report: Callable[[Finding], None] = lambda _: None) -> Any:
    fix, file = "Use the vocab.txt that this model was trained with.", base.vocabulary
    library = upstream.transformers()
    try:
        tokenizer = library.ErnieTokenizer(str(file), do_lower_case=base.lower_case)
    except (ValueError, AssertionError, KeyError, OSError):  # upstream's ways of finding no [UNK]
        message = "the vocabulary is not UTF-8, or lacks [UNK]"
        raise Refused(error("bad-base", message, fix, file)) from None
    known = tokenizer.vocab.token_to_idx
    if absent := [token for token in ("[CLS]", "[SEP]", "[PAD]") if token not in known]:
        message = f"the vocabulary lacks {absent[0]}"
        message += ": it begins with a byte order mark" * (f"\ufeff{absent[0]}" in known)
        raise Refused(error("bad-base", message, fix, file))
    config = library.ErnieConfig(**base.settings)
    entries, rows = max(known.values()) + 1, config.vocab_size
    message = f"the vocabulary has {entries} entries, and the model {rows}"
    # Official tables have a few spare rows. An id past the table would read stray memory.
    if not 0.9 * rows <= entries <= rows:
        raise Refused(error("bad-base", message, fix, file))
    if entries < rows and not (base.is_official or upstream.is_official_padding(entries, rows)):
        message += "\nThat is harmless if the table was padded, but not if lines were lost."
        report(warning("base-vocabulary", message, fix, file))
    if known["[PAD]"] != config.pad_token_id:
        message = (
            f"[PAD] is entry {known['[PAD]']}, but pad_token_id is {config.pad_token_id}\n"
            "Paddle reads that row as zeros, whichever piece it is."
        )
        report(warning("base-vocabulary", message, fix, file))
    return tokenizer
