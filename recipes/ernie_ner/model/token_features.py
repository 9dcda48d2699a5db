"""What the encoder makes of each token."""

from collections.abc import Sequence
from contextlib import ExitStack
from itertools import accumulate
from typing import Any

import numpy as np
import paddle

from oarlock.worker import Array, Context

from ..text.word_pieces import Encoded
from .tagger import Tagger


def token_features(tagger: Tagger, model: Any, texts: Sequence[Encoded], context: Context) -> Array:
    """[token, feature] for all the texts in a row: the mean over its pieces and over the layers.

    They are kept in a scratch file, since a large corpus's would not fit in memory.
    """
    starts = list(accumulate((one.owners[-1] + 1 for one in texts), initial=0))
    shape = starts[-1], model.config.hidden_size
    features = np.memmap(context.scratch() / "features", np.float16, "w+", shape=shape)
    model.eval()
    for batch in context.each(tagger.windows.batches(texts), "batches"):
        rows = [texts[number].ids[window.start : window.end] for number, window in batch]
        for states, (number, window) in zip(_states(tagger, model, rows), batch, strict=True):
            text = texts[number]
            tokens = np.repeat(text.owners, np.diff([*text.firsts, len(text.ids)]))
            own = tokens[window.own_start : window.own_end]
            shares = states[window.own_start - window.start : window.own_end - window.start]
            shares = shares / np.bincount(tokens)[own, None]
            found, firsts = np.unique(own, return_index=True)
            features[starts[number] + found] += np.add.reduceat(shares, firsts)
    return features


def _states(tagger: Tagger, model: Any, rows: Sequence[Sequence[int]]) -> list[Array]:
    """[piece, feature] for each row, from its first piece on."""
    outputs: list[Any] = []
    with ExitStack() as hooks, paddle.no_grad():
        for layer in model.ernie.encoder.layers:
            hook = layer.register_forward_post_hook(lambda _, __, output: outputs.append(output))
            hooks.callback(hook.remove)
        tagger.logits(model, rows)
    states = paddle.add_n(outputs).numpy() / len(outputs)
    if tagger.packed:
        states = np.split(states[0], np.cumsum([len(row) + 2 for row in rows])[:-1])
    return [one[1:] for one in states]  # without [CLS]
