"""Cut a file of labelled texts into a header and rows.

A text may hold any separator and any word, so the labels lead the way: the right separator is the
one that sets apart cells that repeat, and a header is a row whose cells do not repeat.
"""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path

from oarlock.protocol.plain_text import Line, Report
from oarlock.protocol.spreadsheets import is_spreadsheet
from oarlock.protocol.tables import (
    SEPARATORS,
    CellTest,
    Row,
    excel_separator,
    not_a_record,
    split_rows,
    usual_width,
)
from oarlock.worker.sdk.examples import BadRecord

_PROBED_ROWS, _MOST_TITLES = 200, 20
_COLUMN_NAME = re.compile(r"[\w:.()-]{0,24}( [\w()]{1,12})?")
_FENCE = re.compile(r"```\w*\s*")  # around a table that was copied from a chat
_FASTTEXT_LABEL = re.compile(r"(?<!\S)__label__(\S+)")
# With only a space between them, nothing but a number can be told from the text's own words.
_NUMBERED = (
    re.compile(r"(?P<text>.*\S)\s+(?P<label>-?\d{1,3})"),
    re.compile(r"(?P<label>-?\d{1,3})\s+(?P<text>\S.*)"),
)


@dataclass(frozen=True)
class TextTable:
    file: Path
    form: str  # in words, such as "a table with tabs"
    header: list[str]
    rows: list[Row]
    width: int
    faults: list[BadRecord] = field(default_factory=list)  # lines that gave no row
    is_annotation_export: bool = False  # in which a text may still wait for its label


def parse(file: Path, lines: list[Line], is_heading: CellTest, report: Report) -> TextTable:
    """A file that has no separator gives a table of one column."""
    hinted, lines = excel_separator(lines)
    lines = [line for line in lines if not _FENCE.fullmatch(line[1])]
    filled = [line for line in lines if line[1].strip()]
    if _most(filled[:_PROBED_ROWS], lambda line: _FASTTEXT_LABEL.search(line[1])):
        return _from_fasttext(file, filled)
    separator = "\t" if is_spreadsheet(file) else hinted or _separator(file, filled, is_heading)
    if not separator:
        return _from_plain_lines(file, filled)
    # A label that is rare in the first rows may come back much later.
    every = [row for row in split_rows(filled, separator) if row.cells]
    heading = _header(every, is_heading)
    header = heading.cells if heading else []
    width = len(header) or _width(every)
    rows = []
    for row in split_rows(lines, separator, width=width):
        cells = row.cells
        is_comment = len(cells) == 1 and cells[0].startswith("# ")
        is_above = heading and row.line <= heading.line
        if cells and (is_above or is_comment or cells == header):  # joined files repeat it
            report(not_a_record(" ".join(cells), file, row.line))
        elif cells:
            rows.append(row)
    form = f"a table with {SEPARATORS.get(separator, separator)}"
    is_export = "annotation_id" in header
    return TextTable(
        file, "a sheet" if is_spreadsheet(file) else form, header, rows, width, [], is_export
    )


def _sample(lines: Sequence[Line], separator: str) -> list[Row]:
    return list(islice((row for row in split_rows(lines, separator) if row.cells), _PROBED_ROWS))


def _most(values: Sequence[Line], test: Callable[[Line], object]) -> bool:
    return 2 * sum(bool(test(one)) for one in values) > len(values)


def _separator(file: Path, lines: Sequence[Line], is_heading: CellTest) -> str | None:
    named = {"\t", ","} if file.suffix.lower() == ".csv" else {"\t"}

    def merit(separator: str) -> tuple[int, float, bool]:
        rows = _sample(lines, separator)
        split = [row for row in rows if len(row.cells) > 1]
        header = _header(rows, is_heading)
        headings = sum(map(is_heading, header.cells)) if header and len(header.cells) > 1 else 0
        repeated = _share_with_a_label(split) * len(split) / max(len(rows), 1)
        is_usual = separator in named and 2 * len(split) >= len(rows) > 0
        return headings, repeated if repeated >= 0.5 else 0, is_usual

    merits = {one: merit(one) for one in SEPARATORS if one != " "}
    best = max(merits, key=merits.__getitem__)
    return best if any(merits[best]) else None


