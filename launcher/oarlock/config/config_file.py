"""Read a `--config` file as overrides, each of which knows its file and line."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import is_dataclass, replace
from io import BytesIO
from pathlib import Path
from typing import NoReturn

import yaml
from omegaconf import OmegaConf
from omegaconf.errors import OmegaConfBaseException

from oarlock.common.observer import Observer, ignore, shown
from oarlock.common.spelling import nearest
from oarlock.protocol import plain_text
from oarlock.protocol.errors import OarlockError, UsageError
from oarlock.protocol.findings import Finding, error

from . import overrides, presets, schema
from .overrides import Override, Source

_LARGEST_BYTES = 1 << 18
_KEY = re.compile(r"(\+\+|\+|~)?([^\s=:：]+)")
_NEEDS_NO_QUOTES = re.compile(r"(?!null$)[A-Za-z0-9_./+-]+")
_VARIABLE = re.compile(r"(?<!\\)\$\{oc\.env:[^{}]*\}")
_ESCAPE = re.compile(r'(?<!\\)\\[0abtnvfreNLP_](?=[^"]*")')  # as in "D:\new"
_SWITCHES = {"yes": "true", "on": "true", "no": "false", "off": "false"}
_FORM = "Write each setting on its own line, as in `train.epochs: 5`."
_BACKSLASHES = "Put a path with backslashes in single quotes, or in none."
# What people type that is not YAML, each with its fix.
_MISTAKES = {
    r"^\s*```": "Remove this line. It marks the start or the end of a code block in Markdown.",
    r"^\s*\t|:\t": "Use spaces, not tabs.",
    r"^ *[\u00a0\u3000]|^[^#:]*:[\u00a0\u3000]": (
        "This line has a no-break or full-width space. Type an ordinary one."
    ),
    r"^[^#:]*：": "This line has a full-width colon. Type an ordinary one, and a space.",
    r"^\s*(- )?[+~]*[\w./-]+\s*=": "Write `key: value` here. `key=value` is for the command line.",
    r"^\s*[\w./]+:[^\s]": "Put a space after the colon.",
    r':\s+"[^"]*\\': _BACKSLASHES,
    r":\s+[^\s'\"#{\[][^#]*:\s": "Put a value that has a colon in single quotes.",
}


def merged(
    files: Sequence[Path],
    typed: Sequence[Override],
    config_dir: Path | None = None,
    observer: Observer = ignore,
) -> list[Override]:
    """The files' settings and then the typed ones. Later ones win, and so does a typed preset."""
    if not files:
        return list(typed)
    found = [one for file in files for one in read(file, observer)]
    replaced = {key for one in typed for key in presets.keys_set_by(one, config_dir)}
    last = {one.key: one for one in (*found, *typed)}
    kept = (one for one in found if last[one.key] is one or one.key.endswith(".rates"))
    return [*(one for one in kept if one.key not in replaced), *typed]


def without_hydra(given: Sequence[Override]) -> list[Override]:
    """Leave out a file's launcher and sweeper, for a command that has neither."""
    return [one for one in given if not (one.source and one.is_for_hydra)]


def read(file: Path, observer: Observer = ignore) -> list[Override]:
    """Raises `UsageError` if the file is not a mapping of settings. The composer checks each."""
    reader = _Reader(file, _lines(file, observer))
    found: dict[str, Override] = {}
    for one in reader.settings():
        if (first := found.setdefault(one.key, one)) is not one and first.source and one.source:
            message = f"{one.key} is set twice, here and on line {first.source.line}"
            reader.refuse(message, "Remove one of them.", one.source.line)
    return list(found.values())


def _lines(file: Path, observer: Observer) -> list[str]:
    try:
        with file.open("rb") as stream:
            raw = stream.read(_LARGEST_BYTES + 1)
    except OSError as problem:
        fix = "Give a YAML file. A folder of presets goes in --config-dir."
        with suppress(OSError):
            names = [one.name for one in file.parent.iterdir() if one != file]
            if not file.exists() and (match := nearest(file.name, names)):
                fix = f"Did you mean {file.with_name(match)}?"
        message = f"the config file cannot be read: {problem.strerror}"
        raise UsageError(error("no-such-path", message, fix, file)) from None
    if len(raw) > _LARGEST_BYTES:
        message = f"the config file is over {_LARGEST_BYTES >> 10} kB, which is the limit"
        raise UsageError(error("bad-config", message, "Data goes in data.path.", file))
    guesses: list[Finding] = []
    encoding = plain_text.Encoding()
    try:
        lines = next(plain_text.blocks(BytesIO(raw), file, guesses.append, encoding, whole=True))
    except OarlockError as problem:
        raise UsageError(*problem.findings) from None
    for number, line in lines:
        if fault := plain_text.fault_in(line, file, number, encoding):
            raise UsageError(fault)
    shown(guesses, observer)
    return [line.rstrip() for _, line in lines]


