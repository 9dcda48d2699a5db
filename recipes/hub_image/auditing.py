"""Find wrong labels from the base's stored features."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
from PIL import Image

from oarlock.worker import Context, Example, Suspect, class_suspects, save_thumbnail

from .data.dataset import Photo


def suspects(
    examples: Sequence[Example[Photo]], read: Callable[[Path], Image.Image], context: Context
) -> Iterator[Suspect]:
    stored = (one.item.features for one in context.each(examples, "images"))
    arrays = (one.arrays()["features"] for one in stored if one)
    # A head that is a convolution gets a map of features.
    features = np.stack([one.reshape(len(one), -1).mean(axis=1) for one in arrays])
    for one in class_suspects(examples, [one.item.label for one in examples], features, context):
        file, listed_in = one.example.item.file, one.example.file
        details = {"file": file} | ({"listed_in": listed_in} if listed_in != file else {})
        yield replace(one, details=details, save_media=partial(_thumbnail, read, file))


def _thumbnail(read: Callable[[Path], Image.Image], file: Path, folder: Path) -> str:
    return save_thumbnail(folder, read(file))
