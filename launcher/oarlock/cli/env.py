"""List the environments, build one, lock one again, or work inside one.

`oarlock env shell NAME -- COMMAND` runs one command instead of a shell.
"""

import shutil
import signal
import subprocess
from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import Any

from oarlock.common import locations, quoting
from oarlock.config import recipes
from oarlock.protocol import system
from oarlock.protocol.errors import SetupError, UsageError
from oarlock.protocol.events import Event
from oarlock.protocol.findings import error
from oarlock.provisioning import compute
from oarlock.provisioning.devices.driver import dotted
from oarlock.provisioning.environments import builds, declaration, derivation, locks, variants
from oarlock.provisioning.environments.declaration import DEFAULT_VARIANT, Declaration
from oarlock.provisioning.environments.variants import Variant
from oarlock.reports.terminal import text
from oarlock.reports.terminal.progress import Display

from .reply import Reply


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("action", choices=list(_ACTIONS))
    add_name(parser)
    parser.add_argument("--variant", help=f"{DEFAULT_VARIANT} by default; lock takes all")
    parser.add_argument("--upgrade", action="store_true", help="lock the newest versions that fit")
    deriving = parser.add_argument_group("lock a variant of your own, for a newer card")
    deriving.add_argument("--index", metavar="URL", help="Paddle's index for one CUDA version")
    deriving.add_argument(
        "--paddle", metavar="VERSION", help=f"that of {derivation.SOURCE_VARIANT} by default"
    )
    deriving.add_argument(
        "--output", type=locations.user_path, metavar="FOLDER", help="in OARLOCK_HOME by default"
    )


def add_name(parser: ArgumentParser) -> None:
    parser.add_argument(
        "name",
        nargs="?",
        metavar="ENVIRONMENT",
        help="its name, a recipe or a folder; all that ship by default",
    )


def run(arguments: Namespace, display: Display) -> Reply:
    derives = arguments.action == "lock" and arguments.index is not None
    if not derives and (arguments.index or arguments.paddle or arguments.output):
        message = "--index, --paddle and --output are for deriving a variant"
        raise UsageError(error("usage", message, "Write: oarlock env lock NAME --index URL"))
    return _ACTIONS[arguments.action](named(arguments.name), arguments, display)


def named(name: str | None) -> list[Declaration]:
    if name is None:
        return [declaration.load(folder) for folder in declaration.bundled_folders()]
    name = name.removeprefix("recipe=")
    path = locations.user_path(name)
    is_shipped = name in (folder.name for folder in declaration.bundled_folders())
    is_own = (path / recipes.FILE).is_file() or path.name == recipes.FILE
    if name in recipes.available() or is_own or (name in recipes.nearby() and not is_shipped):
        return [recipes.find(name).environment()]
    return [declaration.find(name, Path.cwd())]


def _one_variant(declared: Declaration, name: str | None) -> Variant:
    found = variants.named(declared, name) if name else variants.declared_in(declared)
    return min(found, key=lambda one: one.name != DEFAULT_VARIANT)


def _list(chosen: list[Declaration], arguments: Namespace, display: Display) -> Reply:
    entries = [_state(variant) for one in chosen for variant in variants.all_of(one)]
    columns = ("name", "variant", "cuda", "python", "state", "path")
    rows = [columns, *([entry.get(column, "") for column in columns] for entry in entries)]
    return Reply.ok(text.table(rows), environments=entries)


def _state(variant: Variant) -> dict[str, Any]:
    declared = variant.declaration
    entry = {"name": declared.name, "variant": variant.name, "python": declared.python}
    if variant.needs.cuda:
        entry["cuda"] = dotted(variant.needs.cuda)
    try:
        locks.verify(declared, variant.name)
    except SetupError:
        return {**entry, "state": "stale lock"}
    environment = builds.built(declared, variant.name)
    if environment is None:
        return {**entry, "state": "not built"}
    version = environment.interpreter.version
    return {**entry, "python": version, "state": "built", "path": str(environment.root)}


def _build(chosen: list[Declaration], arguments: Namespace, display: Display) -> Reply:
    entries, statuses = [], list[str]()

    def follow(event: Event) -> None:
        if event["type"] == "stage":
            statuses.append(event["status"])
        display(event)

    for variant in [_one_variant(declared, arguments.variant) for declared in chosen]:
        display.conclude(compute.if_unfit(variant))
        builds.ensure(variant.declaration, variant.name, follow)
        entries.append({**_state(variant), "status": statuses[-1]})
    return Reply.ok([text.plain(entry["path"]) for entry in entries], environments=entries)


def _lock(chosen: list[Declaration], arguments: Namespace, display: Display) -> Reply:
    if arguments.index is not None:
        return _derive(chosen, arguments, display)
    written = []
    for declared in chosen:
        name = arguments.variant
        for variant in variants.named(declared, name) if name else variants.declared_in(declared):
            display.say(f"Locking {variant}.")
            locks.write(variant.declaration, variant.name, upgrade=arguments.upgrade)
            written.append(str(variant.declaration.lock(variant.name)))
    return Reply.ok([text.plain(text.short_path(file)) for file in written], locks=written)


def _derive(chosen: list[Declaration], arguments: Namespace, display: Display) -> Reply:
    if arguments.output and len(chosen) != 1:
        fix = f"Add one of: {', '.join(one.name for one in chosen)}."
        raise UsageError(error("usage", "--output needs the name of an environment", fix))
    written, findings = [], []
    for declared in chosen:
        display.say(f"Deriving a variant of {declared.name}. This may download Paddle's wheel.")
        variant = derivation.derive(
            declared,
            arguments.index,
            name=arguments.variant,
            paddle=arguments.paddle,
            folder=arguments.output,
            upgrade=arguments.upgrade,
        )
        written.append(str(variant.declaration.lock(variant.name)))
        findings += compute.if_unfit(variant)
    setting = str(arguments.output or variant.name)
    lines = [
        *map(text.short_path, written),
        f"Use it with {quoting.quote(f'compute.variant={setting}')}",
    ]
    content = {"status": "ok", "locks": written, "variant": setting}
    told = {"findings": [one.to_json() for one in findings]}
    return Reply(content | told, list(map(text.plain, lines)), findings)


def _shell(chosen: list[Declaration], arguments: Namespace, display: Display) -> Reply:
    if len(chosen) != 1:
        fix = f"Add one of: {', '.join(one.name for one in chosen)}."
        raise UsageError(error("usage", "env shell needs the name of an environment", fix))
    variant = _one_variant(chosen[0], arguments.variant)
    environment = builds.ensure(variant.declaration, variant.name, display)
    if not arguments.trailing:
        display.say("Runs share this environment, so install nothing here. Type exit to leave.")
    program, *words = arguments.trailing or [system.user_shell()]
    variables = environment.variables()
    # Windows would look beside the launcher's own Python first, and ignore the child's PATH.
    program = shutil.which(program, path=variables["PATH"]) or program
    signal.signal(signal.SIGINT, lambda *_: None)  # Ctrl-C is for what runs inside
    try:
        status = subprocess.call([program, *words], env=variables)
    except FileNotFoundError:
        message = f"there is no program {program} in the environment or on PATH"
        raise UsageError(error("usage", message, "Check its name.")) from None
    status = status if status >= 0 else 128 - status
    return Reply({"status": "failed" if status else "ok"}, [], exit_status=status)


_ACTIONS = {"list": _list, "build": _build, "lock": _lock, "shell": _shell}
