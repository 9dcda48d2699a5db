"""Print the script by which a shell completes commands, flags, overrides, recipes and runs.

For bash, put this in ~/.bashrc: eval "$(oarlock completion bash)"
"""

import importlib
import sys
from argparse import ArgumentParser, Namespace
from pathlib import Path

from rich.text import Text

from oarlock.completion import grammar, shells
from oarlock.terminal.progress import Display

from .main import COMMANDS
from .reply import Reply


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("shell", choices=shells.SHELLS)


def run(arguments: Namespace, display: Display) -> Reply:
    if not arguments.trailing:
        program = Path(sys.argv[0]).absolute()
        script = shells.script(
            arguments.shell, str(program) if program.stem == "oarlock" else "oarlock"
        )
        return Reply.ok([Text(script.rstrip())], script=script)
    # The script is asking. rich would turn the tabs of its answers into spaces.
    known = grammar.load(COMMANDS, parser_of)
    for answer in shells.answers(arguments.shell, known, *arguments.trailing[:2]):
        print(answer)
    return Reply.ok([])


def parser_of(name: str) -> ArgumentParser:
    parser = ArgumentParser()
    importlib.import_module(f"{__package__}.{name}").configure(parser)
    parser.add_argument("--json", action="store_true", help="print one JSON object")
    return parser
