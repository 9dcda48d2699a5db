"""Use a run's model on new inputs, in the run's own environment."""

import json
from argparse import ArgumentParser, Namespace
from functools import partial
from pathlib import Path
from typing import Any

from oarlock import launch, locations
from oarlock.protocol.errors import UsageError
from oarlock.protocol.findings import error
from oarlock.terminal import text
from oarlock.terminal.progress import Display

from . import options
from .reply import Reply


def configure(parser: ArgumentParser) -> None:
    options.add_run(parser)
    parser.add_argument("inputs", nargs="*", metavar="INPUT", help="one argument for each input")
    parser.add_argument(
        "--output",
        type=locations.user_path,
        default=Path.cwd(),
        metavar="FOLDER",
        help="where files go; the current folder by default",
    )
    parser.add_argument(
        "--set",
        action="append",
        default=[],
        dest="settings",
        metavar="NAME=VALUE",
        help="an option of the run's recipe, such as voice=NAME",
    )
    options.add_consent(parser)


def run(arguments: Namespace, display: Display) -> Reply:
    inputs = [*arguments.inputs, *arguments.trailing]
    if not inputs:
        raise UsageError(error("usage", "no input was given", 'Write: oarlock predict RUN "INPUT"'))
    ask = partial(options.ask, arguments, display)
    settings = dict(map(_name_and_value, arguments.settings))
    result = launch.predict(
        arguments.run, inputs, arguments.output, options=settings, ask=ask, observer=display
    )
    rows = [(_answer(prediction), prediction["input"]) for prediction in result.predictions]
    return Reply.of_result(result, text.table(rows, has_header=False))


def _name_and_value(setting: str) -> tuple[str, str]:
    name, _, value = setting.partition("=")
    if not value:
        raise UsageError(error("usage", f"--set {setting} has no value", "Write --set NAME=VALUE."))
    return name, value


def _answer(prediction: dict[str, Any]) -> str:
    if "error" in prediction:
        return "(failed)"
    values = (value for key, value in prediction.items() if key != "input")
    return "  ".join(
        text.short_path(value) if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
        for value in values
    )
