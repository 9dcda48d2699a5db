"""Serve MLflow's pages for the runs, to this machine only, until Ctrl-C."""

from argparse import ArgumentParser, Namespace
from contextlib import suppress

from oarlock.protocol import system
from oarlock.protocol.errors import OarlockError
from oarlock.protocol.findings import error
from oarlock.reports.terminal import text
from oarlock.reports.terminal.progress import Display
from oarlock.runs import lookup
from oarlock.tracking import pages, server, store, syncing

from .reply import Reply


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("--port", type=int, help=f"{server.USUAL_PORT} or any free one by default")


def run(arguments: Namespace, display: Display) -> Reply:
    for one in lookup.all_runs():
        syncing.settle(one)
    target = store.current()
    if target.is_server:
        runs_url = target.label.rstrip("/") + pages.of_runs(target)
        line = text.plain(f"Your runs go to a server with pages of its own: {runs_url}")
        return Reply.ok([line], url=target.label, runs_url=runs_url)
    port = server.choose_port(arguments.port)
    url = f"http://{server.HOST}:{port}"
    display.say("Starting MLflow.")
    page = pages.of_runs(target)
    with suppress(KeyboardInterrupt), server.serving(target, port) as process:
        display.say(f"Your runs are at {url}{page} until you press Ctrl-C.")
        system.interruptibly(process.wait)
        fix = "ui.log in OARLOCK_HOME says why."
        raise OarlockError(error("ui-failed", "MLflow's server has stopped", fix))
    return Reply.ok([], url=url, runs_url=url + page)
