"""Keep a scaled-down copy of each large image on disk, so that a run decodes it only once."""

import os
import shutil
import threading
import weakref
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO

from PIL import Image

from oarlock.worker import BadRecord

from . import decoding

_LEAST_FREE_BYTES = 4 << 30  # for checkpoints


class SmallCopies:
    """A copy has the pixels that decoding gives, so one that is lacking costs only time.

    They share one temporary file, which goes however the process ends. Threads may share this.
    """

    def __init__(self, folder: Path | None) -> None:
        """Without a folder, nothing is kept."""
        self._folder, self._lock = folder, threading.Lock()
        self._kept: dict[tuple[Path, int | None], tuple[int, int, int]] = {}  # offset, and size

    def read(self, file: Path, side: int | None) -> Image.Image:
        """As `decoding.read`, but it raises `BadRecord`."""
        if (file, side) not in self._kept:
            try:
                with decoding.decoded(file, side) as found:
                    return self.reduce(file, found, side)
            except decoding.BadImage as bad:
                raise BadRecord(bad.code, bad.message, bad.fix) from None
        offset, width, height = self._kept[file, side]
        with self._lock:
            self._stream.seek(offset)
            content = self._stream.read(3 * width * height)
        return Image.frombytes("RGB", (width, height), content)

    def reduce(self, file: Path, found: decoding.Decoded, side: int | None) -> Image.Image:
        """Scale a decoded file down if it is large, and then keep the result."""
        image = decoding.reduced(found, side)
        if self._folder and image.size != found.size:
            content = image.tobytes()
            with self._lock, suppress(OSError):
                self._folder.mkdir(parents=True, exist_ok=True)
                offset = self._stream.seek(0, os.SEEK_END)
                # They never take more than they leave free.
                has_room = shutil.disk_usage(self._folder).free > max(offset, _LEAST_FREE_BYTES)
                if has_room and self._stream.write(content) == len(content):
                    self._kept[file, side] = offset, *image.size
        return image

    @cached_property
    def _stream(self) -> IO[bytes]:
        stream = TemporaryFile(buffering=0, dir=self._folder)  # noqa: SIM115
        weakref.finalize(self, stream.close)
        return stream
