"""Atomic writes and content digests."""

import hashlib
import json
import os
import secrets
import shutil
import time
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

# Windows' errors for a file that is open elsewhere: access denied, and sharing violation.
_IN_USE = (5, 32)
_IN_USE_SECONDS, _RETRY_SECONDS = 10.0, 0.05


def is_in_use(problem: BaseException) -> bool:
    return getattr(problem, "winerror", None) in _IN_USE


def move(source: Path, target: Path) -> None:
    """Rename a file or a folder. A file takes the place of one that is there.

    Windows refuses while any program has either one open, as virus scanners do with new files.
    """
    deadline = time.monotonic() + _IN_USE_SECONDS
    while True:
        try:
            source.replace(target)
            return
        except PermissionError as problem:
            if not is_in_use(problem) or time.monotonic() > deadline:
                raise
        time.sleep(_RETRY_SECONDS)


@contextmanager
def atomic_file(path: Path, *, durable: bool = True) -> Iterator[Path]:
    """Yield a path to write; it replaces `path` only if the block completes."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = _sibling(path, "partial")
    try:
        yield partial
        if durable:
            with partial.open("r+b") as stream:
                os.fsync(stream.fileno())
        move(partial, path)
    finally:
        partial.unlink(missing_ok=True)


@contextmanager
def atomic_folder(path: Path, *, replaces: bool = True) -> Iterator[Path]:
    """Yield an empty folder to fill; it replaces `path` only if the block completes.

    Without `replaces`, a folder that another process has put there meanwhile stays.
    """
    partial, outdated = _sibling(path, "partial"), _sibling(path, "outdated")
    partial.mkdir(parents=True)
    try:
        yield partial
        if replaces and path.exists():
            move(path, outdated)
        if replaces or not path.exists():
            move(partial, path)
        shutil.rmtree(outdated, ignore_errors=True)
    finally:
        shutil.rmtree(partial, ignore_errors=True)


def _sibling(path: Path, kind: str) -> Path:
    return path.with_name(f".{kind}-{secrets.token_hex(6)}{path.suffix}")


def write_text(path: Path, text: str) -> None:
    with atomic_file(path) as partial:
        # Inside JSON, the escape of a stray surrogate reads back as the same file name.
        partial.write_bytes(text.encode("utf-8", "backslashreplace"))


def write_json(path: Path, value: Any) -> None:
    write_text(path, json.dumps(value, indent=2, ensure_ascii=False) + "\n")


def read_json(path: Path) -> Any:
    return json.loads(path.read_bytes())


def file_sha256(path: Path) -> str:
    return file_digest(path, "sha256")


def file_digest(path: Path, algorithm: str, prefix: bytes = b"") -> str:
    digest = hashlib.new(algorithm, prefix, usedforsecurity=False)
    with path.open("rb") as stream:
        while block := stream.read(1 << 20):
            digest.update(block)
    return digest.hexdigest()


def json_sha256(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()


def checkpoint_crc32(progress: object, names: list[str], tensor: Callable[[str], Any]) -> int:
    total = zlib.crc32(json.dumps([progress, sorted(names)]).encode())
    for name in sorted(names):
        total = zlib.crc32(tensor(name).reshape(-1).data, total)
    return total
