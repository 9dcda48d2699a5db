"""Accuracy, macro F1, the figures of each class, and how far to trust a probability."""

from collections.abc import Sequence

import numpy as np

from oarlock.worker.sdk.reporting import precision_recall_f1
from oarlock.worker.sdk.scores import Scores, Share
from oarlock.worker.weights.tensors import Array

_TEMPERATURES = np.geomspace(1 / 16, 16, 161)


def log_softmax(logits: Array) -> Array:
    shifted = logits - logits.max(axis=-1, keepdims=True)
    return np.asarray(shifted - np.log(np.exp(shifted).sum(axis=-1, keepdims=True)))


def confusion(actual: Sequence[int], logits: Array) -> Array:
    """A row for each true class, and a column for each predicted one."""
    counts = np.zeros((logits.shape[1],) * 2, np.int64)
    np.add.at(counts, (np.asarray(actual), logits.argmax(axis=1)), 1)
    return counts


def class_scores(actual: Sequence[int], logits: Array, classes: Sequence[str]) -> Scores:
    """Score overall, and as "CLASS/f1" and so on for each class that occurs or is predicted."""
    counts = confusion(actual, logits)
    totals = zip(classes, counts.diagonal(), counts.sum(axis=0), counts.sum(axis=1), strict=True)
    each = {
        label: {**precision_recall_f1(*map(int, sums)), "count": int(sums[-1])}
        for label, *sums in totals
        if any(sums)
    }
    others = {
        "macro_f1": float(np.mean([one["f1"] for one in each.values()])),
        "loss": float(-log_softmax(logits)[np.arange(len(actual)), actual].mean()),
        **{f"{label}/{name}": one[name] for label, one in each.items() for name in one},
    }
    return Scores(
        {"accuracy": [Share(is_right) for is_right in logits.argmax(1) == actual]}, others
    )


def fit_temperature(actual: Sequence[int], logits: Array) -> float:
    """The divisor of the logits at which their probabilities fit these held-out labels best.

    As in Platt's scaling, the labels are softened by their number. A few examples that are all
    right would otherwise make the model certain of everything.
    """
    count, classes = logits.shape
    targets = np.full(logits.shape, 1 / (count + 2) / max(classes - 1, 1))
    targets[np.arange(count), actual] = (count + 1) / (count + 2)
    return float(max(_TEMPERATURES, key=lambda one: (targets * log_softmax(logits / one)).sum()))
