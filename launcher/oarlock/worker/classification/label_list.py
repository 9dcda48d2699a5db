"""The file that gives the names of the labels which a list gives by number."""

import re
from collections.abc import Callable, Collection
from dataclasses import dataclass
from pathlib import Path

from oarlock.protocol.errors import Refused
from oarlock.protocol.findings import Finding, error, note, warning
from oarlock.worker.data.columns import is_heading
from oarlock.worker.data.label_lists import ListedLabel, listed_labels, numbered_labels

from . import names

LABEL_FILES = ("label_list.txt", "labels.txt", "label.txt", "classes.txt", "class_names.txt")


@dataclass(frozen=True)
class LabelList:
    file: Path
    lines: dict[str, int | None]  # by name
    by_number: dict[int, str]  # empty where the lists give the names themselves
    by_folded_name: dict[str, str]

    def name_of(self, cell: str) -> str | None:
        number = names.number_in(cell)
        if number is not None and self.by_number:
            return self.by_number.get(number)
        return cell if cell in self.lines else self.by_folded_name.get(names.folded(cell))


def read_label_list(
    file: Path, cells: Collection[str], first: int, report: Callable[[Finding], None]
) -> LabelList:
    """`cells` are the training list's labels as written, which settle how this file is meant."""
    used = {number for cell in cells if (number := names.number_in(cell)) is not None}
    labels = [one._replace(name=names.label_of(one.name)) for one in listed_labels(file, report)]
    if any(one.number is None for one in labels):
        written, needed = labels, max(max(used, default=0) + 1 - first, 1)
        while len(labels) > needed and _is_title(labels[0].name, cells):
            labels = labels[1:]
        labels = _numbered(labels, cells, used) or labels
        for title in written[: -len(labels)]:
            report(note("not-a-record", "skipped a title or header", None, file, title.line))
    if any(one.number is None for one in labels):
        labels = [one._replace(number=number) for number, one in enumerate(labels, start=first)]
        if not used <= {one.number for one in labels} and {*cells} <= {one.name for one in labels}:
            return _listed(file, labels, {})
        if first == 0 and used and (min(used), max(used)) == (1, len(labels)):
            message = f"the data's labels run from 1 to {len(labels)}, but these count from 0"
            fix = "If the first should be 1, add task.first_label=1. If not, add the last name."
            raise Refused(error("ambiguous-numbering", message, fix, file))
    seen: dict[str, int | None] = {}
    for number, name, line in labels:
        if seen.setdefault(name, number) != number:
            message = f"labels {seen[name]} and {number} are both {name}, so they are one class"
            report(warning("repeated-label", message, "Rename one if they differ.", file, line))
    return _listed(file, labels, {one.number or 0: one.name for one in labels})


def _listed(file: Path, labels: list[ListedLabel], by_number: dict[int, str]) -> LabelList:
    by_name = {one.name: one.line for one in labels}
    return LabelList(file, by_name, by_number, {names.folded(name): name for name in by_name})


def _is_title(text: str, cells: Collection[str]) -> bool:
    words = [text, *re.split(r"[\t,;]", text)]
    is_marked = text.startswith("#") or any(is_heading("label", one) for one in words)
    return is_marked and text not in cells


def _numbered(
    labels: list[ListedLabel], cells: Collection[str], used: set[int]
) -> list[ListedLabel] | None:
    """Lines like PaddleClas's "0 daisy". "10 yuan" and "grade 1" are names in full."""
    # A title may end in a number too.
    readings = [*numbered_labels(labels), *(numbered_labels(labels[1:]) if labels[2:] else ())]
    for found in sorted(readings, key=lambda one: (-len(one), one[0].name not in cells)):
        start, *_ = numbers = sorted(one.number or 0 for one in found)
        is_run = start <= min([1, *used]) and numbers == list(range(start, start + len(found)))
        is_named = 4 * len({one.name for one in found}) > 3 * len(found)
        if is_run and is_named and not any(one.name in cells for one in labels):
            return found
    return None
