"""Which files of the data or of the base differ between two runs. Moving them changes nothing."""

import os
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import PurePath
from typing import Literal

from oarlock.runs.folder import Run

InputKind = Literal["data", "base"]


def are_same(kind: InputKind, first: Run, second: Run) -> bool:
    """By what the recipe read from the files, so another encoding or order of rows is the same."""
    return _digests(kind, first) == _digests(kind, second)


def have_same_files(first: Run, second: Run, aside: Sequence[PurePath] = ()) -> bool:
    """Of the data, whatever each run made of them, and leaving out those in `aside`."""
    then, now = (
        sorted(
            digest
            for path, digest in run.read_fingerprints()["files"].get("data", {}).items()
            if not any(map(PurePath(path).is_relative_to, aside))
        )
        for run in (first, second)
    )
    return bool(then) and then == now


def changes(kind: InputKind, first: Run, second: Run) -> list[str]:
    """A line for each file, then for each record."""
    then, now = _files(kind, first), _files(kind, second)
    lines = _between(then, now) if then and now else []
    if kind == "base" and lines:
        return lines
    if kind == "data" and have_same_files(first, second) and not are_same(kind, first, second):
        lines.append("the files are the same, but other settings or code read them differently")
    old, new = _parts(kind, first), _parts(kind, second)
    for part in sorted(old.keys() | new.keys()):
        split = part.removeprefix("data/")
        if part not in old or part not in new:
            lines.append(f"the {split} set is {'gone' if part in old else 'new'}")
        else:
            where = "" if kind == "base" else f"in {split}, "
            told = set(lines)  # a record may be named after its file
            lines += [where + line for line in _between(old[part], new[part]) if line not in told]
    return lines


def _parts(kind: InputKind, run: Run) -> dict[str, dict[str, str]]:
    parts = run.read_fingerprints()["parts"]
    return {name: digests for name, digests in parts.items() if name.startswith(kind)}


def _digests(kind: InputKind, run: Run) -> dict[str, list[str]]:
    return {name: sorted(digests.values()) for name, digests in _parts(kind, run).items()}


def _files(kind: InputKind, run: Run) -> dict[str, str]:
    """By their paths from the folder that was given, or that holds the file that was."""
    job, files = run.read_job(), run.read_fingerprints()["files"].get(kind, {})
    given = job.data["train"] if kind == "data" else job.base and job.base.path
    root = given or next(iter(files), "")
    root = str(PurePath(root).parent) if root in files else root
    return {_relative(path, root): digest for path, digest in files.items()}


def _relative(path: str, root: str) -> str:
    try:
        return PurePath(os.path.relpath(path, root)).as_posix()
    except ValueError:  # on another drive
        return path


def _between(then: Mapping[str, str], now: Mapping[str, str]) -> list[str]:
    gone, new = _surplus(then, now), _surplus(now, then)
    both = set(gone) & set(new)
    return [
        *(f"{name} has changed" for name in gone if name in both),
        *(f"{name} is gone" for name in gone if name not in both),
        *(f"{name} is new" for name in new if name not in both),
    ]


def _surplus(these: Mapping[str, str], those: Mapping[str, str]) -> list[str]:
    """The names whose content the others lack, or hold fewer times."""
    spare, names = Counter(these.values()) - Counter(those.values()), []
    for name, digest in these.items():
        if spare[digest] > 0 and those.get(name) != digest:
            spare[digest] -= 1
            names.append(name)
    return names
