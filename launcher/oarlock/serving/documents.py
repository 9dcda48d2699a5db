"""Make one named file of all the inputs, for a recipe that has `predict_documents`.

The recipe's task gets them as one text, with the file to write in place of its output folder.
"""

import mimetypes
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from oarlock.protocol.errors import Refused, UsageError
from oarlock.protocol.files import move
from oarlock.protocol.findings import error, warning
from oarlock.protocol.plain_text import LINE_BREAK, Report
from oarlock.runs import migrations

from . import columns
from .feeds import Feed, Input
from .loading import LoadedRun


def is_named(output: Path, loaded: LoadedRun, report: Report) -> bool:
    """Whether `output` names such a file, and not a folder."""
    suffix, suffixes = output.suffix.lower(), loaded.config.recipe.predict_documents
    if not suffix or os.path.isdir(output):  # noqa: PTH112
        return False
    if suffix in suffixes:
        return True
    if migrations.is_offered_today(loaded.run, "predict_documents", suffix):
        message = f"this run's code is too old to write one {suffix} file"
        fix = "Give --output a folder, for a file for each input; or train the run again."
        raise UsageError(error("old-run", message, fix, output))
    if suffixes and _kind(suffix) in map(_kind, suffixes):
        fix = f"For one file, end its name in {' or '.join(suffixes)}."
        report(warning("output-folder", f"{output.name} is taken as a folder", fix))
    return False


def _kind(suffix: str) -> str:
    """Such as "audio"."""
    return (mimetypes.guess_type(f"file{suffix}")[0] or suffix).partition("/")[0]


def joined(feed: Feed) -> Input:
    """A file's lines stay as they were. Each argument, file and table row starts a paragraph."""
    lines: list[str] = []
    places: list[tuple[str | None, int | None]] = []
    names: dict[str, None] = {}
    for one in filter(None, feed):
        if one.fault:
            return Input(one.file or one.text, fault=one.fault)
        is_row = Path(one.file or "").suffix.lower() in (*columns.TABLES, *columns.RECORDS)
        follows = one.line and not is_row and places[-1:] == [(one.file, one.line - 1)]
        own = [""] * (bool(lines) and not follows) + LINE_BREAK.split(one.text)
        lines += own
        places += [(one.file, one.line)] * len(own)
        names[one.file or one.text] = None
    return Input(" ".join(names), document="\n".join(lines), places=tuple(places))


@contextmanager
def draft_of(file: Path) -> Iterator[Path]:
    """Where the worker writes, so that the file appears whole or not at all."""
    if os.path.lexists(file):
        raise _exists(file)
    with _writing(file):
        file.parent.mkdir(parents=True, exist_ok=True)
        scratch = TemporaryDirectory(prefix=".oarlock-", dir=file.parent)
    with scratch as folder:
        yield Path(folder, file.name)


def publish(draft: Path, file: Path) -> None:
    with _writing(file):
        file.touch(exist_ok=False)  # it may have appeared since the start
        move(draft, file)


@contextmanager
def _writing(file: Path) -> Iterator[None]:
    try:
        yield
    except OSError as problem:
        if os.path.lexists(file):
            raise _exists(file) from None
        message = f"the file cannot be written: {problem.strerror}"
        fix = "Give --output a file in a folder that you may write to."
        raise Refused(error("unwritable-output", message, fix, file)) from None


def _exists(file: Path) -> Refused:
    fix = "Give --output another name, or move the file away."
    return Refused(error("output-exists", "the file exists, and is never replaced", fix, file))
