"""The stored features of images, which each epoch of the head reads again."""

from collections.abc import Sequence
from pathlib import Path

from oarlock.worker import Array

from .dataset import Photo

_MOST_BYTES = 256 << 20  # the rest is read from disk each time


class StoredFeatures:
    def __init__(self) -> None:
        self._in_memory: dict[Path, Array] = {}

    def of(self, photos: Sequence[Photo]) -> list[Array]:
        found = []
        for entry in (photo.features for photo in photos if photo.features):
            if (features := self._in_memory.get(entry.file)) is None:
                features = entry.arrays()["features"]
                if len(self._in_memory) * features.nbytes < _MOST_BYTES:
                    self._in_memory[entry.file] = features
            found.append(features)
        return found
