"""Images in a folder for each class."""

import re
from collections.abc import Callable, Iterator
from pathlib import Path

from oarlock.worker import (
    Finding,
    files_below,
    folder_entries,
    is_spreadsheet,
    readable_names,
    warning,
)
from oarlock.worker.classification import (
    label_of,
)

from ..pixels import decoding
from . import json_tables, names
from .listing import ListedImage

LIST_SUFFIXES = (".txt", ".csv", ".tsv", ".list", ".lst")

# These name images too. A contest's submission form has made-up labels.
_PAPERWORK = re.compile(
    r"^(licen[cs]e|readme|credits|attribution|notice|source\.)|submission", re.I
)


def subfolders(folder: Path) -> list[Path]:
    return [one for one in folder_entries(folder) if one.is_dir()]


def is_image(file: Path) -> bool:
    return names.is_image(file.name) or decoding.holds_image(file)


def has_images(folder: Path) -> bool:
    return any(map(is_image, files_below(folder)))


def class_folders(folder: Path) -> list[Path]:
    return [one for one in subfolders(folder) if has_images(one)]


def tables_in(folder: Path) -> list[Path]:
    """The files that could be lists. Those that each belong to one image cannot."""
    entries, suffixes = folder_entries(folder), (*LIST_SUFFIXES, *json_tables.SUFFIXES, ".names")
    files = [one for one in entries if one.suffix.lower() in suffixes or is_spreadsheet(one)]
    stems = {one.stem for one in entries if names.is_image(one.name)}
    apart = [one for one in files if one.stem not in stems]
    files = apart if len(files) - len(apart) > 2 else files
    return [one for one in files if one.is_file() and not _PAPERWORK.search(one.name)]


def labels_of(folders: list[Path], report: Callable[[Finding], None]) -> dict[Path, str]:
    return dict(zip(folders, map(label_of, readable_names(folders, report)), strict=True))


def unused(path: Path, why: str, fix: str | None = None) -> Finding:
    kind = "folder" if path.is_dir() else "file"
    return warning("unused-file", f"the {kind} is not used: {why}", fix, path)


def read(root: Path, report: Callable[[Finding], None]) -> Iterator[ListedImage]:
    labels = labels_of(subfolders(root), report)
    for entry in folder_entries(root):
        if not entry.is_dir():
            if is_image(entry):
                report(unused(entry, "it is not in a class folder"))
            continue
        label, is_empty = labels[entry], True
        for file in files_below(entry):
            if is_image(file):
                is_empty = False
                yield ListedImage(file.relative_to(root).as_posix(), file, label, file)
            else:
                report(unused(file, "it is not an image"))
        if is_empty:
            message = f"the folder {label} has no images, so it is not a class"
            report(warning("empty-class", message, "Add its images, or remove it.", entry))
