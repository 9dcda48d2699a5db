"""What the scores on a page mean."""

from collections.abc import Iterable, Mapping

from .scores import ByLabel, Score

# The measures that any recipe may have. A recipe explains its own in `metric_help`.
_USUAL = {
    "accuracy": "The share of the examples that got the right label. 1 is best.",
    "precision": "Of all that the model gave a label, the share that was right. 1 is best.",
    "recall": "Of all that really has a label, the share that the model found. 1 is best.",
    "f1": "Precision and recall in one number, which is high only if both are. 1 is best.",
    "macro_f1": "The mean of each label's F1, so a rare label counts as much as a common one.",
    "loss": "The error that training tries to reduce. Lower is better.",
}
_SPLITS = {
    "dev": "Data that was held out of training, and used to choose the best step.",
    "test": "Data that was used neither to train nor to choose the best step.",
}
_INTERVAL = "The range in which the score would probably lie on much more data of the same kind."


def of(
    scores: Iterable[Score], tables: Iterable[ByLabel], declared: Mapping[str, str]
) -> list[tuple[str, str]]:
    """Each term that the page uses, with its meaning."""
    scores, meanings = list(scores), {**_USUAL, **declared}
    measures = [one.name.partition("/")[2] for one in scores]
    measures += [measure for table in tables for measure in table.measures]
    terms = {name: meanings[name] for name in measures if name in meanings}
    splits = (one.name.partition("/")[0] for one in scores)
    terms |= {f"{name}/": _SPLITS[name] for name in splits if name in _SPLITS}
    if any(one.interval for one in scores):
        terms["95% interval"] = _INTERVAL
    return list(terms.items())
