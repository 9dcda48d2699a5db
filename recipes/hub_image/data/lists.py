"""Images that lists, sheets or JSON records name, with their labels."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path, PureWindowsPath

from oarlock.worker import (
    BadRecord,
    Context,
    Finding,
    Refused,
    error,
    is_heading,
    note,
    some_of,
    split_named,
    warning,
)
from oarlock.worker.classification import (
    LabelList,
    label_of,
)

from . import columns, json_tables, label_studio, names, other_formats, tables, unused
from .image_paths import Locator, PathRoot
from .label_files import LabelFiles
from .listing import ImageTable, ListedImage, TableRow, sample
from .row_labels import RowLabels

_MISSING = (
    "Correct the path. If no image is found, name their folder in task.image_root, "
    "or their column in task.image_column."
)


@dataclass
class ListFile:
    table: ImageTable
    notes: list[Finding]  # held back until the file turns out to be part of the data
    context: Context

    @cached_property
    def columns(self) -> columns.Columns:
        return columns.choose(self.table, self.context.config.task)

    @cached_property
    def splits_of_paths(self) -> list[str]:
        """The folders that its paths start with, if all are named as splits."""
        paths = (row.cell(self.columns.image) for row in self.table.rows if not row.fault)
        tops = sorted({_top_folder(path) for path in paths if path})
        return tops if all(map(split_named, tops)) else []

    def parts(self) -> dict[str, list[TableRow]]:
        """Its rows by their split, if it gives that. Rows with none go with train."""
        rows, column = self.table.rows, self.columns.split
        if column is not None:
            cells = [row.cell(column) for row in rows]
        elif self.table.file.stem == "metadata" and self.splits_of_paths:  # Hugging Face's
            cells = [_top_folder(row.cell(self.columns.image)) for row in rows]
        else:
            return {}
        splits = {cell: split_named(cell) for cell in set(cells)}
        parts: dict[str, list[TableRow]] = {}
        for row, cell in zip(rows, cells, strict=True):
            parts.setdefault(splits[cell] or "train", []).append(row)
        return parts

    def folders_and_labels(self) -> set[tuple[str, str]]:
        """Each label, with the folders that its images' paths end in."""
        return {
            (_folder_in(row.cell(self.columns.image)), label_of(label))
            for row in self.table.rows
            for label in self.columns.labels_in(row)
            if not row.fault
        }


class Lists:
    """Reads each file once."""

    def __init__(self, context: Context) -> None:
        self.images: set[Path] = set()  # all that were listed
        self.names_images = cache(self._names_images)
        self.label_lists = LabelFiles(context, self._has_image_names)
        self._context = context
        self._files: dict[Path, ListFile] = {}
        self._locator = Locator()

    def open(self, file: Path) -> ListFile:
        if file not in self._files:
            if refusal := other_formats.of_file(file):
                raise Refused(refusal)
            notes: list[Finding] = []
            reader = json_tables if file.suffix.lower() in json_tables.SUFFIXES else tables
            self._files[file] = ListFile(reader.read(file, notes.append), notes, self._context)
        return self._files[file]

    def _names_images(self, file: Path) -> bool:
        """By their suffix, or by ids that lead to image files."""
        table = self.open(file).table
        rows, is_split = sample(table.rows), split_named(file.name)
        if named := sum(any(map(names.is_image, row.cells)) for row in rows):
            return 2 * named >= len(rows)
        if not rows or not (table.header or is_split or is_heading("label", file.stem)):
            return False
        column = columns.image_in(table, self._context.config.task)
        ids = [(row.cell(column), row.cell(table.width - 1)) for row in rows]
        if table.width == 2 and not is_split and _is_unique(table, 1 - column):
            return False  # a row for each class
        root = self._root(file, ids)
        return any(self._locator.fits(root, *one) for one in ids)

    def _has_image_names(self, file: Path) -> bool:
        try:
            rows = self.open(file).table.rows
        except Refused:
            return other_formats.of_file(file) is not None
        is_split = split_named(file.name) is not None
        return is_split or any(names.is_image(cell) for row in rows[:1] for cell in row.cells)

    def read(self, file: Path, part: str | None = None) -> Iterator[ListedImage | BadRecord]:
        source, report, task = self.open(file), self._context.report, self._context.config.task
        table = source.table
        report(*source.notes)
        if not table.rows:
            return
        chosen, rows = source.columns, table.rows if part is None else source.parts()[part]
        if not chosen.labels:
            fix = "Write each image's label after its path."
            if label_studio.is_export(table):
                fix = "Label the images in Label Studio with Choices, submit, and export again."
            raise Refused(error("no-labels", "the file gives no labels", fix, file))
        if label_studio.is_export(table):
            rows = [
                *label_studio.one_row_a_task(table, rows, chosen.image, chosen.labels_in, report)
            ]
        labels = RowLabels(table, chosen, self.label_lists, self._context)
        labelled = [(row, labels.of(row, needs_split=bool(part))) for row in rows]
        paths = [(row.cell(chosen.image), one) for row, one in labelled if isinstance(one, str)]
        root = self._root(file, paths)
        report(note("data-format", _description(source, root, labels.label_list), None, file))
        report(*unused.columns(table, chosen, is_label_named=task["label_column"] is not None))
        if not (part or split_named(file.name)) and len(source.splits_of_paths) > 1:
            report(unused.split_folders(file, source.splits_of_paths))
        if labels.label_list and labels.label_list.by_number:
            report(*_misordered(paths, labels.label_list))
        has_zeros = any(re.match(r"0\d+$", path) for path, _ in paths)
        for row, label in labelled:
            written = row.cell(chosen.image)
            if isinstance(label, BadRecord):
                self.images.update(self._locator.fits(root, written, "") if written else ())
                yield label
                continue
            fits = self._locator.fits(root, written, label)
            if has_zeros:  # so no spreadsheet has dropped any
                fits = [one for one in fits if one.stem == written] or fits
            self.images.update(fits)
            if len(fits) != 1:
                yield _not_found(written, fits, label, file, row.line)
                continue
            (image,) = fits
            name = image.relative_to(root.folder) if image.is_relative_to(root.folder) else image
            yield ListedImage(name.as_posix(), image, label, file, row.line)

    def _root(self, file: Path, paths: Sequence[tuple[str, str]]) -> PathRoot:
        given = self._context.config.task["image_root"]
        home = file.parent / Path(str("." if given is None else given)).expanduser()
        if not home.is_dir():
            fix = "Give an absolute path, or one that starts from the list's folder."
            raise Refused(error("no-such-path", "task.image_root is not a folder", fix, home))
        return self._locator.root_of(file, home, sample(paths))


