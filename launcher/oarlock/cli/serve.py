"""Answer over HTTP with a run's model, until Ctrl-C.

Only this machine can ask, unless --host says otherwise. That needs a token in OARLOCK_TOKEN.
"""

import json
import os
import re
import socket
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from contextlib import suppress
from functools import partial

from oarlock import launch
from oarlock.common import locations, quoting
from oarlock.protocol.config import Recipe
from oarlock.protocol.errors import UsageError
from oarlock.protocol.findings import error
from oarlock.reports.terminal.progress import Display
from oarlock.runs import consent, example
from oarlock.serving.remote import NO_PATHS
from oarlock.serving.server import exports
from oarlock.serving.server.access import TOKEN, Access, is_loopback
from oarlock.serving.server.limits import Limits, usual_characters
from oarlock.serving.server.workers import ServedModel
from oarlock.tracking import server

from . import options
from .reply import Reply

_USUAL_PORT = 8000
_EVERY_ADDRESS = {"0.0.0.0": "127.0.0.1", "::": "::1"}


def configure(parser: ArgumentParser) -> None:
    options.add_run(parser)
    add = parser.add_argument
    add("--port", type=int, help=f"{_USUAL_PORT} or any free one by default")
    add("--host", default=server.HOST, help=f"{server.HOST} by default; 0.0.0.0 is every address")
    add("--onnx", action="store_true", help="serve the run's export, without Paddle")
    add("--int8", action="store_true", help="serve the 8-bit model of the run's export")
    add("--export", type=locations.user_path, metavar="FOLDER", help="serve the export in it")
    limit = partial(add, type=_positive, metavar="N")
    limit("--max-body-mb", default=Limits.body_mb, help="of a request; %(default)s by default")
    limit("--max-characters", help="in a request; the default depends on the recipe")
    limit("--max-queue", default=Limits.queue, help="waiting requests; %(default)s by default")
    options.add_consent(parser)


def run(arguments: Namespace, display: Display) -> Reply:
    from oarlock.serving.server import running  # imports FastAPI
    from oarlock.serving.server.app import App

    host = _address(arguments.host)
    access = _access(host)
    ask = consent.once(arguments.ask)
    loaded = launch.load(arguments.run, ask=ask, observer=display)
    recipe, export = loaded.config.recipe, None
    if arguments.onnx or arguments.int8 or arguments.export:
        export = exports.find(loaded, arguments.export, ask, int8=arguments.int8)
    characters = arguments.max_characters or usual_characters(recipe)
    limits = Limits(arguments.max_body_mb, characters, arguments.max_queue)
    port = server.choose_port(arguments.port, _USUAL_PORT, host)
    shown = _EVERY_ADDRESS.get(host, host)
    page = f"http://[{shown}]:{port}/" if ":" in shown else f"http://{shown}:{port}/"
    url = f"{page}invocations"

    def announce() -> None:
        display.say(f"The model answers at {url} until you press Ctrl-C. For example:")
        display.say(_curl(url, recipe, example.as_argument(loaded.run), access))
        display.say(f"To try it in a browser, open {page}")

    display.conclude()
    display.say("Loading the model.")
    with suppress(KeyboardInterrupt):
        running.serve(App(ServedModel.of(loaded, export), access, limits), host, port, announce)
    return Reply.ok([], url=url)


def _positive(text: str) -> int:
    if not (text.isdecimal() and int(text)):
        raise ArgumentTypeError(f'"{text}" is not a whole number above 0')
    return int(text)


def _address(host: str) -> str:
    """The address to listen on. A name that has both kinds means its IPv4 address."""
    try:
        family, *_, address = min(socket.getaddrinfo(host.strip("[]"), 0, type=socket.SOCK_STREAM))
        with socket.socket(family) as probe:
            probe.bind(address)
    except (OSError, UnicodeError):
        message = f'--host "{host}" is not an address of this machine'
        fix = "Give an address without a port. 0.0.0.0 means all of them."
        raise UsageError(error("usage", message, fix)) from None
    return str(address[0])


def _access(host: str) -> Access:
    token = os.environ.pop(TOKEN, "").strip()  # the recipe's code need not see it
    make = 'python -c "import secrets; print(secrets.token_urlsafe())"'
    fix = f"Set the variable {TOKEN} to a secret that callers will send. This makes one: {make}"
    if not re.fullmatch("[!-~]*", token):
        message = f"{TOKEN} has a space or a character outside ASCII, which clients cannot send"
        raise UsageError(error("no-token", message, fix))
    if not (token or is_loopback(host)):
        message = f"other machines can reach {host}, so the server needs a token"
        raise UsageError(error("no-token", message, fix))
    return Access(token, is_reachable=bool(os.environ.get(NO_PATHS)) or not is_loopback(host))


def _curl(url: str, recipe: Recipe, given: str, access: Access) -> str:
    if recipe.predict_files:
        words = ["-F", f"file=@{given}"]
    else:
        body = json.dumps({"inputs": [given]}, ensure_ascii=False)
        words = ["-H", "Content-Type: application/json", "-d", body]
    token = ["-H", "Authorization: Bearer YOUR_TOKEN"] if access.token else []
    return quoting.join(["curl", url, *token, *words])
