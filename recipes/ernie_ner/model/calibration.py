"""Turn the network's confidence in an entity into the chance that it is right (Platt scaling)."""

import math
from bisect import bisect_left
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..text import viterbi
from ..text.tags import EntitySpan

Array = NDArray[Any]

MARGIN = 1e-6  # keeps a probability from 0 and 1, whose log odds are infinite
DECIMALS = 4  # of a score, whose later ones change with the other texts in a batch
ENOUGH_ENTITIES = 100

_LEAST_SLOPE = 0.01  # so that a surer entity never gets a lower score
_BINS = 10


class Outcome(NamedTuple):
    """An entity that the model found in labelled data."""

    label: str
    confidence: float
    is_right: bool


@dataclass(frozen=True)
class Calibration:
    """A straight line in log odds, with an intercept for each type. The default changes nothing."""

    slope: float = 1.0
    intercepts: dict[str, float] = field(default_factory=dict)
    dev_entities: int = 0
    threshold: float = 0.0  # the lowest score that is kept, unless the user names another

    def score(self, label: str, confidence: float) -> float:
        log_odds = self.slope * _log_odds(confidence) + self.intercepts.get(label, 0.0)
        return round(float(_sigmoid(log_odds)), DECIMALS)

    def kept(self, confidences: Mapping[EntitySpan, float]) -> dict[EntitySpan, float]:
        """The entities that reach the threshold, with their scores."""
        scores = {span: self.score(span.label, one) for span, one in confidences.items()}
        return {span: score for span, score in scores.items() if score >= self.threshold}

    def error(self, outcomes: Sequence[Outcome]) -> float:
        """The expected calibration error, over ten bins of equal width."""
        scores = np.array([self.score(one.label, one.confidence) for one in outcomes])
        bins = np.minimum(scores * _BINS, _BINS - 1).astype(int)
        gaps = np.bincount(bins, scores - [one.is_right for one in outcomes])
        return float(np.abs(gaps).sum() / len(outcomes))


def candidates(
    log_probabilities: Array, owners: Sequence[int], types: Sequence[str]
) -> dict[EntitySpan, float]:
    """The decoded spans, each with the lowest probability that any of its words gives its tag."""
    lowest = {}
    for span in viterbi.decode(log_probabilities, owners, types):
        rows = log_probabilities[bisect_left(owners, span.start) : bisect_left(owners, span.end)]
        begin = 2 * types.index(span.label) + 1
        lowest[span] = float(np.exp(rows[1:, begin + 1].min(initial=rows[0, begin])))
    return lowest


def fit(outcomes: Sequence[Outcome], types: Sequence[str], actual: int) -> Calibration:
    """Logistic regression, with a standard normal prior around the line that changes nothing.

    So a few outcomes move it little, and a rare type keeps near the intercept that all share.
    `actual` is the number of entities that the data really has.
    """
    from scipy.optimize import minimize

    log_odds = np.array([_log_odds(one.confidence) for one in outcomes])
    right = np.array([one.is_right for one in outcomes], float)
    numbers = np.array([types.index(one.label) for one in outcomes], int)
    prior = np.array([1.0, 0.0, *[0.0] * len(types)])  # slope, shared intercept, own intercepts

    def cost(values: Array) -> tuple[float, Array]:
        line = values[0] * log_odds + values[1] + values[2:][numbers]
        errors, moved = _sigmoid(line) - right, values - prior
        gradient = [errors @ log_odds, errors.sum(), *np.bincount(numbers, errors, len(types))]
        loss = np.logaddexp(0, line).sum() - right @ line
        return loss + moved @ moved / 2, moved + gradient

    bounds = [(_LEAST_SLOPE, None), *[(None, None)] * (1 + len(types))]
    slope, shared, *own = minimize(cost, prior, jac=True, bounds=bounds).x.tolist()
    intercepts = {label: round(shared + one, 4) for label, one in zip(types, own, strict=True)}
    # An entity raises the expected F1 only if its chance is over half of it (Lipton et al., 2014).
    half_f1 = right.sum() / (len(outcomes) + actual) if len(outcomes) >= ENOUGH_ENTITIES else 0
    return Calibration(round(slope, 4), intercepts, len(outcomes), round(float(half_f1), 2))


def _log_odds(probability: float) -> float:
    kept = min(max(probability, MARGIN), 1 - MARGIN)
    return math.log(kept / (1 - kept))


def _sigmoid(log_odds: Array | float) -> Array:
    return np.asarray(np.exp(-np.logaddexp(0, -log_odds)))
