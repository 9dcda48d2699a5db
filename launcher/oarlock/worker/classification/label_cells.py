"""Read the cells of a table's label column, some of which may hold more than one label."""

import ast
import json
import re
import warnings
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from oarlock.protocol.findings import Finding, some_of, warning
from oarlock.worker.sdk.examples import BadRecord

from .label_list import LabelList
from .names import folded, number_in

_FLAGS = re.compile(r"[01](,[01]){2,}")  # PaddleClas has one for each class
_BARS, _COMMAS = ";|；｜", ",，、"
_LONGEST_ARRAY = 10_000  # characters
_NO_LABEL = ("NaN", "N/A", "#N/A", "NULL", "<NA>")  # as exports write an empty cell
_COMBINE = "task.combine_labels=true"


class LabelCells:
    """Turns labels as they are written into classes.

    `written` are all those of one table. `per` names a record in messages, as "an image".
    """

    def __init__(
        self, written: Collection[str], label_list: LabelList | None, per: str, *, combines: bool
    ) -> None:
        self.label_list, self.combines = label_list, combines
        self._rule = f"the recipe takes one label {per}"
        self._listed = label_list.lines if label_list else {}
        found, self._is_clear = _joined(written)
        self._parts = {label: parts for label, parts in found.items() if label not in self._listed}

    def findings(self, file: Path) -> Iterator[Finding]:
        if self._parts and not (self._is_clear or self.combines):
            shown = some_of(sorted(self._parts), 3)
            message = f"these may be several labels each, but {self._rule}: {shown}"
            fix = f"Keep one of them. If each is one class, as it was read, add {_COMBINE}."
            yield warning("several-labels", message, fix, file)

    def names_of(self, written: Iterable[str]) -> dict[str, str | None]:
        """The class of each of one row's labels, or None where the label list lacks it."""
        if self._is_clear:
            written = [part for one in written for part in self._parts.get(one, [one])]
        given = (one for one in written if one in self._listed or one not in _NO_LABEL)
        return {one: self._name_of(one) for one in given}

    def too_many(self, count: int) -> tuple[str, str]:
        """What is wrong with a row that has several labels, and the fix."""
        fix = f"Keep one, or make each combination a class with {_COMBINE}."
        return f"has {count} labels, but {self._rule}", fix

    def unlisted(self, names: Mapping[str, str | None]) -> BadRecord | None:
        """The fault of a row with a label that the label list lacks."""
        unknown = [label for label, name in names.items() if not name]
        if not (unknown and (listed := self.label_list)):
            return None
        message = f"{unknown[0]} is not one of the {len(listed.lines)} labels in {listed.file.name}"
        numbers = listed.by_number
        by_number = f", or its number from {min(numbers)} to {max(numbers)}" if numbers else ""
        return BadRecord("bad-label", message, f"Write a listed name{by_number}.")

    def _name_of(self, label: str) -> str | None:
        if self.label_list:
            return self.label_list.name_of(label)
        return label if number_in(label) is None else folded(label).partition(".")[0]


def labels_in_cell(cell: str) -> list[str]:
    """The labels of a cell that is a JSON or Python array, or Label Studio's answer."""
    if _FLAGS.fullmatch(cell):
        return [str(at) for at, flag in enumerate(cell.split(",")) if flag == "1"]
    if cell.startswith(("[", "{")) and len(cell) < _LONGEST_ARRAY:
        for parse in (json.loads, ast.literal_eval):
            with warnings.catch_warnings(), suppress(Exception):  # any of six kinds
                warnings.simplefilter("ignore")
                return [one for one in _flat(parse(cell)) if one.encode().strip()]
    return [cell] if cell else []


def _flat(value: Any) -> list[str]:
    if isinstance(value, dict) and "taxonomy" in value:
        return ["/".join(path) for path in value["taxonomy"]]
    if isinstance(value, dict):
        (value,) = (value[key] for key in ("choices", "text", "rating") if key in value)
    if isinstance(value, list):
        return [label for one in value for label in _flat(one)]
    return [] if value is None else [str(value)]


def _joined(labels: Collection[str]) -> tuple[dict[str, list[str]], bool]:
    """The labels that seem to be made of others, each with its parts, and whether that is clear."""
    for joiner in _BARS + _COMMAS + " /+":
        parts = {one: [*filter(None, map(str.strip, one.split(joiner)))] for one in labels}
        if not (several := {label: some for label, some in parts.items() if len(some) > 1}):
            continue
        if joiner in _BARS:  # "Apple|scab" is one class, unless a part also stands alone
            return several, any(word in parts for some in several.values() for word in some)
        made = {label: some for label, some in several.items() if set(some) <= parts.keys()}
        has_few_words = len({word for some in parts.values() for word in some}) < len(labels)
        if made or has_few_words:
            return several if has_few_words else made, bool(made) and joiner in _COMMAS
    return {}, False
