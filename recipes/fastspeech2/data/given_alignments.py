"""Alignments that a user already has: TextGrids, and the tutorial's durations.txt."""

import math
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from itertools import accumulate
from pathlib import Path

from praatio.utilities import errors, textgrid_io

from oarlock.worker import BadRecord, Finding, Refused, error, is_clutter, read_lines

from ..text.phones import PAUSES, SILENCE
from .recordings import folded

DURATIONS = "durations.txt"
IGNORE = "Align again, remove the file, or ignore it with task.aligner=dtw."

_TEXTGRID = ".textgrid"
_DEPTH = 4


@dataclass(frozen=True)
class Given:
    phones: list[str]
    bounds: list[float]  # one more than the phones, from 0 to the clip's end
    in_frames: bool  # of the base; else in seconds


@dataclass(frozen=True)
class _Place:
    speaker: str
    file: Path
    line: int | None = None
    row: str = ""


class GivenAlignments:
    def __init__(self, path: Path, report: Callable[[Finding], None]) -> None:
        self._report = report
        self._by_stem: dict[str, list[_Place]] = defaultdict(list)
        # The tutorial makes durations.txt from the TextGrids, so it has the latest corrections.
        for file in sorted(_files(path, _DEPTH), key=lambda one: one.suffix.lower() == _TEXTGRID):
            if file.suffix.lower() == _TEXTGRID:
                self._by_stem[folded(file.stem)].append(_Place(file.parent.name, file))
            else:
                self._index(file)

    def find(self, recording: Path, folder: Path, *, is_alone: bool) -> tuple[Given, str] | None:
        """The alignment and where it is. Several voices may use the same clip names."""
        places = self._by_stem.get(folded(recording.stem), [])
        names = (folded(folder.name), folded(recording.parent.name))
        fitting = [one for one in places if one.file.parent == recording.parent]
        fitting += [one for one in places if one.file.is_relative_to(folder) and not is_alone]
        fitting += [one for one in places if folded(one.speaker) in names]
        place = next(iter(fitting or (places if is_alone else [])), None)
        if place is None:
            return None
        where = f"{place.file.name}:{place.line}" if place.line else place.file.name
        try:
            given = _from_row(place.row) if place.line else self._from_textgrid(place.file)
            if not all(map(math.isfinite, given.bounds)) or given.bounds != sorted(given.bounds):
                raise ValueError("its times do not rise")
            if set(given.phones) <= set(PAUSES):
                raise ValueError("it has no phones")
        except (ValueError, Refused) as problem:
            cause = problem.findings[0].message if isinstance(problem, Refused) else problem
            raise BadRecord("bad-alignment", f"{where} cannot be used: {cause}", IGNORE) from None
        return given, where

    def _index(self, file: Path) -> None:
        for number, line in read_lines(file, self._report):
            cells = [cell.strip() for cell in line.split("|")]
            if len(cells) == 3:
                self._by_stem[folded(cells[0])].append(_Place(cells[1], file, number, cells[2]))
            elif any(cells):
                message = "the line is not id|speaker|phone frames phone frames"
                self._report(error("bad-alignment", message, IGNORE, file, number))

    def _from_textgrid(self, file: Path) -> Given:
        text = "\n".join(line for _, line in read_lines(file, self._report))
        try:
            grid = textgrid_io.parseTextgridStr(f"{text}\n", includeEmptyIntervals=True)
            tiers = [one for one in grid["tiers"] if "phone" in one["name"].lower()]
            rows = [(float(a), float(b), name) for one in tiers for a, b, name in one["entries"]]
            end = float(grid["xmax"])
        except (errors.PraatioException, LookupError, ValueError, TypeError, AttributeError):
            raise ValueError("it is not a TextGrid") from None
        if len(tiers) != 1:
            raise ValueError(f'it has {len(tiers)} tiers named "phones"')
        phones, bounds = [], [0.0]
        for start, stop, name in [*rows, (end, end, "")]:
            if start > bounds[-1] + 1e-4:
                phones.append(SILENCE)
                bounds.append(start)
            phones.append(name.strip() or SILENCE)
            bounds.append(stop)
        return Given(phones, bounds, in_frames=False)


def _from_row(row: str) -> Given:
    cells = row.split()
    if len(cells) % 2 or not all(cell.isdecimal() for cell in cells[1::2]):
        raise ValueError("each phone needs a whole number of frames after it")
    return Given(cells[::2], list(accumulate(map(float, cells[1::2]), initial=0.0)), in_frames=True)


def _files(path: Path, depth: int) -> list[Path]:
    if path.is_file():
        return [path]
    try:
        members = [one for one in sorted(path.iterdir()) if not is_clutter(one)]
    except OSError:
        return []
    found = [
        one for one in members if one.suffix.lower() == _TEXTGRID or one.name.lower() == DURATIONS
    ]
    below = [file for one in members if depth and one.is_dir() for file in _files(one, depth - 1)]
    return found + below
