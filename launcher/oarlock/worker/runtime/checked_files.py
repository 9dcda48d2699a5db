"""Notice when a file changes between the check and a later reading of it."""

import os
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from oarlock.protocol.errors import Refused
from oarlock.protocol.files import file_sha256
from oarlock.protocol.findings import error

# It is given an absolute path, and whether that is opened for writing.
Listener = Callable[[str, bool], None]

_listeners: list[Listener] = []


class Stamp(NamedTuple):
    """What the file system says of a file. While that stays the same, so does the content."""

    size: int
    modified: int
    changed: int
    inode: int


def stamp_of(path: str | Path) -> Stamp | None:
    try:
        found = os.stat(path)  # noqa: PTH116
    except (OSError, ValueError):
        return None
    return Stamp(found.st_size, found.st_mtime_ns, found.st_ctime_ns, found.st_ino)


class CheckedFiles:
    """Verifying a file costs one `stat`. It is read again only if its stamp has changed."""

    def __init__(self) -> None:
        self.of_example: dict[str, list[str]] = {}  # by the example's digest
        self._known: dict[str, tuple[Stamp | None, str]] = {}
        self._checked: set[str] = set()
        self._changed: str | None = None  # kept, since a recipe may swallow the error
        self._lock = threading.RLock()  # threads that load data open files too

    def add(self, path: str | Path, when_read: Stamp | None = None) -> str:
        """Hold a file to its present content, and return its digest."""
        name, digest = absolute(path), self.digest(path)
        now = self._known[name][0]
        if when_read and now and when_read[:2] != now[:2]:
            raise changed(name)
        self._checked.add(name)
        return digest

    def digest(self, path: str | Path) -> str:
        """Raises `Refused` for a file that was added, and has other content now."""
        with self._lock:
            return self._digest(absolute(path))

    def _digest(self, name: str) -> str:
        stamp, (earlier, digest) = stamp_of(name), self._known.get(name, (None, ""))
        if stamp is None or stamp != earlier:
            was_checked = name in self._checked
            self._checked.discard(name)  # or opening it would lead back here
            now = None if was_checked and stamp is None else file_sha256(Path(name))
            if was_checked:
                self._checked.add(name)
                if now != digest:
                    self._changed = name
                    raise changed(name)
            self._known[name] = stamp, (digest := now or digest)
        return digest

    def verify(self, *digests: str) -> None:
        """Raise `Refused` if any file was seen to change, or one of these examples' has."""
        if self._changed:
            raise changed(self._changed)
        for name in (name for one in digests for name in self.of_example.get(one, ())):
            self.digest(name)

    @contextmanager
    def reading(self, digests: list[str]) -> Iterator[None]:
        """Verify these examples afterwards, since C code opens files unseen.

        That also explains a failure inside, such as a picture that cannot be decoded any more.
        """
        try:
            yield
        except Exception:
            self.verify(*digests)
            raise
        self.verify(*digests)

    def on_open(self, name: str, is_written: bool) -> None:
        with self._lock:
            if name in self._checked and not is_written:
                self._digest(name)


def changed(name: str | Path) -> Refused:
    message = (
        "the file has changed or gone since it was checked\nNothing that came from it was kept."
    )
    fix = "To use it as it is now, start again. To go on with a run, put it back and resume."
    return Refused(error("inputs-changed", message, fix, Path(name)))


def absolute(path: str | bytes | Path) -> str:
    return os.path.abspath(os.fsdecode(path))  # noqa: PTH100


@contextmanager
def listening(listener: Listener) -> Iterator[None]:
    """Call `listener` just before Python opens any file."""
    _install_audit_hook()
    _listeners.append(listener)
    try:
        yield
    finally:
        _listeners.pop()


@cache
def _install_audit_hook() -> None:
    sys.addaudithook(_on_audit_event)


def _on_audit_event(event: str, arguments: tuple[Any, ...]) -> None:
    if _listeners and event == "open" and not isinstance(arguments[0], int):
        path, _, flags = arguments
        for listener in _listeners:
            listener(absolute(path), bool(flags & (os.O_WRONLY | os.O_RDWR)))
