"""Labelled images in any layout, each one decoded."""

import hashlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from PIL import Image

from oarlock.worker import (
    Array,
    BadRecord,
    Context,
    Entry,
    Example,
    Finding,
    Refused,
    error,
    json_sha256,
    note,
    warning,
)
from oarlock.worker.classification import (
    unseen_label,
)

from ..pixels import decoding
from ..pixels.copies import SmallCopies
from ..pixels.images import USUAL_SIDE
from . import folders, layouts
from .listing import ListedImage
from .lists import Lists

_FAINTEST_CONTRAST = 16  # of 255; 12-bit values in a 16-bit file stay just below it


@dataclass(frozen=True)
class Photo:
    file: Path
    label: str
    size: tuple[int, int]
    features: Entry | None = None
    loaded: Array | Image.Image | None = None  # for one step, by `ImageLoader.begin`


Record = Example[Photo] | BadRecord


class Dataset:
    def __init__(self, context: Context) -> None:
        self.lists = Lists(context)
        # Not in the scratch folder, which many systems keep in memory.
        self.copies = SmallCopies(context.cache_dir if context.job.base else None)
        self._context = context
        self._layouts = layouts.Layouts(context, self.lists)
        self._train: Path | None = None
        self._classes: set[str] = set()  # of the training data, which is read first

    def find_splits(self, path: Path) -> dict[str, Path]:
        found = self._layouts.splits_in(path)
        self._train = found["train"]
        return found

    def read(self, path: Path) -> Iterator[Record]:
        rows = self._rows(path)
        if not rows:
            message = "there are no labelled images here"
            raise Refused(error("no-examples", message, layouts.ADVICE, path))
        is_train = path == self._train
        decoded = self._context.map_ahead(self._decoded, rows)
        for _, (record, findings) in zip(self._context.each(rows, "images"), decoded, strict=True):
            self._context.report(*findings)
            if isinstance(record, Example) and is_train:
                self._classes.add(record.item.label)
            elif isinstance(record, Example) and self._is_unseen(record.item.label):
                yield unseen_label(record, self._classes, "image")
                continue
            yield record

    def _is_unseen(self, label: str) -> bool:
        return bool(self._classes) and label not in self._classes

    def _rows(self, path: Path) -> Sequence[ListedImage | BadRecord]:
        if path.parent.is_file():
            return list(self.lists.read(path.parent, path.name))
        source = self._layouts.source_in(path) if path.is_dir() else path
        if not source.is_dir():
            return list(self.lists.read(source))
        self._context.report(note("data-format", "read as a folder for each class", None, source))
        return list(folders.read(source, self._context.report))

    def _decoded(self, row: ListedImage | BadRecord) -> tuple[Record, list[Finding]]:
        """This runs in threads. Its result is the same for any base and any settings."""
        if isinstance(row, BadRecord):
            return row, []
        try:
            with decoding.decoded(row.image, USUAL_SIDE) as found:
                image = self.copies.reduce(row.image, found, USUAL_SIDE)
                content = hashlib.sha256(found.image.tobytes()).hexdigest()
        except decoding.BadImage as bad:
            message = f"{row.name}: {bad.message}"
            return BadRecord(bad.code, message, bad.fix, row.file, row.line, labels=[row.label]), []
        findings = []
        if _is_blank(image):
            message = f"{row.name} is almost one colour all over, as the model will see it"
            fix = "Give white drawings a background, and stretch 16-bit values to their full range."
            findings.append(warning("blank-image", message, fix, row.file, row.line))
        pixels = json_sha256([found.size, content])
        digest, photo = json_sha256([pixels, row.label]), Photo(row.image, row.label, found.size)
        return Example(row.name, row.file, row.line, digest, pixels, photo, row.label), findings


def _is_blank(image: Image.Image) -> bool:
    counts = image.histogram()
    bands = ([n for n in range(256) if counts[start + n]] for start in (0, 256, 512))
    return all(levels[-1] - levels[0] < _FAINTEST_CONTRAST for levels in bands)


def shown(example: Example[Photo]) -> str:
    """Its name as valid text. A class folder's name may be in another encoding."""
    name = example.name if example.line else f"{example.item.label}/{example.name.split('/', 1)[1]}"
    return name.encode(errors="replace").decode()


def describe_sizes(photos: Sequence[Photo]) -> str:
    sizes = sorted({photo.size for photo in photos}, key=lambda size: (size[0] * size[1], size))
    extremes = dict.fromkeys(f"{width}x{height}" for width, height in (sizes[0], sizes[-1]))
    return f"{' to '.join(extremes)} pixels"
