"""Install Oarlock into .venv from its locks. Needs only Python 3.8 or newer, with pip or uv."""

from __future__ import annotations

import argparse
import hashlib
import os
import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
sys.path.insert(0, str(ROOT / "launcher"))

from oarlock.provisioning.environments import mirrors  # noqa: E402

VENV = ROOT / ".venv"
BIN, EXE = ("Scripts", ".exe") if sys.platform == "win32" else ("bin", "")
PYTHON = VENV / BIN / f"python{EXE}"
STAMP = VENV / "oarlock-installed"
PYTHONS = (3, 10), (3, 14)  # the oldest that works, and the first that doesn't
CHOSEN = VENV / "oarlock-extras"
EXTRAS = ("optuna", "ray", "slurm")
TESTED_EXTRAS = ("optuna", "slurm")
SETUP_FAILED = 5
MIRROR_FIX = (
    "Check the connection, or name a mirror in UV_DEFAULT_INDEX, PIP_INDEX_URL or pip.conf."
)


class BootstrapError(Exception):
    pass


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--dev", action="store_true", help="also install linters and pytest")
    parser.add_argument("--extras", default="", help=f"any of: {' '.join(EXTRAS)}")
    arguments = parser.parse_args()
    dev = arguments.dev or (VENV / BIN / f"pytest{EXE}").exists()  # an update keeps them
    try:
        extras = chosen_extras(arguments.extras, dev)
        if not is_current(dev, extras):
            install(dev, extras)
    except BootstrapError as problem:
        print(f"error[install-failed]  {problem}", file=sys.stderr)
        return SETUP_FAILED
    except KeyboardInterrupt:
        return 130
    return 0


def chosen_extras(text: str, dev: bool) -> list[str]:
    """Those that are asked for now, and those that were before."""
    wanted = text.replace(",", " ").split()
    for name in wanted:
        if name not in EXTRAS:
            raise BootstrapError(f'there is no extra "{name}"\n  There are: {", ".join(EXTRAS)}.')
    wanted += CHOSEN.read_text(encoding="ascii").split() if CHOSEN.is_file() else []
    return [name for name in EXTRAS if name in wanted or (dev and name in TESTED_EXTRAS)]


def lock_files(dev: bool, extras: Sequence[str] = ()) -> list[str]:
    return [f"locks/{name}.lock" for name in ["launcher", *(["dev"] if dev else []), *extras]]


def stamp(dev: bool, extras: Sequence[str] = ()) -> str:
    contents = [(ROOT / name).read_bytes() for name in ["pyproject.toml", *lock_files(dev, extras)]]
    return hashlib.sha256(b"".join([os.fsencode(ROOT), *contents])).hexdigest()


def is_current(dev: bool, extras: Sequence[str] = ()) -> bool:
    if not (STAMP.is_file() and PYTHON.exists()):
        return False
    return STAMP.read_text(encoding="ascii") == stamp(dev, extras)


def install(dev: bool, extras: Sequence[str] = ()) -> None:
    with Path(__file__).open("rb") as this, tempfile.TemporaryDirectory() as scratch:
        if sys.platform != "win32":
            import fcntl

            fcntl.flock(this, fcntl.LOCK_EX)  # two makes at once install once
        if is_current(dev, extras):
            return
        print("Installing Oarlock into .venv", file=sys.stderr)
        uv = find_uv() or fetch_uv(Path(scratch))
        variables = mirrors.uv_variables(os.environ)
        STAMP.unlink(missing_ok=True)
        if not PYTHON.exists():
            create = [uv, "venv", "--quiet", "--clear", "--no-project", *python_choice(), str(VENV)]
            fix = "Install Python 3.10 to 3.13, or name a mirror in UV_PYTHON_INSTALL_MIRROR."
            run(create, variables, f"no suitable Python was found\n  {fix}")
        common = ["--quiet", "--python", str(VENV), "--require-build-hashes"]
        common += ["--build-constraints", "locks/build-constraints.txt"]
        if sys.dont_write_bytecode:  # else each start would compile MLflow again, for seconds
            common.append("--compile-bytecode")
        failed = f"the launcher's packages could not be installed\n  {MIRROR_FIX}"
        locks = lock_files(dev, extras)
        run([uv, "pip", "sync", "--require-hashes", *common, *locks], variables, failed)
        run([uv, "pip", "install", "--no-deps", *common, "--editable", "."], variables, failed)
        make_source_path_relative()
        CHOSEN.write_text(" ".join(extras), encoding="ascii")
        STAMP.write_text(stamp(dev, extras), encoding="ascii")


