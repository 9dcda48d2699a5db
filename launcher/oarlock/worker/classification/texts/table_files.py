"""The text and the label of each row of a table, or why the row has none."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from oarlock.protocol.errors import Refused
from oarlock.protocol.findings import error, note, warning
from oarlock.protocol.plain_text import printable
from oarlock.protocol.spreadsheets import is_spreadsheet
from oarlock.protocol.tables import Row, column_named
from oarlock.worker.data.columns import UnusedColumn, column_title, unused_columns
from oarlock.worker.data.json_values import json_start
from oarlock.worker.data.other_formats import other_format
from oarlock.worker.data.splits import split_named
from oarlock.worker.data.text import table_lines, undecodable
from oarlock.worker.sdk.context import Context
from oarlock.worker.sdk.examples import BadRecord

from ..label_cells import LabelCells, labels_in_cell
from ..label_list import LabelList, read_label_list
from ..names import label_of
from . import json_records, layouts, tables
from .columns import ColumnChooser, Columns, is_known_heading, settings_for
from .tables import TextTable

_SHOWN_CHARACTERS, _LONGEST_LABEL = 200, 200
_FILE_NAME = re.compile(r"\S+\.(txt|jpe?g|png|wav)", re.IGNORECASE)

LabelledRow = tuple[int, str, str]  # its line, its text and its label


class TableFiles:
    """Reads each file once. The first one's columns and label list serve the other splits too."""

    def __init__(self, context: Context) -> None:
        self.label_list: LabelList | None = None
        self._report, self._settings = context.report, context.config.task
        self._tables: dict[Path, tuple[TextTable, Columns]] = {}

    def has_labels(self, file: Path) -> bool:
        table, chosen = self._table(file)
        at = chosen.label
        return at is not None and any(row.cell(at) for row in table.rows)

    def splits_in(self, file: Path) -> list[str]:
        """Those that a column marks, if train is among them."""
        table, chosen = self._table(file)
        cells = set() if chosen.split is None else {row.cell(chosen.split) for row in table.rows}
        found = set(filter(None, map(split_named, cells)))
        return [one for one in ("train", "dev", "test") if one in found and "train" in found]

    def read(self, file: Path, split: str | None) -> Iterator[LabelledRow | BadRecord]:
        table, chosen = self._table(file)
        if split in (None, "train"):
            yield from table.faults
        if not table.rows:
            return
        if chosen.label is None or not self.has_labels(file):
            fix = f"{layouts.ADVICE} task.label_column names the column of labels."
            raise Refused(error("no-labels", "no column holds labels", fix, file))
        self._announce(table, chosen, chosen.label)
        if chosen.split is not None and not split:  # as in data.dev, or with no row for training
            fix = "Every row was read. Only in data.path does such a column divide the rows."
            column = UnusedColumn(column_title(chosen.split, table.header), "mark splits", fix)
            self._report(*unused_columns([column], file, for_splits=fix))
        cells = {row.cell(chosen.label) for row in table.rows if len(row.cells) <= table.width}
        written = {one for cell in cells if printable(cell) == cell for one in _labels_in(cell)}
        self.label_list = self.label_list or self._label_list(file, written)
        combines = self._settings.get("combine_labels", False)
        labels = LabelCells(written, self.label_list, "per text", combines=combines)
        self._report(*labels.findings(file))
        unlabelled = []
        for row in table.rows:
            try:
                if split and chosen.split is not None and not _is_in(row, chosen.split, split):
                    continue
                text, label = _text_and_label(row, table, chosen, chosen.label, labels)
            except BadRecord as bad:
                bad.file, bad.line = file, row.line
                if bad.code == "no-label" and table.is_annotation_export:
                    unlabelled.append(row.line)
                else:
                    yield bad
            else:
                yield row.line, text, label
        if unlabelled:
            message = f"{len(unlabelled)} text(s) were left out, as nobody gave them a label"
            fix = "To use them, label them and export again."
            self._report(warning("unlabelled", message, fix, file, unlabelled[0]))

    def _table(self, file: Path) -> tuple[TextTable, Columns]:
        if file not in self._tables:
            table = self._parse(file)
            chosen = self._columns(table) if table.rows else Columns([], None, None)
            self._tables[file] = self._with_whole_texts(table, chosen), chosen
        return self._tables[file]

    def _parse(self, file: Path) -> TextTable:
        if finding := other_format(file, layouts.OTHER_FORMATS):
            raise Refused(finding)
        lines = table_lines(file, self._report, is_known_heading)
        is_json = not is_spreadsheet(file) and json_start(lines[:1] or lines) == 0
        if is_json or file.suffix.lower() in json_records.SUFFIXES:
            return json_records.parse(file, lines, self._report)
        keys = ("text_column", "label_column")
        named = [str(one) for key in keys for one in settings_for(key, self._settings)]
        names = [one for one in named if not one.isdecimal()]

        def is_heading(cell: str) -> bool:
            return is_known_heading(cell) or any(column_named(x, [cell], 1) == 0 for x in names)

        return tables.parse(file, lines, is_heading, self._report)

    def _columns(self, table: TextTable) -> Columns:
        for first, chosen in list(self._tables.values())[:1]:
            if (first.header, first.width) == (
                table.header,
                table.width,
            ) and chosen.label is not None:
                return chosen
        chooser = ColumnChooser(table, self._settings)
        chosen = chooser.choose()
        self._report(*chooser.unused(chosen))
        if all(_FILE_NAME.fullmatch(row.cell(chosen.texts[0])) for row in table.rows):
            message = "the table names files, and the recipe needs the texts themselves"
            raise Refused(error("unknown-format", message, layouts.ADVICE, table.file))
        return chosen

    def _with_whole_texts(self, table: TextTable, chosen: Columns) -> TextTable:
        """Give surplus cells back to the text, which held the separator without quotes."""
        if len(chosen.texts) != 1 or chosen.label is None or is_spreadsheet(table.file):
            return table
        start, label, width = chosen.texts[0], chosen.label, table.width
        labels = Counter(row.cell(label) for row in table.rows if len(row.cells) <= width)
        rows, joined = [], []
        for row in table.rows:
            end = start + 1 + len(row.cells) - width
            # A label in its usual place means that the surplus is something else.
            if end > start + 1 and (label < start or row.cell(label) not in labels):
                text = row.separator.join(row.exact[start:end])
                rows.append(replace(row, exact=[*row.exact[:start], text, *row.exact[end:]]))
                joined.append(row.line)
            else:
                rows.append(row)
        if joined:
            message = (
                f"{len(joined)} row(s) have surplus cells, which were read as a part of the text"
            )
            fix = "If they are not, delete them. Quotes around a text make it clear."
            self._report(warning("surplus-cells", message, fix, table.file, joined[0]))
        return replace(table, rows=rows)

    def _label_list(self, file: Path, cells: set[str]) -> LabelList | None:
        given = self._settings.get("label_list")
        found = (
            file.parent / Path(str(given)).expanduser()
            if given
            else layouts.label_list_beside(file)
        )
        if not found or given == "none":
            return None
        listed = read_label_list(found, cells, self._settings.get("first_label", 0), self._report)
        if not listed.lines:
            return None
        fix = "task.label_list=none does without it."
        self._report(note("label-list", f"the labels are those in {found.name}", fix, found))
        return listed

    def _announce(self, table: TextTable, chosen: Columns, label: int) -> None:
        def title(at: int) -> str:
            return f'"{table.header[at]}"' if any(table.header[at : at + 1]) else f"column {at + 1}"

        texts = " and ".join(map(title, chosen.texts))
        message = f"read as {table.form}: the text is {texts}, and the label is {title(label)}"
        self._report(note("data-format", printable(message), None, table.file))