class _Reader:
    """Works on YAML's nodes, which keep each line number and each value as it was typed."""

    def __init__(self, file: Path, lines: list[str]) -> None:
        self._file, self._lines = file, lines
        self._folder = file.parent if file.is_file() else Path.cwd()  # a pipe has none

    def settings(self) -> Iterator[Override]:
        try:
            root = yaml.compose("\n".join(self._lines), yaml.SafeLoader)
            if not isinstance(root, yaml.MappingNode):
                line = root.start_mark.line + 1 if root else None
                self._refuse_as_typed("the file holds no settings", line)
            yield from self._section(root, "", "")
        except yaml.MarkedYAMLError as problem:
            marks = [one.line + 1 for one in (problem.problem_mark, problem.context_mark) if one]
            cause = ", ".join(filter(None, (problem.context, problem.problem)))
            # YAML often notices a mistake only on the next line.
            self._refuse_as_typed(f"this is not valid YAML\n{cause}", *marks, marks[0] - 1)
        except (yaml.YAMLError, RecursionError) as problem:
            self.refuse(f"this is not valid YAML\n{str(problem).splitlines()[0]}", _FORM, None)

    def refuse(self, message: str, fix: str, line: int | None) -> NoReturn:
        raise UsageError(error("bad-config", message, fix, self._file, line)) from None

    def _refuse_as_typed(self, message: str, *suspects: int | None) -> NoReturn:
        """Name the first of these lines that has a known mistake, or else the first of them."""
        for number in (one for one in suspects if one and one <= len(self._lines)):
            for pattern, fix in _MISTAKES.items():
                if re.search(pattern, self._lines[number - 1]):
                    self.refuse(message, fix, number)
        self.refuse(message, f"{_FORM} Indent the keys of a section alike.", suspects[0])

    def _section(self, section: yaml.MappingNode, path: str, prefix: str) -> Iterator[Override]:
        for name, node in section.value:
            line = name.start_mark.line + 1
            if not (isinstance(name, yaml.ScalarNode) and (match := _KEY.fullmatch(name.value))):
                self._refuse_as_typed("this line has no valid key", line)
            one = Override(match[1] or prefix, path + match[2], None)
            one = replace(one, source=Source(self._file, line, self._folder))
            if one.key == "defaults":
                fix = "Name a preset as on the command line, as in `train: smoke`."
                self.refuse("only a preset in --config-dir can have a defaults list", fix, line)
            if one.key == "recipe" and isinstance(node, yaml.MappingNode):
                yield from self._recipe(one, node)
            elif one.prefix == "~":
                yield one
            elif _is_section(one.key, node):
                if isinstance(node, yaml.MappingNode):
                    yield from self._section(node, f"{one.key}.", one.prefix)
            else:
                yield replace(one, value=self._value(one.key, node))

    def _recipe(self, recipe: Override, node: yaml.MappingNode) -> Iterator[Override]:
        """`--cfg job` and a run's config.yaml have the recipe's name under `recipe.name`."""
        members = {str(name.value): value for name, value in node.value}
        is_declaration = {"task", "stages"} <= members.keys()
        if "name" in members:
            yield replace(recipe, value=str(members["name"].value))
        elif is_declaration:
            fix = f"Write recipe={self._file.parent} in place of --config."
            self.refuse("this file is a recipe, not the settings of a run", fix, None)
        if not is_declaration:  # that comes from the recipe's folder
            yield from (
                one for one in self._section(node, "recipe.", "") if one.key != "recipe.name"
            )

    def _value(self, key: str, node: yaml.Node) -> str:
        """Write a value as it would be typed on the command line."""
        line, kind = node.start_mark.line + 1, schema.type_at(key, {})
        if not isinstance(node, yaml.ScalarNode):
            if kind in (str, int, float, bool) or key == "recipe":
                fix = f"To try several, write `{key}: a,b` and add --multirun."
                self.refuse(f"{key} takes one value", f"{fix} Put text in single quotes.", line)
            return self._nested(node)
        if node.tag.endswith(":null"):
            return "null"
        text = _VARIABLE.sub(lambda match: self._variable(match[0], line), node.value)
        if node.style == '"' and _ESCAPE.search(self._lines[line - 1], node.start_mark.column):
            self.refuse(f"{key} has a backslash that YAML reads as an escape", _BACKSLASHES, line)
        if not node.style and text[:1] + text[-1:] in ("“”", "‘’"):
            self.refuse(f"{key} is in curly quotes", "Remove them, or type straight ones.", line)
        if not node.style and node.end_mark.line > node.start_mark.line:
            self._refuse_as_typed(f"the value of {key} runs on into the next line", line + 1)
        if not node.style and node.tag.endswith(":bool") and kind is not str:
            return _SWITCHES.get(text.lower(), text.lower())
        text = text.rstrip("\n")
        is_as_typed = not (node.style and text) or key == "recipe"
        return text if is_as_typed else _quoted(text)

    def _nested(self, node: yaml.Node) -> str:
        if isinstance(node, yaml.SequenceNode):
            return f"[{','.join(map(self._nested, node.value))}]"
        if isinstance(node, yaml.MappingNode):
            pairs = (f"{name.value}:{self._nested(one)}" for name, one in node.value)
            return f"{{{','.join(pairs)}}}"
        return "null" if node.tag.endswith(":null") else _quoted(node.value)

    def _variable(self, reference: str, line: int) -> str:
        try:
            return str(OmegaConf.create({"value": reference}).value)
        except OmegaConfBaseException:
            fix = "Set the variable, or give a default, as in ${oc.env:NAME,default}."
            self.refuse(f"{reference} has no value", fix, line)


def _is_section(key: str, node: yaml.Node) -> bool:
    """A section may be empty. Layers have dots in their names, so `rates` is one value."""
    if isinstance(node, yaml.MappingNode):
        return not (key.endswith(".rates") and node.value)
    kind = schema.type_at(key, {})
    return node.tag.endswith(":null") and (kind is dict or is_dataclass(kind))


def _quoted(text: str) -> str:
    return text if _NEEDS_NO_QUOTES.fullmatch(text) else overrides.quoted(text)
