"""What the typed config allows: each key's type, and each value's range."""

import math
import re
from collections.abc import Iterator, Mapping
from dataclasses import fields, is_dataclass
from types import UnionType
from typing import Any, get_args, get_origin, get_type_hints

from oarlock.common.spelling import suggestion
from oarlock.protocol.config import SHARED_STAGES, Config
from oarlock.protocol.findings import Finding, error
from oarlock.protocol.plain_text import is_encoding

_TYPE_NAMES = {
    int: "a whole number",
    float: "a number",
    bool: "true or false",
    str: "text",
    list: "a list, such as [a,b]",
}
_OUTPUT_TYPES = ("string", "long", "double", "boolean", "any")
_MODEL_NAME = re.compile(r"(?![.\s])[^/\\:%?#\x00-\x1f]{1,256}(?<!\s)")
_ALIAS = re.compile(r"(?!(?i:latest|v\d+)$)[A-Za-z0-9_-]{1,255}")


def flatten(tree: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    """The leaves by their dotted keys. Lists and empty mappings are leaves."""
    leaves: dict[str, Any] = {}
    for name, value in tree.items():
        if isinstance(value, Mapping) and value:
            leaves |= flatten(value, f"{prefix}{name}.")
        else:
            leaves[f"{prefix}{name}"] = value
    return leaves


def type_at(key: str, defaults: Mapping[str, Any]) -> type | None:
    """The type that the schema gives a key, or None if it has no such key.

    A recipe's own settings take the type of their default value.
    """
    kind: Any = Config
    for part in key.split("."):
        if is_dataclass(kind):
            kind = get_type_hints(kind).get(part)
        elif get_origin(kind) in (dict, list):
            kind = get_args(kind)[-1]
        elif kind is not Any:
            return None
        if get_origin(kind) is UnionType:
            kind = get_args(kind)[0]
    if kind is Any:
        if key in defaults:
            return object if defaults[key] is None else type(defaults[key])
        return dict if any(known.startswith(f"{key}.") for known in defaults) else None
    plain: type | None = get_origin(kind) or kind
    return plain


def siblings(key: str) -> list[str]:
    """The keys that the schema allows in the same section."""
    parent = key.rpartition(".")[0]
    section = type_at(parent, {}) if parent else Config
    names = [field.name for field in fields(section)] if is_dataclass(section) else []
    return [f"{parent}.{name}".lstrip(".") for name in names]


def fixed_keys() -> list[str]:
    """The settings that every recipe has."""
    sections = (one for one in siblings("") if one not in ("recipe", "task"))
    return [key for one in sections for key in siblings(f"{one}.") or [one]]


def type_name(kind: type) -> str:
    return _TYPE_NAMES.get(kind, "a mapping, such as {name:value}")


def faults(config: Config, defaults: Mapping[str, Any]) -> Iterator[Finding]:
    yield from _out_of_range(config, "")
    yield from _mistyped_settings(config, defaults)
    if all(phase.share == 0 for phase in config.train.phases.values()):
        fix = "Give a phase under train.phases a share above 0."
        yield error("bad-value", "no phase has a share of the training", fix)
    stages = list(config.recipe.stages)
    if (*stages[:1], *stages[-3:]) != SHARED_STAGES:
        message = "recipe.stages must begin with check and end with train, evaluate and package"
        yield error("bad-recipe", message, "Put the recipe's own stages between them.")
    yield from encoding_faults(config.data.encoding, "data.encoding")
    if config.tracking.register is not None:
        yield from registry_faults(config.tracking.register, "tracking.register")
    for name, kind in config.recipe.predict_outputs.items():
        if not _is_output_type(kind):
            fix = (
                f'Write one of {", ".join(_OUTPUT_TYPES)}; [TYPE]; {{key: TYPE}}; or {{"*": TYPE}}.'
            )
            yield error("bad-recipe", f"recipe.predict_outputs.{name} cannot be {kind}", fix)
    if not config.recipe.metric.name.startswith("dev/"):
        message = "recipe.metric.name must be a metric of the dev set"
        yield error("bad-recipe", message, "Write it as dev/NAME.")


def encoding_faults(name: str | None, key: str) -> Iterator[Finding]:
    if name is not None and not is_encoding(name):
        fix = "Give a name such as utf-8, utf-16, gb18030, big5, shift_jis, euc_kr or cp1252."
        yield error("bad-value", f'{key} is "{name}", which is not an encoding', fix)


def registry_faults(wanted: str, key: str) -> Iterator[Finding]:
    """MLflow would refuse these only once the run has trained."""
    name, has_alias, alias = wanted.partition("@")
    if not _MODEL_NAME.fullmatch(name):
        fix = "Write NAME or NAME@ALIAS. A name has no / : % ? # or backslash."
        yield error("bad-value", f"{key} cannot be {wanted}", fix)
    elif has_alias and not _ALIAS.fullmatch(alias):
        fix = "Use ASCII letters, digits, - and _. MLflow keeps latest and v1, v2... for itself."
        yield error("bad-value", f'{key} cannot have the alias "{alias}"', fix)


def _is_output_type(kind: Any) -> bool:
    if isinstance(kind, dict):
        return bool(kind) and all(map(_is_output_type, kind.values()))
    if isinstance(kind, list):
        return len(kind) == 1 and _is_output_type(kind[0])
    return kind in _OUTPUT_TYPES


def _out_of_range(node: Any, prefix: str) -> Iterator[Finding]:
    for field in fields(node):
        value, key = getattr(node, field.name), f"{prefix}{field.name}"
        members = flatten({key: value}) if value and isinstance(value, dict) else {key: value}
        for name, member in members.items():
            if is_dataclass(member):
                yield from _out_of_range(member, f"{name}.")
            elif member not in (None, {}):
                yield from _limit_faults(name, member, field.metadata)


def _limit_faults(key: str, value: Any, limits: Mapping[str, Any]) -> Iterator[Finding]:
    if fix := _broken_limit(value, limits):
        yield error("bad-value", f"{key} cannot be {value}", fix)


def _broken_limit(value: Any, limits: Mapping[str, Any]) -> str | None:
    if "choices" in limits and value not in limits["choices"]:
        return suggestion(value, limits["choices"], "The choices are")
    if isinstance(value, float) and not math.isfinite(value):
        return "Give a finite number."
    if "above" in limits and value <= limits["above"]:
        return f"Give a number above {limits['above']}."
    if "at_least" in limits and value < limits["at_least"]:
        return f"Give {limits['at_least']} or more."
    if "below" in limits and value >= limits["below"]:
        return f"Give a number below {limits['below']}."
    return None


def _mistyped_settings(config: Config, defaults: Mapping[str, Any]) -> Iterator[Finding]:
    for key, value in flatten(config.task, "task.").items():
        kind = type_at(key, defaults)
        if kind is None:
            fix = suggestion(key, (one for one in defaults if one.startswith("task.")), "It has")
            yield error("unknown-key", f"the recipe has no setting {key}", fix)
        elif kind not in (object, type(value)) and (kind, type(value)) != (float, int):
            message = f"{key} must be {type_name(kind)}, not {value}"
            yield error("wrong-type", message, f"For example: {key}={defaults.get(key)}")
        else:
            limits = config.recipe.limits.get(key.removeprefix("task."), {})
            yield from _limit_faults(key, value, limits)
