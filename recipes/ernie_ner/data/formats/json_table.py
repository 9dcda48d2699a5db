"""Read tables that keep spans or tags as JSON in a cell, as Label Studio's CSV and TSV do."""

import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from oarlock.worker import BadRecord, JsonValue, Row, json_in, parse_table, split_rows

from .cells import PROBED_LINES, TAG_HEADINGS, TOKEN_HEADINGS
from .source import DataFile, Lines, RecordPlace

_SPANS = re.compile(r'"\[(\{""(start|end|text|labels)""|\[\d+, ?\d+, ?""|""(O|[BISU]-\w+)""[,\]])')
_HEADINGS = ("id", "annotation_id", "annotator", *TOKEN_HEADINGS, *TAG_HEADINGS)


def is_table(lines: Lines) -> bool:
    return any(_SPANS.search(line) for _, line in lines[:PROBED_LINES])


def read_values(lines: Lines, source: DataFile) -> Iterator[JsonValue | BadRecord]:
    table = parse_table(lines, _is_json, lambda cell: cell.lower() in _HEADINGS, "\t,;|")
    first = next((row.line for row in table.rows), 0)
    top = next((row.line for row in table.skipped if row.cells == table.header), first)
    for row in table.skipped:
        if row.line < top:
            source.skip(row.line, row.text)
    # Label Studio leaves the cell empty where a task was submitted without a span.
    defaults = {"annotation_id": True} if any('""labels""' in one for _, one in lines) else {}
    # A space after each separator of the header shows that it is not part of a text either.
    is_spaced = lines[top - 1][1].count(f"{table.separator} ") == len(table.header) - 1
    for row in split_rows(lines[top:], table.separator, _is_json):  # a text may start with #
        if row.cells and row.cells != table.header and not row.text.startswith("```"):
            cells = _without_spaces(row) if is_spaced else row
            try:
                yield JsonValue(defaults | _record(table.header, cells, source), row.line)
            except BadRecord as fault:
                yield fault


def _is_json(cell: str) -> bool:
    return bool(re.match(r'\s*\[(\{"|\[\d+,|(".*")?\]\s*\Z)', cell))


def _without_spaces(row: Row) -> Row:
    cells = (one.removeprefix(" ") if row.separator + one in row.text else one for one in row.exact)
    return replace(row, exact=list(cells))


def _record(header: list[str], row: Row, source: DataFile) -> dict[str, Any]:
    place = RecordPlace(row.line)
    if not len(row.cells) <= len(header) <= len(row.exact) + 1:
        message = f"the row has {len(row.exact)} column(s), and the header {len(header)}"
        raise source.bad("bad-line", message, "Export it again as JSON.", place)
    return {
        name: json_in(cell.lstrip(), source.file, row.line) if _is_json(cell) else cell
        for name, cell in zip(header, row.exact, strict=False)
    }
