"""Cut the lines of a table into cells, and find where its records begin.

A caller says what it expects. A key is a cell that only a record has, such as an image's name or
a tag, and a heading is a column's usual name. The separator, the header and the titles follow.
"""

import csv
import re
import unicodedata
from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path
from typing import Protocol

from .findings import Finding, note
from .plain_text import LONGEST_LINE, Line, printable

CellTest = Callable[[str], bool]

# In the order that settles a tie. A space stands for any run of white space.
SEPARATORS = {
    "\t": "tabs", "|": "bars", ",": "commas", ";": "semicolons", "｜": "wide bars",
    "，": "wide commas", " ": "spaces",
}  # fmt: skip

_PROBED_LINES = 200
_PROBED_CELLS = 64
_MOST_TITLES = 20
_SHOWN = 40
_DATE = re.compile(r"(\D+ )?(19|20)\d\d([-/.]\d\d?){2}|\D+ (19|20)\d\d")  # in a title


def nothing(cell: str) -> bool:
    return False


@dataclass(frozen=True)
class Row:
    line: int
    text: str  # as it was written
    separator: str
    exact: list[str]  # the cells, with the spaces around them

    @property
    def cells(self) -> list[str]:
        """Stripped, and without the empty ones at the end. A blank row has none."""
        cells = [cell.strip() for cell in self.exact]
        while cells and not cells[-1]:
            cells.pop()
        return cells

    def cell(self, column: int) -> str:
        return self.exact[column].strip() if column < len(self.exact) else ""

    def rest(self, column: int) -> str:
        """A last column's text, whole even if it holds the separator without quotes."""
        if self.separator == " ":
            return "".join(self.text.strip().split(maxsplit=column)[column:])
        return self.separator.join(self.exact[column : len(self.cells)]).strip()

    def has(self, test: CellTest) -> bool:
        return any(map(test, filter(None, self.cells[:_PROBED_CELLS])))


@dataclass(frozen=True)
class Table:
    separator: str
    header: list[str]
    rows: Iterable[Row]  # the records
    skipped: list[Row]  # titles, headers and comments; complete once the rows have been read


def parse(
    lines: Iterable[Line],
    is_key: CellTest = nothing,
    is_heading: CellTest = nothing,
    separators: Iterable[str] = SEPARATORS,
) -> Table:
    """Only the first lines are read at once, and the rest as `rows` is."""
    rest = iter(lines)
    head = list(islice(rest, _PROBED_LINES))
    hinted, head = excel_separator(head)
    separators = hinted or separators
    separator = find_separator(head, is_key, is_heading, separators)
    top = [row for row in split_rows(head, separator, is_key) if row.cells]
    titles, header = _above_records(top, is_key, is_heading)
    skipped: list[Row] = []
    has_keys = any(row.has(is_key) for row in top)

    def is_comment(row: Row) -> bool:
        """A file's name may start with # too, and so may an id in a table without keys."""
        if is_key is nothing or row.cell(0)[:1] != "#" or row.has(is_key):
            return False
        return has_keys or len(row.cells) == 1 or not row.cell(0)[1:2].strip()

    def records() -> Iterator[Row]:
        for row in split_rows(chain(head, rest), separator, is_key, len(header)):
            cells = row.cells
            # Files that were joined repeat their header.
            if row.line in titles or is_comment(row) or (len(cells) > 1 and cells == header):
                skipped.append(row)
            elif cells:
                yield row

    return Table(separator, header, records(), skipped)


def excel_separator(lines: list[Line]) -> tuple[str, list[Line]]:
    """The separator that a first line such as sep=; names, if any, and the other lines."""
    if lines and (hint := re.fullmatch(r'"?sep=(.)"?', lines[0][1].strip(" "))):
        return hint[1], lines[1:]
    return "", lines


def not_a_record(text: str, file: Path, line: int) -> Finding:
    message = f"skipped a title, header or comment: {printable(text[:_SHOWN])}"
    return note("not-a-record", message, None, file, line)


def find_separator(
    lines: Sequence[Line],
    is_key: CellTest,
    is_heading: CellTest = nothing,
    separators: Iterable[str] = SEPARATORS,
) -> str:
    """The one that most often sets a key apart, or else the headings, or else anything."""
    sample = list(islice((line for line in lines if line[1].strip()), _PROBED_LINES))

    def merit(separator: str) -> tuple[int, bool, int, bool]:
        rows = [row for row in split_rows(sample, separator, is_key) if len(row.cells) > 1]
        top = rows[:_MOST_TITLES]
        headed = [len(row.cells) for row in top if _has_heading(row, top, is_key, is_heading)]
        is_usual = separator != " " and 2 * len(rows) > len(sample)
        keyed = sum(row.has(is_key) for row in rows)
        headings = bool(headed) and (1 if separator == " " else headed[0])
        return keyed, bool(keyed) and is_usual, headings, is_usual

    return max(separators, key=merit)


