"""Export the model of the run that is the request's one input. Its options say what is wanted."""

from functools import partial
from pathlib import Path
from typing import Any

from oarlock.protocol.errors import UsageError
from oarlock.protocol.findings import error
from oarlock.protocol.job import Request
from oarlock.protocol.layout import FORMATS, RunLayout
from oarlock.worker.sdk.task import Task
from oarlock.worker.stages.pipeline import run_stage

from ..exporting.probes import can_export


def run(task: Task[Any], request: Request) -> None:
    context = task.context
    if not can_export(task):
        message = f"the recipe {context.config.recipe.name} had no `export` when this run was made"
        fix = "Give its task `export` and `probe`, as docs/exports.md shows, and train again."
        raise UsageError(error("no-export", message, fix))
    from ..exporting.exporter import Exporter, Wanted  # imports Paddle

    assert request.output_dir is not None
    source, options = RunLayout(Path(request.inputs[0])), request.options
    tolerance = float(options["int8_tolerance"]) if "int8_tolerance" in options else None
    wanted = Wanted(options["run_id"], options["formats"].split(), "int8" in options, tolerance)
    exporter = Exporter(task, Path(request.output_dir), wanted)
    run_stage(context, "load", partial(exporter.load, source, request.weights_sha256))
    run_stage(context, "trace", exporter.trace)
    for kind in (one for one in FORMATS if one in (wanted.formats or FORMATS)):
        run_stage(context, kind, getattr(exporter, kind))
    exporter.write()
    if exporter.can_have_script():
        run_stage(context, "script", exporter.script)
    if wanted.int8:
        run_stage(context, "int8", exporter.int8)
    exporter.finish()
