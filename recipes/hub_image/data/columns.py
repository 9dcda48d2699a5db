"""Decide which columns of a table hold the image, the label and the split."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from oarlock.worker import Refused, chosen_column, error, is_heading, split_named
from oarlock.worker.classification import (
    labels_in_cell,
    number_in,
)

from . import label_studio, names, other_formats
from .listing import MOST_COLUMNS, ImageTable, TableRow, sample


@dataclass(frozen=True)
class Columns:
    image: int
    labels: dict[int, str]  # one column, or one of 0 and 1 for each class; none if unlabelled
    split: int | None

    def labels_in(self, row: TableRow) -> list[str]:
        if len(self.labels) > 1:
            return [name for at, name in self.labels.items() if number_in(row.cell(at))]
        return [one for at in self.labels for one in labels_in_cell(row.cell(at))]


def choose(table: ImageTable, settings: Mapping[str, Any]) -> Columns:
    other_formats.require_no_pairs(table)
    filled, image = _filled(table), image_in(table, settings)
    label = _given(table, "label_column", settings)
    others = [at for at in filled if at not in (image, label)]
    split = next((at for at in others if _is_split(table, at, len(filled))), None)
    if label is not None:
        found = [label]
    elif _headed(table, "label", range(table.width)) and not _headed(table, "label", filled):
        found = []  # no other column may stand in for an empty one of labels
    else:
        unfit = {split, *label_studio.no_answers(table), *other_formats.region_columns(table)}
        found = _labels(table, [at for at in others if at not in unfit])
    if not found and other_formats.region_columns(table):
        raise other_formats.of_regions(table)
    return Columns(image, {at: table.heading(at) for at in found}, split)


def image_in(table: ImageTable, settings: Mapping[str, Any]) -> int:
    given = _given(table, "image_column", settings)
    return _image(table, _filled(table)) if given is None else given


def _filled(table: ImageTable) -> list[int]:
    if table.width > MOST_COLUMNS:
        message = f"the file has {table.width} columns; the limit is {MOST_COLUMNS}"
        fix = "Give one image a line, and delete any stray cell far to the right."
        raise Refused(error("too-many-columns", message, fix, table.file))
    used = {at for row in table.rows for at, cell in enumerate(row.cells) if cell}
    return [at for at in range(table.width) if at in used]


def _given(table: ImageTable, key: str, settings: Mapping[str, Any]) -> int | None:
    return chosen_column(key, settings[key], table.header, table.width, table.file)


def _image(table: ImageTable, columns: Sequence[int]) -> int:
    rows = sample(table.rows)
    counts = {at: sum(names.is_image(row.cell(at)) for row in rows) for at in columns}
    likely = [at for at in columns if 2 * counts[at] > max(counts.values())]
    if not likely:  # names without their suffix
        headed = _headed(table, "image", columns)
        likely = sorted(set(headed) - set(_headed(table, "index", headed))) or headed
    if len(likely) > 1:
        likely = _headed(table, "image", likely) or likely
    if len(likely) > 1:  # a path beside its last part
        longest = max(likely, key=lambda at: len(rows[0].cell(at)))
        if all(row.cell(longest).endswith(row.cell(at)) for row in rows for at in likely):
            return longest
        raise _ambiguous(table, "image", likely)
    return likely[0] if likely else 0


def _labels(table: ImageTable, columns: Sequence[int]) -> list[int]:
    if _is_one_hot(table, unnumbered := _without_numbering(table, columns)):
        return unnumbered
    likely = _headed(table, "label", columns) or unnumbered
    if len(likely) > 1 and not _headed(table, "label", likely):
        # A column with one value, or with another in every row, names no classes.
        varied = [at for at in likely if 1 < len(_values(table, at)) < len(table.rows)]
        likely = varied or likely
    if len(likely) > 1:
        worded = [at for at in likely if not all(map(str.isdecimal, _values(table, at)))]
        pairs = {tuple(row.cell(at) for at in likely) for row in table.rows}
        if len(worded) != 1 or any(len(_values(table, at)) != len(pairs) for at in likely):
            raise _ambiguous(table, "label", likely)
        return worded  # the classes' names, beside their numbers
    return likely


def _without_numbering(table: ImageTable, columns: Sequence[int]) -> list[int]:
    indices = set(_headed(table, "index", columns))
    return [at for at in columns if at not in indices or len(_values(table, at)) < len(table.rows)]


def _is_one_hot(table: ImageTable, columns: Sequence[int]) -> bool:
    if not table.header or len(columns) < 2 or _headed(table, "label", columns):
        return False
    flags = [[number_in(row.cell(at) or "0") for at in columns] for row in sample(table.rows)]
    is_binary = all(flag in (0, 1) for row in flags for flag in row)
    return is_binary and 2 * sum(row.count(1) == 1 for row in flags) > len(flags)


def _is_split(table: ImageTable, column: int, width: int) -> bool:
    if width < 3 or _headed(table, "label", [column]):
        return False
    cells = {row.cell(column) for row in sample(table.rows)}
    splits = {split_named(cell) for cell in cells}
    if _headed(table, "split", [column]):
        return bool(splits - {None})
    return None not in splits and all(map(str.isalpha, cells))


def _headed(table: ImageTable, kind: str, columns: Sequence[int]) -> list[int]:
    header = table.header
    return [at for at in columns if at < len(header) and is_heading(kind, header[at])]


def _values(table: ImageTable, column: int) -> set[str]:
    return {row.cell(column) for row in table.rows}


def _ambiguous(table: ImageTable, kind: str, columns: Sequence[int]) -> Refused:
    message = f"several columns could hold the {kind}: {', '.join(map(table.heading, columns))}"
    fix = f"Name one by its heading or its number, as in task.{kind}_column={columns[0] + 1}."
    return Refused(error("ambiguous-column", message, fix, table.file, table.rows[0].line))