def split_rows(
    lines: Iterable[Line], separator: str, is_key: CellTest = nothing, width: int = 0
) -> Iterator[Row]:
    """Every row, blank ones too.

    Quotes are a spreadsheet's where they are well formed, and otherwise text. A quoted cell may
    hold line breaks, but no other record.
    """
    source, waiting, taken = iter(lines), deque[Line](), list[Line]()

    def texts() -> Iterator[str]:
        yield f"{taken[0][1]}\n"
        while separator != " " and (line := waiting.popleft() if waiting else next(source, None)):
            taken.append(line)
            yield f"{line[1]}\n"

    def is_record(line: Line) -> bool:
        row = Row(*line, separator, _plain(line[1], separator))
        is_full = len(row.exact) == width and (separator == "\t" or row.cell(0).isdecimal())
        return len(row.exact) > 1 and (is_full or row.has(is_key))

    while first := waiting.popleft() if waiting else next(source, None):
        taken[:] = [first]
        cells = _unquoted(texts(), first[1], separator) if '"' in first[1] else None
        if cells is None or (any(map(is_record, taken[1:])) and is_record(first)):
            waiting.extendleft(reversed(taken[1:]))
            yield Row(*first, separator, _plain(first[1], separator))
        else:
            yield Row(first[0], "\n".join(text for _, text in taken), separator, cells)


def _plain(text: str, separator: str) -> list[str]:
    return text.split() if separator == " " else text.split(separator)


def _unquoted(texts: Iterator[str], first: str, separator: str) -> list[str] | None:
    csv.field_size_limit(max(csv.field_size_limit(), LONGEST_LINE))
    is_spaced = separator == " " or bool(re.search(f'{re.escape(separator)} "(?!"\\w)', first))
    try:
        return next(csv.reader(texts, delimiter=separator, strict=True, skipinitialspace=is_spaced))
    except csv.Error:
        return None


def _above_records(
    rows: Sequence[Row], is_key: CellTest, is_heading: CellTest
) -> tuple[set[int], list[str]]:
    """The lines of the titles and of the header, and its cells."""
    first = next((at for at, row in enumerate(rows) if row.has(is_key)), None)
    above = rows[:first][:_MOST_TITLES]
    narrowest = 1 if first is None else min(_width(rows[first]), 2)  # "Labels" alone is a title
    wide = [row for row in above if _width(row) >= narrowest]
    if headed := [row for row in wide if _has_heading(row, rows, is_key, is_heading)]:
        # A title may hold a heading's word too.
        best = max(headed, key=lambda row: _fit_as_header(row, is_heading))
        header = headed[-1] if first is not None and best.separator == " " else best
        return {row.line for row in above if row.line <= header.line}, header.cells
    if first is None or first > _MOST_TITLES:
        return set(), []
    # A record whose file is missing has no key, but it has the shape of the others.
    record = rows[first]
    column = next(at for at, cell in enumerate(record.cells) if cell and is_key(cell))
    titles = [row for row in above if not _is_like(row, record, column)]
    is_header = bool(titles) and titles[-1] is above[-1] and _width(titles[-1]) >= _width(record)
    return {row.line for row in titles}, titles[-1].cells if is_header else []


def _has_heading(row: Row, rows: Sequence[Row], is_key: CellTest, is_heading: CellTest) -> bool:
    """A word that comes back in its column is a value, as the label "photo" is."""
    if is_key is nothing:  # such a table must have a header
        return row.has(is_heading)
    cells = row.cells
    columns = [at for at, cell in enumerate(cells[:_PROBED_CELLS]) if cell and is_heading(cell)]
    others = [one for one in rows if columns and len(cells) > 1 and one.cells != cells]
    return not all(any(one.cell(at) == cells[at] for one in others) for at in columns)


def _fit_as_header(row: Row, is_heading: CellTest) -> tuple[int, bool, int]:
    count = sum(map(is_heading, filter(None, row.cells[:_PROBED_CELLS])))
    return count, not row.has(_is_date), -_width(row) if row.separator == " " else _width(row) > 1


def _is_like(row: Row, record: Row, column: int) -> bool:
    cell = row.cell(column)
    has_its_width = row.separator == " " or _width(row) > 1 or _width(record) == 1
    is_name = bool(re.search(r"[\d./\\]", cell)) and (has_its_width or " " not in cell)
    return is_name and not _is_date(cell) and not row.cell(0).startswith("#")


def _is_date(cell: str) -> bool:
    return bool(_DATE.fullmatch(cell))


def _width(row: Row) -> int:
    return len(row.cells)


class HasCells(Protocol):
    @property
    def cells(self) -> list[str]: ...


def usual_width(rows: Iterable[HasCells]) -> int:
    """How many cells most rows have. One with a single cell lacks the rest, however many do."""
    widths = Counter(width for row in rows if (width := len(row.cells)) > 1)
    return max(widths, key=lambda one: (widths[one], -one), default=1)


def column_named(choice: object, header: Sequence[str], width: int) -> int | None:
    """The column, from 0, that a setting gives by its heading or by its number from 1."""

    def plain(name: str) -> str:
        return re.sub(r"[\s_-]+", "_", unicodedata.normalize("NFKC", name).strip().casefold())

    names = [*map(plain, header[:width])], [str(at + 1) for at in range(width)]
    return next((one.index(wanted) for one in names if (wanted := plain(str(choice))) in one), None)


def plain_number(name: str) -> str:
    """Equal for "0001" and the "1" or "1.0" that a spreadsheet makes of it."""
    match = re.fullmatch(r"(\d+)(\.0+)?", name)
    return match[1].lstrip("0") or "0" if match else name
