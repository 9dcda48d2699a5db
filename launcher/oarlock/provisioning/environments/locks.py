"""Write locks, and refuse one that no longer matches its declaration."""

import re
import shutil
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name

from oarlock.common import locations, quoting
from oarlock.protocol.errors import SetupError, UsageError
from oarlock.protocol.files import write_text
from oarlock.protocol.findings import error

from . import interpreters, uv
from .declaration import DEFAULT_VARIANT, Declaration

_INPUTS = re.compile(r"^# inputs-sha256: (\w+)", re.MULTILINE)
_PIN = re.compile(r"^([A-Za-z0-9][\w.-]*)==([^\s;\\]+)", re.MULTILINE)
_HASH = re.compile(r"--hash=sha256:(\w+)")
_NEWEST_MINOR = 40


def verify(declaration: Declaration, variant: str) -> None:
    problem = next(_problems(declaration, variant), None)
    if problem:
        fix = (
            f"Run `oarlock env lock {quoting.quote(declaration.argument)}`, "
            f"or undo the change to {declaration.pyproject}."
        )
        raise SetupError(error("stale-lock", problem, fix, declaration.lock(variant)))


def _problems(declaration: Declaration, variant: str) -> Iterator[str]:
    requirements, lock = declaration.requirements(variant), declaration.lock(variant)
    if not lock.is_file():
        yield f"the variant {variant} has no lock"
        return
    if declaration.build_requires and not declaration.build_constraints.is_file():
        yield f"{declaration.build_constraints.name} is missing beside the lock"
    text = lock.read_text(encoding="utf-8")
    headline = "the lock no longer matches its pyproject.toml"
    for requirement in unmet(requirements, text):
        yield f"{headline}\nNo locked version satisfies {requirement}."
    recorded = _INPUTS.search(text)
    if not recorded or recorded[1] != declaration.inputs_sha256(variant):
        yield f"{headline}\nThe requirements have changed since it was written."


def unmet(requirements: list[str], lock_text: str) -> list[str]:
    """The requirements that no pin of the lock satisfies."""
    pins = [(canonicalize_name(name), version) for name, version in _PIN.findall(lock_text)]
    return [
        str(wanted)
        for wanted in map(Requirement, requirements)
        if (wanted.marker is None or wanted.marker.evaluate())
        and not any(
            name == canonicalize_name(wanted.name) and wanted.specifier.contains(version, True)
            for name, version in pins
        )
    ]


def index_options(declaration: Declaration, variant: str) -> list[str]:
    return [f"--find-links={page}" for page in declaration.needs_of(variant).pages]


def pins(lock: Path) -> dict[str, str]:
    found = _PIN.findall(lock.read_text(encoding="utf-8"))
    return {canonicalize_name(name): version for name, version in found}


def hashes(lock: Path) -> dict[str, set[str]]:
    """The SHA-256 of each file that a package may be installed from, in any of its versions."""
    found: dict[str, set[str]] = {}
    for entry in lock.read_text(encoding="utf-8").replace("\\\n", " ").splitlines():
        if pin := _PIN.match(entry):
            found.setdefault(canonicalize_name(pin[1]), set()).update(_HASH.findall(entry))
    return found


def write(declaration: Declaration, variant: str, *, upgrade: bool = False) -> None:
    """Lock a variant. Versions that still fit are kept, unless `upgrade` is set."""
    header = "# Written by `oarlock env lock`. To change it, edit pyproject.toml and lock again.\n"
    lock, constraints = declaration.lock(variant), declaration.build_constraints
    requirements, reach = declaration.requirements(variant), _reach(declaration, variant)
    if locations.offline():
        message = "a fetched folder holds one platform's files, so no lock is written from it"
        raise UsageError(
            error("usage", message, f"Lock with a network, and {locations.OFFLINE} unset.")
        )
    if declaration.build_requires:
        text = _resolve(declaration.build_requires, [], None if upgrade else constraints, reach)
        write_text(constraints, header + text)
    # A new variant differs from the default one only where it must.
    kept = lock if lock.exists() else declaration.lock(DEFAULT_VARIANT)
    reach += index_options(declaration, variant)
    text = _resolve(requirements, declaration.exclude, None if upgrade else kept, reach)
    write_text(lock, f"{header}# inputs-sha256: {declaration.inputs_sha256(variant)}\n{text}")


def _reach(declaration: Declaration, variant: str) -> list[str]:
    if declaration.needs_of(variant).index:  # uv hashes only the one wheel of it that it reads
        return ["--python", interpreters.ensure(declaration.python).path]
    allowed = SpecifierSet(declaration.python)
    oldest = next(f"3.{n}" for n in range(8, _NEWEST_MINOR) if f"3.{n}.99" in allowed)
    # Told no interpreter, uv would try each one on PATH, which takes seconds with pyenv.
    return ["--universal", "--python-version", oldest, "--python", sys.executable]


def _resolve(wanted: list[str], excluded: list[str], kept: Path | None, reach: list[str]) -> str:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "declared").write_text("\n".join(wanted), encoding="utf-8")
        (folder / "excluded").write_text("\n".join(excluded), encoding="utf-8")
        if kept and kept.exists():
            shutil.copy(kept, folder / "pins")
        options = "--generate-hashes --no-header --no-emit-index-url --quiet"
        files = "declared --excludes excluded --output-file pins"
        uv.run([*f"pip compile {files} {options}".split(), *reach], folder)
        return (folder / "pins").read_text(encoding="utf-8")
