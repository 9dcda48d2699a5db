"""Small pieces of output. Users' text is never read as markup or as a terminal command."""

import os
import re
import shutil
import sys
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

from rich.cells import cell_len
from rich.console import Console
from rich.text import Text

from oarlock.common import quoting
from oarlock.protocol import system
from oarlock.protocol.findings import Finding

_COLOURS = {"error": "bold red", "warning": "bold yellow", "note": "cyan"}
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff]")
_SHOWN_REPEATS = {"error": 10, "warning": 5, "note": 3}
_SHOWN_LINES = 40


class _Console(Console):
    def print(self, *objects: Any, **options: Any) -> None:
        try:
            super().print(*objects, **options)
        except OSError as problem:  # rich knows only the error of other systems than Windows
            if not system.is_closed_pipe(problem):
                raise
            self.on_broken_pipe()

    def on_broken_pipe(self) -> None:
        """rich would exit, but a reader that has gone, as tee does on Ctrl-C, must end no run."""
        self.quiet = True
        os.dup2(os.open(os.devnull, os.O_WRONLY), self.file.fileno())


def console(*, stderr: bool = False) -> Console:
    return _Console(stderr=stderr, markup=False, emoji=False, highlight=False, soft_wrap=True)


def plain(text: object, style: str = "") -> Text:
    escaped = _CONTROL.sub(lambda match: ascii(match[0])[1:-1], str(text))
    return Text(escaped, style=style)


def short_path(path: str) -> str:
    here = Path.cwd()
    return str(Path(path).relative_to(here)) if here in Path(path).parents else path


def duration(seconds: float) -> str:
    if seconds < 60:
        return f"{seconds:.1f} s" if seconds < 10 else f"{seconds:.0f} s"
    minutes, rest = divmod(round(seconds), 60)
    return f"{minutes} min {rest} s" if minutes < 60 else f"{minutes // 60} h {minutes % 60} min"


def command(*words: str) -> str:
    """A command line that works as shown, also where oarlock is not on PATH."""
    script, on_path = Path(sys.argv[0]).absolute(), shutil.which("oarlock")
    # By their folders, since Windows adds .exe to only one of the two.
    is_reachable = on_path is not None and Path(on_path).resolve().parent == script.resolve().parent
    program = "oarlock" if is_reachable or script.stem != "oarlock" else short_path(str(script))
    return " ".join([quoting.quote(program), *words])


def table(rows: Sequence[Sequence[object]], *, has_header: bool = True) -> Iterator[Text]:
    """Aligned columns that are never cut or wrapped, so that ids and paths can be copied."""
    cells = [[plain(value).plain for value in row] for row in rows]
    widths = [max(map(cell_len, column)) for column in zip(*cells, strict=True)]
    for number, row in enumerate(cells):
        padded = (
            cell + " " * (width - cell_len(cell)) for cell, width in zip(row, widths, strict=True)
        )
        yield Text("  ".join(padded).rstrip(), style="bold" if has_header and not number else "")


def findings(all_findings: Iterable[Finding]) -> Iterator[Text]:
    """Each finding, up to a few of each kind."""
    kinds: dict[tuple[str, str], list[Finding]] = defaultdict(list)
    for finding in all_findings:
        kinds[finding.severity, finding.code].append(finding)
    for (severity, code), members in kinds.items():
        shown = members[: _SHOWN_REPEATS[severity]]
        for finding, following in zip(shown, [*shown[1:], None], strict=True):
            yield from _finding(finding, with_fix=not following or following.fix != finding.fix)
        if more := len(members) - len(shown):
            yield plain(f"  ... and {more} more of [{code}], in the run's findings.json", "dim")


def _finding(finding: Finding, *, with_fix: bool) -> Iterator[Text]:
    headline, *why = finding.message.splitlines()
    if len(why) > _SHOWN_LINES and finding.code != "bug":
        why[_SHOWN_LINES:] = [f"... and {len(why) - _SHOWN_LINES} more, in the run's findings.json"]
    place = f" {short_path(finding.file)}" if finding.file else ""
    place += f":{finding.line}" if finding.line else ""
    label = plain(f"{finding.severity}[{finding.code}]", _COLOURS[finding.severity])
    yield Text.assemble(label, plain(place, "bold"), plain(f"  {headline}"))
    for line in [*why, *([finding.fix] if finding.fix and with_fix else [])]:
        yield plain(f"  {line}")
