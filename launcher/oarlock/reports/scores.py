"""The base against the tuned model, overall and by label."""

from collections import defaultdict
from dataclasses import dataclass

from oarlock.protocol.config import Metric

from .wording import number

_BEFORE = "before/"
_HEADLINES, _MOST_SCORES, _MOST_LABELS, _MOST_MEASURES = 4, 60, 30, 6
_WEAKNESS = "f1"


@dataclass(frozen=True)
class Score:
    name: str
    before: float | None
    after: float
    goal: str | None  # a recipe states it for its main metric alone

    @property
    def change(self) -> str:
        """A difference for scores that rise towards 1, and a ratio for errors."""
        if self.before is None:
            return ""
        if self.after == self.before:
            return "no change"
        is_share = self.goal != "min" and 0 <= self.before <= self.after <= 1
        if is_share or self.goal == "max" or self.before <= 0:
            return (
                f"{'+' if self.after > self.before else '−'}{number(abs(self.after - self.before))}"
            )
        return f"{self.after / self.before - 1:+,.1%}".replace("-", "−")

    @property
    def tone(self) -> str:
        if self.goal is None or self.before is None or self.after == self.before:
            return "plain"
        return "good" if (self.after < self.before) == (self.goal == "min") else "bad"


@dataclass(frozen=True)
class ByLabel:
    split: str
    measures: list[str]
    rows: list[tuple[str, list[float | None]]]
    caption: str


def overall(metrics: dict[str, float], metric: Metric) -> list[Score]:
    """The recipe's main metric first, and then those that it names beside it."""
    first = [_measure(name) for name in (metric.name, *metric.also)]
    goals = {"loss": "min", _measure(metric.tie_break or "loss"): "min", first[0]: metric.goal}
    names = [one for one in metrics if one.count("/") < 2 and not one.startswith(_BEFORE)]
    names += [one for one in (metric.name, *metric.also) if one in metrics and one not in names]
    names.sort(key=lambda one: first.index(_measure(one)) if _measure(one) in first else len(first))
    return [
        Score(name, metrics.get(_BEFORE + name), metrics[name], goals.get(_measure(name)))
        for name in names[:_MOST_SCORES]
    ]


def headlines(scores: list[Score]) -> list[Score]:
    return scores[:_HEADLINES]


def by_label(metrics: dict[str, float]) -> list[ByLabel]:
    """From names of the form SPLIT/LABEL/MEASURE. A label may hold slashes of its own."""
    splits: dict[str, dict[str, dict[str, float]]] = defaultdict(lambda: defaultdict(dict))
    for name, value in metrics.items():
        label, slash, measure = _measure(name).rpartition("/")
        if slash and not name.startswith(_BEFORE):
            splits[name.partition("/")[0]][label][measure] = value
    return [_table(split, labels) for split, labels in splits.items()]


def _table(split: str, labels: dict[str, dict[str, float]]) -> ByLabel:
    measures = list(dict.fromkeys(name for one in labels.values() for name in one))[:_MOST_MEASURES]
    order = sorted(labels, key=lambda label: labels[label].get(_WEAKNESS, 0))
    rows = [(one, [labels[one].get(name) for name in measures]) for one in order[:_MOST_LABELS]]
    caption = "The weakest come first." if _WEAKNESS in measures and len(order) > 1 else ""
    if len(order) > _MOST_LABELS:
        caption += f" These are {_MOST_LABELS} of {len(order):,}; `oarlock show` lists all."
    return ByLabel(split, measures, rows, caption.strip())


def _measure(name: str) -> str:
    return name.partition("/")[2]
