"""Turn a run's events into MLflow's metrics."""

import re
from collections.abc import Iterator
from dataclasses import replace

from oarlock.protocol import events
from oarlock.protocol.event_types import Event, Guarded
from oarlock.protocol.files import json_sha256
from oarlock.runs.folder import Run

from .cursor import Cursor

Point = tuple[str, float, int]  # name, value, step

_BEFORE = "before/"
_LONGEST_NAME = 240


def of_event(event: Event, cursor: Cursor) -> tuple[list[Point], Cursor]:
    """The metrics of an event that MLflow doesn't have yet."""
    if event["type"] == "metrics" and event["step"] > cursor.step:
        points = [(name, value, event["step"]) for name, value in event["values"].items()]
        return points, replace(cursor, step=event["step"])
    if event["type"] == "guard" and (key := _guard_key(event)) not in cursor.guards:
        point = f"guard/{event['code']}", 1.0, event["step"]
        return [point], replace(cursor, guards=[*cursor.guards, key])
    if event["type"] == "results":
        # One step past the last, so that MLflow's latest value is the delivered model's.
        points = [
            (name, value, 0 if name.startswith(_BEFORE) else cursor.step + 1)
            for name, value in event["values"].items()
            if name not in cursor.results
        ]
        return points, replace(cursor, results={**cursor.results, **event["values"]})
    if event["type"] == "system":
        points = [(f"system/{name}", one, cursor.samples) for name, one in event["values"].items()]
        return points, replace(cursor, samples=cursor.samples + 1)
    return [], cursor


def of_delivered_model(run: Run) -> Iterator[tuple[Point, int]]:
    """Its scores, each with its time, exactly as the run's metrics have them."""
    cursor = Cursor("", "")
    for event, _ in events.read(run.events):
        new, cursor = of_event(event, cursor)
        if event["type"] == "results":
            yield from ((one, time_of(event)) for one in new if not one[0].startswith(_BEFORE))


def time_of(event: Event) -> int:
    """In milliseconds."""
    return int(event["time"] * 1000)


def allowed_name(text: str) -> str:
    """MLflow refuses other characters, and names that would be odd as paths."""
    parts = re.sub(r"[^\w ./-]", "_", text[:_LONGEST_NAME]).split("/")
    return "/".join(part if part.strip(".") else "_" for part in parts)


def _guard_key(event: Guarded) -> str:
    return json_sha256([event["step"], event["code"], event["message"]])[:16]
