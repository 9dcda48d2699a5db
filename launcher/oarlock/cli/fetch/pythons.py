"""Download one of the Pythons that uv installs, laid out as its mirror."""

import json
import os
import tempfile
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit

from oarlock.common.observer import Observer
from oarlock.protocol.errors import SetupError
from oarlock.protocol.files import move
from oarlock.protocol.findings import error
from oarlock.provisioning.environments import mirrors, uv
from oarlock.provisioning.environments.offline import Contents

from . import downloading

_ALIASES = {"linux": "x86_64-linux", "windows": "x86_64-windows", "macos": "aarch64-apple"}


def carry(folder: Path, target: Contents, observer: Observer) -> str:
    build = _build_for(target)
    *_, release, name = urlsplit(build["url"]).path.split("/")
    file, mirror = folder / mirrors.PYTHONS / release / unquote(name), folder / mirrors.PYTHONS
    if not file.is_file():
        own = os.environ.get("UV_PYTHON_INSTALL_MIRROR", "").rstrip("/")
        url = f"{own}/{release}/{name}" if own else build["url"]
        move(downloading.download(url, file, observer), file)
    # Only uv knows the file's hash, and it checks that by installing.
    with tempfile.TemporaryDirectory() as scratch:
        where = [f"--install-dir={scratch}", f"--mirror={mirror.as_uri()}"]
        try:
            uv.run(["python", "install", "--no-bin", "--no-registry", *where, build["key"]], folder)
        except SetupError:
            file.unlink()
            raise
    return f"Python {build['version']}"


def _build_for(target: Contents) -> dict[str, Any]:
    request = f"cpython-{target.python}"
    if platform := _ALIASES.get(target.platform, target.platform):
        system = "windows-{}-none" if "windows" in platform else "linux-{}-gnu"
        system = "macos-{}-none" if "apple" in platform else system
        request += f"-{system.format(platform.partition('-')[0])}"
    listing = ["python", "list", "--only-downloads", "--all-platforms", "--output-format=json"]
    if not platform:
        listing.remove("--all-platforms")
    builds = json.loads(uv.ask([*listing, request]) or "[]")
    if not builds:
        message = f"uv knows no download of {request}"
        raise SetupError(error("no-python", message, "Leave --with-python out."))
    return dict(builds[0])
