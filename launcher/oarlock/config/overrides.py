"""Overrides as users type them, and as Hydra's grammar needs them.

That grammar rejects unquoted Chinese, accents, commas, brackets, "=" and a leading "~". The
schema says which keys hold text, so their values are quoted here on the user's behalf. Hydra is
imported only where it is needed, since it takes half a second.
"""

import itertools
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from oarlock.common import locations
from oarlock.protocol.errors import UsageError
from oarlock.protocol.findings import error

from . import schema

if TYPE_CHECKING:
    from hydra.core.override_parser.types import Override as HydraOverride

_OVERRIDE = re.compile(r"(\+\+|\+|~)?([A-Za-z_][\w./@-]*)(?:=(.*))?", re.DOTALL)
_QUOTED = re.compile(r"""(['"])(?:\\.|(?!\1)[^\\])*\1""", re.DOTALL)
_INTERPOLATION = re.compile(r"(?P<escapes>\\*)\$\{(?:\s*(?P<key>\.*\w[\w.]*)\s*\})?")
# A quote counts only around a whole word or value, so John's needs none.
_WORD = re.compile(r"""(?P<key>[^\s='"]+=)?(['"])(?P<inside>.*?)\2(?!\S)|(?:\\ |\S)+""")


@dataclass(frozen=True)
class Source:
    """Where a `--config` file has a setting."""

    file: Path
    line: int
    folder: Path  # that its relative paths start from


@dataclass(frozen=True)
class Override:
    prefix: str
    key: str
    value: str | None
    source: Source | None = field(default=None, compare=False)

    @property
    def is_for_hydra(self) -> bool:
        return self.key.startswith(("hydra.", "hydra/"))

    def __str__(self) -> str:
        return self.prefix + self.key + ("" if self.value is None else f"={self.value}")


def split_words(text: str) -> list[str]:
    """Split the one string that make passes on."""
    return [
        match[0].replace("\\ ", " ")
        if match["inside"] is None
        else (match["key"] or "") + match["inside"]
        for match in _WORD.finditer(text)
    ]


def parse(words: Iterable[str]) -> list[Override]:
    """A word that is not an override continues the value before it, as a path with spaces does."""
    overrides: list[Override] = []
    for word in words:
        match = _OVERRIDE.fullmatch(word)
        if match and (match[3] is not None or match[1] == "~"):
            overrides.append(Override(match[1] or "", match[2], match[3]))
        elif overrides and _may_continue(overrides[-1]) and not _is_key(word):
            overrides[-1] = replace(overrides[-1], value=f"{overrides[-1].value} {word}")
        else:
            example = f"{word}=VALUE" if _is_key(word) else "recipe=NAME or data.path=PATH"
            fix = f"Write key=value with no space around the sign, as in {example}."
            if word.endswith((".yaml", ".yml")):
                fix = f"For a file of settings, write --config {word}."
            raise UsageError(error("bad-override", f'"{word}" is not an override', fix))
    return overrides


def _is_key(word: str) -> bool:
    return "." in word and schema.type_at(word, {}) is not None


def _may_continue(override: Override) -> bool:
    if not override.value:
        return False
    is_open = sum(map(override.value.count, "[{(")) > sum(map(override.value.count, ")}]"))
    is_path = override.key == "recipe" and not set(override.value).isdisjoint("/\\")
    is_text = schema.type_at(override.key, {}) is str or override.key.startswith("task.")
    return is_open or is_path or is_text


def for_hydra(override: Override, defaults: Mapping[str, Any]) -> str:
    value, prefix = override.value, override.prefix
    if prefix == "+" or not (prefix or override.key in defaults):
        prefix = "++"  # the key has passed the schema, so it may be set whether or not it is new
    if value is not None:
        value = _with_text_quoted(value, schema.type_at(override.key, defaults), defaults)
    return str(Override(prefix, override.key, value))


def _with_text_quoted(value: str, kind: type | None, defaults: Mapping[str, Any]) -> str:
    """In text, `${KEY}` is that setting's value. Any other `${` stays as it was typed."""

    def escaped(match: re.Match[str], is_quoted: bool = True) -> str:
        key = match["key"] or ""
        is_setting = key.startswith(".") or key in defaults
        is_setting |= schema.type_at(key, defaults) in (str, int, float, bool)
        is_escaped = is_quoted and len(match["escapes"]) % 2  # in Hydra's quotes, by its rules
        return match[0] if is_setting or is_escaped else literal(match[0])

    if kind is str and exists(value):
        return quoted(literal(value))
    text = _INTERPOLATION.sub(partial(escaped, is_quoted=False), value)
    # A recipe's setting whose default is null may hold anything.
    is_text = kind is str or (kind is object and text != value and value[0] not in "[{")
    is_text |= kind is object and value[:1] not in "[{" and _is_rejected(value)
    if is_text and value != "null" and not _QUOTED.fullmatch(value):
        return quoted(text)
    if kind in (int, float, bool):
        return value
    return _QUOTED.sub(lambda part: _INTERPOLATION.sub(escaped, part[0]), value)


def _is_rejected(value: str) -> bool:
    return as_hydra_reads(Override("", "key", value)) is None


def literal(text: str) -> str:
    """So that OmegaConf reads no interpolation in it."""
    return re.sub(r"(\\*)\$\{", r"\1\1\\${", text)


def quoted(text: str) -> str:
    from hydra.core.override_parser.types import Quote, QuotedString

    return QuotedString(text, Quote.single).with_quotes()


def exists(text: str) -> bool:
    try:
        return bool(text) and locations.user_path(text).exists()
    except (OSError, ValueError):
        return False


def trials(overrides: list[Override]) -> Iterator[list[Override]]:
    """Every combination of the values that a sweep lists."""
    choices = [[replace(one, value=value) for value in values_of(one)] for one in overrides]
    return map(list, itertools.product(*choices))


def values_of(override: Override) -> list[str | None]:
    from hydra.core.override_parser.types import ValueType

    value = override.value
    if value is None or exists(value):
        return [value]
    parsed = as_hydra_reads(override)
    is_text = schema.type_at(override.key, {}) is str or override.key == "recipe"
    if parsed is None:
        return list(value.split(",")) if is_text else [value]
    if is_text and parsed.is_choice_sweep() and set(value).isdisjoint("'\"\\([{"):
        return [one.strip() for one in value.split(",")]  # Hydra would turn 1.10 into 1.1
    is_listed = parsed.is_discrete_sweep() and parsed.value_type is not ValueType.GLOB_CHOICE_SWEEP
    if not is_listed:
        return [value]
    # Hydra writes a text back with backslashes, which would become a part of it.
    pairs = zip(parsed.sweep_iterator(), parsed.sweep_string_iterator(), strict=True)
    return [
        (one if is_text else quoted(one)) if isinstance(one, str) and one != written else written
        for one, written in pairs
    ]


def as_hydra_reads(override: Override) -> "HydraOverride | None":
    """None if its grammar rejects the override."""
    from hydra.core.override_parser.overrides_parser import OverridesParser
    from hydra.errors import HydraException

    try:
        return OverridesParser.create().parse_overrides([str(override)])[0]
    except HydraException:
        return None
