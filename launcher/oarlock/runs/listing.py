"""Read many runs quickly, and filter, sort and compare them."""

import json
import operator
import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import datetime
from fnmatch import fnmatchcase
from typing import Any

from oarlock.common import locations
from oarlock.config import schema, suggestions
from oarlock.protocol import events
from oarlock.protocol.errors import UsageError
from oarlock.protocol.findings import error

from .folder import Run

SCORE = "score"  # each recipe's main metric

FACTS = ("name", "recipe", "status", "started", SCORE)
_UNIMPORTANT = ("run.", "tracking.", "output")  # they change nothing that is computed
_CONDITION = re.compile(r"(.+?)(!=|>=|<=|=|>|<)(.*)", re.DOTALL)
_ORDERS: dict[str, Callable[[Any, Any], bool]] = {
    ">": operator.gt,
    ">=": operator.ge,
    "<": operator.lt,
    "<=": operator.le,
}


@dataclass(frozen=True)
class ListedRun:
    run: Run
    run_id: str
    is_delivered: bool  # MLflow has all of it
    created: str
    metric: str
    goal: str
    settings: dict[str, Any]
    values: dict[str, Any]  # the facts, the settings and the metrics, by their keys

    @classmethod
    def read(cls, run: Run, run_id: str = "", *, is_delivered: bool = False) -> "ListedRun":
        manifest, config = run.read_manifest(), run.read_settings()
        metric = config.pop("recipe")["metric"]
        status, metrics = _ending(run)
        settings = schema.flatten(config)
        # Trying the lock is slow, and a run that has ended and is delivered has no launcher.
        if (status == "interrupted" or not is_delivered) and run.is_alive():
            status = "running"
        facts = {
            "name": manifest["name"],
            "recipe": manifest["recipe"],
            "status": status,
            "started": f"{datetime.fromisoformat(manifest['created']).astimezone():%Y-%m-%d %H:%M}",
            SCORE: metrics.get(metric["name"]),
        }
        values = {**settings, **metrics, **facts}
        created, goal = manifest["created"], metric["goal"]
        return cls(run, run_id, is_delivered, created, metric["name"], goal, settings, values)


@dataclass(frozen=True)
class Condition:
    key: str
    sign: str
    wanted: str

    @classmethod
    def parse(cls, word: str) -> "Condition":
        if not (match := _CONDITION.fullmatch(word)):
            fix = f"Write KEY=VALUE, as in recipe={word} or status=ok. Quote one with < or >."
            raise UsageError(error("usage", f'"{word}" is not a filter', fix))
        return cls(match[1].strip(), match[2], match[3].removeprefix("=").strip())

    def holds(self, one: ListedRun) -> bool:
        value = one.values.get(self.key)
        if self.sign not in _ORDERS:
            choices = (self.wanted, *self.wanted.split(","))
            is_equal = self.key in one.values and any(self._is(value, it) for it in choices)
            return is_equal == (self.sign == "=")
        if isinstance(value, str):
            return _ORDERS[self.sign](value, self.wanted)
        if not isinstance(value, int | float):
            return False
        if (limit := _number(self.wanted)) is None:
            message = f'{self.key} is a number, and cannot be compared with "{self.wanted}"'
            raise UsageError(error("usage", message, "Give a number, such as 0.9."))
        return _ORDERS[self.sign](value, limit)

    def _is(self, value: Any, wanted: str) -> bool:
        if type(value) in (int, float):
            return bool(value == _number(wanted))
        text = as_typed(value)
        if self.key == "started":
            return text.startswith(wanted)
        is_same_path = bool(wanted) and text == str(locations.user_path(wanted))
        return text == wanted or is_same_path or fnmatchcase(text, wanted)


def require_keys(keys: Sequence[str], listed: Sequence[ListedRun]) -> None:
    """A mistyped key would silently match no run."""
    known = dict.fromkeys([*FACTS, *schema.fixed_keys()])
    for one in listed if keys else ():
        known |= one.values
    faults = []
    for key in (one for one in keys if one not in known):
        match = f"dev/{key}" if f"dev/{key}" in known else suggestions.likeliest_key(key, [*known])
        fix = f"A key is one of {', '.join(FACTS)}; a setting; or a metric such as dev/loss."
        fix = f"Did you mean {match}?" if match else fix
        faults.append(error("unknown-key", f"no run has the key {key}", fix))
    if faults and listed:
        raise UsageError(*faults)


def ordered(listed: Sequence[ListedRun], key: str, *, reverse: bool) -> list[ListedRun]:
    """The best first for a score, and otherwise the lowest. Runs without the key come last."""

    def position(one: ListedRun) -> tuple[str, int, float, str]:
        value, recipe = one.values[key], one.values["recipe"] if key == SCORE else ""
        if not isinstance(value, int | float):
            return recipe, 1, 0, as_typed(value)
        return recipe, 0, -value if _is_higher_better(key, one) else value, ""

    having = [one for one in listed if one.values.get(key) is not None]
    lacking = [one for one in listed if one.values.get(key) is None]
    return [*sorted(having, key=position, reverse=reverse), *lacking]


def differing(listed: Sequence[ListedRun]) -> list[str]:
    """The settings in which runs of the same recipe differ, those with the most values first."""
    seen: dict[tuple[str, str], set[Any]] = defaultdict(set)
    for one in listed:
        recipe = one.values["recipe"]
        for key, value in one.settings.items():
            seen[key, recipe].add(str(value) if isinstance(value, list | dict) else value)
    most_first = sorted(seen, key=lambda pair: -len(seen[pair]))
    keys = (key for key, recipe in most_first if len(seen[key, recipe]) > 1)
    return [key for key in dict.fromkeys(keys) if not key.startswith(_UNIMPORTANT)]


def as_typed(value: Any) -> str:
    """A setting's value as it is written on the command line."""
    if isinstance(value, list):
        return f"[{','.join(map(as_typed, value))}]"
    return value if isinstance(value, str) else json.dumps(value)


def _is_higher_better(key: str, one: ListedRun) -> bool:
    measure = key.rpartition("/")[2]
    if key == SCORE or measure == one.metric.rpartition("/")[2]:
        return one.goal == "max"
    return "/" in key and measure.endswith(("f1", "accuracy", "precision", "recall"))


def _number(text: str) -> float | None:
    try:
        return float(text)
    except ValueError:
        return None


def _ending(run: Run) -> tuple[str, dict[str, float]]:
    """The status and the final metrics. Both follow the last step, so the rest is not read."""
    status, metrics = None, dict[str, float]()
    for event in events.read_backwards(run.events):
        if event["type"] == "metrics":
            break
        if event["type"] == "results":
            metrics = {**event["values"], **metrics}
        elif event["type"] == "started":
            status = status or "interrupted"
        elif event["type"] == "ended":
            status = status or event["status"]
    return status or "interrupted", metrics
