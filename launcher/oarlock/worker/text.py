"""Read text files as people save them."""

import codecs
import re
from collections.abc import Callable
from pathlib import Path

from oarlock.protocol.errors import Refused
from oarlock.protocol.findings import Finding, error, note

LARGEST_FILE = 256 << 20  # bytes
LONGEST_LINE = 1_000_000  # characters

_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
    (codecs.BOM_UTF8, "utf-8"),
)
_NOT_TEXT = {
    b"PK\x03\x04": "a spreadsheet or a zip archive",
    b"\xd0\xcf\x11\xe0": "an Office document",
    b"{\\rtf": "a rich text document",
    b"%PDF": "a PDF",
    b"\x1f\x8b": "a gzip archive",
}
_LINE_BREAK = re.compile(r"\r{0,4}\n|\r")  # unbounded, a run of \r would take quadratic time
_JSON_START = re.compile(r'^[\ufeff \t]*(?:\[\s{0,99})?\{\s{0,99}"', re.MULTILINE)
_GB_FOUR_BYTES = re.compile(rb"[\x81-\xfe][0-9][\x81-\xfe][0-9]")
_PROBED_CHARACTERS = 1000
_FIX = "Save the file as plain text in UTF-8."


def read_lines(file: Path, report: Callable[[Finding], None]) -> list[tuple[int, str]]:
    """The lines with their numbers. A guess at the encoding is reported."""
    text = _decoded(_content(file), file, report)
    if _JSON_START.search(text[:_PROBED_CHARACTERS]):
        # An export may be one line, and its offsets count a byte order mark inside a string.
        return [(n, line.lstrip("\ufeff")) for n, line in enumerate(_LINE_BREAK.split(text), 1)]
    # Files that were joined carry a byte order mark in the middle.
    lines = list(enumerate(_LINE_BREAK.split(text.replace("\ufeff", "")), start=1))
    for number, line in lines:
        if len(line) > LONGEST_LINE:
            message = f"the line has {len(line):,} characters; the limit is {LONGEST_LINE:,}"
            raise Refused(error("line-too-long", message, "Put one record a line.", file, number))
    return lines


def _content(file: Path) -> bytes:
    try:
        size = file.stat().st_size
        with file.open("rb") as stream:  # a pipe has no size, so the read is bounded too
            raw = stream.read((size or LARGEST_FILE) + 1) if size <= LARGEST_FILE else b""
    except OSError as problem:
        message = f"the file cannot be read: {problem.strerror}"
        fix = "Check its path and its permissions."
        raise Refused(error("unreadable-file", message, fix, file)) from None
    if max(size, len(raw)) > LARGEST_FILE:
        message = f"the file is over {LARGEST_FILE >> 20} MiB, the limit for text"
        fix = "Check that it is the right file, or use a part of it."
        raise Refused(error("file-too-large", message, fix, file))
    for start, kind in _NOT_TEXT.items():
        if raw.startswith(start):
            raise Refused(error("not-text", f"the file is {kind}, not plain text", _FIX, file))
    return raw


def _decoded(raw: bytes, file: Path, report: Callable[[Finding], None]) -> str:
    encoding = _encoding(raw)
    try:
        text = raw.decode(encoding)
    except UnicodeDecodeError as problem:
        if b"\x00" in raw.rstrip(b"\x00") and not encoding.startswith(("utf-16", "utf-32")):
            raise Refused(error("not-text", "the file holds binary data", _FIX, file)) from None
        line = _last_line(raw[: problem.start].decode(encoding, "replace"))
        message, fix = f"the file is {encoding.upper()}, but this line is not", _FIX
        if problem.end == len(raw) and encoding.startswith("utf"):
            fix = f"If it was cut short, copy it again. Otherwise: {_FIX}"
        raise Refused(error("encoding", message, fix, file, line)) from None
    text = text.rstrip("\x00\x1a")  # padding, and DOS's end-of-file mark
    if "\x00" in text:
        message = "the file holds binary data: this line has a NUL character"
        raise Refused(error("not-text", message, _FIX, file, _last_line(text[: text.find("\x00")])))
    if not encoding.startswith("utf"):
        report(note("encoding", f"read as {encoding.upper()}", f"If that is wrong: {_FIX}", file))
    return text


def _last_line(text: str) -> int:
    return 1 + sum(1 for _ in _LINE_BREAK.finditer(text))


def _encoding(raw: bytes) -> str:
    for mark, encoding in _MARKS:
        if raw.startswith(mark):
            return encoding
    even, odd = raw[0::2].count(0), raw[1::2].count(0)
    utf16 = "utf-16-le" if odd > even else "utf-16-be"
    if max(even, odd) > len(raw) // 8 and min(even, odd) * 4 < max(even, odd):
        return utf16
    readable = raw.decode("utf-8", "ignore")
    broken = len(raw) - len(readable.encode())
    # Some Chinese words in GB18030 are nearly valid UTF-8, but UTF-8 is hardly ever valid GB2312.
    is_gb2312 = broken and "\ufffd" not in raw.decode("gb2312", "replace")
    if broken <= len(readable) - len(readable.encode("ascii", "ignore")) and not is_gb2312:
        return "utf-8"
    for encoding in (utf16, "utf-16-le", "utf-16-be") if even or odd else ():
        if _is_text_in(raw, encoding):  # Chinese has few zero bytes in UTF-16
            return encoding
    # Chinese has its high bytes in pairs; Western text has single ones among ASCII letters.
    high = single = 0
    for run in re.finditer(rb"[\x80-\xff]+", _GB_FOUR_BYTES.sub(b"\xff\xff", raw)):
        high, single = high + len(run[0]), single + (len(run[0]) == 1)
    return "gb18030" if single < 0.2 * high else "cp1252"


def _is_text_in(raw: bytes, encoding: str) -> bool:
    text = raw.decode(encoding, "replace")
    return "\n" in text and "\x00" not in text and "\ufffd" not in text
