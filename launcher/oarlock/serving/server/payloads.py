"""Read a request's inputs and options: in each form that MLflow's server takes, or as files."""

import json
import mimetypes
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from io import BytesIO
from itertools import accumulate
from typing import Any

from werkzeug.exceptions import RequestEntityTooLarge
from werkzeug.formparser import MultiPartParser
from werkzeug.http import parse_options_header

from oarlock.common.spelling import suggestion
from oarlock.protocol.config import Recipe
from oarlock.protocol.errors import UsageError

from .. import columns, remote
from ..feeds import Input
from . import errors
from .errors import BadValue, HttpError
from .limits import MOST_INPUTS, Limits

JSON, CSV, PARQUET = "application/json", "text/csv", "application/vnd.apache.parquet"
MULTIPART, BYTES = "multipart/form-data", "application/octet-stream"

_FORMS = ("inputs", "instances", "dataframe_records", "dataframe_split")
_BARE_FORMS = ("input", "prompt", "messages")  # MLflow answers these with a bare list
_ROW_NUMBERS = ("", "id", "index")
_MOST_PARTS = 1000
_ROWS_A_PIECE = 128
_SHOWN = 80


@dataclass(frozen=True)
class Payload:
    values: Sequence[object]  # an uploaded file is an `Input` already
    params: Mapping[str, object] = field(default_factory=dict)
    is_bare: bool = False


def read(
    body: bytes, content_type: str, query: Mapping[str, str], recipe: Recipe, limits: Limits
) -> Payload:
    kind, details = parse_options_header(content_type)
    kind = kind.lower()
    if kind in (JSON, CSV, PARQUET):
        if details.get("charset", "utf-8").lower() != "utf-8":
            raise HttpError(415, "The body must be in UTF-8.")
        if kind == JSON:
            found = _json(body)
        else:
            found = Payload(_csv(body, recipe) if kind == CSV else _parquet(body, recipe, limits))
        # MLflow's server ignored the query, so gateways and clients may have their own names in it.
        query = {name: one for name, one in query.items() if name in recipe.predict_options}
    elif recipe.predict_files and kind == MULTIPART:
        found = _multipart(body, details.get("boundary", ""), recipe)
    elif _is_file(kind, recipe):
        found = Payload([Input(f"data:{kind};base64,...", body)])
    else:
        files = f", {MULTIPART}, or {BYTES} for one file" if recipe.predict_files else ""
        message = f'The Content-Type is "{kind[:_SHOWN]}". Use {JSON}, {CSV}, {PARQUET}{files}.'
        raise HttpError(415, message)
    return Payload(found.values, {**query, **found.params}, found.is_bare)


def options_of(params: Mapping[str, object], recipe: Recipe) -> remote.Options:
    """An empty value or null leaves the option at its default."""
    options: dict[str, str | bytes] = {}
    known = recipe.predict_options
    for name, value in params.items():
        if name not in known:
            shown = name[:_SHOWN]
            fix = suggestion(shown, known, "It has") if known else "It has none."
            raise BadValue(f'This model has no parameter "{shown}". {fix}', shown)
        if value is None or value == "":
            continue
        if isinstance(value, bytes):
            options[name] = value
        elif isinstance(value, str | int | float):
            text = value if isinstance(value, str) else json.dumps(value)
            try:
                options[name] = remote.option_of(name, text, recipe)
            except UsageError as problem:
                raise errors.of_problem(problem) from None
        else:
            raise BadValue(f"The parameter {name} must be a string or a number.", name)
    return options


def json_object(body: bytes) -> dict[str, Any]:
    try:
        given = json.loads(body)
    except (ValueError, RecursionError) as problem:
        raise HttpError(400, f"The body is not JSON in UTF-8: {problem}") from None
    if not isinstance(given, dict):
        raise HttpError(400, "The body must be a JSON object, with its fields in { }.")
    return given


def _json(body: bytes) -> Payload:
    given = json_object(body)
    params = given.get("params")
    if not isinstance(params, dict | None):
        raise BadValue('params must be an object, such as {"NAME": "VALUE"}.')
    forms, params = [name for name in _FORMS if name in given], params or {}
    if not forms and (bare := [name for name in _BARE_FORMS if name in given]):
        value = given.pop(bare[0])
        values = list(value.values())[:1] if isinstance(value, dict) else value
        beside = {name: one for name, one in given.items() if name != "params"}
        return Payload(values if isinstance(values, list) else [values], beside | params, True)
    if len(forms) != 1:
        example = '{"inputs": ["..."]}'
        raise HttpError(400, f"The body needs exactly one of {', '.join(_FORMS)}, as in {example}.")
    (form,), rows = forms, given[forms[0]]
    if form == "dataframe_split":
        return Payload(_split(rows), params)
    if form != "dataframe_records" and isinstance(rows, str | int | float):
        rows = [rows]
    if not isinstance(rows, list):
        raise HttpError(400, f"{form} must be a list.")
    if not rows:
        raise BadValue(f"{form} is empty. Send at least one input.")
    values = _first_column(rows)
    if form != "dataframe_records":
        values = [str(one) if isinstance(one, int | float) else one for one in values]
    return Payload(values, params)