def make_source_path_relative() -> None:
    """The .pth file is written in UTF-8, and Python reads it in Windows' code page."""
    for file in VENV.glob("Lib/site-packages/*oarlock.pth"):
        file.write_text(os.path.relpath(ROOT / "launcher", file.parent), encoding="ascii")


def python_choice() -> list[str]:
    if PYTHONS[0] <= sys.version_info[:2] < PYTHONS[1]:
        return ["--python", sys.executable]
    oldest, too_new = (".".join(map(str, version)) for version in PYTHONS)
    return ["--python", f">={oldest},<{too_new}", "--python-preference", "system"]


def pinned_uv() -> tuple[str, tuple[int, ...]]:
    """uv's entry in the launcher's lock, hashes included, and its version."""
    lock = (ROOT / "locks" / "launcher.lock").read_text(encoding="utf-8")
    entry = re.search(r"^uv==([\d.]+)(?:.*\\\n)+.*", lock, re.MULTILINE)
    if entry is None:
        raise BootstrapError("locks/launcher.lock does not pin uv\n  Restore it from git.")
    return entry[0], tuple(map(int, entry[1].split(".")))


def find_uv() -> str | None:
    """The user's own uv, if it is no older than the pinned one."""
    uv = shutil.which("uv")
    if uv is None:
        return None
    said = subprocess.run([uv, "--version"], capture_output=True, text=True, check=False).stdout
    version = re.search(r"(\d+)\.(\d+)\.(\d+)", said)
    return uv if version and tuple(map(int, version.groups())) >= pinned_uv()[1] else None


def fetch_uv(scratch: Path) -> str:
    requirement = scratch / "uv.txt"
    requirement.write_text(pinned_uv()[0], encoding="utf-8")
    options = "--quiet --disable-pip-version-check --require-hashes --only-binary :all: --no-deps"
    download = ["download", *options.split(), "-r", str(requirement), "--dest", str(scratch)]
    variables = {**mirrors.pip_variables(os.environ), "PIP_REQUIRE_VIRTUALENV": "0"}
    run([*find_pip(scratch), *download], variables, f"uv could not be downloaded\n  {MIRROR_FIX}")
    shutil.unpack_archive(next(scratch.glob("uv-*.whl")), scratch / "wheel", "zip")
    uv = next(scratch.glob(f"wheel/uv-*.data/scripts/uv{EXE}"))
    uv.chmod(0o755)
    return str(uv)


def find_pip(scratch: Path) -> list[str]:
    def works(*command: str) -> bool:
        found = shutil.which(command[0]) is not None
        return found and not subprocess.run(command, capture_output=True, check=False).returncode

    for pip in ([sys.executable, "-m", "pip"], ["pip3"], ["pip"]):
        if works(*pip, "--version"):
            return pip
    if works(sys.executable, "-m", "venv", str(scratch / "venv")):
        return [str(scratch / "venv" / BIN / "python"), "-m", "pip"]
    raise BootstrapError(
        "neither uv nor pip is installed\n"
        "  Install either one; on Debian and Ubuntu, `sudo apt install python3-pip`."
    )


def run(command: Sequence[str], variables: Mapping[str, str], failure: str) -> None:
    # Standard output is kept clean for the command that make runs next.
    if subprocess.run(command, cwd=ROOT, env=variables, stdout=sys.stderr, check=False).returncode:
        raise BootstrapError(failure)


if __name__ == "__main__":
    sys.exit(main())
