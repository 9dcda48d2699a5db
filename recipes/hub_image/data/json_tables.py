"""Read JSON records as a table: Hugging Face's metadata.jsonl, and Label Studio's exports."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

from oarlock.worker import (
    BadRecord,
    Finding,
    JsonValue,
    Refused,
    error,
    is_studio_task,
    json_values,
    model_labels,
    predictions_in,
    studio_tasks,
    table_lines,
)

from . import label_studio, names
from .listing import MOST_COLUMNS, ImageTable, TableRow

SUFFIXES = (".json", ".jsonl", ".ndjson")

_NO_OBJECT = ("this is not a JSON object with an image and its label", "Correct it, or remove it.")


def read(file: Path, report: Callable[[Finding], None]) -> ImageTable:
    found = list(json_values(table_lines(file, report), file, report))
    values = [one for one in found if isinstance(one, JsonValue)]
    faults = [one for one in found if isinstance(one, BadRecord)]
    if faults and not values:
        raise Refused(error("bad-json", faults[0].message, faults[0].fix, file, faults[0].line))
    if predicted := sum("label" in x for one in values for x in predictions_in(one.value)):
        report(model_labels(predicted, file))
    exported = [one for one in values if is_studio_task(one.value)]
    others = [one for one in values if not is_studio_task(one.value)]
    records = [(one.line, record) for one in others for record in _records(one.value)]
    for at, task in enumerate(studio_tasks([one.value for one in exported], file, report)):
        records += [(exported[at].line, one) for one in label_studio.records_of(task, at)]
    header = list(dict.fromkeys(key for _, record in records for key in record))
    rows = [TableRow(one.line or 0, [], one) for one in faults]
    for line, record in records if len(header) <= MOST_COLUMNS else ():
        row = TableRow.checked(file, line, [_cell(record.get(key)) for key in header])
        rows.append(row if record else TableRow(line, [], BadRecord("bad-line", *_NO_OBJECT)))
    rows.sort(key=lambda row: row.line)
    header = TableRow.checked(file, 0, header).cells
    return ImageTable(file, "JSON records", header, rows if header else [], len(header))


def _records(value: Any) -> list[dict[str, Any]]:
    if not (isinstance(value, dict) and value):
        return [{}]
    if predicted := predictions_in(value):
        return [{"image": one["input"], "label": one.get("label")} for one in predicted]
    if all(map(names.is_image, value)):  # {"a.jpg": "cat"}
        return [{"image": image, "label": label} for image, label in value.items()]
    return [value]


def _cell(value: Any) -> str:
    if value is None or isinstance(value, str):
        return (value or "").strip()
    return json.dumps(value, ensure_ascii=False)
