"""Write a run's model with a predict.py that needs no Oarlock, and verify it."""

from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from rich.text import Text

from oarlock import launch
from oarlock.common import locations
from oarlock.protocol.layout import DESCRIPTION, FORMATS, REQUIREMENTS, SCRIPT
from oarlock.reports.terminal import text
from oarlock.reports.terminal.progress import Display
from oarlock.runs.result import Result

from . import options
from .reply import Reply


def configure(parser: ArgumentParser) -> None:
    options.add_run(parser)
    parser.add_argument(
        "--output",
        type=locations.user_path,
        metavar="FOLDER",
        help="a new or empty folder; by default export/ in the run's",
    )
    parser.add_argument(
        "--format",
        action="append",
        choices=FORMATS,
        default=[],
        dest="formats",
        help="only this one, or fail; may be repeated. By default, each that is possible",
    )
    parser.add_argument(
        "--int8",
        action="store_true",
        help="also write an 8-bit model, if it scores about as well on the held-out data",
    )
    parser.add_argument(
        "--int8-tolerance",
        type=float,
        metavar="NUMBER",
        help="by how much its score may be worse; by default 0.01 of F1 or accuracy",
    )
    options.add_consent(parser)


def run(arguments: Namespace, display: Display) -> Reply:
    result = launch.export(
        arguments.run,
        arguments.output,
        formats=arguments.formats,
        int8=arguments.int8,
        int8_tolerance=arguments.int8_tolerance,
        ask=arguments.ask,
        observer=display,
    )
    return Reply.of_result(result, _summary(result))


def _summary(result: Result) -> Iterator[Text]:
    if not result.output:
        return
    yield from text.table([("file", "size", "cases", "difference", "allowed"), *_checked(result)])
    if result.int8:
        yield text.plain("")
        yield from _compared(result.int8)
    yield text.plain(f"\nVerified, and written to {text.short_path(result.output)}", "bold")
    if result.script:
        yield text.plain("To use it, go to that folder and run:")
        yield text.plain(f"  pip install -r {REQUIREMENTS}")
        yield text.plain(f"  python {SCRIPT} INPUT{' --int8' * bool(result.int8)}")
    else:
        yield text.plain(f"Its {DESCRIPTION} describes the inputs and the outputs.")


def _checked(result: Result) -> Iterator[tuple[str, ...]]:
    for one in result.exports:
        name, size = Path(one["files"][0]).name, _megabytes(one["bytes"])
        shares = f"{one['relative_difference']:.1e}", f"{one['tolerance']:.1e}"
        yield name, size, f"{one['cases']}, {one['inputs']}", *shares
    if script := result.script:
        limits = f"{script['difference']:.1e}", f"{script['tolerance']:.1e}"
        yield SCRIPT, "", f"{len(script['cases'])}, raw", *limits


def _compared(int8: dict[str, Any]) -> Iterator[Text]:
    rows = [
        (
            kind,
            _megabytes(int8[kind]["bytes"]),
            f"{int8[kind]['seconds_per_input'] * 1000:.1f} ms",
            f"{int8[kind]['score']:.4f}",
        )
        for kind in ("float", "int8")
    ]
    yield from text.table([("model", "size", "an input, one core", int8["metric"]), *rows])
    yield text.plain(
        f"Scored on {int8['examples']} held-out examples. "
        f"The 8-bit model's {int8['metric']} may be {int8['tolerance']:g} worse."
    )


def _megabytes(size: int) -> str:
    return f"{size / 1e6:.1f} MB"
