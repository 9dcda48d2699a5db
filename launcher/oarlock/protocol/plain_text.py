"""Tell how a text file was saved, from its bytes."""

import codecs
import re
from pathlib import Path

from .errors import Refused
from .findings import Finding, error, note

LONGEST_LINE = 1_000_000  # characters
SAVE_AS_TEXT = "Save the file as plain text in UTF-8."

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
LINE_BREAK = re.compile(r"\r{0,4}\n|\r")  # unbounded, a run of \r would take quadratic time
_GB_FOUR_BYTES = re.compile(rb"[\x81-\xfe][0-9][\x81-\xfe][0-9]")


def require_text(start: bytes, file: Path) -> None:
    """Refuse the documents and archives that people give in place of text."""
    for mark, kind in _NOT_TEXT.items():
        if start.startswith(mark):
            message = f"the file is {kind}, not plain text"
            raise Refused(error("not-text", message, SAVE_AS_TEXT, file))


def guessed(encoding: str, file: Path) -> Finding:
    return note(
        "encoding", f"read as {encoding.upper()}", f"If that is wrong: {SAVE_AS_TEXT}", file
    )


def encoding_of(raw: bytes) -> str:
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
