"""Tell which column of a table has the id, the text, the speaker and the language."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from oarlock.worker import Row, chosen_column, headed, is_heading, usual_width

from ..speech.options import plain_name
from ..text.segments import HAN
from .recordings import Recordings, is_spelled_out

PUNCTUATION = ",;， "  # separators that a text may hold without quotes
WORD = re.compile(rf"[{HAN}]|[^\s{HAN}]+")
NUMBER = re.compile(r"[-\d.,:]*")
LANGUAGE_CODE = re.compile(r"([a-z]{2}|yue)(?:[-_][a-z]+)?", re.IGNORECASE)

_KINDS = ("clip", "transcript", "speaker", "language")
_PROBED_ROWS, _PROBED_COLUMNS, _WORDS_IN_A_NAME = 200, 64, 4


@dataclass(frozen=True)
class Columns:
    width: int
    name: int
    text: int
    voice: int | None = None
    language: int | None = None


def is_any_heading(cell: str) -> bool:
    return any(is_heading(kind, cell) for kind in _KINDS)


def find(
    file: Path,
    rows: Sequence[Row],
    header: Sequence[str],
    recordings: Recordings,
    voices: Collection[str],
    settings: Mapping[str, Any],
) -> Columns:
    """`voices` are those that are known from the training data."""
    ids, texts, speakers, languages = (headed(kind, header) for kind in _KINDS)

    def as_id(column: int) -> tuple[int, bool, int]:
        """Row numbers fit files that are named by numbers too, but not as they are spelled."""
        cells = {row.cell(column) for row in rows[:_PROBED_ROWS]}
        fits = [is_spelled_out(one, found[0]) for one in cells if (found := recordings.find(one))]
        return sum(fits), bool(fits) and column in ids, len(fits)

    width = min(max(2, len(header) or usual_width(rows)), _PROBED_COLUMNS)
    text, voice = (
        chosen_column(key, settings.get(key), header, width, file)
        for key in ("text_column", "speaker_column")
    )
    name = max(range(width), key=lambda n: (as_id(n), n in ids))
    is_open = not header and name == 0 and text is None and voice is None
    if is_open and (known := _without_header(rows, width, voices)):
        return known
    voice = next(iter(speakers), None) if voice is None else voice
    free = [n for n in range(width) if n not in (name, voice)] or [width]
    if text is None:
        # Of two with as many words, the later wins: LJSpeech's third is the text as it was spoken.
        text = max(
            reversed([n for n in texts if n in free] or free),
            key=lambda n: sum(len(WORD.findall(row.cell(n))) for row in rows),
        )
    return Columns(max(width, text + 1), name, text, voice, next(iter(languages), None))


def is_same_text(rows: Sequence[Row], column: int, other: int) -> bool:
    """Whether two columns share most of their words, as a text and its spoken form do."""
    pairs = [[set(WORD.findall(row.cell(n).lower())) for n in (column, other)] for row in rows]
    return 2 * sum(len(a & b) for a, b in pairs) > sum(len(a) for a, _ in pairs)


def _without_header(rows: Sequence[Row], width: int, voices: Collection[str]) -> Columns | None:
    is_punctuation = rows[0].separator in PUNCTUATION
    full = [row for row in rows if len(row.exact) > 2 and not _is_prose(row)]
    coded = sum(len(row.exact) > 3 and bool(LANGUAGE_CODE.fullmatch(row.cell(2))) for row in full)
    if 2 * coded > len(rows):  # GPT-SoVITS's path|speaker|language|text
        return Columns(4 if is_punctuation else max(4, width), 0, 3, voice=1, language=2)
    names = set(filter(_is_name, (row.cell(1) for row in full)))
    are_voices = 3 * len(names) <= 2 * len(rows) or all(plain_name(one) in voices for one in names)
    are_most = 4 * sum(row.cell(1) in names for row in full) >= 3 * len(rows)
    if (width == 3 or is_punctuation) and are_voices and are_most:  # Piper's id|speaker|text
        return None if is_same_text(full, 1, 2) else Columns(3, 0, 2, voice=1)
    return Columns(2, 0, 1) if is_punctuation and not _has_own_columns(rows, width) else None


def _is_name(cell: str) -> bool:
    return len(WORD.findall(cell)) <= _WORDS_IN_A_NAME and not re.fullmatch(r"(\d+\.\d+)?", cell)


def _has_own_columns(rows: Sequence[Row], width: int) -> bool:
    """Whether commas set numbers, a tag or a second form of the text apart, and not its clauses."""
    if any(len(row.exact) != len(rows[0].exact) or _is_prose(row) for row in rows):
        return False
    cells = {n: {row.cell(n) for row in rows} for n in range(1, width)}
    varied = [n for n, own in cells.items() if 2 * len(own) > len(rows)]
    worded = [n for n in varied if not all(map(NUMBER.fullmatch, cells[n]))]
    is_quoted = all(f'{row.separator}"' in row.text for row in rows)
    return is_quoted or all(is_same_text(rows, n, worded[-1]) for n in worded)


def _is_prose(row: Row) -> bool:
    """A space follows a sentence's comma, and not the comma after the id."""
    is_spaced = [one.startswith(" ") for one in row.exact[1:3]] == [False, True]
    return row.separator == " " or (row.separator in PUNCTUATION and is_spaced)