def _is_unique(table: ImageTable, column: int) -> bool:
    return len({row.cell(column) for row in table.rows}) == len(table.rows)


def _top_folder(path: str) -> str:
    folder, slash, _ = path.replace("\\", "/").removeprefix("./").partition("/")
    return folder if slash else ""


def _folder_in(path: str) -> str:
    return PureWindowsPath(path).parent.name  # reads both kinds of separator


def _not_found(written: str, fits: list[Path], label: str, file: Path, line: int) -> BadRecord:
    code, what, fix = "missing-image", "there is no such file", _MISSING
    if fits:
        shown = some_of([f"{one.parent.name}/{one.name}" for one in fits], 3)
        code, what = "ambiguous-image", f"several files fit: {shown}"
        fix = "Write the right one's path, with its suffix."
    elif re.fullmatch(r"\d[.,]\d+e\+\d+", written, re.I):
        what = "a spreadsheet seems to have rounded this id"
        fix = "Format the column as text, and enter the ids again."
    elif "://" in written:
        fix = "Download the images, and name their folder in task.image_root."
    return BadRecord(code, f"{written[:200]}: {what}", fix, file, line, labels=[label])


def _misordered(paths: Sequence[tuple[str, str]], label_list: LabelList) -> list[Finding]:
    """A label list that was sorted, or has a title, gives every class another's name."""
    pairs = [(_folder_in(path), label) for path, label in paths]
    pairs = [(folder, label) for folder, label in pairs if folder in label_list.lines]
    wrong = [(folder, label) for folder, label in pairs if folder != label]
    if not wrong or 4 * len(wrong) < len(pairs):
        return []
    folder, label = wrong[0]
    message = f"images in the folder {folder} get the label {label}; {len(wrong)} differ like this"
    fix = "List only the names, in the order of their numbers."
    return [warning("label-order", message, fix, label_list.file, label_list.lines[label])]


def _description(source: ListFile, root: PathRoot, label_list: LabelList | None) -> str:
    table, chosen = source.table, source.columns
    labels, *more = chosen.labels.values()
    labels = "a column for each class" if more else labels
    details = [f"images in {table.heading(chosen.image)}", f"labels in {labels}"]
    if label_list:
        details.append(f"names in {label_list.file.name}")
    if chosen.split is not None:
        details.append(f"splits in {table.heading(chosen.split)}")
    form = "what looks like a Label Studio export" if label_studio.is_export(table) else table.form
    message = f"read as {form}: {', '.join(details)}"
    if root != PathRoot(table.file.parent):
        where = root.folder / "LABEL" if root.by_label else root.folder
        how = "by their names alone, " * root.by_name
        message += f"\nThe images were found {how}under {where}."
    return message
