"""Show stages as they run: a live line on a terminal, and a line now and then in a log."""

import time
from collections.abc import Iterable
from contextlib import suppress

from rich.console import Console, RenderableType
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.spinner import Spinner
from rich.table import Table
from rich.text import Text

from oarlock.protocol.event_types import Event, Progress
from oarlock.protocol.findings import Finding
from oarlock.protocol.records import from_json
from oarlock.runs.result import StageResult

from . import text

_LOG_SECONDS = 10.0
_NAME_WIDTH = 11
_COLOURS = {"ran": "green", "cached": "green", "skipped": "dim", "failed": "red"}


def stage_line(stage: StageResult) -> Text:
    took = "" if stage.status == "skipped" else text.duration(stage.seconds)
    line = Text.assemble(
        text.plain(f"{stage.name:<{_NAME_WIDTH}}  ", "bold"),
        text.plain(f"{stage.status:<7}", _COLOURS.get(stage.status, "")),
        text.plain(f" {took:>6}  {stage.detail}"),
    )
    line.rstrip()
    return line


class TimeLeft:
    """From the pace since the first item, which also pays for imports and so doesn't count."""

    def __init__(self) -> None:
        self._start: tuple[float, float, str] | None = None
        self._done: float = 0

    def seconds(self, event: Progress) -> float | None:
        now, done, unit = event["time"], event["done"], event["unit"]
        if self._start is None or unit != self._start[2] or not 0 < self._done <= done:
            self._start = now, done, unit
        self._done = done
        since, first, _ = self._start
        if done == first or done == event["total"]:
            return None
        return float((now - since) / (done - first) * (event["total"] - done))


class Display:
    """An observer. Notes and warnings appear after their stage; errors come last."""

    def __init__(self, console: Console) -> None:
        self._console = console
        self._live: Live | None = None
        self._spinner = Spinner("line")
        self._stage = ""
        self._latest: Progress = {"type": "progress", "detail": ""}
        self._time_left = TimeLeft()
        self._last_logged = time.monotonic()
        self._pending: list[Finding] = []
        self._shown: set[Finding] = set()

    def __call__(self, event: Event) -> None:
        with suppress(OSError):  # a terminal that has gone must not end the run
            self._show(event)

    def say(self, line: str) -> None:
        self.clear()
        self._console.print(text.plain(line, "bold"))

    def conclude(self, findings: Iterable[Finding] = ()) -> None:
        """End the live line, and show the findings that have not been shown."""
        with suppress(OSError):
            self.clear()
            self._print([*self._pending, *findings])
        self._shown.clear()

    def clear(self) -> None:
        if self._live:
            self._live.stop()
            self._live = None

    def _show(self, event: Event) -> None:
        if event["type"] == "stage" and event["status"] == "running":
            self._print(self._pending)  # such as the choice of device, before a long download
            self._stage, self._time_left = event["name"], TimeLeft()
            self._last_logged = time.monotonic()
            self._progress({"type": "progress", "detail": ""})
        elif event["type"] == "stage":
            self.clear()
            self._stage = ""
            self._console.print(stage_line(from_json(StageResult, event)))
            self._print(self._pending)
        elif event["type"] == "progress":
            self._latest = event
            self._progress(event)
        elif event["type"] == "scoring" and self._console.is_interactive:
            self._progress({**self._latest, "detail": "scoring the dev set"})  # steps pause for it
        elif event["type"] == "phase":
            self._time_left = TimeLeft()  # one phase's pace says nothing of the next one's
            self._print(self._pending)  # training is long: say now what is known
        elif event["type"] == "finding" and event["finding"]["severity"] != "error":
            self._pending.append(from_json(Finding, event["finding"]))

    def _print(self, findings: list[Finding]) -> None:
        new = [finding for finding in dict.fromkeys(findings) if finding not in self._shown]
        self._shown.update(new)
        self._pending = []
        for line in text.findings(sorted(new, key=lambda one: one.severity == "error")):
            self._console.print(line)

    def _progress(self, event: Progress) -> None:
        parts = [event["detail"]]
        if event.get("total"):
            left = self._time_left.seconds(event)
            count = f"{event['done']}/{event['total']} {event['unit']}"
            parts = [count, "" if left is None else f"{text.duration(left)} left", *parts]
        name = text.plain(f"{self._stage:<{_NAME_WIDTH}} ", "bold")
        words = text.plain(", ".join(filter(None, parts)))
        if self._console.is_interactive:
            self._draw(name, words, event)
        elif words and time.monotonic() - self._last_logged >= _LOG_SECONDS:
            self._last_logged = time.monotonic()
            self._console.print(name, words)

    def _draw(self, name: Text, words: Text, event: Progress) -> None:
        words.no_wrap, words.overflow = True, "ellipsis"
        gauge: RenderableType = self._spinner
        if event.get("total"):
            gauge = ProgressBar(event["total"], event["done"], width=14)
        row = Table.grid(padding=(0, 1))
        row.add_column(min_width=_NAME_WIDTH + 1, no_wrap=True)
        row.add_column(min_width=14 if event.get("total") else 1, no_wrap=True)
        row.add_row(name, gauge, words)
        if self._live is None:
            self._live = Live(row, console=self._console, transient=True, redirect_stdout=False)
            self._live.start()
        self._live.update(row)