def _split(table: object) -> list[object]:
    if not (isinstance(table, dict) and isinstance(rows := table.get("data"), list | dict)):
        raise HttpError(400, 'dataframe_split must be like {"columns": ["text"], "data": [["a"]]}.')
    names = table.get("columns")
    name = names[0] if isinstance(names, list) and names and isinstance(names[0], str) else None
    if isinstance(rows, list):
        return _first_column(rows, name)
    (column,) = _first_column([rows], name)
    return _first_column(column if isinstance(column, list) else [column])


def _first_column(rows: list[Any], name: str | None = None) -> list[object]:
    if name is None and rows and isinstance(rows[0], dict):
        name = next(iter(rows[0]), None)

    def first(row: object) -> object:
        if isinstance(row, dict):
            return row.get(name)
        return next(iter(row), None) if isinstance(row, list) else row

    return list(map(first, rows))


def _csv(body: bytes, recipe: Recipe) -> list[object]:
    import pandas  # it takes a second and much memory, and most servers never need it

    most = MOST_INPUTS + 2  # the heading, and one row that shows that there are too many
    try:
        # With a header, pandas would take the start of a row with a surplus comma as its index.
        table = pandas.read_csv(BytesIO(body), header=None, dtype=str, na_filter=False, nrows=most)
    except ValueError as problem:
        fix = "Send UTF-8 with a heading, and put a text that holds a comma in double quotes."
        raise HttpError(400, f"The table cannot be read: {str(problem).strip()}. {fix}") from None
    return [cell or None for cell in _column(table.iloc[0], table.iloc[1:], recipe)]


def _parquet(body: bytes, recipe: Recipe, limits: Limits) -> list[object]:
    """A few kilobytes can unpack to gigabytes, so the table is first measured in pieces."""
    from pyarrow import ArrowException, parquet

    try:
        file = parquet.ParquetFile(BytesIO(body))
        limits.check_count(file.metadata.num_rows)
        for size in accumulate(piece.nbytes for piece in file.iter_batches(_ROWS_A_PIECE)):
            limits.check_body(size, "The unpacked table")
        table = file.read().to_pandas()
        return _column(table.columns, table, recipe)
    except (ArrowException, ValueError, OSError, IndexError) as problem:
        raise HttpError(400, f"The table cannot be read: {str(problem).strip()}.") from None


def _column(headings: Iterable[object], rows: Any, recipe: Recipe) -> list[object]:
    """The first, unless that only numbers the rows and another has a usual heading."""
    names, first = [str(one).strip().casefold() for one in headings], list(rows.iloc[:, 0])
    usual = columns.OF_FILES if recipe.predict_files else columns.OF_TEXT
    found = [names.index(one) for one in usual if one in names]
    if found and names[0] in _ROW_NUMBERS and all(str(one).isdecimal() for one in first):
        return list(rows.iloc[:, found[0]])
    return first


def _multipart(body: bytes, boundary: str, recipe: Recipe) -> Payload:
    parser = MultiPartParser(lambda *_, **__: BytesIO(), max_form_parts=_MOST_PARTS)
    try:
        fields, files = parser.parse(BytesIO(body), boundary.encode(), len(body))
    except RequestEntityTooLarge:
        raise HttpError(413, f"The form has over {_MOST_PARTS} parts. Send several.") from None
    except ValueError as problem:
        raise HttpError(400, f"The form cannot be read: {problem}") from None
    params: dict[str, object] = dict(fields.items())
    inputs = []
    for name, file in files.items(multi=True):
        if name in recipe.paths and name in recipe.predict_options:
            params[name] = file.read()
        else:
            inputs.append(Input(file.filename or name, file.read()))
    if not inputs:
        raise HttpError(400, "The form has no file. With curl, add -F file=@PATH.")
    return Payload(inputs, params)


def _is_file(kind: str, recipe: Recipe) -> bool:
    """Any image type counts if one does, since systems know different sets of them."""
    own = {mimetypes.guess_type(f"file{suffix}")[0] or BYTES for suffix in recipe.predict_files}
    families = {one.partition("/")[0] for one in own} - {"application", "text"}
    return bool(own) and (kind in (BYTES, *own) or kind.partition("/")[0] in families)
