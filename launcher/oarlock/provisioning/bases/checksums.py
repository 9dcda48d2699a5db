"""Check each download against its published checksum, or else the one that was first seen."""

import hashlib
import re
import zipfile
from pathlib import Path

from filelock import FileLock

from oarlock.common import locations
from oarlock.protocol.files import file_digest, file_sha256, read_json, write_json

_AGAIN = "Try again, or use another mirror."
# By how the file starts. A vocabulary may start with <s> or <pad>, so not every tag is a page's.
_IMPOSTORS = {
    rb"\Z": "empty",
    rb"<(!doctype|!--|\?xml|(html|head|body|meta|script|title)\b)": (
        "a web page, such as a proxy's or a sign-in page"
    ),
    rb"version https://git-lfs": "a Git LFS pointer, not the file itself",
}


class WrongContent(Exception):
    def __init__(self, cause: str, fix: str) -> None:
        super().__init__(cause)
        self.fix = fix


def first_seen_file() -> Path:
    """In OARLOCK_HOME, so that it outlives the cache."""
    return locations.home() / "checksums.json"


def verify(file: Path, url: str, published: str | None) -> None:
    if fault := _evident_fault(file):
        raise WrongContent(f"the file is {fault}", _AGAIN)
    if not published:
        _hold_to_first_seen(file, url)
        return
    algorithm, _, expected = published.partition("=")
    if algorithm not in {"git", *hashlib.algorithms_guaranteed}:
        fix = "End its address in recipe.yaml with #sha256=DIGEST or #md5=DIGEST."
        raise WrongContent(f"its published checksum, {published}, is of an unknown kind", fix)
    if (actual := _digest(file, algorithm)) != expected.lower():
        raise WrongContent(f"its {algorithm} is {actual}, not the published {expected}", _AGAIN)


def _evident_fault(file: Path) -> str | None:
    """What is plainly wrong with a file, whose checksum must then not be remembered."""
    with file.open("rb") as stream:
        head = stream.read(1024)
        stream.seek(max(0, file.stat().st_size - 1))
        last = stream.read()
    text = head.removeprefix(b"\xef\xbb\xbf").lstrip().lower()
    for start, kind in _IMPOSTORS.items():
        if re.match(start, text):
            return kind
    is_pickle = re.match(rb"\x80([\x02\x03][}c]|[\x04\x05]\x95)", head) and head[8:9] != b"{"
    is_zip = head.startswith(b"PK\x03\x04")
    if (is_pickle and last != b".") or (is_zip and not zipfile.is_zipfile(file)):
        return "cut short"
    return None


def _hold_to_first_seen(file: Path, url: str) -> None:
    store, actual = first_seen_file(), file_sha256(file)
    store.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(store.with_suffix(".lock")):
        try:
            seen = dict(read_json(store)["sha256"]) if store.exists() else {}
        except (ValueError, KeyError, TypeError) as problem:
            cause = f"it cannot be checked until {store} is repaired or removed: {problem}"
            raise WrongContent(cause, "Repair or delete that file, and try again.") from None
        expected = seen.setdefault(url, actual)
        write_json(store, {"version": 1, "sha256": seen})
    if actual != expected:
        cause = (
            f"its sha256 is {actual}, but was {expected} when first seen\n"
            f"If that one was wrong, or its makers have changed it, remove its line from {store}."
        )
        raise WrongContent(cause, _AGAIN)


def _digest(file: Path, algorithm: str) -> str:
    if algorithm == "git":
        return file_digest(file, "sha1", b"blob %d\0" % file.stat().st_size)
    return file_digest(file, algorithm)
