"""Parse the command line, run one subcommand, and print its reply."""

import argparse
import atexit
import gc
import importlib
import signal
import sys
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from types import FrameType, ModuleType
from typing import Any, NoReturn

from oarlock import __version__
from oarlock.common.spelling import suggestion
from oarlock.protocol import explanations, system
from oarlock.protocol.errors import OarlockError, UsageError
from oarlock.protocol.findings import error
from oarlock.reports.terminal import text
from oarlock.reports.terminal.progress import Display
from oarlock.runs.result import Result

from . import output
from .reply import Reply

COMMANDS = {
    "finetune": "check, prepare, train, evaluate and package",
    "check": "do everything that comes before training",
    "resume": "continue a run that ended early",
    "reproduce": "run a stored run again, and compare",
    "join": "add this machine to a run on several",
    "report": "write or open a run's HTML report",
    "predict": "use the model of a run",
    "evaluate": "score the model of a run on new data",
    "audit": "find the labels in a run's data that may be wrong",
    "export": "write the model in inference formats, and verify them",
    "serve": "answer over HTTP with the model of a run",
    "register": "enter the model of a run in MLflow's registry",
    "recipes": "list the recipes, their bases and their stages",
    "runs": "list the runs",
    "show": "show one run",
    "diff": "compare two runs",
    "sync": "deliver to MLflow what it has not got",
    "ui": "open MLflow's pages on this machine",
    "env": "list, build, lock or enter the environments",
    "doctor": "check this machine against each lock",
    "fetch": "fill a folder for a machine with no network",
    "new": "start a recipe of your own",
    "clean": "show what takes space, and free it",
    "completion": "print a shell's completion script",
}

_OBJECTS_BETWEEN_COLLECTIONS = 100_000


class Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise UsageError(error("usage", message, f"`{self.prog} --help` shows the usage."))

    def print_help(self, file: Any = None) -> None:
        _say(self.format_help())  # argparse ignores a failure to write


def main(argv: Sequence[str] | None = None) -> int:
    words = list(sys.argv[1:] if argv is None else argv)
    _prepare_process()
    display, as_json = Display(text.console(stderr=True)), False
    try:
        words = _with_make_arguments(words, display)
        end = words.index("--") if "--" in words else len(words)
        as_json = "--json" in words[:end]
        reply = _dispatch(
            [word for word in words[:end] if word != "--json"], words[end + 1 :], as_json, display
        )
    except (Exception, KeyboardInterrupt) as problem:
        reply = Reply.of_result(_result_of(problem))
    display.conclude(reply.findings)
    status = reply.exit_status
    try:
        _print(reply, as_json)
    except OarlockError as problem:
        display.conclude(problem.findings)
        status = status or problem.exit_status
    output.flush_messages()
    return status


def _print(reply: Reply, as_json: bool) -> None:
    with suppress(BrokenPipeError), output.writing():  # as under `head`
        if as_json:
            sys.stdout.writelines(reply.json_pieces())
            print()
        else:
            for line in reply.lines:
                text.console().print(line)


def _say(words: str) -> None:
    with suppress(BrokenPipeError), output.writing():
        sys.stdout.write(words)


def _prepare_process() -> None:
    received: list[int] = []

    def interrupt(number: int, frame: FrameType | None) -> None:
        received.append(number)
        # A closing terminal sends SIGHUP twice. Only a person's second Ctrl-C skips the saving.
        if len(received) == 1 or number == signal.SIGINT:
            raise KeyboardInterrupt

    # By default, Python spends seconds searching MLflow's modules for garbage, also as it exits.
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    atexit.register(gc.freeze)
    for number in system.stop_signals():
        signal.signal(number, interrupt)
    output.prepare()


def _with_make_arguments(words: list[str], display: Display) -> list[str]:
    """make hands over its ARGS as one word, so that no shell gets to read them."""
    if not (words and words[-1].startswith(("--args=", "--make="))) or "--" in words:
        return words
    from . import make_variables

    words, warnings = make_variables.expand(words)
    display.conclude(warnings)
    return words


def _dispatch(words: list[str], trailing: list[str], as_json: bool, display: Display) -> Reply:
    if not words or words[0].startswith("-"):
        if _top_parser().parse_known_args(words)[0].version:  # it exits after --help
            _say(f"oarlock {__version__}\n")
            sys.exit(0)
        _top_parser().parse_args(words)
        raise UsageError(error("usage", "no command was given", "`oarlock --help` lists them."))
    name, *rest = words
    if name not in COMMANDS:
        fix = suggestion(name, COMMANDS, "The commands are")
        raise UsageError(error("usage", f'there is no command "{name}"', fix))
    command = module_of(name)
    parser = Parser(f"oarlock {name}", description=command.__doc__, allow_abbrev=False)
    command.configure(parser)
    parser.add_argument("--json", action="store_true", help="print one JSON object")
    arguments = parser.parse_intermixed_args(rest)
    arguments.trailing, arguments.json = trailing, as_json
    arguments.ask = partial(_ask, arguments, display)
    reply: Reply = command.run(arguments, display)
    return reply


def _ask(arguments: argparse.Namespace, display: Display, question: str) -> bool:
    """Whether someone else's code may run. Commands find this in `arguments.ask`."""
    if arguments.yes or not (sys.stdin and sys.stdin.isatty()):
        return bool(arguments.yes)
    display.say(f"{question} [y/N]")
    return sys.stdin.readline().strip().lower() in ("y", "yes")


def module_of(command: str) -> ModuleType:
    """A command with code of its own is a package, and is defined in its `command` module."""
    module = importlib.import_module(f"{__package__}.{command}")
    is_package = hasattr(module, "__path__")
    return importlib.import_module(".command", module.__name__) if is_package else module


def _top_parser() -> Parser:
    parser = Parser(
        "oarlock",
        usage="oarlock COMMAND [--help] [--json] ...",
        description="Fine-tune Paddle models from recipes, in locked environments.",
        epilog="commands:\n" + "\n".join(f"  {name:<12}{does}" for name, does in COMMANDS.items()),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("--version", action="store_true", help="print the version")
    return parser


def _result_of(problem: BaseException) -> Result:
    if isinstance(problem, KeyboardInterrupt):
        return Result()
    if isinstance(problem, OarlockError):
        return Result.of_error(problem)
    return Result.of_error(OarlockError(explanations.of_exception(problem, in_worker=False)))
