"""Work out how a folder is arranged: its splits, its voices, and where their texts are."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from oarlock.worker import Refused, error, folder_entries, named_splits

from .. import audio
from ..text import lexicon
from .given_alignments import DURATIONS
from .recordings import LABELS, TUTORIAL_COPY, Recordings, labels_in
from .transcripts import names_recordings

TEXT_SUFFIXES = (".lab", ".txt")

_TABLE_SUFFIXES = (".txt", ".csv", ".tsv", ".list")
_CLIP_FOLDERS = ("wav", "wavs", "wave", "audio", "clips")
_TRAIN = re.compile(r"train(ing)?", re.IGNORECASE)
_DEPTH = 2


@dataclass(frozen=True)
class Source:
    """One voice's folder."""

    folder: Path
    table: Path | None  # None if each clip has its text beside it

    @property
    def voice(self) -> str:
        """The nearest folder that is named for more than its role."""
        names = (one.name for one in (self.folder, *self.folder.parents))
        own = (one for one in names if not (one.lower() in _CLIP_FOLDERS or _TRAIN.fullmatch(one)))
        return next(own, "")


def find_splits(path: Path) -> dict[str, Path]:
    if not path.is_dir() or labels_in(path):
        return {"train": path}
    folders = [one for one in folder_entries(path) if one.is_dir()]
    return named_splits(_tables(path)) or named_splits(folders) or {"train": path}


def sources(path: Path) -> list[Source]:
    if path.is_file() and path.suffix.lower() not in audio.SUFFIXES:
        return [Source(path.parent, path)]
    if path.is_dir() and (found := list(_sources(path, _DEPTH))):
        _refuse_inner_splits(found)
        return found
    fix = (
        f"Give a folder of clips with a {LABELS} that has one line for each: id|what is said. "
        "A .txt beside each clip also works."
    )
    raise Refused(error("no-labels", f"there is no {LABELS} here, or other transcript", fix, path))


def folders_of_clips(folder: Path, depth: int = 2 * _DEPTH) -> Iterator[Path]:
    """Wherever there is sound, with or without transcripts."""
    try:
        members = folder_entries(folder)
    except Refused:  # such as lost+found
        return
    if any(one.suffix.lower() in audio.SUFFIXES for one in members):
        yield folder
    for one in members:
        if depth and one.name != TUTORIAL_COPY and one.is_dir():
            yield from folders_of_clips(one, depth - 1)


def texts_in(folder: Path) -> dict[str, Path]:
    """The files that could be one clip's text, by stem."""
    files = folder_entries(folder)
    return {
        file.stem.casefold(): file
        for suffix in reversed(TEXT_SUFFIXES)
        for file in files
        if file.suffix.lower() == suffix
    }


def _sources(folder: Path, depth: int) -> Iterator[Source]:
    tables = [labels] if (labels := labels_in(folder)) else _naming_clips(folder)
    if len(tables) > 1:
        message = f"several files list these clips: {', '.join(one.name for one in tables)}"
        raise Refused(
            error("ambiguous-labels", message, "Name the right one in data.path.", folder)
        )
    below = [one for one in folder_entries(folder) if one.is_dir() and one.name != TUTORIAL_COPY]
    holders = [folder, *(one for one in below if one.name.lower() in _CLIP_FOLDERS)]
    if tables or any(_clip_stems(one) & texts_in(one).keys() for one in holders):
        yield Source(folder, tables[0] if tables else None)
    elif depth:
        for one in below:
            yield from _sources(one, depth - 1)


def _refuse_inner_splits(found: list[Source]) -> None:
    """Else a voice's held-out clips would be trained on, as a voice named dev."""
    for train in (one.folder for one in found if _TRAIN.fullmatch(one.folder.name)):
        splits = named_splits(one.folder for one in found if one.folder.parent == train.parent)
        if len(splits) > 1:
            names = ", ".join(one.name for one in splits.values())
            message = f"this folder has splits of its own: {names}"
            fix = "Name it in data.path; or arrange several voices as train/VOICE and dev/VOICE."
            raise Refused(error("ambiguous-split", message, fix, train.parent))


def _naming_clips(folder: Path) -> list[Path]:
    tables = _tables(folder)
    recordings = Recordings(folder) if tables else None
    return [one for one in tables if recordings and names_recordings(one, recordings)]


def _tables(folder: Path) -> list[Path]:
    clips = _clip_stems(folder)
    return [
        one
        for one in folder_entries(folder)
        if one.suffix.lower() in _TABLE_SUFFIXES
        and one.name.lower() not in (lexicon.FILE, DURATIONS)
        and one.stem.casefold() not in clips
        and one.is_file()
    ]


def _clip_stems(folder: Path) -> set[str]:
    return {
        one.stem.casefold()
        for one in folder_entries(folder)
        if one.suffix.lower() in audio.SUFFIXES
    }
