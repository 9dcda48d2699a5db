"""Turn what Python callers give into what the core takes."""

import os
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from oarlock.common import locations
from oarlock.common.observer import Observer, ignore
from oarlock.config import overrides as grammar
from oarlock.config.overrides import Override
from oarlock.protocol.errors import OarlockError, UsageError
from oarlock.protocol.findings import Finding, error
from oarlock.reports.terminal import text
from oarlock.reports.terminal.progress import Display
from oarlock.runs.result import Result

PathLike = str | os.PathLike[str]
RunLike = PathLike | Result
# {"train.epochs": 5}, or the command's words: ["train.epochs=5"].
Overrides = Mapping[str, object] | Iterable[str]
# True shows it on standard error. A function gets each event.
Progress = bool | Observer
# Whether to run someone else's code. A function gets the question.
Consent = bool | Callable[[str], bool]

_PLAIN = re.compile(r"(?!null$)[A-Za-z_/][\w./-]*", re.ASCII)


def overrides_of(given: Overrides, named: Mapping[str, object]) -> list[Override]:
    """Parse the overrides. Those in `named` come first, unless they are None."""
    first = _from_mapping({key: value for key, value in named.items() if value is not None})
    if isinstance(given, Mapping):
        return [*first, *_from_mapping(given)]
    return [*first, *grammar.parse(grammar.split_words(given) if isinstance(given, str) else given)]


def path_of(path: PathLike | None) -> Path | None:
    return None if path is None else locations.user_path(os.fspath(path))


def name_of(run: RunLike) -> str:
    if not isinstance(run, Result):
        return os.fspath(run)
    if name := run.run_dir or run.run_id:
        return name
    fix = "Its findings say why it never began."
    raise UsageError(error("unknown-run", "this result does not belong to a run", fix))


def asking(yes: Consent) -> Callable[[str], bool]:
    return yes if callable(yes) else lambda _: bool(yes)


def observer_of(progress: Progress) -> Observer:
    if callable(progress):
        return progress
    return Display(text.console(stderr=True)) if progress else ignore


def conclude(observer: Observer, progress: Progress, findings: Iterable[Finding] = ()) -> None:
    """Close the terminal display, if it is ours and not the caller's own observer."""
    if progress is True and isinstance(observer, Display):
        observer.conclude(findings)


@contextmanager
def observing(progress: Progress) -> Iterator[Observer]:
    observer = observer_of(progress)
    try:
        yield observer
    finally:
        conclude(observer, progress)


def outcome(progress: Progress, work: Callable[[Observer], Result]) -> Result:
    """Run `work`, and turn an `OarlockError` into a `Result`."""
    with observing(progress) as observer:
        try:
            result = work(observer)
        except OarlockError as problem:
            result = Result.of_error(problem)
        conclude(observer, progress, result.findings)
    return result


def _from_mapping(values: Mapping[str, object]) -> list[Override]:
    """The keys may have Hydra's + or ~, and the values are never read as its grammar."""
    found = []
    for key, given in values.items():
        (one,) = grammar.parse([key if key.startswith("~") else f"{key}="])
        value = name_of(given) if isinstance(given, Result | os.PathLike) else given
        written = str(value) if one.key == "recipe" else _written(value)
        found.append(one if one.prefix == "~" else Override(one.prefix, one.key, written))
    return found


def _written(value: object) -> str:
    if value is None or isinstance(value, bool):
        return {None: "null", True: "true", False: "false"}[value]
    if isinstance(value, Mapping):
        return "{" + ",".join(f"{key}:{_written(one)}" for key, one in value.items()) + "}"
    if isinstance(value, list | tuple):
        return "[" + ",".join(map(_written, value)) + "]"
    if isinstance(value, str | os.PathLike) and not _PLAIN.fullmatch(spelt := os.fspath(value)):
        return grammar.quoted(grammar.literal(spelt))
    return str(value)
