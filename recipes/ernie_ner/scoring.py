"""Entity-level scores: a prediction counts only if its type and both its ends are right."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from oarlock.worker import Finding, Scores, Share, note, precision_recall_f1

from .model import calibration
from .model.calibration import Calibration, Outcome
from .text.tags import EntitySpan


class Judged(NamedTuple):
    scores: Scores
    found: list[list[EntitySpan]]  # for each sentence, the entities that pass the threshold
    calibration: Calibration


def judge(
    actual: Sequence[Sequence[EntitySpan]],
    candidates: Sequence[Mapping[EntitySpan, float]],
    types: Sequence[str],
    fitted: Calibration | None,
) -> Judged:
    """Score each sentence's candidates, with their confidences. Unless `fitted`, fit on them."""
    outcomes = [
        Outcome(span.label, confidence, span in truth)
        for truth, guesses in zip(map(set, actual), candidates, strict=True)
        for span, confidence in guesses.items()
    ]
    used = fitted or calibration.fit(outcomes, types, sum(map(len, actual)))
    found = [list(used.kept(one)) for one in candidates]
    scores = entity_scores(actual, found)
    if fitted and outcomes:  # on the data of the fit, the error would look too good
        scores["calibration_error"] = fitted.error(outcomes)
    return Judged(scores, found, used)


def rough_scores(fitted: Calibration) -> Iterator[Finding]:
    if fitted.dev_entities < calibration.ENOUGH_ENTITIES:
        message = (
            f"the entities' scores are rough: the model found {fitted.dev_entities} in dev, "
            f"and calibration needs {calibration.ENOUGH_ENTITIES}\n"
            "They stay near the network's own probabilities, which are often too high."
        )
        fix = "To rely on them, train with a larger data.dev, or raise data.dev_share."
        yield note("rough-scores", message, fix)


def overall(scores: Mapping[str, float]) -> dict[str, float]:
    return {name: value for name, value in scores.items() if "/" not in name}


def entity_scores(
    actual: Sequence[Sequence[EntitySpan]], predicted: Sequence[Sequence[EntitySpan]]
) -> Scores:
    """The scores: overall as "f1" and so on, and by type as "TYPE/f1"."""
    counts: tuple[Counter[str], ...] = Counter(), Counter(), Counter()
    shares: dict[str, list[Share]] = {"precision": [], "recall": [], "f1": []}
    for truth, guess in zip(actual, predicted, strict=True):
        right = set(truth) & set(guess)
        for count, spans in zip(counts, (right, guess, truth), strict=True):
            count.update(span.label for span in spans)
        shares["precision"].append(Share(len(right), len(guess)))
        shares["recall"].append(Share(len(right), len(truth)))
        shares["f1"].append(Share(2 * len(right), len(guess) + len(truth)))
    scores = Scores(shares)
    for label in sorted(counts[1] | counts[2]):
        of_type = precision_recall_f1(*(count[label] for count in counts))
        scores |= {f"{label}/{name}": value for name, value in of_type.items()}
        scores[f"{label}/count"] = counts[2][label]
    return scores
