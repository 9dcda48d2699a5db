import numpy as np
import pytest

from oarlock.worker import relabelled

IMAGENET = [f"class {number}" for number in range(1000)]


def rows_after(old_labels, labels):
    """Old rows are numbered from 1, so a 0 is a new one."""
    old = {"weight": np.arange(1.0, len(old_labels) + 1)[None]}
    new = {"weight": np.ones((1, len(labels)))}
    head, finding = relabelled(old, old_labels, new, labels, {"weight": 1})
    return head["weight"][0].tolist(), finding


@pytest.mark.parametrize(
    ("old", "new", "rows", "ending"),
    [
        ("abc", "cab", [3, 1, 2], "keeps 3 labels by name"),
        ("abcdef", "eb", [5, 2], "dropped: a, c, d, f"),
        ("ab", "vwxyba", [0, 0, 0, 0, 2, 1], "new: v, w, x, y"),
        ("abc", "xyc", [0, 0, 3], "dropped: a, b; new: x, y"),
    ],
)
def test_rows_follow_their_labels(old, new, rows, ending):
    found, finding = rows_after(list(old), list(new))
    assert (found, finding.code, finding.message.endswith(ending)) == (rows, "kept-head", True)


@pytest.mark.parametrize(
    ("old", "new"), [(IMAGENET, ["class 7", "rose"]), (["O", "B-PER"], ["O", "B-drug"])]
)
def test_a_chance_overlap_gives_a_new_head(old, new):
    rows, finding = rows_after(old, new)
    assert (rows, finding.code) == ([0, 0], "new-head")
