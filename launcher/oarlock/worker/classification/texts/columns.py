"""Decide which columns of a table hold the text, the label and the split."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from statistics import mean
from typing import Any

from oarlock.protocol.errors import Refused
from oarlock.protocol.findings import Finding, error, some_of
from oarlock.worker.data.columns import (
    UnusedColumn,
    chosen_column,
    column_title,
    headed,
    is_heading,
    unused_columns,
)
from oarlock.worker.data.label_studio import STUDIO_COLUMNS
from oarlock.worker.data.splits import split_named

from ..names import number_in
from .tables import TextTable

MOST_COLUMNS = 256

_SAMPLED_ROWS = 2000
_FEW_ROWS = 20  # in so few, even labels need not repeat
_NAMED = 10
# A number, a date, an id or an address: ASCII without spaces, and not letters alone.
_CODE = re.compile(r"[\d\W]+|(?=.*[\d@/])[!-~]+")


@dataclass(frozen=True)
class Columns:
    texts: list[int]  # several are joined
    label: int | None
    split: int | None


def is_known_heading(cell: str) -> bool:
    return any(is_heading(kind, cell) for kind in ("text", "document", "label", "topic"))


def settings_for(key: str, settings: Mapping[str, Any]) -> list[Any]:
    """The columns that a setting names: none, one, or a list."""
    value = settings.get(key)
    return [] if value is None else value if isinstance(value, list) else [value]


class ColumnChooser:
    def __init__(self, table: TextTable, settings: Mapping[str, Any]) -> None:
        if table.width > MOST_COLUMNS:
            message = f"the file has {table.width:,} columns; the limit is {MOST_COLUMNS}"
            fix = "Give one text a line, and delete any stray cell far to the right."
            raise Refused(error("too-many-columns", message, fix, table.file))
        self._table, self._settings = table, settings
        # The cells of a row that is too wide may have slipped.
        rows = [row for row in table.rows if len(row.cells) <= table.width] or table.rows
        rows = rows[:: len(rows) // _SAMPLED_ROWS + 1]
        self._columns = [[row.cell(at) for row in rows] for at in range(table.width)]
        filled = ([cell for cell in column if cell] for column in self._columns)
        self._cells = {at: cells for at, cells in enumerate(filled) if cells}

    def choose(self) -> Columns:
        texts, labels = self._given("text_column"), self._given("label_column")
        if len(labels) > 1 or set(texts) & set(labels):
            message = "task.label_column must be one column, and not one of task.text_column"
            raise Refused(error("no-such-column", message, "Correct it.", self._table.file))
        free = [at for at in self._cells if at not in (*texts, *labels)]
        split = next(filter(self._is_split, free), None)
        free = [at for at in free if at != split and not self._is_bookkeeping(at)]
        texts = texts or self._text(free)
        labels = labels or self._label([at for at in free if at not in texts])
        return Columns(texts, labels[0] if labels else None, split)

    def unused(self, chosen: Columns) -> Iterator[Finding]:
        table, unused = self._table, []
        for at in self._cells.keys() - {*chosen.texts, chosen.label, chosen.split}:
            column = UnusedColumn(self._title(at))
            if self._headed([at], "text", "document") and self._is_prose(at):
                both = ",".join(str(one + 1) for one in sorted([*chosen.texts, at]))
                fix = f"To join them to the text, add 'task.text_column=[{both}]'."
                column = column._replace(seems_to="hold text", fix=fix)
            elif self._headed([at], "label", "topic") and not self._mirrors(at, chosen.label):
                fix = f"To use them, add task.label_column={at + 1}."
                column = column._replace(seems_to="hold labels", fix=fix)
            unused.append(column)
        return unused_columns(unused, table.file, are_keys=table.form == "JSON records")

    def _given(self, key: str) -> list[int]:
        table, choices = self._table, settings_for(key, self._settings)
        return [chosen_column(key, x, table.header, table.width, table.file) or 0 for x in choices]

    def _text(self, columns: list[int]) -> list[int]:
        likely = self._headed(columns, "text") or self._headed(columns, "document")
        if len(likely) != 1:
            others = [at for at in columns if not self._headed([at], "label", "topic")]
            likely = list(filter(self._is_prose, likely or others)) or likely or others
        if len(likely) > 1 and not self._headed(likely, "text", "document"):
            # Names and labels are short, and a second text is not.
            size = {at: sum(map(len, set(self._cells[at]))) for at in likely}
            likely = [at for at in likely if 2 * size[at] > max(size.values())]
        if not likely:
            message, fix = "no column holds the texts", "Name it in task.text_column."
            raise Refused(error("no-such-column", message, fix, self._table.file))
        if len(likely) > 1:
            both = f"'task.text_column=[{likely[0] + 1},{likely[1] + 1}]'"
            raise self._ambiguous("text", likely, f" {both} joins them into one text.")
        return likely

    def _label(self, columns: list[int]) -> list[int]:
        likely = self._headed(columns, "label") or self._headed(columns, "topic")
        if not likely and self._headed(range(self._table.width), "label"):
            return []  # no other column may stand in for an empty one of labels
        if not likely:
            others = [at for at in columns if not self._headed([at], "text", "document")]
            likely = list(filter(self._repeats, others))
            likely = [at for at in likely if len(set(self._cells[at])) > 1] or likely
            likely = likely or [at for at in others if len(self._cells[at]) <= _FEW_ROWS]
        # Of a class's number and its name, take the name.
        names = [
            at for at in self._headed(columns, "label", "topic") or likely if self._is_worded(at)
        ]
        if len(names) == 1 and all(self._mirrors(at, names[0]) for at in likely):
            return names
        likely = [at for at in likely if self._title(at).casefold() == "label"] or likely
        if len(likely) > 1:
            raise self._ambiguous("label", likely)
        return likely

    def _is_split(self, column: int) -> bool:
        if len(self._cells) < 3 or self._headed([column], "label", "topic"):
            return False
        cells = set(self._cells[column])
        if self._headed([column], "split"):
            return any(map(split_named, cells))
        return all(cell.isalpha() and split_named(cell) for cell in cells)

    def _is_bookkeeping(self, column: int) -> bool:
        header = self._table.header
        name = "".join(header[column : column + 1])
        is_studio_s = "annotation_id" in header and name in STUDIO_COLUMNS
        is_index = bool(name) and is_heading("index", name) and not self._repeats(column)
        return is_studio_s or name == "predicted_by" or (is_index and not self._is_prose(column))

    def _is_prose(self, column: int) -> bool:
        cells = self._cells[column]
        return not self._repeats(column) and mean(bool(_CODE.fullmatch(x)) for x in cells) < 0.5

    def _is_worded(self, column: int) -> bool:
        return any(number_in(cell.removeprefix("-")) is None for cell in set(self._cells[column]))

    def _repeats(self, column: int) -> bool:
        return 3 * len(set(self._cells[column])) <= 2 * len(self._cells[column])

    def _mirrors(self, column: int, other: int | None) -> bool:
        """Whether two columns divide the rows into the same classes."""
        if other is None:
            return False
        first, second = self._columns[column], self._columns[other]
        return len(set(zip(first, second, strict=True))) == len(set(first)) == len(set(second))

    def _headed(self, columns: Sequence[int], *kinds: str) -> list[int]:
        found = {at for kind in kinds for at in headed(kind, self._table.header)}
        return [at for at in columns if at in found]

    def _title(self, column: int) -> str:
        return column_title(column, self._table.header)

    def _ambiguous(self, kind: str, columns: list[int], otherwise: str = "") -> Refused:
        titles = some_of([self._title(at) for at in columns], _NAMED)
        message = f"several columns could hold the {kind}: {titles}"
        fix = f"Name one by its heading or its number, as in task.{kind}_column={columns[0] + 1}."
        place = self._table.file, self._table.rows[0].line
        return Refused(error("ambiguous-column", message, fix + otherwise, *place))
