"""Build an environment from its lock, once."""

import os
import shutil
import subprocess
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from oarlock.common import locations
from oarlock.common.locking import claim, claim_cache, exclusively
from oarlock.common.observer import Observer
from oarlock.protocol import events, system
from oarlock.protocol.errors import SetupError
from oarlock.protocol.files import file_sha256, json_sha256, write_json, write_text
from oarlock.protocol.findings import Finding, error, warning
from oarlock.protocol.layout import RunLayout

from . import interpreters, locks, toolchain, uv, variables, variants
from .declaration import Declaration, bundled_folders
from .downloads import InstallProgress
from .interpreters import Interpreter
from .variables import isolated_variables

STAGE = "environment"
MARKER = "oarlock-complete.json"
USERS = "oarlock_users"  # a folder that names each lock of a user's own that the build serves

# Below `folder()`: a build's name, Lib/site-packages, and the longest name in the shipped locks.
_LONGEST_INSIDE = 46 + 19 + 134
_IMPORT_ALL = "import importlib, sys; [importlib.import_module(name) for name in sys.argv[1:]]"


@dataclass(frozen=True)
class Environment:
    declaration: Declaration
    variant: str
    interpreter: Interpreter
    lock_sha256: str
    root: Path

    @property
    def python(self) -> Path:
        return system.venv_python(self.root)

    @property
    def marker(self) -> Path:
        """Written last, so that a build that was killed doesn't count."""
        return self.root / MARKER

    @property
    def is_built(self) -> bool:
        return self.marker.is_file() and self.python.exists()

    def variables(self) -> dict[str, str]:
        declared = self.declaration.variables.items()
        own = {name: value.replace("{root}", str(self.root)) for name, value in declared}
        own |= variables.library_variables(self.root, os.environ)
        return isolated_variables(self.root, os.environ) | own

    def beside(self, suffix: str) -> Path:
        return self.root.with_name(self.root.name + suffix)


def folder() -> Path:
    return locations.cache() / "envs"


def if_too_deep() -> list[Finding]:
    """Warn if an environment's files would have longer paths than Windows allows."""
    limit = system.longest_path()
    excess = len(str(folder())) + _LONGEST_INSIDE - limit if limit else 0
    if excess <= 0:
        return []
    message = (
        f"the cache's path is {excess} characters too long\n"
        f"Windows cannot open a package's file if its path has more than {limit} characters."
    )
    fix = r"Name a short folder in OARLOCK_CACHE, such as C:\oarlock, or turn on long paths."
    return [warning("long-path", message, fix, locations.cache())]


def locate(declaration: Declaration, variant: str, interpreter: Interpreter) -> Environment:
    """Where this lock is built for this interpreter, whether or not it has been."""
    lock_sha256 = file_sha256(declaration.lock(variant))
    constraints = file_sha256(declaration.build_constraints) if declaration.build_requires else ""
    python = [interpreter.path, interpreter.version, interpreter.platform]
    key = json_sha256([lock_sha256, constraints, *python])[:12]
    ending = f"-py{interpreter.minor}-{key}"
    root = folder() / f"{declaration.name}-{variant}{ending}"
    if not (root / MARKER).exists():  # one lock under two names is built once
        root = min((one.parent for one in folder().glob(f"*{ending}/{MARKER}")), default=root)
    return Environment(declaration, variant, interpreter, lock_sha256, root)


def built(declaration: Declaration, variant: str) -> Environment | None:
    interpreter = interpreters.installed(declaration.python)
    environment = locate(declaration, variant, interpreter) if interpreter else None
    return environment if environment and environment.is_built else None


def ensure(
    declaration: Declaration, variant: str, observer: Observer, *, prefer_python: str | None = None
) -> Environment:
    """The built environment. One that is complete is returned without calling uv.

    `oarlock clean` leaves it alone for as long as this process lives.
    `prefer_python`, such as 3.11, counts if it is installed and the declaration allows it.
    """
    started = time.monotonic()
    locks.verify(declaration, variant)
    variants.require_platform(variants.Variant(declaration, variant))
    observer(events.stage_begun(STAGE))
    interpreter = interpreters.installed(declaration.python, prefer=prefer_python)
    if interpreter is None:
        toolchain.verify(declaration, None)
        observer(events.progress(f"downloading Python {declaration.python}"))
        interpreter = interpreters.download(declaration.python, locations.cache())
    environment = locate(declaration, variant, interpreter)
    claim_cache()
    claim(environment.root)
    status = "cached"
    if not environment.is_built:
        toolchain.verify(declaration, interpreter)
        with exclusively(environment.beside(".lock"), observer, "waiting for another launch"):
            if not environment.is_built:
                _build(environment, observer)
                status = "ran"
    _record_user(environment)
    detail = f"{declaration.name} ({variant}), Python {interpreter.version}"
    observer(events.stage_ended(STAGE, status, started, detail))
    return environment


def _record_user(environment: Environment) -> None:
    """Record where a user's lock is, so that `oarlock clean` can tell outdated builds."""
    declared = environment.declaration
    lock = str(declared.lock(environment.variant).absolute())
    record = environment.root / USERS / json_sha256(lock)[:12]
    is_a_run_s = RunLayout(declared.folder.parent).job.exists()
    if not (is_a_run_s or declared.folder in bundled_folders() or record.exists()):
        with suppress(OSError):  # a cache that is shared, and cannot be written
            write_text(record, lock)


def _build(environment: Environment, observer: Observer) -> None:
    declaration, root, log = environment.declaration, environment.root, environment.beside(".log")
    if root.exists():
        shutil.rmtree(root)
    log.unlink(missing_ok=True)
    observer(events.progress("installing the locked packages"))
    python = environment.interpreter.path
    uv.run(["venv", "--no-project", "--python", python, root], root.parent, log=log)
    # uv splits some paths at spaces, so it gets plain names in the environment's own folder.
    shutil.copy(declaration.lock(environment.variant), root / "requirements.txt")
    install = ["pip", "sync", "requirements.txt", "--require-hashes", "--python", str(root)]
    if declaration.build_requires:
        shutil.copy(declaration.build_constraints, root / "build-constraints.txt")
        install += ["--build-constraints", "build-constraints.txt", "--require-build-hashes"]
    if not locations.offline():
        install += locks.index_options(declaration, environment.variant)
    uv.run(install, root, log=log, on_line=InstallProgress(observer))
    variables.link_libraries(root)
    observer(events.progress("trying its imports"))
    _prove(environment, log)
    write_json(environment.marker, {"version": 1, "lock_sha256": environment.lock_sha256})


def _prove(environment: Environment, log: Path) -> None:
    """Import what the declaration lists. This also writes the bytecode that runs will need."""
    with system.start_child(
        [environment.python, "-I", "-Xutf8", "-c", _IMPORT_ALL, *environment.declaration.imports],
        cwd=environment.root,
        env=environment.variables(),
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        encoding="utf-8",
        errors="replace",
    ) as child:
        try:
            output, errors = system.interruptibly(child.communicate)
        finally:
            system.kill_with_children(child)
    with log.open("a", encoding="utf-8") as stream:
        stream.write(output + errors)
    if child.returncode:
        last = (errors.strip().splitlines() or [f"exit status {child.returncode}"])[-1]
        message = f"the environment was installed, but its packages do not import\n{last}"
        fix = "If a system library is named, install it. The log has the whole output."
        raise SetupError(error("import-failed", message, fix, log), *if_too_deep())
