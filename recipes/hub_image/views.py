"""For the report: the confusion matrix, and the images that the model gets most wrong."""

from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
from PIL import Image

from oarlock.worker import (
    Array,
    BadRecord,
    ConfusionView,
    GalleryView,
    Picture,
    add_view,
    save_table,
    save_thumbnail,
)

from . import scoring
from .data.dataset import Photo

_WRONG, _UNSURE = 12, 6


def add(
    folder: Path,
    split: str,
    photos: Sequence[Photo],
    logits: Array,
    classes: Sequence[str],
    read: Callable[[Path], Image.Image],
) -> None:
    guesses = [classes[one] for one in logits.argmax(axis=1)]
    sureness = np.exp(scoring.log_softmax(logits).max(axis=1))
    labels = [photo.label for photo in photos]
    add_view(folder, ConfusionView.of(f"Confusion in {split}", labels, guesses))
    surest_first = [int(at) for at in np.argsort(-sureness, kind="stable")]
    if wrong := [at for at in surest_first if guesses[at] != labels[at]]:
        title, shown = f"Most confidently wrong in {split}", wrong[:_WRONG]
        rows = [
            (str(photos[at].file), labels[at], guesses[at], round(float(sureness[at]), 4))
            for at in wrong
        ]
        columns = ("file", "label", "predicted", "score")
        listed = save_table(folder, f"{split}-mistakes.csv", columns, rows)
        caption = (
            f"The model is wrong on {len(wrong):,} of {len(photos):,} images. "
            + (f"These are {len(shown)} of the {len(wrong):,}. " if shown != wrong else "")
            + f"Where it is sure, check the label too. The whole list is in {listed}."
        )
    else:
        title, shown = f"Least sure in {split}", surest_first[::-1][:_UNSURE]
        caption = f"The model is right on all {len(photos):,} images."
    pictures = []
    for at in shown:
        file = photos[at].file
        try:
            thumbnail = save_thumbnail(folder, read(file))
        except BadRecord:  # it was scored by its stored features, and has gone since
            continue
        details = [f"labelled {labels[at]}", f"{file.parent.name}/{file.name}"]
        pictures.append(Picture(thumbnail, f"{guesses[at]}, {sureness[at]:.0%}", details))
    add_view(folder, GalleryView(title, pictures, caption))
