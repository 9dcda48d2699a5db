"""Pair each transcript with its recording, and check both."""

import hashlib
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path

from oarlock.worker import (
    BadRecord,
    Context,
    Example,
    Refused,
    error,
    json_sha256,
    note,
    some_of,
    warning,
)

from .. import audio
from ..speech.options import plain_name
from ..text import lexicon, segments
from ..text.faults import BadInput
from . import layouts, lexicons, sound
from .clip import Clip, CutOrigin
from .cutting import labels
from .given_alignments import Given, GivenAlignments
from .listing import Lister, Listing
from .long_recordings import LongRecordings
from .recordings import Recordings, folded, is_spelled_out
from .sources import Source
from .transcripts import Transcript
from .unused import Unused

_NAMED = 5


class Reader:
    """Reads each split, train first. Splits may share a folder, so unused clips are known last."""

    def __init__(self, context: Context) -> None:
        self._context, self._settings = context, context.config.task
        self._unused = Unused()
        self._by_name: dict[str, set[Path]] = defaultdict(set)
        self._top: Path | None = None  # data.path, if it is a folder
        self._splits: dict[str, Path] = {}
        self._alignments: dict[Path, GivenAlignments] = {}
        self._trained: set[str] = set()  # the voices, as the data names them
        self.voices: list[str] = []
        self.long = LongRecordings(context)
        self.lexicon = lexicon.Lexicon()
        self._lister = Lister(context, self.long)

    def find_splits(self, path: Path) -> dict[str, Path]:
        self._top, self._splits = path if path.is_dir() else None, layouts.find_splits(path)
        self.long.splits = self._splits | {
            split: Path(one) for split, one in self._context.job.data.items() if split != "train"
        }
        return {k: one for k, one in self._splits.items() if not self._has_only_other_voices(one)}

    def read(self, path: Path) -> Iterator[Example[Clip] | BadRecord]:
        own = path if path.is_dir() else path.parent
        root = self._top if self._top and path in self._splits.values() else own
        listings = self._lister.of(path)
        for file in (file for one in listings for file in one.recordings.files):
            self._by_name[folded(file.stem)].add(file.with_suffix(""))
        found = _voices(listings)
        if not self.voices:
            self._read_lexicons([root, own, *(one.source.folder for one in listings)])
            self._name_voices(found)
        is_published = any(one.source.corpus for one in listings)
        # The held-out clips of a single voice may lie in folders of any name.
        is_named = len(self._trained) > 1 or any(one.has_speakers for one in listings)
        known = self._trained if is_named or self._trained & found else found
        left_out = found - known if is_published else set()
        self._report_left_out(path, left_out)
        for listing in listings:
            self._unused.add(listing)
            yield from self._examples(listing, root, known, left_out)
        for listing in (one for one in listings if one.voice not in left_out):
            for recording, text in listing.whole.items():
                try:
                    if listing.voice not in known:
                        raise _unknown_voice(listing.voice, known)
                    yield from self._cut_examples(path, listing.voice, recording, text)
                except BadRecord as bad:
                    file, voices = bad.file or recording, self._labels(listing.voice, known)
                    yield BadRecord(bad.code, bad.message, bad.fix, file, labels=voices)

    def report_unused(self) -> None:
        are_named = bool(self._settings["alignments"])
        self._context.report(*self._unused.files(self._top))
        self._context.report(*self._unused.alignments(self._alignments, are_named=are_named))

    def _examples(
        self, listing: Listing, root: Path, known: set[str], left_out: set[str]
    ) -> Iterator[Example[Clip] | BadRecord]:
        source, recordings = listing.source, listing.recordings
        found = ((row, file) for row in listing.rows for file in recordings.find(row.name))
        spelled = {file for row, file in found if is_spelled_out(row.name, file)}
        first_lines: dict[Path, int] = {}
        for row in self._context.each(
            [r for r in listing.rows if r.voice not in left_out], "clips"
        ):
            try:
                if row.fault:
                    raise row.fault
                recording = _recording(row, recordings, spelled, first_lines)
                if row.voice not in known:
                    raise _unknown_voice(row.voice, known)
                yield self._example(row, recording, self._given(recording, source, root))
            except BadRecord as bad:
                message = bad.message if row.fault else f"{row.name}: {bad.message}"
                voices = self._labels(row.voice, self._trained if row.fault else known)
                yield BadRecord(
                    bad.code, message, bad.fix, row.file, row.line or None, labels=voices
                )
        self._report_merged(listing, first_lines)

    def _labels(self, voice: str, known: set[str]) -> list[str]:
        """The voice of a bad record, by the name that the model would have for it."""
        return self.voices if len(self.voices) == 1 and voice in known else [voice] * bool(voice)

    def _has_only_other_voices(self, path: Path) -> bool:
        """A corpus for speech recognition holds out speakers, which no voice can be scored on."""
        train = self._splits["train"]
        with suppress(Refused):  # reading it reports that
            if path != train and any(one.corpus for one in self._lister.sources(path)):
                trained, listings = _voices(self._lister.of(train)), self._lister.of(path)
                if trained.isdisjoint(found := _voices(listings)):
                    self._report_left_out(path, found)
                    for listing in listings:
                        self._unused.add(listing)
                    return bool(found)
        return False

    def _report_left_out(self, path: Path, voices: set[str]) -> None:
        if voices:
            message = (
                f"{len(voices)} speaker(s) here are not in the training data, and are left out: "
                f"{some_of(sorted(voices), _NAMED)}\nOnly a voice that is trained can be scored."
            )
            fix = "To train on them instead, name this split in data.path."
            self._context.report(warning("unknown-voice", message, fix, path))

    def _report_merged(self, listing: Listing, clips: Iterable[Path]) -> None:
        folders, source = sorted({file.parent.name for file in clips}), listing.source
        if len(folders) > 1 and listing.voices == {listing.voice}:
            message = f"the clips in {some_of(folders, _NAMED)} are taken as one voice"
            way = "a folder of its own, side by side, with no clips or transcripts above them"
            fix = f"If they are several, give each voice {way}."
            if source.table:
                fix = "If they are several, add a speaker column, and the header id|speaker|text."
            self._context.report(warning("one-voice", message, fix, source.table or source.folder))

    def _cut_examples(
        self, path: Path, voice: str, recording: Path, text: Path | None
    ) -> Iterator[Example[Clip] | BadRecord]:
        folder = self.long.folder(path) / (self.voices[0] if len(self.voices) == 1 else voice)
        clips = self.long.cut(recording, text, folder / plain_name(recording.stem), self.lexicon)
        for file, origin in self._context.each(list(clips.items()), "clips"):
            row = Transcript(text or recording, origin.line or 0, file.stem, origin.text, voice)
            try:
                yield self._example(row, file, origin=origin)
            except BadRecord as bad:
                message = f"{row.name}: {bad.message}"
                voices = self._labels(voice, {voice})
                placed = BadRecord(bad.code, message, bad.fix, row.file, origin.line, labels=voices)
                yield labels.set_aside(placed, origin)

    def _read_lexicons(self, folders: list[Path]) -> None:
        named = self._settings["lexicon"]
        beside = (one for folder in dict.fromkeys(folders) for one in sorted(folder.iterdir()))
        files = [Path(named)] if named else [f for f in beside if f.name.lower() == lexicon.FILE]
        for file in files:
            entries = lexicons.read(file, self._context.report).entries
            self.lexicon = lexicon.Lexicon(self.lexicon.entries | entries)
            message = f"{len(entries)} word(s) get their pronunciation from here"
            self._context.report(note("lexicon", message, None, file))

    def _name_voices(self, found: set[str]) -> None:
        chosen, self.voices, self._trained = self._settings["speaker"], sorted(found), found
        if chosen and len(self.voices) > 1:
            message = (
                f"task.speaker names one voice, and the data has {some_of(self.voices, _NAMED)}"
            )
            fix = "Leave it out: each voice is named after its folder or its speaker column."
            raise Refused(error("several-voices", message, fix))
        spellings = Counter(map(folded, found))
        if alike := sorted(one for one in found if spellings[folded(one)] > 1):
            message = f"these voices differ only in their capitals: {some_of(alike, _NAMED)}"
            fix = "If they are one speaker, spell the name in one way."
            self._context.report(warning("twin-labels", message, fix))
        if chosen:
            self.voices = [plain_name(chosen)]
        elif len(found) == 1:  # its folder may have another name by the time of a reproduction
            self.voices = [self._context.decide("voice", lambda: min(found))]

    def _given(self, recording: Path, source: Source, root: Path) -> tuple[Given, str] | None:
        if self._settings["aligner"] != "auto":
            return None
        path = Path(self._settings["alignments"] or root)
        if path not in self._alignments:
            splits = list(self._splits.values())
            self._alignments[path] = GivenAlignments(path, self._context.report, splits)
        is_alone = len(self._by_name[folded(recording.stem)]) < 2
        return self._alignments[path].find(recording, source.folder, is_alone=is_alone)

    def _example(
        self,
        row: Transcript,
        recording: Path,
        alignment: tuple[Given, str] | None = None,
        origin: CutOrigin | None = None,
    ) -> Example[Clip]:
        voice = self.voices[0] if len(self.voices) == 1 else row.voice
        try:
            languages = segments.languages(segments.split(row.text))
        except BadInput as bad:
            raise BadRecord(bad.code, bad.message, bad.fix) from None
        text = segments.cleaned(row.text)
        samples, rate = audio.read(recording, self._settings["max_seconds"])
        given, where = alignment or (None, "")
        heard = hashlib.sha256(samples.tobytes()).hexdigest()
        extras = (
            len(self.voices) > 1 and voice,
            given and asdict(given),
            self.lexicon.entries and lexicons.digest(self.lexicon),
        )
        digest = json_sha256(
            [origin.digest if origin else heard, rate, text, *filter(None, extras)]
        )
        sentence = "".join(filter(str.isalnum, text.lower()))  # two takes stay on one side
        measured = sound.measure(samples, rate)
        clip = Clip(
            recording,
            text,
            languages,
            len(samples) / rate,
            voice,
            heard,
            measured,
            given,
            where,
            origin,
        )
        line = row.line or None
        if len(self.voices) == 1:
            return Example(row.name, row.file, line, digest, sentence, clip)
        return Example(
            f"{voice}/{row.name}", row.file, line, digest, f"{voice}/{sentence}", clip, voice
        )


