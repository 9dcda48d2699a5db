"""Where Oarlock finds what it ships with, and where it keeps what it makes."""

import os
from pathlib import Path

import platformdirs

from oarlock.protocol import system
from oarlock.protocol.errors import SetupError
from oarlock.protocol.findings import error

OFFLINE = "OARLOCK_OFFLINE"
OFFLINE_RECORD = "fetched.json"

PACKAGE = Path(__file__).resolve().parents[1]

# A wheel carries conf/, envs/ and recipes/ inside the package; a checkout has them at its root.
BUNDLED = PACKAGE / "bundled" if (PACKAGE / "bundled").is_dir() else PACKAGE.parents[1]


def home() -> Path:
    """Runs and the embedded MLflow store: things that cannot be made again."""
    return user_path(os.environ.get("OARLOCK_HOME") or platformdirs.user_data_dir("oarlock"))


def cache() -> Path:
    """Environments and prepared data: things that can be deleted at any time."""
    usual = platformdirs.user_cache_dir("oarlock")
    if system.IS_WINDOWS and not Path(usual).is_dir():
        usual = "~/.cache/oarlock"  # 21 characters shorter, of the 259 that a path may have
    return user_path(os.environ.get("OARLOCK_CACHE") or usual)


def offline() -> Path | None:
    """The folder that `oarlock fetch` filled, if it stands in for the network."""
    if not os.environ.get(OFFLINE):
        return None
    folder = user_path(os.environ[OFFLINE])
    if not (folder / OFFLINE_RECORD).is_file():
        message = f"{OFFLINE} names no folder that `oarlock fetch` has filled"
        fix = f"Name the folder that holds {OFFLINE_RECORD}, or unset the variable."
        raise SetupError(error("bad-folder", message, fix, folder))
    return folder


def install_command(extra: str = "") -> str:
    """What installs Oarlock in a checkout. Windows has no make."""
    if system.IS_WINDOWS:
        return r"python scripts\bootstrap.py" + (extra and f" --extras={extra}")
    return "make install" + (extra and f" EXTRAS={extra}")


def user_path(text: str) -> Path:
    """A path as a user typed it, made absolute."""
    # Unlike its Path counterpart, this leaves a name such as "~draft" alone.
    path = Path(os.path.expanduser(text)).absolute()  # noqa: PTH111
    return path.resolve() if ".." in path.parts else path
