"""Read brat's standoff files: each .txt has its spans in the .ann of the same name."""

import re
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from itertools import accumulate, pairwise
from pathlib import Path

from oarlock.worker import BadRecord, Refused, files_below, read_lines, some_of

from .marked_texts import rows_of
from .offsets import CharacterSpan, MarkedText, holds_its_text
from .source import LISTED, DataFile, Lines, RecordPlace, TaggedRow, holding

_ENTITY = re.compile(
    r"T\S*\s+(?P<type>\S+)\s+(?P<parts>\d{1,12}\s\d{1,12}(?:;\d{1,12} \d{1,12})*)"
    r"(?:\s+(?P<text>.*))?"
)
_OTHER_KINDS = {
    "R": "relations", "*": "relations", "E": "events", "A": "attributes", "M": "attributes",
    "N": "normalizations", "#": "notes",
}  # fmt: skip
_ABOUT = re.compile("readme|licen[cs]e|labels", re.IGNORECASE)
_SEPARATE = "Mark each part as an entity of its own, or the whole as one."


def annotations_in(path: Path) -> list[Path]:
    """The .ann files in a folder and below it, or the one that belongs to a file."""
    if not path.is_dir():
        beside = path.with_suffix(".ann") if path.suffix.lower() == ".txt" else path
        return [beside] if beside.suffix.lower() == ".ann" and beside.is_file() else []
    return [one for one in files_below(path) if one.suffix.lower() == ".ann"]


def text_of(annotations: Path) -> Path:
    in_capitals = annotations.with_suffix(".TXT")
    usual = annotations.with_suffix(".txt")
    return in_capitals if in_capitals.is_file() and not usual.is_file() else usual


class Brat:
    """Each line of a text is a record, but lines that a span crosses stay together."""

    def __init__(self, source: DataFile) -> None:
        self._source, self._files = source, annotations_in(source.file)
        self._unused: dict[str, RecordPlace] = {}

    def __str__(self) -> str:
        return f"brat ({len(self._files)} document(s))"

    def rows(self) -> Iterator[TaggedRow | BadRecord]:
        source = self._source
        records = [record for file in self._files for record in self._document(file)]
        if self._unused:
            message = f"only the entities are used, not the {', '.join(self._unused)}"
            source.note("unused-key", message, None, next(iter(self._unused.values())))
        paired = set(map(text_of, self._files))
        texts = files_below(source.file) if source.file.is_dir() else iter(())
        texts = (one for one in texts if one.suffix == ".txt" and not _ABOUT.match(one.name))
        if alone := [one for one in texts if one not in paired]:
            names = some_of([one.name for one in alone], LISTED)
            message = f"these have no .ann file, and are left out: {names}"
            fix = "If one has no entity, add an empty .ann file for it."
            source.warn("not-annotated", message, fix, RecordPlace(None, file=alone[0]))
        return rows_of(records, source, exact=True)

    def _document(self, file: Path) -> Iterator[MarkedText | BadRecord]:
        source, text_file = self._source, text_of(file)
        try:
            entities, faults = self._entities(file)
            if not text_file.is_file():
                fix = "Put each .txt in the same folder as its .ann."
                place = RecordPlace(None, file=file)
                faults.append(source.bad("no-text", f"{text_file.name} is missing", fix, place))
            lines = [] if faults else read_lines(text_file, source.report, keep_damaged=True)
        except Refused as refusal:
            first = refusal.findings[0]
            place = RecordPlace(first.line, file=Path(first.file or file))
            yield source.bad(first.code, first.message, first.fix or "", place)
            return
        yield from (holding(one, (mark.label for mark, _ in entities)) for one in faults)
        if lines:
            yield from self._records(text_file, lines, entities)

    def _entities(
        self, file: Path
    ) -> tuple[list[tuple[CharacterSpan, list[int]]], list[BadRecord]]:
        """Each span, with the offsets of its gaps."""
        entities, faults = [], []
        for number, line in read_lines(file, self._source.report, keep_damaged=True):
            place = RecordPlace(number, file=file)
            if match := _ENTITY.fullmatch(line.strip()):
                start, *gaps, end = map(int, re.split(r"[\s;]", match["parts"]))
                span = CharacterSpan(start, end, match["type"], match["text"], place=place)
                entities.append((span, gaps))
            elif re.match(r"[REAMN#*]\d*\s", line):
                self._unused.setdefault(_OTHER_KINDS[line[0]], place)
            elif line.strip():
                fix = "Write an entity as T1, a tab, TYPE START END, a tab, and its text."
                message = "the line is not a brat annotation, so its document cannot be used"
                faults.append(self._source.bad("bad-line", message, fix, place))
        return entities, faults

    def _records(
        self, file: Path, lines: Lines, entities: Sequence[tuple[CharacterSpan, list[int]]]
    ) -> Iterator[MarkedText]:
        text, starts = _as_counted(lines, [mark for mark, _ in entities])

        def line_at(offset: int) -> int:
            return min(max(0, bisect_right(starts, offset) - 1), len(lines) - 1)

        reach = list(range(len(lines)))  # the last line that a span from each line touches
        on_line: list[list[tuple[CharacterSpan, list[int]]]] = [[] for _ in lines]
        for mark, gaps in entities:
            at = line_at(mark.start)
            reach[at] = max(reach[at], line_at(mark.end - 1))
            on_line[at].append((mark, gaps))
        ends = [at + 1 for at, last in enumerate(accumulate(reach, max)) if last == at]
        for first, end in pairwise([0, *ends]):
            offset, place = starts[first], RecordPlace(first + 1, file=file)
            part, marks = text[offset : starts[end]], []
            faults = []
            for mark, gaps in (one for at in range(first, end) for one in on_line[at]):
                if any(text[a:b].strip() for a, b in zip(gaps[::2], gaps[1::2], strict=True)):
                    message = f"the {mark.label} span has a gap, which tags cannot show"
                    where = mark.place or place
                    faults.append(self._source.bad("span-gap", message, _SEPARATE, where))
                marks.append(mark._replace(start=mark.start - offset, end=mark.end - offset))
            if marks or part.strip("\ufeff \t\r\n\u3000\u00a0"):
                yield MarkedText(place, part, marks, True if entities else None, faults)


def _as_counted(lines: Lines, marks: Sequence[CharacterSpan]) -> tuple[str, list[int]]:
    """The text as its offsets count it, and where each line starts.

    Git and editors change line ends and byte order marks, and the offsets stay as they were.
    """
    forms = [(mark, end) for mark in ("", "\ufeff") for end in ("\n", "\r\n")]
    texts = {form: form[0] + "".join(line + form[1] for _, line in lines) for form in forms}
    quoting = [one for one in marks if one.text]
    best = max(forms, key=lambda form: sum(holds_its_text(texts[form], one) for one in quoting))
    lengths = (len(line) + len(best[1]) for _, line in lines)
    return texts[best], list(accumulate(lengths, initial=len(best[0])))
