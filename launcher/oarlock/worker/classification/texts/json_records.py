"""Read JSON as a table of labelled texts. That includes doccano's and Label Studio's exports."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from oarlock.protocol.errors import Refused
from oarlock.protocol.findings import error
from oarlock.protocol.plain_text import Line, Report
from oarlock.protocol.tables import Row
from oarlock.worker.data.json_values import JsonValue, json_values
from oarlock.worker.data.label_studio import StudioTask, is_studio_task, studio_tasks
from oarlock.worker.data.predictions import model_labels, predictions_in
from oarlock.worker.sdk.examples import BadRecord

from .columns import MOST_COLUMNS, is_known_heading
from .tables import TextTable

SUFFIXES = (".json", ".jsonl", ".ndjson")

Record = dict[str, Any]


def parse(file: Path, lines: list[Line], report: Report) -> TextTable:
    found = list(json_values(lines, file, report))
    values = [one for one in found if isinstance(one, JsonValue)]
    faults = [one for one in found if isinstance(one, BadRecord)]
    exported = [one for one in values if is_studio_task(one.value)]
    tasks = studio_tasks([one.value for one in exported], file, report)
    records = [(one.line, _from_studio(task)) for one, task in zip(exported, tasks, strict=True)]
    for one in (one for one in values if not is_studio_task(one.value)):
        if some := list(_records(one.value)):
            records += [(one.line, record) for record in some]
        else:
            message, fix = "this is not a JSON object with a text and its label", "Correct it."
            faults.append(BadRecord("bad-line", message, fix, file, one.line))
    if predicted := sum("predicted_by" in record for _, record in records):
        report(model_labels(predicted, file))
    header = list(dict.fromkeys(key for _, record in records for key in record))
    if len(header) > MOST_COLUMNS:
        message = f"the records have {len(header):,} different keys; the limit is {MOST_COLUMNS}"
        fix = 'Write each record as {"text": "...", "label": "..."}.'
        raise Refused(error("too-many-columns", message, fix, file))
    rows = [Row(line, "", "\t", [_cell(one.get(key)) for key in header]) for line, one in records]
    # doccano writes an empty list for a text that nobody has labelled.
    is_export = bool(exported) or any(record.get("label") == [] for _, record in records)
    return TextTable(file, "JSON records", header, rows, len(header), faults, is_export)


def _from_studio(task: StudioTask) -> Record:
    """Annotators who disagree give the text several labels."""
    values = (result.get("value") for results in task.answers for result in results or ())
    kinds = {"choices", "taxonomy", "rating"}
    return {
        **task.data,
        "label": [one for one in values if isinstance(one, dict) and kinds & {*one}],
    }


def _records(value: Any) -> Iterator[Record]:
    """Those in one JSON value, which may also be a whole data set."""
    if predicted := predictions_in(value):
        answered = (one for one in predicted if "label" in one)
        yield from ({"text": x["input"], "label": x["label"], "predicted_by": ""} for x in answered)
    elif isinstance(value, list) and len(value) == 2:
        yield {"text": value[0], "label": value[1]}
    elif isinstance(value, dict) and value:
        yield from _unpacked(value) or [value]


def _unpacked(value: Record) -> list[Record]:
    """The records of {"data": [...]}, of lists by column, or of lists by label."""
    lists = {key: one for key, one in value.items() if isinstance(one, list) and one}
    if any(is_known_heading(key) and isinstance(one, str) for key, one in value.items()):
        return []
    nested = [one for one in lists.values() if all(isinstance(x, dict) for x in one)]
    if len(nested) == 1:
        return nested[0]
    if len(lists) < len(value):
        return []
    if sum(map(is_known_heading, lists)) > 1 and len(set(map(len, lists.values()))) == 1:
        return [dict(zip(lists, row, strict=True)) for row in zip(*lists.values(), strict=True)]
    if all(isinstance(text, str) for texts in lists.values() for text in texts):
        return [{"text": text, "label": label} for label, texts in lists.items() for text in texts]
    return []


def _cell(value: Any) -> str:
    if value is None or isinstance(value, str):
        return value or ""
    return json.dumps(value, ensure_ascii=False)