def _labels_in(cell: str) -> list[str]:
    return [label_of(one) for one in labels_in_cell(cell)]


def _is_in(row: Row, column: int, split: str) -> bool:
    if (own := split_named(row.cell(column))) is None and split == "train":
        fix = "Write train, dev or test in its split column."
        raise BadRecord("bad-line", "the row is in no split", fix)
    return own == split


def _text_and_label(
    row: Row, table: TextTable, chosen: Columns, column: int, labels: LabelCells
) -> tuple[str, str]:
    """Raises `BadRecord`."""
    if fault := undecodable(row.cell(column), table.file, row.line):
        raise fault
    known = labels.names_of(_labels_in(row.cell(column)))
    names = sorted(set(filter(None, known.values())))
    if len(row.cells) > table.width:
        code, fault_of_row = "bad-line", f"has {len(row.cells)} cells, and the others {table.width}"
        fix = "Remove the extra cell, or quote the one that holds the separator."
    elif not known:
        code, fault_of_row, fix = "no-label", "has no label", "Give it a label, or delete it."
    elif len(known) > 1 and not labels.combines:
        code, fault_of_row, fix = "several-labels", *labels.too_many(len(known))
    elif len(max(known, key=len)) > _LONGEST_LABEL:
        code, fault_of_row = "bad-label", f"has a label of over {_LONGEST_LABEL} characters"
        fix = "Are its text and its label in the wrong order?"
    elif unlisted := labels.unlisted(known):
        raise unlisted
    else:
        return " ".join(filter(None, map(row.cell, chosen.texts))), "+".join(names)
    shown = printable(str([cell for cell in row.cells if cell])[:_SHOWN_CHARACTERS])
    raise BadRecord(code, f"the row {fault_of_row}: {shown}", fix, labels=names)
