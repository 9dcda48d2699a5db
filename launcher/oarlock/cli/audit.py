"""Rank the records of a run's data by how likely their label is wrong. No file of yours changes."""

from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from pathlib import Path

from rich.text import Text

from oarlock import launch
from oarlock.common import quoting
from oarlock.config import overrides
from oarlock.protocol.suspects import FILE
from oarlock.reports import suspects
from oarlock.reports.terminal import summary, text
from oarlock.reports.terminal.progress import Display
from oarlock.runs.result import Result

from . import options
from .reply import Reply

_LISTED, _LEAST_SCORE = 10, 0.01


def configure(parser: ArgumentParser) -> None:
    options.add_run(parser)
    parser.add_argument(
        "overrides",
        nargs="*",
        metavar="KEY=VALUE",
        help="data.path=PATH if the data has moved, or model.base=NAME for another judge",
    )
    options.add_consent(parser)


def run(arguments: Namespace, display: Display) -> Reply:
    given = overrides.parse([*arguments.overrides, *arguments.trailing])
    result = launch.audit(arguments.run, given, ask=arguments.ask, observer=display)
    return Reply.of_result(result, _lines(result))


def _lines(result: Result) -> Iterator[Text]:
    if not (result.suspects and result.run_dir and result.samples_dir):
        return
    yield Text()
    listed = [one for one in result.suspects[:_LISTED] if one["score"] >= _LEAST_SCORE]
    said = suspects.headline(result.suspects, "records")
    yield text.plain(f"{said}.{' Check these first:' * bool(listed)}", "bold")
    for one in listed:
        yield text.plain(f"  {one['score']:.2f}  {suspects.place(one, text.short_path)}")
        yield text.plain(f"        {suspects.advice(one)}")
    yield Text()
    places = {"page": result.report, "whole list": str(Path(result.samples_dir, FILE))}
    rows = [("", name, text.short_path(path)) for name, path in places.items() if path]
    yield from text.table(rows, has_header=False)
    yield summary.next_command("report", quoting.quote(text.short_path(result.run_dir)), "--open")
