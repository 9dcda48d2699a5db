"""Answer over HTTP with a run's model, to this machine only, until Ctrl-C.

This is `mlflow models serve` on the run's pyfunc model.
"""

import json
import os
import sys
from argparse import ArgumentParser, Namespace
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from oarlock import launch
from oarlock.common import locations, quoting
from oarlock.protocol import system
from oarlock.protocol.errors import OarlockError
from oarlock.protocol.findings import error
from oarlock.reports.terminal.progress import Display
from oarlock.tracking import pyfunc, server, store

from . import options
from .reply import Reply

_USUAL_PORT = 8000


def configure(parser: ArgumentParser) -> None:
    options.add_run(parser)
    parser.add_argument("--port", type=int, help=f"{_USUAL_PORT} or any free one by default")
    options.add_consent(parser)


def run(arguments: Namespace, display: Display) -> Reply:
    loaded = launch.load(arguments.run, ask=arguments.ask, observer=display)
    port = server.choose_port(arguments.port, _USUAL_PORT)
    url, log = (
        f"http://{server.HOST}:{port}/invocations",
        locations.cache() / f"logs/serve-{port}.log",
    )
    failure = error("serve-failed", "the model's server did not start", "The log says why.", log)
    display.conclude()
    display.say("Loading the model.")
    os.environ.update(store.OFFLINE)
    with suppress(KeyboardInterrupt), TemporaryDirectory(prefix="oarlock-") as scratch:
        folder = Path(scratch, "model")
        pyfunc.assemble(loaded.run, folder, run_id=loaded.run.run_id)
        words = ["models", "serve", "--model-uri", str(folder), "--env-manager", "local"]
        # MLflow looks for uvicorn on PATH. A killed server leaves its files in TMPDIR.
        path = os.pathsep.join([str(Path(sys.executable).parent), os.environ.get("PATH", "")])
        with server.running(words, port, {"PATH": path, "TMPDIR": scratch}, failure) as process:
            display.say(f"The model answers at {url} until you press Ctrl-C. For example:")
            recipe = loaded.config.recipe
            display.say(_example(url, recipe.predict_example or recipe.example_input))
            system.interruptibly(process.wait)
            raise OarlockError(replace(failure, message="the model's server has stopped"))
    return Reply.ok([], url=url)


def _example(url: str, text: str) -> str:
    body = json.dumps({"inputs": [text]}, ensure_ascii=False)
    return quoting.join(["curl", url, "-H", "Content-Type: application/json", "-d", body])
