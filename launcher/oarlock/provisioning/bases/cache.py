"""A base's folder in the cache."""

import re
from dataclasses import dataclass
from pathlib import Path

from oarlock.common import locations
from oarlock.protocol import archives
from oarlock.protocol.config import Recipe
from oarlock.protocol.files import json_sha256, read_json

from . import sources
from .sources import RemoteFile

MARKER, UNPACKED = ".complete.json", "unpacked"


@dataclass(frozen=True)
class CachedBase:
    name: str
    files: list[RemoteFile]

    @property
    def folder(self) -> Path:
        key = json_sha256([[file.url, file.checksum] for file in self.files])[:8]
        return locations.cache() / "bases" / f"{re.sub(r'[^A-Za-z0-9._-]', '_', self.name)}-{key}"

    @property
    def marker(self) -> Path:
        return self.folder / MARKER

    @property
    def is_archive(self) -> bool:
        return any(file.name.endswith(archives.SUFFIXES) for file in self.files)

    @property
    def path(self) -> Path:
        """What the recipe reads."""
        return self.folder / UNPACKED if self.is_archive else self.folder

    def present(self, file: RemoteFile) -> RemoteFile | None:
        """The first of the file's choices that is in the folder."""
        return next((one for one in file.choices() if (self.folder / one.name).exists()), None)

    def is_complete(self) -> bool:
        try:
            sizes = read_json(self.marker)["sizes"]
            return all((self.folder / name).stat().st_size == size for name, size in sizes.items())
        except (OSError, ValueError):
            return False


def locate(name: str, recipe: Recipe) -> CachedBase:
    return CachedBase(name, sources.files_of(name, recipe))
