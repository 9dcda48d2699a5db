"""Download a lock's files for one platform, laid out as an index that uv and pip both read."""

import shutil
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit

from oarlock.common.observer import Observer
from oarlock.protocol.errors import SetupError
from oarlock.protocol.files import file_sha256, move
from oarlock.protocol.findings import error
from oarlock.provisioning.environments import locks, mirrors, offline, uv
from oarlock.provisioning.environments.declaration import parse_toml
from oarlock.provisioning.environments.offline import Contents

from . import downloading


def carry(
    lock: Path, folder: Path, target: Contents, observer: Observer, options: Sequence[str] = ()
) -> list[Path]:
    """Every wheel that fits, so that an older system finds its own; else the source package."""
    hashes, all_files = locks.hashes(lock), []
    for package in _listing(lock, target, options):
        place = folder / mirrors.PACKAGES / package["name"]
        locked = hashes[package["name"]]
        wheels = _locked(package.get("wheels", []), locked)
        offered = wheels or _locked([package["sdist"]] if "sdist" in package else [], locked)
        files = [file for one in offered if (file := _obtain(one, place, locked, observer))]
        if not files:
            message = f"the index has no file of {package['name']} with a hash that was locked"
            fix = "The index or mirror served other bytes. Try again, or use another mirror."
            raise SetupError(error("hash-mismatch", message, fix, lock))
        offline.write_page(place)
        all_files += files
    return all_files


def _listing(lock: Path, target: Contents, options: Sequence[str]) -> list[dict[str, Any]]:
    """uv has no command that downloads, but it tells the address of each file."""
    where = ["--python", sys.executable, f"--python-version={target.python}", *options]
    if target.platform:
        where.append(f"--python-platform={target.platform}")
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        shutil.copyfile(lock, scratch / "pins.txt")
        listing = ["pins.txt", "--no-deps", "--quiet", "--output-file", "pylock.toml"]
        uv.run(["pip", "compile", *listing, *where], scratch)
        packages = parse_toml(scratch / "pylock.toml").get("packages", [])
        for package in packages:
            for file in filter(None, [*package.get("wheels", []), package.get("sdist")]):
                file["url"] = file.get("url") or (scratch / file["path"]).resolve().as_uri()
    return list(packages)


def _locked(files: list[dict[str, Any]], locked: set[str]) -> list[str]:
    """A file that the index gives no hash for may be a locked one."""
    return [one["url"] for one in files if one.get("hashes", {}).get("sha256") in {None, *locked}]


def _obtain(url: str, place: Path, locked: set[str], observer: Observer) -> Path | None:
    target = place / Path(unquote(urlsplit(url).path)).name
    if target.is_file() and file_sha256(target) in locked:
        return target
    partial = downloading.download(url, target, observer)
    if file_sha256(partial) not in locked:
        partial.unlink()
        return None
    move(partial, target)
    return target
