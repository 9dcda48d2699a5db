"""Check that an export's predict.py gives the answers of the task's `predict`."""

import json
import math
from pathlib import Path
from typing import Any

from oarlock.protocol.errors import Stopped, UsageError
from oarlock.protocol.findings import error
from oarlock.protocol.layout import SCRIPT
from oarlock.worker.sdk.context import Context
from oarlock.worker.sdk.export_spec import Prediction, Script
from oarlock.worker.sdk.task import Task

from . import script_runs

_SHOWN_CHARACTERS = 200


def expectations(script: Script, task: Task[Any], model: Path) -> list[Prediction]:
    """Ask the task. Call it before tracing, which rewrites the layers."""
    context, answers = task.context, list[Prediction]()
    context.activity("predicting as `oarlock predict` does")
    outer = context.options
    try:
        with context.muted("note", "warning", "error"):  # they are about inputs of our own
            for inputs, options in _calls(script):
                context.options = dict(options)
                answers += task.predict(model, inputs, context.scratch())
    finally:
        context.options = outer
    if all("error" in answer for answer in answers):
        message = f"{SCRIPT} has no case to be verified on that the task's `predict` can answer"
        raise UsageError(error("bad-recipe", message, "Correct the `cases` of its `Script`."))
    return list(json.loads(json.dumps(answers)))


def verify(
    script: Script, expected: list[Prediction], folder: Path, context: Context
) -> dict[str, Any]:
    """Return the differences. Raises `Stopped` if one is too large."""
    actual = script_runs.run(script, folder, _calls(script), context).predictions
    names = [*script.cases, *(" ".join(map("=".join, one.items())) for one in script.options)]
    measure, cases, faults = script.difference or difference, list[dict[str, Any]](), []
    for name, ours, theirs in zip(names, expected, actual, strict=True):
        cases.append({"name": name, "difference": (found := float(measure(ours, theirs)))})
        if not found <= script.tolerance:
            faults.append(f"{name}: {_fault(ours, theirs, found, script.tolerance)}")
    if faults:
        message = (
            f"{SCRIPT} differs from `oarlock predict` on {len(faults)} of {len(cases)} inputs, "
            "so nothing was written"
        )
        fix = "`--format paddle` does without the script. The fault is in the recipe."
        raise Stopped(error("export-differs", "\n".join([message, *faults]), fix))
    largest = max(one["difference"] for one in cases)
    return {"difference": largest, "tolerance": script.tolerance, "cases": cases}


def difference(expected: Any, actual: Any) -> float:
    """The largest difference between fractional numbers, or infinity if anything else differs."""
    if isinstance(expected, float) and isinstance(actual, float):
        return abs(expected - actual) if math.isfinite(expected - actual) else math.inf
    if isinstance(expected, dict) and isinstance(actual, dict) and expected.keys() == actual.keys():
        return max((difference(expected[key], actual[key]) for key in expected), default=0)
    if isinstance(expected, list) and isinstance(actual, list) and len(expected) == len(actual):
        return max(map(difference, expected, actual), default=0)
    return 0 if expected == actual else math.inf


def _calls(script: Script) -> list[script_runs.Call]:
    inputs = list(script.cases.values())
    return [(inputs, {}), *((inputs[:1], options) for options in script.options)]


def _fault(expected: Prediction, actual: Prediction, found: float, allowed: float) -> str:
    if math.isfinite(found):
        return f"it differs by {found:.2g}, where {allowed:.2g} is allowed"
    keys = [key for key in expected | actual if expected.get(key) != actual.get(key)]
    theirs, ours = (
        json.dumps({key: one[key] for key in keys if key in one}, ensure_ascii=False)
        for one in (actual, expected)
    )
    return f"it gives {theirs[:_SHOWN_CHARACTERS]}, not {ours[:_SHOWN_CHARACTERS]}"
