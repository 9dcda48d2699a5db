"""Rebuild nested dataclasses from the JSON that `dataclasses.asdict` gave."""

from dataclasses import is_dataclass
from functools import cache
from types import UnionType
from typing import Any, TypeVar, cast, get_args, get_origin, get_type_hints

Record = TypeVar("Record")

_type_hints = cache(get_type_hints)  # it takes longer than all the rest


def from_json(kind: type[Record], value: Any) -> Record:
    """Keys that `kind` lacks are ignored, so that adding a field never breaks a reader."""
    return cast(Record, _rebuild(kind, value))


def _rebuild(kind: Any, value: Any) -> Any:
    if value is None:
        return None
    if is_dataclass(kind) and isinstance(kind, type):
        hints = _type_hints(kind)
        return kind(**{key: _rebuild(hints[key], value[key]) for key in value if key in hints})
    origin, arguments = get_origin(kind), get_args(kind)
    if origin is UnionType:
        return _rebuild(arguments[0], value)
    if origin is list:
        return [_rebuild(arguments[0], item) for item in value]
    if origin is dict:
        return {key: _rebuild(arguments[1], item) for key, item in value.items()}
    return value
