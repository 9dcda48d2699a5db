"""A confusion matrix that can be read, however many classes there are."""

import math
from collections import Counter
from dataclasses import dataclass

from oarlock.protocol.views import ConfusionView, Tally

_MOST_LABELS, _MOST_PAIRS, _SHADES = 16, 8, 5
# In pixels, as style.css lays the matrix out on a screen 360 wide.
_PHONE_ROOM, _NARROWEST_COLUMN, _DIGIT, _PADDING = 234, 22, 7, 5


@dataclass(frozen=True)
class Cell:
    count: int
    shade: int  # from 0 to 5, by its share of the row
    is_right: bool


@dataclass(frozen=True)
class Matrix:
    labels: list[str]
    rows: list[list[Cell]]  # with a last cell for all other labels, if any are left out
    all_labels: int
    commonest: list[Tally]  # of the mistakes
    all_mistakes: int  # how many kinds there are


def for_a_phone(view: ConfusionView) -> Matrix | None:
    """A matrix of fewer labels, if the usual one would not fit."""
    usual = matrix(view)
    largest = max((sum(cell.count for cell in row) for row in usual.rows), default=0)
    columns = _PHONE_ROOM // max(_NARROWEST_COLUMN, _DIGIT * len(f"{largest:,}") + _PADDING)
    return matrix(view, columns - 1) if usual.all_labels > columns else None


def matrix(view: ConfusionView, most_labels: int = _MOST_LABELS) -> Matrix:
    counts: Counter[tuple[str, str]] = Counter()
    totals: Counter[str] = Counter()
    for tally in view.tallies:
        counts[tally.actual, tally.predicted] += tally.count
        totals[tally.actual] += tally.count
    mistakes = [Tally(*pair, count) for pair, count in counts.most_common() if pair[0] != pair[1]]
    confused = (label for one in mistakes for label in (one.actual, one.predicted))
    everything = list(dict.fromkeys([*confused, *totals]))
    labels = sorted(everything[:most_labels])
    rows: list[list[Cell]] = []
    for actual in labels:
        row = [counts[actual, predicted] for predicted in labels]
        row += [totals[actual] - sum(row)] if len(everything) > len(labels) else []
        shades = [math.ceil(_SHADES * count / totals[actual]) if count else 0 for count in row]
        rows.append([Cell(row[n], shades[n], n == len(rows)) for n in range(len(row))])
    return Matrix(labels, rows, len(everything), mistakes[:_MOST_PAIRS], len(mistakes))
