"""A folder of clips with its transcripts, and the name of its voice."""

import re
from dataclasses import dataclass
from pathlib import Path

from ..speech.options import plain_name
from .recordings import CLIP_FOLDERS

TRAIN = re.compile(r"train(ing)?", re.IGNORECASE)


@dataclass(frozen=True)
class Source:
    folder: Path
    table: Path | None  # None if each clip has a text file
    recording: Path | None = None  # the only one that is read, if data.path names a file
    corpus: str = ""  # the published corpus that is laid out like this
    speaker: str = ""  # if the layout names one
    texts: Path | None = None  # the folder of the text files, if they are not beside the clips
    is_apart: bool = False  # whether the table's clips are in other folders than its own

    def voice(self, cache_dir: Path) -> str:
        """The nearest folder that is named for more than its role, and not by the cache."""
        if self.recording or self.speaker:
            return plain_name(self.recording.stem if self.recording else self.speaker)
        folders = (self.folder, *self.folder.parents)[self.is_apart :]
        if self.folder.is_relative_to(inputs := cache_dir / "inputs"):
            folders = folders[: -len(inputs.parts) - 1]
        names = (one.name for one in folders)
        own = (one for one in names if not (one.lower() in CLIP_FOLDERS or TRAIN.fullmatch(one)))
        return plain_name(next(own, ""))
