"""The pictures of the report's gallery."""

from collections.abc import Callable, Sequence
from pathlib import Path

from PIL import Image

from oarlock.worker import BadRecord, Picture, save_thumbnail
from oarlock.worker.classification import Classified

from .data.dataset import Photo


def pictures(
    results: Sequence[Classified[Photo]], folder: Path, read: Callable[[Path], Image.Image]
) -> list[Picture]:
    found = []
    for one in results:
        file, label = one.example.item.file, one.example.item.label
        try:
            thumbnail = save_thumbnail(folder, read(file))
        except BadRecord:  # it was scored by its stored features, and has gone since
            continue
        details = [f"labelled {label}", f"{file.parent.name}/{file.name}"]
        found.append(Picture(thumbnail, f"{one.predicted}, {one.score:.0%}", details))
    return found
