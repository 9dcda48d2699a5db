"""Read a table of transcripts: one `id|text` a line, or the same as another program saved it."""

import re
import unicodedata
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from oarlock.worker import (
    BadRecord,
    Finding,
    Refused,
    Row,
    Table,
    note,
    read_table,
    undecodable,
    warning,
)

from ..audio import SUFFIXES
from ..speech.options import plain_name
from . import columns, corpora
from .column_findings import column_findings, example_line
from .columns import PUNCTUATION, Columns
from .recordings import Recordings

Report = Callable[[Finding], None]

_LANGUAGES = ("zh", "cn", "en")
_PROBED_ROWS = 200


@dataclass(frozen=True)
class Transcript:
    file: Path
    line: int
    name: str
    text: str
    voice: str = ""  # given only by a table with a column for it
    fault: BadRecord | None = None


def listed_clips(file: Path, recordings: Recordings) -> set[Path]:
    """The clips of a table of transcripts. A README or a bare list of files has none."""
    try:
        rows = read_transcripts(file, recordings, lambda _: None)
    except Refused:
        return set()
    found = [recordings.find(row.name) * any(map(str.isalpha, row.text)) for row in rows]
    first = found[:_PROBED_ROWS]
    is_table = 2 * sum(map(bool, first)) > len(first) or 2 * sum(map(bool, found)) > len(found)
    return {clip for clips in found for clip in clips} if is_table else set()


def read_transcripts(
    file: Path,
    recordings: Recordings,
    report: Report,
    voices: Collection[str] = (),
    settings: Mapping[str, Any] | None = None,
) -> list[Transcript]:
    """`voices` are those that are known from the training data, and `settings` the task's."""
    table = _table(file, recordings, report)
    lines = list(table.rows)
    if len(rows := corpora.with_pinyin_lines(lines)) < len(lines):
        message = "it looks like CSMSC's labels, so each text is taken from the pinyin below it"
        report(note("data-format", message, None, file))
    if not rows:
        return []
    header = table.header if any(map(columns.is_any_heading, table.header)) else []
    whole = [row for row in rows if not undecodable(row.text, file, row.line)]
    found = columns.find(file, whole or rows, header, recordings, voices, settings or {})
    # A comment may name a clip in another column.
    rows = [r for r in rows if r.cell(0)[:1] != "#" or recordings.find(r.cell(0))]
    for finding in column_findings(file, rows, header, found) if rows else ():
        report(finding)
    reader = _RowReader(file, rows, found, recordings, report, has_header=bool(header))
    return [reader.read(row) for row in rows]


def _table(file: Path, recordings: Recordings, report: Report) -> Table:
    def is_key(cell: str) -> bool:
        is_sound = f".{cell.rpartition('.')[2].lower()}" in SUFFIXES and " " not in cell
        return is_sound or bool(recordings.find(cell))

    def is_record(row: Row) -> bool:
        """A first line with a slip in it, or whose clip is missing, looks like a title."""
        start, sentence = re.split(r"[\s|,;:]", row.cell(0))[0], columns.WORD.findall(row.cell(1))
        is_like = start == row.cell(0) and len(sentence) > 1 and not row.has(columns.is_any_heading)
        return start[:1] != "#" and (is_like or is_key(start))

    findings: list[Finding] = []
    table = read_table(file, findings.append, is_key, columns.is_any_heading)
    kept = {row.line: row for row in table.skipped if is_record(row)}
    for finding in findings:
        if finding.code != "not-a-record" or finding.line not in kept:
            report(finding)
    return replace(table, rows=sorted([*kept.values(), *table.rows], key=lambda r: r.line))


class _RowReader:
    def __init__(
        self,
        file: Path,
        rows: list[Row],
        found: Columns,
        recordings: Recordings,
        report: Report,
        *,
        has_header: bool,
    ) -> None:
        self._file, self._columns, self._recordings, self._report = file, found, recordings, report
        self._has_header = has_header
        self._is_padded = len({len(row.exact) for row in rows}) == 1  # as spreadsheets save
        self._has_voices = len({self._voice(row) for row in rows} - {""}) > 1

    def read(self, row: Row) -> Transcript:
        read = Transcript(self._file, row.line, row.cell(self._columns.name), "", self._voice(row))
        try:
            self._check(row)
            return replace(read, text=self._text(row))
        except BadRecord as fault:
            return replace(read, fault=fault)

    def _voice(self, row: Row) -> str:
        if self._columns.voice is None or len(row.exact) <= self._columns.text:
            return ""
        name = unicodedata.normalize("NFKC", row.cell(self._columns.voice))
        return plain_name(name) if name and not undecodable(name, self._file, row.line) else ""

    def _check(self, row: Row) -> None:
        found, count = self._columns, len(row.exact)
        if fault := undecodable(row.text, self._file, row.line):
            raise fault
        if count <= found.text and not (count == 1 and self._recordings.find(row.cell(0))):
            message = f"the line has {count} column(s), and the others {found.width}"
            fix = f"Write it as {example_line(found, row.separator, self._file)}."
            raise BadRecord("bad-line", message, fix)
        if self._has_voices and not self._voice(row):
            message = "the line names no speaker, and the others name several"
            raise BadRecord("bad-line", message, "Fill in its speaker.")
        language = "" if found.language is None else row.cell(found.language)
        if (code := columns.LANGUAGE_CODE.fullmatch(language)) and (
            code[1].lower() not in _LANGUAGES
        ):
            message = f"the line's language is {language}, and only ZH and EN can be read out"
            raise BadRecord("not-english", message, "Remove the line, or correct its language.")

    def _text(self, row: Row) -> str:
        found, separator = self._columns, row.separator
        is_last, is_prose = found.text == found.width - 1, separator in PUNCTUATION
        has_surplus = len(row.cells) > found.width
        if is_last and is_prose and len(row.exact) > found.width and not self._is_padded:
            has_surplus = True  # a text may end in a comma
        if not has_surplus:
            return row.cell(found.text)
        if not (is_last and (is_prose or self._has_header)):
            message = f"the line has {len(row.cells)} columns, and the others {found.width}"
            fix = f"Write it as {example_line(found, separator, self._file)}"
            quotes = f", with quotes around a text that has a {separator}"
            raise BadRecord("bad-line", message, f"{fix}{quotes * (separator.strip() != '')}.")
        if self._has_header and separator != " ":
            message = (
                f"the line has more cells than the header; the text is: {row.rest(found.text)}"
            )
            fix = "If the last cells are not spoken, give their columns a heading."
            self._report(warning("surplus-cells", message, fix, self._file, row.line))
        written = row.text.split(separator, found.text)
        if not is_prose or separator == " " or '"' in "".join(written[:-1]):
            return row.rest(found.text)
        # The cells have lost the quotes of: He said, "yes"
        return written[-1].strip().rstrip(separator * self._is_padded)
