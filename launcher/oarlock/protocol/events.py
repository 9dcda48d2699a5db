"""Events: one JSON object a line, appended to a run's log and never changed.

event_types.py has their fields. Readers ignore types and fields that they don't know.
"""

import json
import os
import time
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import cast

from .event_types import Event as Event
from .findings import Finding

EVENTS_VERSION = 1

_BLOCK = 1 << 14


def stamped(event: Event) -> Event:
    """The event with its version and the time."""
    return cast(Event, {"version": EVENTS_VERSION, "time": round(time.time(), 3), **event})


def progress(detail: str) -> Event:
    """Say what is happening during work that cannot be counted."""
    return stamped({"type": "progress", "detail": detail})


def counted(done: float, total: float, unit: str, detail: str = "") -> Event:
    return stamped(
        {"type": "progress", "done": done, "total": total, "unit": unit, "detail": detail}
    )


def stage_begun(name: str) -> Event:
    return stamped({"type": "stage", "name": name, "status": "running"})


def stage_ended(name: str, status: str, started: float, detail: str = "") -> Event:
    """`started` is a reading of `time.monotonic`."""
    seconds = round(time.monotonic() - started, 2)
    return stamped(
        {"type": "stage", "name": name, "status": status, "seconds": seconds, "detail": detail}
    )


def of_finding(finding: Finding) -> Event:
    return stamped({"type": "finding", "finding": finding.to_json()})


def encode(event: Mapping[str, object]) -> bytes:
    # ASCII escapes carry file names that are not valid Unicode.
    return json.dumps(event).encode() + b"\n"


def append(log: Path, event: Event) -> None:
    with log.open("a+b") as stream:
        line = encode(event)
        if stream.tell():
            stream.seek(-1, os.SEEK_END)
            if stream.read(1) != b"\n":  # a killed writer left half a line
                line = b"\n" + line
        stream.write(line)


def read(log: Path, offset: int = 0) -> Iterator[tuple[Event, int]]:
    """Each whole event from `offset` on, with the offset that follows it."""
    if not log.exists():
        return
    with log.open("rb") as stream:
        stream.seek(offset)
        for line in stream:
            if not line.endswith(b"\n"):
                return
            offset += len(line)
            try:
                event = json.loads(line)
            except ValueError:
                continue
            yield event, offset


def read_backwards(log: Path) -> Iterator[Event]:
    """Each whole event, the latest first. Only as much of the log is read as is asked for."""
    if not log.exists():
        return
    with log.open("rb") as stream:
        end, rest = stream.seek(0, os.SEEK_END), b""
        while end:
            start = stream.seek(max(0, end - _BLOCK - len(rest)))
            lines = (stream.read(end - start) + rest).splitlines(keepends=True)
            end, rest = start, lines.pop(0) if start else b""  # it may begin further up
            for line in reversed(lines):
                with suppress(ValueError):
                    if line.endswith(b"\n"):
                        yield json.loads(line)
