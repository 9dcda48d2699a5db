"""The likeliest tag sequence among those that are valid."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .tags import EntitySpan


def decode(
    log_probabilities: NDArray[Any], owners: Sequence[int], types: Sequence[str]
) -> list[EntitySpan]:
    """Spans over tokens, from a row of `tags.tag_set` scores for each of their words."""
    spans: list[EntitySpan] = []
    for token, label in enumerate(_viterbi(_by_token(log_probabilities, owners))):
        if label % 2:
            spans.append(EntitySpan(token, token + 1, types[label // 2]))
        elif label:
            spans[-1] = spans[-1]._replace(end=token + 1)
    return spans


def _by_token(scores: NDArray[Any], owners: Sequence[int]) -> NDArray[Any]:
    """A token's later words must continue its first: O after O, and I after B or I."""
    labels = np.arange(scores.shape[1])
    is_first = np.diff(owners, prepend=-1) > 0
    continued = np.where(is_first[:, None], scores, scores[:, labels + labels % 2])
    return np.add.reduceat(continued, np.flatnonzero(is_first))


def _viterbi(scores: NDArray[Any]) -> list[int]:
    labels = np.arange(scores.shape[1])
    inside = labels[2::2]
    best = scores[0].astype(np.float64)
    best[inside] = -np.inf
    origins = np.empty(scores.shape, np.int64)
    for position in range(1, len(scores)):
        origin = origins[position]
        origin[:] = best.argmax()  # O and B may follow anything; I only its own B or I
        origin[inside] = np.where(best[inside - 1] >= best[inside], inside - 1, inside)
        best = best[origin] + scores[position]
    path = [int(best.argmax())]
    for origin in origins[:0:-1]:
        path.append(int(origin[path[-1]]))
    return path[::-1]
