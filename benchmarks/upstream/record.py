"""What each baseline shares. A baseline imports nothing of Oarlock's.

It is called with one JSON object of settings, and writes one to the file in `result`.
"""

import json
import sys
import time
import zlib  # noqa: F401 (loaded after Paddle 2.6.2, it can crash the process)
from pathlib import Path
from typing import Any

SETTINGS: dict[str, Any] = json.loads(sys.argv[1])
FOLDER, WORK = Path(SETTINGS["folder"]), Path(SETTINGS["result"]).parent

_record: dict[str, Any] = {"steps": [], "scores": []}


def note(**facts: Any) -> None:
    _record.update(facts)


def begin() -> None:
    _record.setdefault("began", time.time())


def step_done() -> None:
    _record["steps"].append(time.time())
    if len(_record["steps"]) == SETTINGS.get("last_step"):
        finish()


def seconds_after_first_step() -> float:
    """That one also warms the process up, as Oarlock's trial does."""
    return float(_record["steps"][-1] - _record["steps"][0])


def scored(value: float) -> None:
    _record["scores"].append([time.time(), float(value)])
    if value >= SETTINGS.get("enough", float("inf")):
        finish()


def finish() -> None:
    Path(SETTINGS["result"]).write_text(json.dumps(_record), "utf-8")
    sys.exit(0)
