"""Labelled images in any layout, each one decoded."""

import hashlib
from collections import Counter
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
    some_of,
    warning,
)

from ..pixels import decoding
from ..pixels.copies import SmallCopies
from ..pixels.images import USUAL_SIDE
from . import folders, layouts, names
from .listing import ListedImage
from .lists import Lists

_FAINTEST_CONTRAST = 16  # of 255; 12-bit values in a 16-bit file stay just below it
_NAMED_CLASSES = 6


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
        alike = {names.likeness(label): label for label in sorted(self._classes)}
        decoded = self._context.map_ahead(self._decoded, rows)
        for _, (record, findings) in zip(self._context.each(rows, "images"), decoded, strict=True):
            self._context.report(*findings)
            if isinstance(record, Example) and is_train:
                self._classes.add(record.item.label)
            elif isinstance(record, Example) and alike and record.item.label not in self._classes:
                yield _unseen(record, alike.get(names.likeness(record.item.label)))
                continue
            yield record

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


def _unseen(example: Example[Photo], twin: str | None) -> BadRecord:
    message = f"{example.name}: the class {example.item.label} is not in the training data"
    fix = f"Spell it {twin}, as the training data does." if twin else "Add images of it there."
    labels = [example.item.label]
    return BadRecord("unseen-label", message, fix, example.file, example.line, labels=labels)


def unknown_class(label: str, classes: Sequence[str]) -> BadRecord:
    """The fault of an image in new data whose class the delivered model lacks."""
    twin = next((one for one in classes if names.likeness(one) == names.likeness(label)), None)
    fix = f"Spell it {twin}." if twin else f"Name one of {some_of(classes, _NAMED_CLASSES)}."
    return BadRecord("unseen-label", f"the model has no class {label}", fix)


def shown(example: Example[Photo]) -> str:
    """Its name as valid text. A class folder's name may be in another encoding."""
    name = example.name if example.line else f"{example.item.label}/{example.name.split('/', 1)[1]}"
    return name.encode(errors="replace").decode()


def describe(photos: Sequence[Photo]) -> str:
    counts = Counter(photo.label for photo in photos)
    classes = ", ".join(f"{label} {count}" for label, count in sorted(counts.items()))
    if len(counts) > _NAMED_CLASSES:
        classes = f"{min(counts.values())} to {max(counts.values())} images each"
    sizes = sorted({photo.size for photo in photos}, key=lambda size: (size[0] * size[1], size))
    extremes = dict.fromkeys(f"{width}x{height}" for width, height in (sizes[0], sizes[-1]))
    return f"{len(counts)} classes ({classes}); {' to '.join(extremes)} pixels"
