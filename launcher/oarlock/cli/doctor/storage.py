"""Where the caches and the runs lie: room, permission, and the kind of disk."""

import os
import shutil
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

import psutil

from oarlock.common import locations
from oarlock.protocol import system
from oarlock.protocol.errors import OarlockError
from oarlock.protocol.findings import Finding, error, warning
from oarlock.provisioning import compute
from oarlock.provisioning.environments import builds, uv, variants
from oarlock.provisioning.environments.declaration import DEFAULT_VARIANT, Declaration
from oarlock.provisioning.environments.variants import Variant

from .check import Check

# What WSL1 and WSL2 mount the drives of Windows as.
_WINDOWS_MOUNTS = ("drvfs", "9p", "virtiofs")
_SPARE_GIGABYTES = 2  # for a base and a run's checkpoints


def checks(environments: Sequence[Declaration]) -> Iterator[Check]:
    cache, said = locations.cache(), uv.ask(["cache", "dir"])
    unbuilt = max(_unbuilt(environments), key=lambda one: one.needs.gigabytes, default=None)
    yield _place("OARLOCK_HOME", locations.home(), None)
    check = _place("OARLOCK_CACHE", cache, unbuilt)
    yield Check(check.name, check.detail, [*check.findings, *builds.if_too_deep()])
    if said:
        apart = _existing(Path(said).absolute()).stat().st_dev != _existing(cache).stat().st_dev
        check = _place("UV_CACHE_DIR", Path(said).absolute(), unbuilt if apart else None)
        message = "uv's cache is on another disk than Oarlock's, so each package is stored twice"
        split = warning("split-cache", message, f"Set UV_CACHE_DIR={cache / 'uv'}.")
        yield Check(check.name, check.detail, [*check.findings, *([split] if apart else [])])


def _unbuilt(environments: Sequence[Declaration]) -> Iterator[Variant]:
    """The environments that device=auto would have to build."""
    for declared in environments:
        with suppress(OarlockError, OSError):  # which the environment's own check reports
            variant, found = compute.best_fit(declared, variants.all_of(declared))
            variant = variant if found.cards else Variant(declared, DEFAULT_VARIANT)
            if not builds.built(variant.declaration, variant.name):
                yield variant


def _place(variable: str, folder: Path, to_build: Variant | None) -> Check:
    existing, findings = _existing(folder), list[Finding]()
    if not (existing.is_dir() and os.access(existing, os.W_OK | os.X_OK)):
        message, fix = f"{existing} is not a writable folder", f"Name another in {variable}."
        return Check(variable, str(folder), [error("not-writable", message, fix, folder)])
    free = shutil.disk_usage(existing).free / 1e9
    needed = _SPARE_GIGABYTES + (to_build.needs.gigabytes if to_build else 0)
    if free < needed:
        user = f"{to_build} and a run need" if to_build else "a run needs"
        message = f"{free:.1f} GB are free, and {user} about {needed:.0f}"
        fix = f"Free some space, or name a folder on a larger disk in {variable}."
        findings.append(warning("little-space", message, fix, folder))
    if system.is_wsl() and _file_system(existing) in _WINDOWS_MOUNTS:
        message = f"{variable} is on a drive of Windows, where each file is slow to open from WSL"
        fix = f"Name a folder under your Linux home in {variable}, and move what is there."
        findings.append(warning("slow-mount", message, fix, folder))
    return Check(variable, f"{folder}, {free:.0f} GB free", findings)


def _existing(folder: Path) -> Path:
    # Unlike its Path counterpart, this does not raise below a folder that cannot be entered.
    return next(one for one in (folder, *folder.parents) if os.path.exists(one)).resolve()  # noqa: PTH110


def _file_system(path: Path) -> str:
    mounts = (
        one for one in psutil.disk_partitions(all=True) if path.is_relative_to(one.mountpoint)
    )
    # Of two on one folder, the later hides the earlier.
    innermost = sorted(mounts, key=lambda one: len(one.mountpoint))[-1:]
    return innermost[0].fstype if innermost else ""
