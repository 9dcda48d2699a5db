"""Windows' CPython under Wine, for a user with a Chinese name and code page 936.

It is set up once in Oarlock's cache. To run a command in its copy of the checkout:

    .venv/bin/python -m tests.checks.wine .venv\\\\Scripts\\\\oarlock doctor
"""

import os
import shutil
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path, PureWindowsPath
from tempfile import TemporaryDirectory

import platformdirs

from tests.support import ROOT

USER = "张三"
LOCALE = "zh_CN.UTF-8"  # Wine takes the code page from it
FOLDER = platformdirs.user_cache_path("oarlock-wine")
DRIVE = FOLDER / "prefix/drive_c"
PROFILE = DRIVE / "users" / USER
PYTHON = PROFILE / "AppData/Local/Programs/Python/Python311"
CHECKOUT = PROFILE / "My Projects/oarlock"
OARLOCK = CHECKOUT / ".venv/Scripts/oarlock.exe"

_READY = FOLDER / "ready"
_DEBIAN_PACKAGES = ("wine", "wine64", "binutils-mingw-w64-x86-64", "locales")
_LINUX_ONLY = ("OARLOCK_", "UV_CACHE_DIR", "VIRTUAL_ENV", "PYTHON", "TMP", "TEMP", "XDG_", "LC_")
DLL_OVERRIDES = (
    "mscoree,mshtml=",  # else Wine offers to download .NET and a browser
    "winedbg.exe,winemenubuilder.exe=",  # a crash must not wait for a debugger
    # Microsoft's own runtime, from beside python.exe. Wine 8's lacks a function for NumPy 2.
    "ucrtbase,msvcp140,vcruntime140,vcruntime140_1=n,b",
)


def windows_path(path):
    return str(PureWindowsPath("C:/", path.relative_to(DRIVE)))


def linux_path(text):
    return DRIVE.joinpath(*PureWindowsPath(text).parts[1:])


def variables():
    inherited = {
        name: value
        for name, value in os.environ.items()
        if value.startswith("C:") or not name.startswith(_LINUX_ONLY)
    }
    return inherited | {
        "USER": USER,
        "LC_ALL": LOCALE,
        "LOCPATH": str(FOLDER / "locales"),
        "WINEPREFIX": str(DRIVE.parent),
        "WINEARCH": "win64",
        "WINEDEBUG": "-all",
        "WINEDLLOVERRIDES": ";".join(DLL_OVERRIDES),
        "WINEPATH": windows_path(PYTHON),
    }


def start(*command, cwd=CHECKOUT, **options):
    """Start a Windows program. A `Path` among the arguments is given as Windows spells it."""
    words = [windows_path(word) if isinstance(word, Path) else word for word in command]
    options.setdefault("stdin", subprocess.DEVNULL)
    return subprocess.Popen(["wine", *words], cwd=cwd, env=variables(), **options)


def run(*command, cwd=CHECKOUT):
    # Python under Wine cannot use a Linux file as its output, so both go through pipes.
    with start(*command, cwd=cwd, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        output, errors = process.communicate()
    return subprocess.CompletedProcess(command, process.returncode, output, errors)


@contextmanager
def running():
    """Set Wine up if need be, copy today's checkout into it, and end all its programs after."""
    if not _READY.exists():
        _set_up()
    copy_checkout()
    # The first program to need Wine's services or its desktop starts them, and they inherit its
    # pipes, which then never close. This one has no pipes, and keeps both running.
    script = "import ctypes, time; ctypes.windll.user32.GetDesktopWindow(); time.sleep(1e6)"
    silent = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    subprocess.run(["wineserver", "--persistent"], env=variables(), check=False, **silent)
    start("cmd", "/c", "exit", **silent).wait()
    with start("python", "-c", script, **silent):
        try:
            yield
        finally:
            _stop_wine()


def copy_checkout():
    """The files that git does not ignore. The copy's .venv stays."""
    CHECKOUT.mkdir(parents=True, exist_ok=True)
    for entry in CHECKOUT.iterdir():
        if entry.is_dir() and entry.name != ".venv":
            shutil.rmtree(entry)
    listing = ["git", "ls-files", "-z", "--cached", "--others", "--exclude-standard"]
    for name in subprocess.check_output(listing, cwd=ROOT, text=True).split("\0"):
        if (ROOT / name).is_file():
            (CHECKOUT / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy2(ROOT / name, CHECKOUT / name)


def _set_up():
    if not shutil.which("micromamba"):
        sys.exit("Install micromamba first. It downloads the Python for Windows.")
    print(f"Setting Wine up in {FOLDER}", file=sys.stderr)
    _install_debian_packages()
    shutil.rmtree(FOLDER, ignore_errors=True)  # what an interrupted set-up left
    (FOLDER / "locales").mkdir(parents=True)
    _call("localedef", "--inputfile=zh_CN", "--charmap=UTF-8", FOLDER / "locales" / LOCALE)
    with TemporaryDirectory(dir=FOLDER) as scratch:
        _call("wine", "winecfg", "-v", "win10", env=variables())  # this also fills the prefix
        _stop_wine()
        _install_python(Path(scratch))
        _add_random_numbers_dll(Path(scratch))
    _READY.touch()


def _install_debian_packages():
    if subprocess.run(
        ["dpkg", "-s", *_DEBIAN_PACKAGES], capture_output=True, check=False
    ).returncode:
        apt = ["apt-get"] if os.geteuid() == 0 else ["sudo", "apt-get"]
        _call(*apt, "update")
        _call(*apt, "install", "--yes", "--no-install-recommends", *_DEBIAN_PACKAGES)


def _install_python(scratch):
    source = ["--platform=win-64", "--override-channels", "--channel=conda-forge"]
    places = [f"--root-prefix={scratch / 'mamba'}", f"--prefix={scratch / 'python'}"]
    _call("micromamba", "create", "--yes", "--quiet", *source, *places, "python=3.11", "pip")
    # Pure-Python packages land in Linux's lib/, and to Windows that is the same name as Lib/.
    misplaced, right = scratch / "python/lib", scratch / "python/Lib"
    shutil.copytree(misplaced / "python3.11", right, dirs_exist_ok=True)
    shutil.rmtree(misplaced)
    PYTHON.parent.mkdir(parents=True)
    (scratch / "python").rename(PYTHON)


def _add_random_numbers_dll(scratch):
    """Programs written in Rust, such as uv, need ProcessPrng. Wine 8 has it by an older name."""
    dll = DRIVE / "windows/system32/bcryptprimitives.dll"
    if not dll.exists():
        exports, code = scratch / "exports.def", scratch / "nothing.o"
        exports.write_text(f"LIBRARY {dll.name}\nEXPORTS ProcessPrng=advapi32.SystemFunction036\n")
        _call("x86_64-w64-mingw32-as", "-o", code)
        _call("x86_64-w64-mingw32-ld", "--shared", "--entry=0", "-o", dll, exports, code)


def _stop_wine():
    """The server belongs to this prefix alone, so no other Wine program ends."""
    for option in ("--kill", "--wait"):
        subprocess.run(["wineserver", option], env=variables(), check=False)


def _call(*command, env=None):
    subprocess.run(command, env=env, stdin=subprocess.DEVNULL, check=True)


if __name__ == "__main__":
    with running():
        sys.exit(start(*sys.argv[1:], stdin=None).wait())
