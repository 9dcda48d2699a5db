"""Quote the words of a printed command for the user's shell: cmd on Windows, else a POSIX one."""

import re
import shlex
from collections.abc import Iterable

from oarlock.protocol import system

# These need no quotes in cmd or in PowerShell.
_PLAIN = re.compile(r"[\w+=:./\\-]+")


def quote(word: str) -> str:
    return quote_for_cmd(word) if system.IS_WINDOWS else shlex.quote(word)


def join(words: Iterable[str]) -> str:
    return " ".join(map(quote, words))


def quote_for_cmd(word: str) -> str:
    """`subprocess.list2cmdline` is not enough: it leaves &, | and % for cmd to act on."""
    if _PLAIN.fullmatch(word):
        return word
    # cmd expands %NAME% even inside quotes, but knows no variable in %"NAME"%.
    parts = word.split("%") if word.count("%") > 1 else [word]
    # A program reads "" as one quote, and halves the backslashes that come before a quote.
    escaped = (re.sub(r'(\\+)(?="|\Z)', r"\1\1", part).replace('"', '""') for part in parts)
    return "%".join(f'"{part}"' if part else "" for part in escaped) or '""'
