"""List the transcripts of one source, each with its voice, before any sound is read."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache, partial
from pathlib import Path

from oarlock.worker import (
    BadRecord,
    Context,
    Finding,
    Refused,
    error,
    note,
    read_lines,
    some_of,
    warning,
)

from ..speech.options import plain_name
from . import corpora, layouts
from .long_recordings import LongRecordings
from .recordings import Recordings, folded, is_spelled_out
from .sources import Source
from .transcripts import Transcript, read_transcripts

_NAMED = 5


@dataclass(frozen=True)
class Listing:
    source: Source
    recordings: Recordings
    rows: list[Transcript]
    whole: dict[Path, Path | None]  # each recording that is to be cut, and its text
    voice: str  # of all that has no speaker of its own
    has_speakers: bool  # whether the data names its voices, and not just a folder

    @property
    def voices(self) -> set[str]:
        return {row.voice for row in self.rows if not row.fault} | {self.voice for _ in self.whole}


class Lister:
    """Lists the training data first, since its speakers say how other splits name theirs."""

    def __init__(self, context: Context, long: LongRecordings) -> None:
        self._context, self._long = context, long
        self._scripts_in = cache(layouts.scripts_in)
        needs_text = not context.config.task["transcriber"]
        self.sources = cache(partial(layouts.sources, needs_text=needs_text))  # it parses tables
        self._voices: set[str] = set()  # of the training data
        self._speakers: dict[str, str] = {}  # the voice of each name in its speaker columns
        self._listed: dict[Path, list[Listing]] = {}

    def of(self, path: Path) -> list[Listing]:
        if path not in self._listed:
            sources, speakers = self.sources(path), dict[str, str]()
            for corpus in sorted({one.corpus for one in sources} - {""}):
                message = f"the files look like those of {corpus}, and are read that way"
                self._context.report(note("data-format", message, None, path))
            self._listed[path] = [self._listing(source, path, speakers) for source in sources]
            if not self._voices:
                self._voices = {voice for one in self._listed[path] for voice in one.voices}
                self._speakers = speakers
        return self._listed[path]

    def _listing(self, source: Source, path: Path, speakers: dict[str, str]) -> Listing:
        recordings = self._recordings(source, path)
        rows = self._table_rows(source, source.table, recordings) if source.table else []
        source = replace(source, is_apart=bool(recordings.elsewhere) and not recordings.files)
        whole = self._long.among(source, recordings, rows, lambda one: self._text_of(source, one))
        if source.table is None:
            rows = list(self._text_files(source, [f for f in recordings.files if f not in whole]))
        elif not (rows or whole):
            fix = "Write one line for each clip: id|what is said."
            raise Refused(error("no-examples", "the file has no records", fix, source.table))
        voice = source.voice(self._context.cache_dir)
        own = self._voices_of(source, {row.voice for row in rows} - {""}, voice)
        speakers |= own
        voice = min(own.values()) if len(own) == 1 else voice
        unnamed = voice if len(own) < 2 else ""  # for a line that names no speaker
        rows = [replace(row, voice=own.get(row.voice, unnamed)) for row in rows]
        has_speakers = bool(source.speaker or (own and self._speakers))
        return Listing(source, recordings, rows, whole, voice, has_speakers)

    def _voices_of(self, source: Source, speakers: set[str], folder: str) -> dict[str, str]:
        """The voice of each speaker. A lone one takes its folder's name, if that says anything."""
        is_lone = len(speakers) == 1 and not (source.is_apart or source.corpus)
        is_held_out = len(self._speakers) == 1 or not speakers.isdisjoint(self._voices)
        default = {one: folder if is_lone and not is_held_out else one for one in speakers}
        return {one: self._speakers.get(one, default[one]) for one in speakers}

    def _recordings(self, source: Source, path: Path) -> Recordings:
        recordings = Recordings(source.folder, [source.recording] if source.recording else None)
        takes = {one: corpora.MICROPHONE.search(one.stem) for one in recordings.files}
        microphones = sorted({take[0] for take in takes.values() if take})
        if not (source.texts and microphones[1:]):
            return recordings
        message = f"of {', '.join(microphones)}, only the clips of {microphones[0]} are used"
        fix = f"To use another microphone, move the clips of {microphones[0]} away."
        self._context.report(note("one-microphone", message, fix, path))
        first = [one for one, take in takes.items() if not take or take[0] == microphones[0]]
        return Recordings(source.folder, first)

    def _table_rows(self, source: Source, table: Path, recordings: Recordings) -> list[Transcript]:
        def report(finding: Finding) -> None:
            if finding.severity != "note" or source.corpus != corpora.LIBRITTS:  # one a chapter
                self._context.report(finding)

        voices = {*self._voices, *self._speakers}
        rows = read_transcripts(table, recordings, report, voices, self._context.config.task)
        if source.corpus == corpora.AISHELL:
            rows = _by_folder(rows, recordings, source.speaker)
        found = {row.name: clips[0] for row in rows if (clips := recordings.find(row.name))}
        if rows and not (recordings.files or found):
            fix = f"Put the clips in the same folder as {table.name}."
            raise Refused(error("no-audio", "the folder holds no sound files", fix, source.folder))
        if short := [f"{k} is {v.name}" for k, v in found.items() if not is_spelled_out(k, v)]:
            message = f"ids are taken as numbers, since their zeros differ: {some_of(short, 2)}"
            report(note("data-format", message, None, table))
        if folders := [str(one) for one in recordings.elsewhere]:
            report(note("data-format", f"its clips are in {some_of(folders, 2)}", None, table))
        return rows

    def _text_of(self, source: Source, recording: Path) -> Path | None:
        if source.texts is None:
            return layouts.text_of(recording, self._scripts_in(recording.parent))
        scripts, stem = self._scripts_in(source.texts), folded(recording.stem)
        return scripts.get(stem) or scripts.get(corpora.MICROPHONE.sub("", stem))

    def _text_files(self, source: Source, clips: list[Path]) -> Iterator[Transcript]:
        report = self._context.report
        files = {clip: file for clip in clips if (file := self._text_of(source, clip))}
        if files and not source.corpus:
            report(note("data-format", "read as a text file beside each clip", None, source.folder))
        for clip, file in files.items():
            self._context.pulse()
            row = Transcript(file, 1, clip.relative_to(source.folder).as_posix(), "")
            try:
                yield replace(row, text=" ".join(line for _, line in read_lines(file, report)))
            except Refused as refusal:
                cause = refusal.findings[0]
                fault = BadRecord(cause.code, cause.message, cause.fix or "")
                yield replace(row, line=cause.line or 0, fault=fault)
        if source.texts:
            taken = {self._text_of(source, clip) for clip in Recordings(source.folder).files}
            if left := sorted({*self._scripts_in(source.texts).values()} - taken):
                message = f"no clip has these texts: {some_of([f.name for f in left], _NAMED)}"
                fix = f"To use them, put their clips in {source.folder}."
                report(warning("unused-text", message, fix, source.texts))


def _by_folder(rows: list[Transcript], recordings: Recordings, only: str) -> list[Transcript]:
    """AISHELL-3 has each speaker's clips in a folder, and their ids start with its name."""
    found = ((row, recordings.find(row.name)) for row in rows)
    named = (replace(r, voice=plain_name(c[0].parent.name if c else r.name[:7])) for r, c in found)
    return [row for row in named if only in ("", row.voice)]
