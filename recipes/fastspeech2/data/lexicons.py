"""Read a user's lexicon file, in any encoding."""

from collections.abc import Callable
from functools import lru_cache
from pathlib import Path

from oarlock.worker import Finding, error, json_sha256, read_lines

from ..text import lexicon
from ..text.lexicon import Lexicon


def read(file: Path, report: Callable[[Finding], None]) -> Lexicon:
    found, faults = lexicon.parse(read_lines(file, report))
    for bad in faults:
        report(error(bad.code, bad.message, bad.fix, file, bad.line))
    return found


@lru_cache(maxsize=4)  # it is asked for once a clip
def digest(words: Lexicon) -> str:
    return json_sha256(words.entries)