def _share_with_a_label(rows: Sequence[Row]) -> float:
    """The share of the rows whose cell repeats, in the column where that is most common."""
    columns = (Counter(row.cell(at) for row in rows) for at in range(min(usual_width(rows), 64)))
    lasts = Counter(row.cells[-1] for row in rows)
    repeated = (sum(n for cell, n in one.items() if cell and n > 1) for one in (*columns, lasts))
    return max(repeated) / max(len(rows), 1)


def _header(rows: Sequence[Row], is_heading: CellTest) -> Row | None:
    narrowest = min(usual_width(rows), 2)
    wide = [row for row in rows[:_MOST_TITLES] if len(row.cells) >= narrowest]
    if not wide:
        return None
    best = max(wide, key=lambda row: sum(map(is_heading, filter(None, row.cells))))
    headings = [at for at, cell in enumerate(best.cells) if cell and is_heading(cell)]
    # It takes two headings to tell a header from a record with a text such as "message".
    if len(headings) > 1 and not all(_comes_back(best, at, rows) for at in headings):
        return best
    first, cells = wide[0], wide[0].cells
    if [cell for cell in cells if cell] in (["0", "1"], ["0", "1", "2"]):  # pandas' own names
        return first
    if any(_comes_back(first, at, rows) for at in range(len(cells))):
        return None
    if first.has(is_heading):
        return first
    # Headings that we don't know: short names, above labels that all repeat.
    are_names = all(_COLUMN_NAME.fullmatch(one) and not one.isdecimal() for one in cells)
    below = [row for row in rows[:_PROBED_ROWS] if row.line > first.line and len(row.cells) > 1]
    return first if are_names and _share_with_a_label(below) > 0.9 else None


def _comes_back(row: Row, column: int, rows: Sequence[Row]) -> bool:
    """Whether a later row has the same cell there, and is not a copy of this one."""
    cell, cells = row.cell(column), row.cells
    later = (one for one in rows if one.line > row.line and one.cell(column) == cell)
    return bool(cell) and any(one.cells != cells for one in later)


def _width(rows: Sequence[Row]) -> int:
    """Without a header. Texts that hold a comma without quotes make most rows too wide."""
    usual = usual_width(rows)
    if not rows or rows[0].separator == "\t":
        return usual
    widths = Counter(len(row.exact) for row in rows)
    return min([usual, *(one for one, n in widths.items() if one > 1 and 10 * n > len(rows))])


def _from_fasttext(file: Path, lines: Sequence[Line]) -> TextTable:
    rows = []
    for number, line in lines:
        labels = [one.rstrip(",") for one in _FASTTEXT_LABEL.findall(line)]
        text = _FASTTEXT_LABEL.sub("", line).strip().removeprefix(", ")
        rows.append(Row(number, line, "\t", [text, repr(labels)]))
    return TextTable(file, "fastText's lines", ["text", "label"], rows, 2)


def _from_plain_lines(file: Path, lines: Sequence[Line]) -> TextTable:
    for pattern in _NUMBERED:
        matches = [pattern.fullmatch(line.strip()) for _, line in lines]
        numbers = Counter(match["label"] for match in matches if match)
        if numbers.total() > 0.9 * len(lines) >= 2 * len(numbers):
            rows = [
                Row(number, line, "\t", [match["text"], match["label"]] if match else [line])
                for (number, line), match in zip(lines, matches, strict=True)
            ]
            return TextTable(file, "lines with a number", ["text", "label"], rows, 2)
    return TextTable(file, "lines", [], [Row(n, line, "\t", [line]) for n, line in lines], 1)
