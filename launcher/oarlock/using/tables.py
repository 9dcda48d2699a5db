"""Take one column of a table, or one key of JSON Lines, as the inputs."""

import csv
import json
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Any

from oarlock.protocol.errors import UsageError
from oarlock.protocol.findings import error, some_of
from oarlock.protocol.plain_text import LONGEST_LINE

from .lines import Line

TABLES, RECORDS = (".csv", ".tsv"), (".jsonl", ".ndjson")

_USUAL = ("input", "text", "sentence", "image", "path", "file", "文本", "句子", "图片")
_SEPARATORS = ",;\t"
_NAMED = 10


def cells(lines: Iterable[Line], file: Path, column: str | None) -> Iterator[Line]:
    """The first row holds the headings."""
    rest = iter(lines)
    first = next((line for line in rest if line.text.strip()), None)
    if first and first.text.startswith("sep="):  # Excel's hint
        first = next(rest, None)
    if first is None:
        return
    separator = "\t" if file.suffix.lower() == ".tsv" else max(_SEPARATORS, key=first.text.count)
    rows = _rows(chain([first], rest), separator, file)
    headings = [heading.strip() for heading in next(rows)[1]]
    if (name := _chosen(headings, column)) is None:
        wanted = f"the heading {column}" if column else "a usual heading, such as text"
        message = f"no column has {wanted}\nThe first row is: {some_of(headings, _NAMED)}."
        fix = (
            "Name one with --column, and delete any title above the headings. "
            "If each line is one input, give the file on standard input."
        )
        raise UsageError(error("no-column", message, fix, file, first.number))
    at = headings.index(name)
    for line, row in rows:
        if line.fault or not "".join(row).strip():
            yield line if line.fault else replace(line, text="")
        elif len(row) <= at or any(row[len(headings) :]):
            message = f"the row has {len(row)} cells, and there are {len(headings)} headings"
            fix = f"Put a text that holds {separator!r} in double quotes."
            yield replace(line, fault=error("bad-row", message, fix, file, line.number))
        else:
            yield _filled(line, row[at], name, file)


def values(lines: Iterable[Line], file: Path, key: str | None) -> Iterator[Line]:
    """Each line is a string, or an object that holds one."""
    for line in lines:
        if line.fault or not line.text.strip():
            yield line
            continue
        try:
            value = json.loads(line.text)
        except (ValueError, RecursionError):
            fault = error("bad-row", "the line is not JSON", "Mend it.", file, line.number)
            yield replace(line, fault=fault)
            continue
        name = _chosen(list(value), key) if isinstance(value, dict) else None
        yield _filled(line, value[name] if name else value, name or key or "text", file)


def _rows(lines: Iterable[Line], separator: str, file: Path) -> Iterator[tuple[Line, list[str]]]:
    """Each with its first line, which carries a fault of any of its lines."""
    taken: list[Line] = []

    def texts() -> Iterator[str]:
        for line in lines:
            taken.append(line)
            yield f"{line.text}\n"

    csv.field_size_limit(max(csv.field_size_limit(), LONGEST_LINE))
    source = texts()
    for text in source:
        # Few writers of tab-separated text quote it, so there a quote may be just a quote.
        more = [] if separator == "\t" and text.count('"') % 2 else source
        fault = None
        try:
            dialect: dict[str, Any] = {"strict": True, "skipinitialspace": True}
            row = next(csv.reader(chain([text], more), delimiter=separator, **dialect))
        except csv.Error as problem:
            row = text.rstrip("\n").split(separator)
            if separator != "\t" or len(taken) > 1:
                message = (
                    f"a quote is not closed as it should be, in {len(taken)} line(s): {problem}"
                )
                fix = 'Put the cell in double quotes, and write "" for one inside it.'
                fault = error("bad-row", message, fix, file, taken[0].number)
        yield replace(taken[0], fault=next((one.fault for one in taken if one.fault), fault)), row
        taken.clear()


def _chosen(names: list[str], wanted: str | None) -> str | None:
    by_case = {name.casefold(): name for name in reversed(names)}
    candidates = [wanted.casefold()] if wanted else _USUAL
    return wanted if wanted in names else next(filter(None, map(by_case.get, candidates)), None)


def _filled(line: Line, value: object, name: str, file: Path) -> Line:
    if isinstance(value, str) and value.strip():
        return replace(line, text=value)
    fix = "Fill it in, or name another with --column."
    return replace(line, fault=error("bad-row", f'"{name}" holds no text', fix, file, line.number))
