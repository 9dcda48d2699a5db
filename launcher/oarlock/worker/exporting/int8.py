"""Write 8-bit networks, and keep them only if the model scores about as well with them."""

import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from oarlock.protocol.errors import Refused, Stopped, UsageError
from oarlock.protocol.findings import error, note, warning
from oarlock.protocol.layout import SCRIPT, RunLayout
from oarlock.worker.sdk.context import Context
from oarlock.worker.sdk.examples import Example
from oarlock.worker.sdk.export_spec import Export, Int8, Script
from oarlock.worker.sdk.task import Task
from oarlock.worker.weights.tensors import Tensors

from . import graphs, probes, script_runs
from .standalone import load_onnx

_CALIBRATION_EXAMPLES = 64
_ENOUGH_EXAMPLES = 100  # with fewer, one example moves a share by more than 0.01
_WITHOUT = "Export without --int8."


@dataclass(frozen=True)
class Plan:
    """What `--int8` needs. It is made first, so that a refusal comes before the long work."""

    script: Script
    scoring: Int8
    tolerance: float
    training: Sequence[Example[Any]]
    held_out: Sequence[Example[Any]]


def plan(export: Export, task: Task[Any], run: RunLayout, tolerance: float | None) -> Plan:
    context = task.context
    if export.why_no_script:
        message = f"an 8-bit model cannot be scored without {SCRIPT}: {export.why_no_script}"
        raise Refused(error("no-int8", message, _WITHOUT))
    if not (export.script and (scoring := export.script.int8)):
        message = f"the recipe {context.config.recipe.name} offers no 8-bit model"
        fix = f"{_WITHOUT} A recipe of your own needs `Script.int8`; see docs/exports.md."
        raise UsageError(error("no-int8", message, fix))
    data, place = probes.data_of(task), context.job.data["train"]
    if not (data and data.train and (held_out := [*data.test, *data.dev])):
        message = (
            "the run's data cannot be read, so an 8-bit model cannot be scored\n"
            "The few inputs that a run keeps are not enough to measure what 8 bits lose."
        )
        fix = "Put the data back where it was, or export without --int8."
        raise Refused(error("no-int8", message, fix, place))
    if not probes.is_as_recorded(data, run):
        context.report(probes.changed_data(context))
    if len(held_out) < min(_ENOUGH_EXAMPLES, scoring.most_examples):
        message = (
            f"the 8-bit model is scored on only {len(held_out)} held-out {task.unit}\n"
            "A small loss may not show, and a single different answer may count as a large one."
        )
        fix = f"For a surer score, train with {_ENOUGH_EXAMPLES} or more in data.dev or data.test."
        context.report(warning("int8-few-examples", message, fix))
    allowed = scoring.tolerance if tolerance is None else tolerance
    training = data.train[:_CALIBRATION_EXAMPLES]  # in the order of their digests, so at random
    return Plan(export.script, scoring, allowed, training, held_out[: scoring.most_examples])


def quantise(export: Export, plan: Plan, folder: Path, context: Context) -> dict[str, str]:
    """Write the 8-bit networks, and return the file of each by its name."""
    methods = {one.name: one.quantisation for one in export.networks if one.quantisation}
    static = {name: context.scratch() for name, method in methods.items() if method == "static"}
    if static:
        _record_inputs(export, plan, folder, static, context)
    for name in methods:
        context.activity(f"quantising {name}")
        try:
            graphs.to_int8(folder / name, static.get(name))
        except graphs.Unusable as reason:
            raise Refused(error("no-int8", str(reason), _WITHOUT)) from None
    return {name: f"{name}.int8.onnx" for name in methods}


def compare(plan: Plan, files: Mapping[str, str], folder: Path, context: Context) -> dict[str, Any]:
    """Score both models through predict.py. Raises `Stopped` if the 8-bit one loses too much."""
    scoring, inputs = plan.scoring, list(map(plan.scoring.input_of, plan.held_out))
    figures = {}
    for kind, names in (("float", [f"{name}.onnx" for name in files]), ("int8", files.values())):
        answers = script_runs.run(plan.script, folder, [(inputs, {})], context, int8=kind == "int8")
        figures[kind] = {
            "bytes": sum((folder / name).stat().st_size for name in names),
            "seconds_per_input": answers.seconds / len(inputs),
            "score": float(scoring.score(plan.held_out, answers.predictions)),
        }
    before, after = figures["float"], figures["int8"]
    loss = (before["score"] - after["score"]) * (1 if scoring.goal == "max" else -1)
    if not round(loss, 9) <= plan.tolerance:
        message = (
            f"the 8-bit model loses too much, so nothing was written\n"
            f"On {len(inputs)} held-out examples its {scoring.metric} is {after['score']:.4f}, and "
            f"the float model's {before['score']:.4f}: {loss:.4f} worse, where "
            f"{plan.tolerance:g} is allowed."
        )
        fix = f"{_WITHOUT} To accept the loss, add --int8-tolerance {loss + 5e-4:.3f}."
        raise Stopped(error("int8-worse", message, fix))
    if after["seconds_per_input"] >= before["seconds_per_input"]:
        message = "on this processor the 8-bit model is no faster than the float one, only smaller"
        context.report(note("int8-no-faster", message))
    return {
        "metric": scoring.metric,
        "examples": len(inputs),
        "tolerance": plan.tolerance,
    } | figures


def _record_inputs(
    export: Export, plan: Plan, folder: Path, into: Mapping[str, Path], context: Context
) -> None:
    """Save what these networks are given while the script answers the training examples."""

    def recording(name: str) -> Callable[[Tensors], Tensors]:
        run, _ = load_onnx(str(folder / name), context.job.decisions.threads)

        def record(inputs: Tensors) -> Tensors:
            if name in into:
                file = into[name] / f"{len(list(into[name].iterdir())):04}.npz"
                np.savez(file, **inputs)  # type: ignore[arg-type]
            return run(inputs)

        return record

    networks = {one.name: recording(one.name) for one in export.networks}
    model = plan.script.load(folder, json.loads(json.dumps(export.usage)), networks)
    for example in context.each(plan.training, "examples", "measuring the ranges of values"):
        list(model.predict([plan.scoring.input_of(example)], {}, context.scratch()))