def _voices(listings: Iterable[Listing]) -> set[str]:
    return {voice for one in listings for voice in one.voices}


def _unknown_voice(voice: str, known: set[str]) -> BadRecord:
    message = f"the training data has no voice {voice}, only {some_of(sorted(known), _NAMED)}"
    fix = "Give its folder or its speaker column the name that the training data has."
    return BadRecord("unknown-voice", message, fix)


def _recording(
    row: Transcript, recordings: Recordings, spelled: set[Path], first_lines: dict[Path, int]
) -> Path:
    """The id 1 does not get the file 001 if that is among those that other lines spell out."""
    found = [
        f for f in recordings.find(row.name) if is_spelled_out(row.name, f) or f not in spelled
    ]
    if not found:
        fix = "Correct the id: it is the file's name, with or without its suffix."
        raise BadRecord("missing-audio", "no sound file has this name", fix)
    earlier = [first_lines.setdefault(file, row.line) for file in found][0]  # noqa: RUF015
    if len(found) > 1:
        message = f"several files fit: {', '.join(str(file) for file in found)}"
        raise BadRecord(
            "ambiguous-audio",
            message,
            "Write the id as that file is named, with its folder, zeros and suffix.",
        )
    if earlier != row.line:
        message = f"line {earlier} already gives this clip's text"
        raise BadRecord("duplicate-id", message, "Remove one of the two lines.")
    return found[0]
