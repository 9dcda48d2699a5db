"""Find the label list that belongs to a list of images."""

import os
import re
from collections.abc import Callable, Collection
from pathlib import Path

from oarlock.worker import Context, Refused, split_named
from oarlock.worker.classification import (
    LABEL_FILES,
    LabelList,
    number_in,
    read_label_list,
)

from . import folders

TELLING_NAME = re.compile(r"label|class|categor|name|synset|标签|类别", re.I)

_MOST_NAMED = 5
_FIGURES = re.compile(r"^[\d.]+($|[,;\t])|[\s,;:][\d.]+$")  # counts, weights or ids


class LabelFiles:
    def __init__(self, context: Context, lists_images: Callable[[Path], bool]) -> None:
        self.found: dict[Path, LabelList] = {}
        self._context, self._lists_images = context, lists_images
        self._by_folder: dict[Path, LabelList | None] = {}

    def of(self, file: Path, cells: Collection[str]) -> LabelList | None:
        """In the list's folder, or above it where that is a split's own."""
        is_split = split_named(file.parent.name) is not None
        for folder in [file.parent, *([file.parent.parent] if is_split else [])]:
            if folder not in self._by_folder:
                self._by_folder[folder] = self._in(folder, file, cells)
            if found := self._by_folder[folder]:
                return self.found.setdefault(found.file, found)
        # A dev list that is kept elsewhere numbers its labels as the training list does.
        return next(iter(self.found.values()), None)

    def _in(self, folder: Path, beside: Path, cells: Collection[str]) -> LabelList | None:
        task, report = self._context.config.task, self._context.report
        if (given := task["label_list"]) is not None:
            if self.found:
                return None  # the training list's serves every split
            file = folder / Path(str(given)).expanduser()
            return read_label_list(file, cells, task["first_label"], report)
        files = {one.name.lower(): one for one in folders.tables_in(folder) if one != beside}
        for file in (files.pop(name) for name in LABEL_FILES if name in files):
            if not self._lists_images(file):
                if (found := read_label_list(file, cells, task["first_label"], report)).lines:
                    return found
                report(folders.unused(file, "it names no labels"))
        numbers = {number for cell in cells if (number := number_in(cell)) is not None}
        if 2 * len(numbers) <= len(cells):
            return None
        others = [one for one in files.values() if not self._lists_images(one)]
        others.sort(key=lambda one: not TELLING_NAME.search(one.name))
        likely = [one for one in others if self._fits(one, cells, numbers)]
        if len(likely) == 1:
            return read_label_list(likely[0], cells, task["first_label"], report)
        # One in a subfolder may belong to another data set, so it is named and not read.
        for file in [*others, *self._in_subfolders(folder)][:_MOST_NAMED]:
            fix = f"If it does, add task.label_list={os.path.relpath(file, beside.parent)}."
            report(folders.unused(file, "it may name the labels, which stay numbers", fix))
        return None

    def _in_subfolders(self, folder: Path) -> list[Path]:
        inner = [one for one in folders.subfolders(folder) if os.access(one, os.R_OK)]
        files = (file for one in inner for file in folders.tables_in(one))
        named = [one for one in files if TELLING_NAME.search(one.name)][:_MOST_NAMED]
        return [one for one in named if not self._lists_images(one)]

    def _fits(self, file: Path, cells: Collection[str], numbers: set[int]) -> bool:
        """Whether it is named as a label list, and has names for about these numbers."""
        if not TELLING_NAME.search(file.name):
            return False
        first = self._context.config.task["first_label"]
        try:
            found = read_label_list(file, cells, first, lambda _: None).by_number
        except Refused:  # once the user names it, reading it says why
            return False
        covers = 2 * len(numbers & found.keys()) > len(numbers)
        are_names = not all(map(_FIGURES.search, found.values()))
        return covers and are_names and len(found) <= 2 * max(numbers) + 2
