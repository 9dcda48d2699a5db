"""Carry the samples' sounds and pictures inside the page. A run may be someone else's."""

import base64
import re
from dataclasses import dataclass
from pathlib import Path

from markupsafe import Markup

from oarlock.runs.folder import Run

_MOST_BYTES = 16_000_000  # for the whole page
# By how a file starts. SVG is not among them: it is a document, not a picture.
_TYPES = {
    "image/png": rb"\x89PNG",
    "image/jpeg": rb"\xff\xd8\xff",
    "image/gif": rb"GIF8",
    "image/webp": rb"RIFF....WEBP",
    "audio/wav": rb"RIFF....WAVE",
    "audio/flac": rb"fLaC",
    "audio/ogg": rb"OggS",
    "audio/mpeg": rb"ID3|\xff[\xe2-\xfb]",
}


@dataclass(frozen=True)
class Embedded:
    address: Markup | None = None
    excuse: str = ""


class Media:
    def __init__(self, run: Run) -> None:
        self._folder = run.root.resolve() / run.samples.name
        self._left = _MOST_BYTES

    def locate(self, name: str) -> Path | None:
        """The file, unless it is missing or, by dots or by a link, outside the samples folder."""
        try:
            file = (self._folder / name).resolve()
            return file if file.is_relative_to(self._folder) and file.is_file() else None
        except (OSError, ValueError, RuntimeError):  # the last for a loop of links
            return None

    def embed(self, name: str, family: str) -> Embedded:
        """`family` is "image" or "audio"."""
        if not (file := self.locate(name)):
            return Embedded(excuse=f"{name} is not in the samples folder.")
        try:
            if file.stat().st_size > self._left:
                return Embedded(excuse=f"The page has no room for samples/{name}.")
            content = file.read_bytes()
        except OSError as problem:
            return Embedded(excuse=f"{name} cannot be read: {problem.strerror}.")
        for kind, start in _TYPES.items():
            if kind.startswith(family) and re.match(start, content, re.DOTALL):
                self._left -= len(content)
                return Embedded(Markup(f"data:{kind};base64,{base64.b64encode(content).decode()}"))
        return Embedded(excuse=f"{name} is not in a format that a browser can show as {family}.")
