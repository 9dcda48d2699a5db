"""Read a table of transcripts: one `id|text` a line, or the same as another program saved it."""

import csv
import re
import statistics
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from oarlock.worker import BadRecord, Finding, Refused, error, note, read_lines

from ..text.segments import HAN
from .recordings import Recordings

_SEPARATORS = ("|", "\t", "｜", ",", ";", " ")
_PUNCTUATION = ",; "  # separators that unquoted text may also hold
_ID_HEADING = re.compile(
    r"(audio|clip|file|utt|utterance|wav)?[ _]?(id|name|file|path|filename)?|文件名?|音频|编号"
)
_TEXT_HEADING = re.compile(
    r"(normali[sz]ed[ _])?(text|transcript|transcription|sentence|label)s?|pinyin|文本|内容|拼音"
)
_VOICE_HEADING = re.compile(r"(speaker|voice|spk)([ _]?(id|name))?|说话人")
_LANGUAGE_CODES = {"zh", "en"}
_WORD = re.compile(rf"[{HAN}]|[^\s{HAN}]+")
_PROBED_LINES = 200
_PROBED_COLUMNS = 4


@dataclass(frozen=True)
class Transcript:
    file: Path
    line: int
    name: str
    text: str
    voice: str = ""  # given only by a table with a column for it


def names_recordings(file: Path, recordings: Recordings) -> bool:
    """Whether this is a table of transcripts, and not a README or a bare list of files."""
    try:
        rows = list(islice(read_transcripts(file, recordings, lambda _: None), _PROBED_LINES))
    except Refused:
        return False
    named = [one for one in rows if isinstance(one, Transcript) and recordings.find(one.name)]
    return 2 * sum(any(map(str.isalpha, one.text)) for one in named) > len(rows)


def read_transcripts(
    file: Path, recordings: Recordings, report: Callable[[Finding], None]
) -> Iterator[Transcript | BadRecord]:
    blank = "".join(_SEPARATORS) + '"\u00a0\u3000'
    lines = {n: line.strip(" ") for n, line in read_lines(file, report) if line.strip(blank)}
    separator, id_column = _layout(list(lines.values())[:_PROBED_LINES], recordings)
    rows = {number: _fields(line, separator) for number, line in lines.items()}
    known = {n for n, row in rows.items() if recordings.find(_cell(row, id_column))}
    first_known = min(known, default=0)
    header = _header(rows, first_known or min(rows, default=0) + 1)
    headings = rows[header] if header else []
    for number, line in lines.items():
        is_title = number < first_known and not any(rows[number][1:])
        is_title = is_title and not recordings.find(re.split(r"[\s|,;:]", line)[0])
        if number not in known and (number <= header or is_title or line.startswith("#")):
            report(note("not-a-record", "skipped a title, header or comment", None, file, number))
            del rows[number]
    if not rows:
        fix = "Write one line for each clip: id|what is said."
        raise Refused(error("no-examples", "the file has no records", fix, file))
    widths = {len(row) for row in rows.values()}
    # Ragged rows mean that the separator also occurs inside unquoted text.
    is_ragged = separator in _PUNCTUATION and not id_column and len(headings) <= 2
    is_ragged = is_ragged and (len(widths) > 1 or separator == " ")
    text_column = _text_column(list(rows.values()), id_column, headings)
    voices = _voices(rows, headings)
    has_several_voices = len(set(voices.values()) - {""}) > 1
    report(
        note("data-format", f"read as a table of ids and texts, cut at {separator!r}", None, file)
    )
    filled = {
        n: max(c + 1 for c, cell in enumerate(row) if cell or not c) for n, row in rows.items()
    }
    usual = max(2, len(headings), statistics.mode(filled.values()))
    if usual > 2 and not is_ragged:
        report(note("text-column", f"the text is read from column {text_column + 1}", None, file))
    for number, row in rows.items():
        if len(row) == 1 and number not in known:
            message = f"the line has no {separator!r} between an id and its text"
            yield BadRecord("bad-line", message, "Write it as id|what is said.", file, number)
        elif has_several_voices and not voices[number]:
            message = "the line names no speaker, and the others name several"
            yield BadRecord("bad-line", message, "Fill in its speaker.", file, number)
        elif is_ragged and len(row) > 2:
            yield Transcript(file, number, row[0], lines[number].partition(separator)[2].strip())
        elif filled[number] > usual:
            message = f"the line has {filled[number]} columns, and the others {usual}"
            fix = f"Take the extra {separator!r} out of its text."
            yield BadRecord("bad-line", message, fix, file, number)
        else:
            column = 1 if is_ragged else text_column
            name, text = _cell(row, id_column), _cell(row, column)
            yield Transcript(file, number, name, text, voices.get(number, ""))


def _layout(lines: list[str], recordings: Recordings) -> tuple[str, int]:
    """The separator and the column under which the most lines name a recording."""
    tables = {separator: [_fields(line, separator) for line in lines] for separator in _SEPARATORS}

    def matches(layout: tuple[str, int]) -> int:
        rows, column = tables[layout[0]], layout[1]
        return sum(len(row) > 1 and bool(recordings.find(_cell(row, column))) for row in rows)

    layouts = [(one, column) for column in range(_PROBED_COLUMNS) for one in _SEPARATORS]
    return max((one for one in layouts if one[0] != " " or not one[1]), key=matches)


def _fields(line: str, separator: str) -> list[str]:
    """Quotes count as a spreadsheet's only where they are well formed; else they are text."""
    try:
        fields = next(csv.reader([line], delimiter=separator, skipinitialspace=True, strict=True))
    except csv.Error:
        fields = line.split(separator)
    return [field.strip() for field in fields]


def _cell(row: list[str], column: int) -> str:
    return row[column] if column < len(row) else ""


def _header(rows: dict[int, list[str]], first_record: int) -> int:
    """The number of the line that names the columns, or 0."""

    def is_heading(cell: str) -> bool:
        return bool(cell and (_ID_HEADING.fullmatch(cell) or _TEXT_HEADING.fullmatch(cell)))

    above = ((number, row) for number, row in rows.items() if number < first_record)
    return max((n for n, row in above if any(is_heading(one.lower()) for one in row)), default=0)


def _voices(rows: dict[int, list[str]], headings: list[str]) -> dict[int, str]:
    columns = [n for n, heading in enumerate(headings) if _VOICE_HEADING.fullmatch(heading.lower())]
    # GPT-SoVITS and Bert-VITS2 write path|speaker|language|text, with no header.
    coded = sum(len(row) > 3 and row[2].lower() in _LANGUAGE_CODES for row in rows.values())
    if not headings and 2 * coded > len(rows):
        columns = [1]
    return {number: _cell(row, columns[0]) for number, row in rows.items()} if columns else {}


def _text_column(rows: list[list[str]], id_column: int, headings: list[str]) -> int:
    """The column that the header names, or else the one with the most words.

    Of two, the later one wins: LJSpeech's third column is the text as it was spoken.
    """
    columns = [n for n in range(max(2, *map(len, rows))) if n != id_column][::-1]
    named = [n for n in columns if _TEXT_HEADING.fullmatch(_cell(headings, n).lower())]
    return max(
        named or columns, key=lambda n: sum(len(_WORD.findall(_cell(row, n))) for row in rows)
    )
