"""Name what lies in the data's folder and is left out."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import cache
from pathlib import Path

from oarlock.worker import Finding, Refused, note, read_lines, some_of, warning

from . import corpora, layouts
from .given_alignments import GivenAlignments
from .listing import Listing
from .recordings import LABELS
from .sources import Source

_NAMED = 5


class Unused:
    """Splits may share a folder, so this is known only when all have been added."""

    def __init__(self) -> None:
        self._listings: list[Listing] = []
        self._seen: dict[Path, Source] = {}
        self._used: set[Path] = set()

    def add(self, listing: Listing) -> None:
        recordings = listing.recordings
        self._listings.append(listing)
        self._used.update(listing.whole, *(recordings.find(row.name) for row in listing.rows))
        for files in (recordings.files, *recordings.elsewhere.values()):
            self._seen |= dict.fromkeys(files, listing.source)

    def files(self, top: Path | None) -> Iterator[Finding]:
        """`top` is the folder around all the splits, if there is one."""
        tables = self._tables()
        for table, clips in tables.items():
            if (others := clips - self._used) or top:
                message = f"the table is not read; it has {len(others)} clip(s) that no other lists"
                fix = "To use it, name it in data.path, data.dev or data.test."
                yield warning("unused-table", message, fix, table)
        yield from self._clips(self._used.union(*tables.values()))
        yield from self._other_texts()
        if top and self._listings:
            yield from self._folders(top)

    def alignments(
        self, found: Mapping[Path, GivenAlignments], *, are_named: bool
    ) -> Iterator[Finding]:
        given = [path for path, one in found.items() if are_named or not one.is_empty]
        if given and not any(one.is_used for one in found.values()):
            message = "no TextGrid or line of durations.txt here is for one of the clips"
            fix = "Name them as the clips are named; if voices share names, also by their folders."
            yield warning("unused-alignments", message, fix, given[0])
        for source in (one.source for one in self._listings if one.source.is_apart):
            if (folder := source.folder.with_name("PhoneLabeling")).is_dir():
                message = "CSMSC's own phone times are not read; the clips are aligned again"
                yield note("unused-alignments", message, None, folder)

    def _tables(self) -> dict[Path, set[Path]]:
        sources = [one.source for one in self._listings]
        # These two have the same texts again in other forms.
        doubled = (corpora.AISHELL, corpora.LIBRITTS)
        folders = {one.folder for one in sources if not (one.recording or one.corpus in doubled)}
        read = {one.table for one in sources}
        return {
            table: clips
            for folder in sorted(folders)
            for table, clips in layouts.tables_in(
                folder, [one for one in layouts.possible_tables(folder) if one not in read]
            ).items()
        }

    def _clips(self, listed: set[Path]) -> Iterator[Finding]:
        by_folder = defaultdict(list)
        for file in sorted(self._seen.keys() - listed):
            by_folder[file.parent].append(file)
        read = {file.parent for file in listed}
        for folder, files in by_folder.items():
            source, ways = self._seen[files[0]], layouts.ways_to_give_text(files[0])
            if source.table:
                fix = f"To use a clip, add its line to {source.table.name}."
                fix += f" A long recording takes {ways}. Then give the folder as data.path."
            elif source.texts:
                fix = f"To use it, write its text in {source.texts}, in a .txt of its own name."
            else:
                fix = f"To use it, give it {ways}."
            if folder not in read and len(files) > _NAMED:
                message = f"no transcript gives the texts of these {len(files)} clips"
                yield warning("no-transcript", f"{message}, so they are not used", fix, folder)
                continue
            for file in files:
                message = "no transcript gives the clip's text, so it is not used"
                own = fix.replace(ways, layouts.ways_to_give_text(file))
                yield warning("no-transcript", message, own, file)

    def _other_texts(self) -> Iterator[Finding]:
        """A clip may have a second text, in which a correction would be lost."""
        names = cache(lambda folder: {one.name for one in folder.iterdir()})
        for listing in self._listings:
            others = [
                file
                for row in listing.rows
                for clip in listing.recordings.find(row.name)[:1]
                for file in map(clip.with_suffix, layouts.TEXT_SUFFIXES)
                if file != row.file and file.name in names(file.parent) and _differs(file, row.text)
            ]
            if others:
                shown, table = some_of([one.name for one in others], _NAMED), listing.source.table
                message = f"these files have other texts for their clips, and are not read: {shown}"
                fix = f"If they are right, move {table.name if table else 'the .lab files'} away."
                yield warning("unused-text", message, fix, listing.source.folder)

    def _folders(self, top: Path) -> Iterator[Finding]:
        read = {file.parent for file in self._seen.keys() | self._used}
        around = {top, *(one for folder in read for one in (folder, *folder.parents))}
        unread = (one for one in layouts.folders_of_clips(top) if one not in read)
        # One warning for a whole tree.
        tops = (
            next((f for f in reversed(one.parents) if top in f.parents and f not in around), one)
            for one in unread
        )
        is_corpus = any(one.source.texts for one in self._listings)
        for folder in dict.fromkeys(tops):
            fix = (
                f"To use them, put each voice in a folder with its own {LABELS}, side by side, "
                "and give the folder around them, which must have no transcripts of its own."
            )
            if is_corpus:
                fix = "If that is a speaker without texts, add them as the other speakers have."
            yield warning("unused-folder", "the clips in this folder are not used", fix, folder)


def _differs(file: Path, text: str) -> bool:
    with suppress(Refused):
        other = "".join(line for _, line in read_lines(file, lambda _: None))
        return [*filter(str.isalnum, other.lower())] != [*filter(str.isalnum, text.lower())]
    return True
