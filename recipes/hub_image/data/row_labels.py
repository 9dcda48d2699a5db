"""The one label of a table's row, or why the row has none."""

from oarlock.worker import BadRecord, Context, split_named
from oarlock.worker.classification import (
    LabelCells,
    label_of,
)

from .columns import Columns
from .label_files import LabelFiles
from .listing import ImageTable, TableRow

_SHOWN_CHARACTERS, _LONGEST_PATH = 200, 32_767


class RowLabels:
    def __init__(
        self, table: ImageTable, chosen: Columns, files: LabelFiles, context: Context
    ) -> None:
        self._table, self._chosen = table, chosen
        cells = {one for row in table.rows if not row.fault for one in self._written(row)}
        self.label_list = files.of(table.file, cells)
        combines = context.config.task["combine_labels"]
        self._cells = LabelCells(cells, self.label_list, "an image", combines=combines)
        context.report(*self._cells.findings(table.file))

    def of(self, row: TableRow, *, needs_split: bool) -> str | BadRecord:
        known = self._cells.names_of(self._written(row))
        labels = sorted({name for name in known.values() if name})
        if not (fault := row.fault or self._fault(row, known, needs_split=needs_split)):
            return "+".join(labels)
        if row.fault:  # the bytes that were lost may be the label's
            labels = fault.labels or [one for one in labels if "?" not in one and "\0" not in one]
        return BadRecord(
            fault.code, fault.message, fault.fix, self._table.file, row.line, labels=labels
        )

    def _written(self, row: TableRow) -> list[str]:
        return [label_of(one) for one in self._chosen.labels_in(row)]

    def _fault(
        self, row: TableRow, known: dict[str, str | None], *, needs_split: bool
    ) -> BadRecord | None:
        table, chosen = self._table, self._chosen
        code, fault, fix = "bad-line", "", "Give each line one image and one label."
        if len(row.cells) > table.width:
            fault = f"has {len(row.cells)} columns, and the others {table.width}"
            fix = "Keep one label an image, or quote the cell that holds the separator."
        elif not 0 < len(row.cell(chosen.image)) <= _LONGEST_PATH:
            fault = "names no image"
        elif not known:
            fault = "has no labels"
        elif len(known) > 1 and not self._cells.combines:
            code = "bad-line" if len(chosen.labels) > 1 else "several-labels"
            fault, fix = self._cells.too_many(len(known))
        elif needs_split and chosen.split is not None and not split_named(row.cell(chosen.split)):
            fault, fix = "is in no split", "Write train, val or test in its split column."
        if fault:
            shown = str([cell for cell in row.cells if cell])[:_SHOWN_CHARACTERS]
            return BadRecord(code, f"the line {fault}: {shown}", fix)
        return self._cells.unlisted(known)
