"""Fill a folder from which a machine with no network installs Oarlock, builds and trains.

Give the overrides that the run will have. Fetching into the same folder again adds to it.
"""

import shlex
from argparse import ArgumentParser, Namespace
from collections.abc import Callable

from oarlock.cli import options
from oarlock.cli.reply import Reply
from oarlock.common import locations, quoting
from oarlock.common.redaction import without_credentials
from oarlock.config.composition import compose_config
from oarlock.protocol import system
from oarlock.reports.terminal import text
from oarlock.reports.terminal.progress import Display

from . import filling, launcher_wheel

_FOLDER = "oarlock_offline"


def configure(parser: ArgumentParser) -> None:
    options.add_config(parser)
    options.add_config_file(parser)
    parser.add_argument("--output", metavar="FOLDER", help=f"./{_FOLDER} by default")
    parser.add_argument("--python", metavar="3.N", help="the other machine's, if it differs")
    parser.add_argument("--platform", help="likewise, such as x86_64-manylinux_2_31")
    parser.add_argument("--extras", default="", metavar="NAMES", help="such as optuna,slurm")
    parser.add_argument("--with-python", action="store_true", help="also carry Python itself")
    parser.add_argument(
        "--no-launcher", action="store_true", help="the other machine has Oarlock already"
    )


def run(arguments: Namespace, display: Display) -> Reply:
    given = options.settings(arguments, display)
    composed = compose_config(given, arguments.config_dir)
    folder = locations.user_path(arguments.output or composed.config.output or _FOLDER)
    filled = filling.fill(
        composed,
        folder,
        python=arguments.python,
        platform=arguments.platform,
        extras=arguments.extras.replace(",", " ").split(),
        with_launcher=not arguments.no_launcher,
        with_python=arguments.with_python,
        observer=display,
    )
    size = sum(file.stat().st_size for file in folder.rglob("*") if file.is_file())
    content = {
        "status": "ok",
        "folder": str(folder),
        "bytes": size,
        "python": filled.contents.python,
        "variant": filled.variant.name,
        "bases": filled.bases,
        "findings": [finding.to_json() for finding in filled.findings],
    }
    platform = filled.contents.platform
    is_for_windows = "windows" in platform if platform else system.IS_WINDOWS
    quote: Callable[[str], str] = quoting.quote_for_cmd if is_for_windows else shlex.quote
    start = f"{locations.OFFLINE}={quote(folder.name)} oarlock"
    if is_for_windows:
        start = f'set "{locations.OFFLINE}={folder.name}" && oarlock'
    elif (folder / launcher_wheel.SCRIPT).is_file():
        start = f"sh {quote(f'{folder.name}/{launcher_wheel.SCRIPT}')}"
    words = [
        one for one in composed.overrides if not one.startswith(("output=", "compute.variant="))
    ]
    words += [f"compute.variant={filled.variant.name}"] if composed.config.compute.variant else []
    words += ["--config-dir", str(arguments.config_dir)] if arguments.config_dir else []
    lines = [
        text.plain(f"{text.short_path(str(folder))} holds {size / 1e9:.2f} GB.", "bold green"),
        text.plain("Copy it to the other machine, and run there:"),
        text.plain(f"  {start} finetune {without_credentials(' '.join(map(quote, words)))}"),
    ]
    return Reply(content, lines, filled.findings)
