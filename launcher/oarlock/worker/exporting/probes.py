"""The held-out inputs that an export is verified on."""

import traceback
import zipfile
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from oarlock.protocol.errors import OarlockError, Refused
from oarlock.protocol.files import read_json
from oarlock.protocol.findings import Finding, error, note, warning
from oarlock.protocol.layout import PROBES, RunLayout
from oarlock.worker.data import splits
from oarlock.worker.data.splits import Splits
from oarlock.worker.data.text import reading_data
from oarlock.worker.sdk.context import Context
from oarlock.worker.sdk.examples import BadRecord, Example, Item
from oarlock.worker.sdk.export_spec import Probe
from oarlock.worker.sdk.task import Task
from oarlock.worker.stages.preparation import data_paths

_MOST = 6


def can_export(task: Task[Any]) -> bool:
    """Whether the task has an `export`, and that is not one of its stages."""
    is_stage = "export" in task.context.config.recipe.stages
    return type(task).export is not Task.export and not is_stage


def keep(task: Task[Item], data: Splits[Item], samples: Path) -> None:
    """Store probes among the samples, which outlast the run's data and reach MLflow."""
    try:
        if can_export(task) and (chosen := _chosen(task, data)):
            np.savez_compressed(samples / PROBES, *chosen)
    except Exception as problem:  # it must not cost the run its model
        traceback.print_exc()
        message = f"no held-out inputs were kept for an export\n{type(problem).__name__}: {problem}"
        task.context.report(warning("probes-not-kept", message, "Correct the recipe's `probe`."))


def find(task: Task[Any], run: RunLayout) -> tuple[list[Probe], str]:
    """Return the best probes that are still available, and a few words on their origin."""
    context = task.context
    if stored := _stored(run.samples / PROBES):
        return stored, "held out"
    with suppress(OarlockError, BadRecord, OSError):
        if (data := data_of(task)) and (chosen := _chosen(task, data)):
            if is_as_recorded(data, run):
                return chosen, "held out"
            context.report(changed_data(context))
            return chosen, "from changed data"
    why = "The run kept none of its own, and its data cannot be read or gives none."
    if stand_ins := list(task.stand_ins()):
        message = f"the export is verified on stand-in inputs, not on held-out ones\n{why}"
        fix = "For those, put the data back where it was, and export again."
        context.report(warning("stand-in-inputs", message, fix, context.job.data["train"]))
        return stand_ins, "stand-in"
    fix = "Put the data back where it was. A recipe of your own needs `probe` or `stand_ins`."
    raise Refused(error("no-probes", f"there is no input to verify an export on\n{why}", fix))


def data_of(task: Task[Item]) -> Splits[Item] | None:
    """Read and split the run's data again. None if it is gone, or cannot be read."""
    with suppress(OarlockError, BadRecord, OSError):
        if all(Path(path).exists() for path in task.context.job.data.values()):
            return _read_again(task)
    return None


def is_as_recorded(data: Splits[Item], run: RunLayout) -> bool:
    parts = read_json(run.fingerprints)["parts"] if run.fingerprints.is_file() else {}
    then = {one for name in parts if name.startswith("data/") for one in parts[name].values()}
    return then == {one.digest for one in (*data.train, *data.dev, *data.test)}


def changed_data(context: Context) -> Finding:
    message = "the data has changed since the run, so the inputs may not have been held out"
    return note("probes-changed", message, None, context.job.data["train"])


def _chosen(task: Task[Item], data: Splits[Item]) -> list[Probe]:
    chosen: list[Probe] = []
    for example in (*data.test, *data.dev):  # each in the order of its digests
        if (probe := task.probe(example)) is not None:
            if np.asarray(probe).dtype.hasobject:
                raise TypeError(f"a probe must be a text or an array, and {probe!r} is neither")
            chosen.append(probe)
        if len(chosen) == _MOST:
            break
    return chosen


def _stored(file: Path) -> list[Probe]:
    try:
        with file.open("rb") as stream, np.load(stream, allow_pickle=False) as stored:
            arrays = list(stored.values())
    except (OSError, ValueError, EOFError, zipfile.BadZipFile):
        return []
    return [str(one) if one.dtype.kind == "U" else one for one in arrays]


def _read_again(task: Task[Item]) -> Splits[Item]:
    context = task.context
    context.activity("reading the run's data")
    given: dict[str, Sequence[Example[Item]]] = {}
    # The run has reported its findings.
    with context.muted("note", "warning", "error"), reading_data(context.config.data.encoding):
        for split, path in data_paths(task).items():
            given[split] = [one for one in task.read(path) if not isinstance(one, BadRecord)]
        task.review(given)
    return splits.divide(given, context.config.data)
