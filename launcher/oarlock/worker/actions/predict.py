"""Answer the request's inputs, or batch after batch of them while the launcher wants."""

import traceback
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from oarlock.protocol.errors import OarlockError, Refused, UsageError
from oarlock.protocol.findings import error
from oarlock.protocol.job import Request
from oarlock.worker.runtime import paddle_setup, recipe_errors
from oarlock.worker.sdk.context import Context
from oarlock.worker.sdk.task import Task

# Paddle raises these for faults of memory or of the GPU, after which only a new process is safe.
_FATAL = (MemoryError, OSError, SystemError)


def run(task: Task[Any], request: Request) -> None:
    paddle_setup.take_card(task.context)
    if request.keeps_alive:
        _serve(task)
    elif not _answer(task, request.inputs, Path(request.output_dir or ".")):
        raise Refused()


def _serve(task: Task[Any]) -> None:
    context, send = task.context, task.context.channel.send
    while True:
        batch = context.channel.receive("inputs")
        context.options, context.working_dir = batch["options"], Path(batch["working_dir"])
        try:
            _answer(task, batch["inputs"], Path(batch["output_dir"]))
        except _FATAL:
            raise
        except Exception as problem:  # one caller's option or input must not end the worker
            failure = _explained(problem, context)
            faults = [finding.to_json() for finding in failure.findings]
            send({"type": "answered", "exit_status": failure.exit_status, "findings": faults})
        else:
            send({"type": "answered", "exit_status": 0})
        context.findings.clear()


def _explained(problem: Exception, context: Context) -> OarlockError:
    if isinstance(problem, OarlockError):
        return problem
    traceback.print_exception(problem)
    return recipe_errors.explained(problem, context.run)


def _answer(task: Task[Any], inputs: Sequence[str], folder: Path) -> bool:
    """Send a prediction for each input, and return whether none had an error."""
    context, count, are_valid = task.context, 0, True
    for prediction in task.predict(context.run.model, inputs, folder):
        count += 1
        if count <= len(inputs):
            context.channel.emit({"type": "prediction", "value": prediction})
        are_valid &= "error" not in prediction
        context.findings.clear()  # the next input may have the same fault
    if count != len(inputs):
        message = f"the recipe's predict gave {count} result(s) for {len(inputs)} input(s)"
        fix = 'Yield one for each input. That of a bad one has an "error".'
        raise UsageError(error("bad-recipe", message, fix))
    return are_valid
