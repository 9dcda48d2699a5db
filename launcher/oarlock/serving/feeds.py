"""Where inputs come from: arguments, files, folders and standard input."""

import os
import sys
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from io import BufferedIOBase
from itertools import chain
from pathlib import Path
from typing import cast

from oarlock.protocol import plain_text, spreadsheets
from oarlock.protocol.config import Recipe
from oarlock.protocol.errors import Refused, UsageError
from oarlock.protocol.findings import Finding, error, note, some_of, warning
from oarlock.protocol.folders import folder_entries
from oarlock.protocol.plain_text import LONGEST_LINE, Encoding, Line, Report

from . import columns
from .columns import Value

STANDARD_INPUT = "-"

_LISTS = (".txt", ".list", ".lst", *columns.TABLES, *columns.RECORDS)
_NAMED, _SHOWN = 5, 80


@dataclass(frozen=True)
class Input:
    text: str  # as it was given, and as its result shows it
    content: bytes | Path | None = None  # a file's, where the text does not lead to it
    file: str | None = None  # what listed it
    line: int | None = None
    names_source: bool = False
    fault: Finding | None = None
    document: str | None = None  # all the inputs as one text, where `text` only names them
    places: tuple[tuple[str | None, int | None], ...] = ()  # the file and line of each of its lines


# None says that nothing more has arrived for now, so that a batch need not wait to fill.
Feed = Iterable[Input | None]


@dataclass(frozen=True)
class InputReader:
    recipe: Recipe
    report: Report
    column: str | None = None
    is_document: bool = False  # whose blank lines end paragraphs
    encoding: str | None = None

    def arguments(self, texts: Iterable[str]) -> Iterator[Input]:
        """Text stays text. For a recipe that reads files, a folder stands for those in it."""
        for text in texts:
            if self.recipe.predict_files and os.path.isdir(text):  # noqa: PTH112
                yield from self._files_in(Path(text))
                continue
            if not self.recipe.predict_files and _names_a_list(text):
                fix = f"To read the inputs from it, write --input {text}"
                self.report(warning("read-as-text", f'"{text}" is taken as the text itself', fix))
            yield Input(text)

    def source(self, name: str) -> Feed:
        """A file with an input on each line, a table, a folder, or standard input."""
        path = Path(name)
        if name == STANDARD_INPUT:
            return self._standard_input()
        if self.recipe.predict_files and (path.is_dir() or self._is_an_input(path)):
            return self.arguments([name])
        if path.is_dir():
            listed = chain.from_iterable(map(self._listed_in, self._found(path, _LISTS)))
            return (one and replace(one, names_source=True) for one in listed)
        return self._listed_in(path)

    @property
    def _headings(self) -> tuple[str, ...]:
        """Those that the inputs may stand under, the likeliest first."""
        if self.column:
            return (self.column,)
        kinds = (columns.OF_TEXT, columns.OF_FILES)
        return ("input", *chain.from_iterable(kinds[::-1] if self.recipe.predict_files else kinds))

    @property
    def _encoding(self) -> Encoding:
        return Encoding(self.encoding, "--encoding ")

    def _is_an_input(self, file: Path) -> bool:
        return file.suffix.lower() in self.recipe.predict_files

    def _files_in(self, folder: Path) -> Iterator[Input]:
        return (Input(str(file)) for file in self._found(folder, self.recipe.predict_files))

    def _found(self, folder: Path, suffixes: Iterable[str]) -> Iterator[Path]:
        wanted, count = tuple(suffixes), 0
        others: dict[str, None] = {}
        for file in _walk(folder, set()):
            if file.suffix.lower() in wanted:
                count += 1
                yield file
            else:
                others[file.suffix or "no suffix"] = None
        if not count:
            message = f"the folder has no file that ends in {some_of(wanted, _NAMED)}"
            raise Refused(error("no-inputs", message, "Check the path.", folder))
        if others:
            message = f"other files were left out: {some_of(list(others), _NAMED)}"
            self.report(note("other-files", message, "Name a file itself to use it.", folder))

    def _standard_input(self) -> Iterator[Input | None]:
        file, stream = Path("<stdin>"), cast(BufferedIOBase, sys.stdin.buffer)
        blocks = plain_text.blocks(stream, file, self.report, self._encoding)
        if self.column:
            yield from self._inputs(self._cells(chain.from_iterable(blocks), file), file)
            return
        for block in blocks:
            yield from self._inputs(((*line, None) for line in block), file)
            yield None

    def _listed_in(self, file: Path) -> Iterator[Input | None]:
        suffix = file.suffix.lower()
        if suffix == ".json" or (self.column and suffix not in (*columns.TABLES, *columns.RECORDS)):
            message = "inputs are read from plain lines, or a column of .csv, .tsv, .xlsx or .jsonl"
            raise UsageError(error("no-column", message, "Save it as one of those.", file))
        try:
            with file.open("rb") as stream:
                lines = self._lines(stream, file)
                if suffix in columns.TABLES:
                    yield from self._inputs(self._cells(lines, file), file)
                elif suffix in columns.RECORDS:
                    yield from self._inputs(columns.values(lines, file, self._headings), file)
                else:
                    yield from self._inputs(((*line, None) for line in lines), file)
        except OSError as problem:
            raise plain_text.unreadable(file, problem) from None

    def _lines(self, stream: BufferedIOBase, file: Path) -> Iterable[Line]:
        if spreadsheets.is_spreadsheet(file):
            is_heading = columns.heading_test(self._headings)
            return spreadsheets.lines_of(stream.read(), file, self.report, is_heading)
        return chain.from_iterable(plain_text.blocks(stream, file, self.report, self._encoding))

    def _cells(self, lines: Iterable[Line], file: Path) -> Iterator[Value]:
        return columns.cells(lines, file, self._headings, self.report)

    def _inputs(self, values: Iterable[Value], file: Path) -> Iterator[Input]:
        for line, text, fault in values:
            if fault or text.strip():
                yield self._input(text, file, line, fault)
            elif not self.is_document:
                self.report(note("blank-lines", "blank lines are skipped", None, file))

    def _input(self, text: str, file: Path, line: int, fault: Finding | None) -> Input:
        if len(text) > LONGEST_LINE:
            text, fault = f"{text[:_SHOWN]}...", plain_text.too_long(file, line)
        fault, content = plain_text.fault_in(text, file, line, self._encoding) or fault, None
        if self.recipe.predict_files and not fault:
            text = text.strip()
            content = _beside(file, text)
        return Input(plain_text.printable(text), content, str(file), line, fault=fault)


def _beside(listing: Path, text: str) -> Path | None:
    """A list's paths start from its own folder, or else from the current one."""
    spellings = dict.fromkeys([text, text.strip('"').replace("\\", "/")])  # as Windows copies them
    paths = (folder / one for one in spellings for folder in (listing.parent, Path()))
    return next((path.absolute() for path in paths if os.path.isfile(path)), None)  # noqa: PTH113


def _names_a_list(text: str) -> bool:
    return text.lower().endswith((*_LISTS, os.sep)) and os.path.exists(text)  # noqa: PTH110


def _walk(folder: Path, seen: set[Path]) -> Iterator[Path]:
    if (real := folder.resolve()) not in seen:  # a link may lead back
        seen.add(real)
        for entry in folder_entries(folder):
            yield from _walk(entry, seen) if entry.is_dir() else [entry]
