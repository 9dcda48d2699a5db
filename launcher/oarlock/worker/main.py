"""The worker's process: one request in on standard input, events out on standard output."""

import faulthandler
import importlib
import json
import os
import sys
import traceback
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, BinaryIO, NoReturn

from oarlock.protocol import system
from oarlock.protocol.errors import INTERRUPTED_EXIT, OarlockError, UsageError
from oarlock.protocol.files import read_json
from oarlock.protocol.findings import Finding, error
from oarlock.protocol.job import Job, Request
from oarlock.protocol.layout import SIGNAL_FOLDER, RunLayout
from oarlock.protocol.records import from_json

from . import upstream
from .runtime import interruption, paddle_setup, recipe_errors, signal_files
from .sdk.context import Context
from .sdk.task import Task
from .stages.pipeline import Pipeline


def main() -> NoReturn:
    upstream.keep_signals(_install_handlers)
    paddle_setup.prepare()
    stream = _take_standard_output()
    request = from_json(Request, json.loads(sys.stdin.readline()))
    job = from_json(Job, read_json(RunLayout(Path(request.run_dir)).job))
    paddle_setup.set_flags(job.decisions, request.rank % job.config.ranks.per_node)
    if folder := os.environ.pop(SIGNAL_FOLDER, None):
        signal_files.watch(Path(folder))
    context = Context(job, request, stream)
    status, exit_status, findings = _outcome(context, request)
    for finding in findings:
        with suppress(OSError):  # on a full disk, the launcher still hears of it
            if status == "stopped":
                context.guarded(finding, context.step + 1)
            else:
                context.report(finding)
    with suppress(OSError):
        context.channel.emit({"type": "ended", "status": status, "exit_status": exit_status})
        sys.stdout.flush()
        sys.stderr.flush()
    os._exit(exit_status)  # a library's leftover thread must not keep a finished run alive


def _install_handlers() -> None:
    faulthandler.disable()  # enabling it twice would do nothing
    faulthandler.enable()
    system.dump_stacks_on_request()
    interruption.install()


def _take_standard_output() -> BinaryIO:
    """Keep standard output for events, and send whatever libraries print there to the log."""
    stream = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    return stream


def _outcome(context: Context, request: Request) -> tuple[str, int, Sequence[Finding]]:
    try:
        task = _load_task(context)
        if request.action == "stages":
            Pipeline(task, request).run()
        else:
            importlib.import_module(f".actions.{request.action}", __package__).run(task, request)
    except OarlockError as problem:
        return problem.status, problem.exit_status, problem.findings
    except KeyboardInterrupt:
        return "interrupted", INTERRUPTED_EXIT, []
    except Exception as problem:
        with suppress(OSError):
            traceback.print_exc()
        failure = recipe_errors.explained(problem, context.run, context.stage)
        return failure.status, failure.exit_status, failure.findings
    return "ok", 0, []


def _load_task(context: Context) -> Task[Any]:
    recipe = context.config.recipe
    module, _, name = recipe.task.partition(":")
    kind = getattr(importlib.import_module(f"recipe.{module}"), name, None)
    if not (isinstance(kind, type) and issubclass(kind, Task)):
        message = f"{module}.py of the recipe {recipe.name} has no Task class named {name}"
        raise UsageError(error("bad-recipe", message, "Correct recipe.task in recipe.yaml."))
    recipe_errors.require_complete(kind, context.run)
    task: Task[Any] = kind(context)
    return task
