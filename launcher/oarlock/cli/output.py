"""The command's standard streams. Output that cannot be written is an error."""

import errno
import io
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import TextIO

from oarlock.protocol import system
from oarlock.protocol.errors import OarlockError
from oarlock.protocol.findings import error


def prepare() -> None:
    # The next file to be opened would take the place of a closed stream. Writing must still fail.
    for number, mode in enumerate((os.O_RDONLY, os.O_RDONLY, os.O_WRONLY)):
        try:
            os.fstat(number)
        except OSError:
            os.set_inheritable(os.open(os.devnull, mode), True)
    # Without a buffer, as under PYTHONUNBUFFERED, Python ignores a write that was cut short.
    if sys.stdout is None or type(getattr(sys.stdout, "buffer", None)) is io.FileIO:
        sys.stdout = os.fdopen(1, "w", encoding="utf-8", closefd=False)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")


@contextmanager
def writing() -> Iterator[None]:
    """Flush what the block prints. Raises `BrokenPipeError` if the reader has left."""
    try:
        yield
        sys.stdout.flush()
    except OSError as problem:
        _discard(sys.stdout)
        if system.is_closed_pipe(problem):
            raise BrokenPipeError from None
        cause = "it is closed" if problem.errno == errno.EBADF else problem.strerror
        message = f"standard output cannot be written: {cause}\nAll or a part of it is lost."
        fix = "Send it to a pipe, or to a file on a disk with free space."
        raise OarlockError(error("output-lost", message, fix)) from None


def flush_messages() -> None:
    """Python would exit with 120 if standard error could not be flushed at the end."""
    try:
        if sys.stderr:
            sys.stderr.flush()
    except OSError:
        _discard(sys.stderr)


def _discard(stream: TextIO) -> None:
    with suppress(OSError), open(os.devnull, "wb") as null:  # noqa: PTH123
        os.dup2(null.fileno(), stream.fileno())
