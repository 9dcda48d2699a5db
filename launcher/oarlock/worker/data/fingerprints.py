"""Record which files and examples a run read, and refuse to continue it on any others."""

import os
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from oarlock.protocol import system
from oarlock.protocol.errors import Refused
from oarlock.protocol.files import json_sha256, read_json, write_json
from oarlock.protocol.findings import Finding, error
from oarlock.worker.runtime.checked_files import Stamp, absolute, listening, stamp_of
from oarlock.worker.sdk.context import Context
from oarlock.worker.sdk.examples import Example

_SHOWN = 10
_CODE = (".py", ".pyc")
_MOST_PARTS = 32  # an item with more is a sequence of values

# The files that were read, each with its stamp at the first time.
Opened = dict[str, Stamp | None]


def of_files(
    context: Context, files: Sequence[Path], opened: Opened | None = None
) -> dict[str, str]:
    """Their digests. From now on, the run stops rather than read other content from them."""
    digests = {}
    for file in files:
        context.pulse()
        digests[str(file)] = context.checked_files.add(file, (opened or {}).get(absolute(file)))
    return digests


def of_data(
    context: Context, opened: Opened, given: Mapping[str, Sequence[Example[Any]]]
) -> dict[str, str]:
    """As `of_files`, for the data. Each example is also held to the files that its item names."""
    paths, own = map(Path, context.job.data.values()), [context.run.root, context.cache_dir]
    digests = of_files(context, users_files(opened, paths, own), opened)
    for example in (one for examples in given.values() for one in examples):
        if files := files_named_by(example.item):
            known = context.checked_files.of_example.setdefault(example.digest, [])
            known += of_files(context, files)
    return digests


def files_named_by(item: Any) -> list[Path]:
    members = item if isinstance(item, dict) else getattr(item, "__dict__", {})
    parts = item[:_MOST_PARTS] if isinstance(item, tuple | list) else [item, *members.values()]
    paths = (one for one in parts if isinstance(one, Path | str) and os.sep in str(one))
    return [Path(one) for one in paths if os.path.isabs(one) and os.path.isfile(one)]  # noqa: PTH113, PTH117


def record(
    context: Context,
    parts: Mapping[str, Mapping[str, str]],
    files: Mapping[str, Mapping[str, str]] | None = None,
) -> None:
    """Write the fingerprints, or raise `Refused` if the run already has others.

    `parts` maps the base and each split to the digests of its files or examples, by name.
    `files` maps "data" and "base" to the digests of the files that were read, by path.
    """
    file = context.run.fingerprints
    earlier = read_json(file)["parts"] if file.exists() else {}
    findings = []
    for part in sorted(earlier.keys() & parts.keys()):
        then, now = earlier[part], parts[part]
        if _digest(then) != _digest(now):
            changed = sorted(name for name in {*then, *now} if then.get(name) != now.get(name))
            names = ", ".join(changed[:_SHOWN]) + (" and more" if len(changed) > _SHOWN else "")
            message = f"{part} has changed since this run began\nChanged, added or gone: {names}."
            finding = error("inputs-changed", message, "Put it back, or start a new run.")
            findings.append(_on_another_node(part, names) if context.rank else finding)
    if findings:
        raise Refused(*findings)
    if context.rank == 0:
        write_json(file, {"version": 1, "parts": {**earlier, **parts}, "files": files or {}})
    values = {part: _digest(one) for part, one in parts.items()}
    context.channel.emit({"type": "fingerprints", "values": values})


def _on_another_node(part: str, names: str) -> Finding:
    message = f"{part} differs from the first node's\nChanged, added or gone: {names}."
    fix = "Copy it from the first node, run `oarlock resume` there, and join again."
    return error("node-differs", message, fix)


def _digest(digests: Mapping[str, str]) -> str:
    return json_sha256(sorted(digests.values()))


@contextmanager
def watching() -> Iterator[Opened]:
    """Collect each file that Python opens for reading."""
    opened: Opened = {}

    def note(name: str, is_written: bool) -> None:
        if not is_written and name not in opened:
            opened[name] = stamp_of(name)
        elif is_written and name in opened:  # the recipe's own, which may change
            opened[name] = None

    with listening(note):
        yield opened


def users_files(opened: Iterable[str], given: Iterable[Path], own: Iterable[Path]) -> list[Path]:
    """The opened files in the `given` paths, and any others outside the system and `own`."""
    inside = [one if one.is_dir() else one.parent for one in given]
    others = [*own, Path(sys.prefix), Path(sys.base_prefix), *system.system_folders()]

    def counts(file: Path) -> bool:
        owners = [one for one in (*inside, *others) if file.is_relative_to(one)]
        shared = [one for folder in inside for one in folder.parents if file.is_relative_to(one)]
        owner = max(owners or shared, key=lambda one: len(one.parts), default=Path(file.anchor))
        # A hidden folder beside the data holds some library's settings, and maybe its credentials.
        folders = file.relative_to(owner).parent.parts
        is_hidden = any(part.startswith(".") or part == "AppData" for part in folders)
        return owner not in others and not is_hidden

    return sorted(
        {
            one
            for one in map(Path, opened)
            if one.suffix not in _CODE and counts(one) and one.is_file()
        }
    )
