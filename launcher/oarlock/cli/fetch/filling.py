"""Fill a folder, or add to one that was filled before."""

import re
import shutil
import sys
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet

from oarlock.common import locations
from oarlock.common.locking import exclusively
from oarlock.common.observer import Observer, ignore
from oarlock.config.composition import Composed
from oarlock.protocol import events
from oarlock.protocol.config import Recipe
from oarlock.protocol.errors import UsageError
from oarlock.protocol.files import atomic_folder, file_sha256
from oarlock.protocol.findings import Finding, error, note
from oarlock.provisioning.bases import fetching
from oarlock.provisioning.environments import interpreters, locks, mirrors, offline, uv, variants
from oarlock.provisioning.environments.offline import Contents
from oarlock.provisioning.environments.variants import Variant

from . import launcher_wheel, packages, pythons, requirements


@dataclass(frozen=True)
class Filled:
    contents: Contents
    variant: Variant
    bases: list[str]
    findings: list[Finding]


def fill(
    composed: Composed,
    folder: Path,
    *,
    python: str | None = None,
    platform: str | None = None,
    extras: Sequence[str] = (),
    with_launcher: bool = True,
    with_python: bool = False,
    observer: Observer = ignore,
) -> Filled:
    """`python` and `platform` are the other machine's: by default the folder's, or this one's."""
    if locations.offline():
        fix = f"Fetch on a machine with a network, and {locations.OFFLINE} unset."
        raise UsageError(error("usage", f"{locations.OFFLINE} is set", fix))
    launcher_wheel.verify_extras(extras)
    variant, findings = requirements.variant(composed)
    bases, more = requirements.bases(composed)
    locks.verify(variant.declaration, variant.name)
    target = _target(folder, variant, python, platform)
    folder.mkdir(parents=True, exist_ok=True)
    with exclusively(folder / ".lock", observer, "waiting for another fetch"):
        target = _target(folder, variant, python, platform)
        target = replace(target, extras=sorted({*target.extras, *extras}))
        target.write(folder)
        stage = partial(_stage, observer)
        stage("bases", lambda: _carry_bases(bases, composed.config.recipe, folder, observer))
        stage("environment", lambda: _carry_variant(variant, folder, target, observer))
        lock_sha256 = file_sha256(variant.declaration.lock(variant.name))
        target = replace(target, locks={**target.locks, lock_sha256: str(variant)})
        target.write(folder)
        if with_launcher:
            stage("launcher", lambda: launcher_wheel.carry(folder, target, observer))
        if with_python:
            stage("python", lambda: pythons.carry(folder, target, observer))
    return Filled(
        target, variant, bases, [*findings, *more, *_still_needed(variant, folder, target)]
    )


def _target(folder: Path, variant: Variant, python: str | None, platform: str | None) -> Contents:
    if (folder / locations.OFFLINE_RECORD).exists():
        target = offline.read(folder)
    elif folder.exists() and not (folder.is_dir() and {*folder.iterdir()} <= {folder / ".lock"}):
        fix = "Name a new or empty folder; Oarlock replaces none of your files."
        raise UsageError(
            error("bad-output", "this is not a folder made by `oarlock fetch`", fix, folder)
        )
    else:
        target = Contents(python or _usual_python(variant), platform or "")
    if (python or target.python, platform or target.platform) != (target.python, target.platform):
        message = (
            f"the folder is for Python {target.python} on {target.platform or 'this platform'}"
        )
        raise UsageError(error("bad-output", message, "Fetch into another folder.", folder))
    allowed = variant.declaration.python
    if not re.fullmatch(r"3\.\d+", target.python) or f"{target.python}.99" not in SpecifierSet(
        allowed
    ):
        message = f"{variant} needs Python {allowed}, and the folder is for {target.python}"
        raise UsageError(error("usage", message, "Use a new folder, and write --python like 3.11."))
    if not target.platform:
        variants.require_platform(variant)
    elif uv.ask(["pip", "compile", f"--python-platform={target.platform}", "--help"]) is None:
        message = f'uv knows no platform "{target.platform}"'
        fix = "Write it as uv's --python-platform, such as x86_64-manylinux_2_31."
        raise UsageError(error("usage", message, fix))
    return target


def _usual_python(variant: Variant) -> str:
    if interpreter := interpreters.installed(variant.declaration.python):
        return interpreter.minor
    allowed = SpecifierSet(variant.declaration.python)
    minors = (f"3.{n}" for n in range(sys.version_info.minor, 0, -1))
    return next((one for one in minors if f"{one}.99" in allowed), "")


def _stage(observer: Observer, name: str, work: Callable[[], str | None]) -> None:
    started = time.monotonic()
    observer(events.stage_begun(name))
    detail = work() or ""
    observer(events.stage_ended(name, "ran", started, detail))


def _carry_bases(names: list[str], recipe: Recipe, folder: Path, observer: Observer) -> str:
    for name in names:
        fetching.carry(name, recipe, folder, observer)
    return ", ".join(names) or "none to download"


def _carry_variant(variant: Variant, folder: Path, target: Contents, observer: Observer) -> str:
    declared, lock = variant.declaration, variant.declaration.lock(variant.name)
    files = packages.carry(
        lock, folder, target, observer, locks.index_options(declared, variant.name)
    )
    if declared.build_requires:
        files += packages.carry(declared.build_constraints, folder, target, observer)
    if variant.needs.index:  # a user's own, which the other machine's Oarlock lacks
        with atomic_folder(folder / variants.FOLDER / declared.name / variant.name) as copy:
            for file in filter(Path.exists, (declared.pyproject, lock, declared.build_constraints)):
                shutil.copyfile(file, copy / file.name)
    return f"{variant}, {len(files)} files"


def _still_needed(variant: Variant, folder: Path, target: Contents) -> list[Finding]:
    findings = []
    if not offline.has_python(folder):
        fix = "If it has none, fetch with --with-python; if it has another, with --python."
        findings.append(
            note("needed-there", f"the other machine needs Python {target.python}", fix)
        )
    compiled = [Requirement(line).name for line in variant.declaration.compiled]
    if sources := [
        one for one in compiled if not any(folder.glob(f"{mirrors.PACKAGES}/{one}/*.whl"))
    ]:
        message = (
            f"the other machine needs a C++ compiler and Python's headers, for {', '.join(sources)}"
        )
        findings.append(note("needed-there", message, "`oarlock doctor` checks that there."))
    return findings
