"""Every call that differs between Linux, macOS and Windows."""

import ctypes
import errno
import faulthandler
import locale
import os
import platform
import re
import signal
import stat
import subprocess
import sys
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, wait
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from threading import Thread
from typing import Any, TypeVar

if sys.platform == "win32":
    from . import windows

    _jobs: dict[subprocess.Popen[Any], int] = {}  # the job object of each running child

T = TypeVar("T")

# Code that needs nothing of Windows itself asks this, so that tests can run it anywhere.
IS_WINDOWS = sys.platform == "win32"

_CTRL_C_SECONDS = 0.1
_PR_SET_PDEATHSIG = 1
_LOCKED_BYTES = 1 << 30
_PAGE_CACHE = ("active_file", "inactive_file")
_PCI, _NVIDIA, _DISPLAY_CLASS = Path("/sys/bus/pci/devices"), "0x10de", "0x03"

# Per distribution family: the installer, the compilers' package and the Python headers' package.
_PACKAGE_MANAGERS = {
    "debian": ("sudo apt install", "build-essential", "python{version}-dev"),
    "fedora": ("sudo dnf install", "gcc-c++", "python{version}-devel"),
    "rhel": ("sudo dnf install", "gcc-c++", "python{version}-devel"),
    "suse": ("sudo zypper install", "gcc-c++", "python3-devel"),
    "arch": ("sudo pacman -S", "base-devel", "python"),
    "alpine": ("sudo apk add", "build-base", "python3-dev"),
}


_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD, _M_ARENA_MAX = -1, -3, -8
_MALLOC_SETTINGS = {
    _M_TRIM_THRESHOLD: 1 << 30,
    _M_MMAP_THRESHOLD: 1 << 25,  # the most it allows
    _M_ARENA_MAX: 1,  # so that one thread can reuse what another has freed
}


@dataclass(frozen=True)
class Processor:
    vendor: str
    name: str
    flags: frozenset[str]


def processor() -> Processor:
    if sys.platform == "win32":
        return Processor(*windows.processor())
    try:
        first = Path("/proc/cpuinfo").read_text(encoding="utf-8").split("\n\n")[0]
    except OSError:
        return Processor("", platform.processor(), frozenset())
    pairs = (line.partition(":") for line in first.splitlines())
    facts = {key.strip(): value.strip() for key, _, value in pairs}
    flags = frozenset(facts.get("flags", "").split())
    return Processor(facts.get("vendor_id", ""), facts.get("model name", ""), flags)


def usable_cores() -> int:
    """The cores that this process may use, within its affinity and its container's quota."""
    cores = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1
    try:
        quota, period = Path("/sys/fs/cgroup/cpu.max").read_text(encoding="ascii").split()
        return max(1, min(cores, int(quota) // int(period)))
    except (OSError, ValueError):
        return cores


def venv_python(venv: Path) -> Path:
    return venv / ("Scripts/python.exe" if sys.platform == "win32" else "bin/python")


def system_folders() -> list[Path]:
    """Where the system and the installed programs keep their files."""
    if not IS_WINDOWS:
        return [Path(name) for name in ("/dev", "/etc", "/proc", "/sys", "/usr")]
    names = ("SYSTEMROOT", "PROGRAMFILES", "PROGRAMFILES(X86)", "PROGRAMDATA")
    return [Path(os.environ[name]) for name in names if os.environ.get(name)]


def longest_path() -> int | None:
    """The most characters that a file's path can have, where that is few enough to matter."""
    return 259 if sys.platform == "win32" and not windows.allows_long_paths() else None


def cuda_driver_library() -> str:
    return "nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1"


def is_wsl() -> bool:
    return "microsoft" in platform.release().lower()


def has_nvidia_card() -> bool:
    """On Linux's own PCI bus. WSL2 shows none there."""
    for vendor in _PCI.glob("*/vendor"):
        with suppress(OSError):
            is_display = vendor.with_name("class").read_text("ascii").startswith(_DISPLAY_CLASS)
            if is_display and vendor.read_text("ascii").strip() == _NVIDIA:
                return True
    return False


def lock_shared(descriptor: int) -> None:
    """Wait for a lock that others may hold too. It lasts until the file is closed."""
    if sys.platform == "win32":
        import msvcrt

        # Its locks are all exclusive, so each process takes a byte of its own.
        os.lseek(descriptor, os.getpid() % _LOCKED_BYTES, os.SEEK_SET)
        msvcrt.locking(descriptor, msvcrt.LK_LOCK, 1)
    else:
        import fcntl

        fcntl.flock(descriptor, fcntl.LOCK_SH)


def lock_alone(descriptor: int) -> None:
    """Raises `OSError` at once if anyone holds the file through `lock_shared` or this."""
    if sys.platform == "win32":
        import msvcrt

        msvcrt.locking(descriptor, msvcrt.LK_NBLCK, _LOCKED_BYTES)
    else:
        import fcntl

        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)


def bytes_on_disk(status: os.stat_result) -> int:
    return status.st_size if sys.platform == "win32" else status.st_blocks * 512


def is_link(status: os.stat_result) -> bool:
    """Of what `lstat` gave: a symbolic link, or a junction of Windows."""
    if sys.platform == "win32" and status.st_reparse_tag == stat.IO_REPARSE_TAG_MOUNT_POINT:
        return True
    return stat.S_ISLNK(status.st_mode)


def user_shell() -> str:
    if sys.platform == "win32":
        return os.environ.get("COMSPEC", "cmd.exe")
    return os.environ.get("SHELL", "/bin/sh")


def stop_signals() -> list[signal.Signals]:
    """The signals that mean "stop", less any that are ignored, as SIGHUP is under nohup."""
    names = ("SIGINT", "SIGTERM", "SIGHUP", "SIGBREAK")
    signals = [getattr(signal, name) for name in names if hasattr(signal, name)]
    return [number for number in signals if signal.getsignal(number) is not signal.SIG_IGN]


def start_child(command: Sequence[str | Path], **options: Any) -> subprocess.Popen[Any]:
    """Start a child that only its parent signals, and that dies with its parent."""
    if sys.platform == "win32":
        # Suspended, so that it starts no child of its own before it is in the job.
        flags = subprocess.CREATE_NEW_PROCESS_GROUP | windows.CREATE_SUSPENDED
        child = subprocess.Popen(command, creationflags=flags, **options)
        try:
            _jobs[child] = windows.resume_in_job(child.pid)
        except BaseException:
            child.kill()
            raise
        return child
    if sys.platform == "linux":
        prctl = ctypes.CDLL(None).prctl  # looked up before the fork, where taking locks is safe
        options["preexec_fn"] = lambda: prctl(_PR_SET_PDEATHSIG, int(signal.SIGKILL))
    return subprocess.Popen(command, start_new_session=True, **options)


def interruptibly(call: Callable[[], T]) -> T:
    """Make a blocking call that Ctrl-C can end. Windows would hold Ctrl-C back until it returns."""
    if not IS_WINDOWS:
        return call()
    outcome: Future[T] = Future()

    def work() -> None:
        try:
            outcome.set_result(call())
        except BaseException as problem:
            outcome.set_exception(problem)

    Thread(target=work, daemon=True).start()
    while not wait([outcome], timeout=_CTRL_C_SECONDS).done:
        pass
    return outcome.result()


def is_closed_pipe(problem: OSError) -> bool:
    """Whether a write failed because nobody reads the pipe. Windows has its own number for it."""
    return isinstance(problem, BrokenPipeError) or (IS_WINDOWS and problem.errno == errno.EINVAL)


@contextmanager
def ignoring_closed_pipe() -> Iterator[None]:
    try:
        yield
    except OSError as problem:
        if not is_closed_pipe(problem):
            raise


def ask_to_stop(child: subprocess.Popen[Any]) -> None:
    if sys.platform == "win32":
        windows.send_ctrl_break(child.pid)
    elif child.returncode is None:
        os.kill(child.pid, signal.SIGTERM)  # Popen's own call would reap it


def dump_stacks_on_request() -> None:
    if sys.platform != "win32":
        faulthandler.register(signal.SIGUSR1)


def ask_for_stacks(child: subprocess.Popen[Any]) -> None:
    if sys.platform != "win32" and child.returncode is None:
        os.kill(child.pid, signal.SIGUSR1)


def has_exited(child: subprocess.Popen[Any]) -> bool:
    """On Linux it is left unreaped, so that its id still names its group and no other."""
    if sys.platform != "linux" or child.returncode is not None:
        return child.poll() is not None
    return os.waitid(os.P_PID, child.pid, os.WEXITED | os.WNOHANG | os.WNOWAIT) is not None


def kill_with_children(child: subprocess.Popen[Any]) -> None:
    """End a child of `start_child`, and whatever it started."""
    if sys.platform == "win32":
        if job := _jobs.pop(child, None):
            windows.end_job(job)
    elif child.returncode is None:
        with suppress(ProcessLookupError, PermissionError):  # macOS, of a group that has ended
            os.killpg(child.pid, signal.SIGKILL)
    child.wait()


def use_utf8_paths() -> None:
    """C libraries get paths from Python in UTF-8, and Windows reads them in its code page.

    This corrects those that share Python's C runtime, such as pocketsphinx. Paddle has its own.
    """
    if sys.platform == "win32":
        locale.setlocale(locale.LC_CTYPE, ".UTF8")


def keep_freed_memory() -> None:
    """glibc would give each large tensor back to the kernel, and fault it in again next step."""
    if platform.libc_ver()[0] == "glibc":
        for setting, size in _MALLOC_SETTINGS.items():
            ctypes.CDLL(None).mallopt(setting, size)


def release_freed_memory() -> None:
    """Give back what `keep_freed_memory` has kept, once the work changes its kind."""
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)


def resident_memory() -> int:
    """This process's, in bytes; 0 where that is unknown."""
    if sys.platform == "win32":
        return windows.resident_memory()
    return _numbers(Path("/proc/self/status")).get("VmRSS", 0) * 1024


def available_memory(root: Path = Path("/")) -> int | None:
    """The bytes that this process can still take, within its container's and its own limits."""
    if sys.platform == "win32":
        return windows.available_memory()
    if sys.platform != "linux":
        return None
    import resource

    rooms = [size * 1024 for size in [_numbers(root / "proc/meminfo").get("MemAvailable")] if size]
    for folder in _memory_groups(root):
        sizes = _numbers(folder / "memory.stat")
        reclaimable = sum(sizes.get(f"total_{name}", sizes.get(name, 0)) for name in _PAGE_CACHE)
        for names in (("max", "current"), ("limit_in_bytes", "usage_in_bytes")):
            with suppress(OSError, ValueError):  # the other version, or "max"
                allowed, used = (int((folder / f"memory.{one}").read_bytes()) for one in names)
                rooms.append(allowed - used + reclaimable)
    status = _numbers(root / "proc/self/status")
    for kind, counted in ((resource.RLIMIT_AS, "VmSize"), (resource.RLIMIT_DATA, "VmData")):
        if (allowed := resource.getrlimit(kind)[0]) != resource.RLIM_INFINITY:
            rooms.append(allowed - status.get(counted, 0) * 1024)
    return max(0, min(rooms)) if rooms else None


def kills_for_memory(root: Path = Path("/")) -> int:
    """How many processes the kernel has killed for memory: in this container, where that shows."""
    own = _memory_groups(root)[:1]
    files = [folder / name for folder in own for name in ("memory.events", "memory.oom_control")]
    counts = (_numbers(file).get("oom_kill") for file in [*files, root / "proc/vmstat"])
    return next((count for count in counts if count is not None), 0)


def _memory_groups(root: Path) -> list[Path]:
    """This process's control group and those above it, in either version, the innermost first."""
    folders = []
    with suppress(OSError, ValueError):
        for line in (root / "proc/self/cgroup").read_text(encoding="utf-8").splitlines():
            _, controllers, name = line.split(":", 2)
            if not controllers or "memory" in controllers.split(","):
                top = root / "sys/fs/cgroup" / ("memory" if controllers else "")
                path = PurePosixPath(name.lstrip("/"))
                folders += [top / one for one in (path, *path.parents)]
    return [folder for folder in folders if (folder / "memory.stat").is_file()]


def _numbers(file: Path) -> dict[str, int]:
    try:
        text = file.read_text(encoding="utf-8", errors="replace")
    except OSError:
        return {}
    return {name: int(value) for name, value in re.findall(r"^(\w+):?\s+(\d+)", text, re.MULTILINE)}


def build_tools_command(*, compiler: bool, headers_for: str | None) -> str:
    """The command that installs a C++ compiler, the headers of a Python version, or both."""
    if sys.platform == "darwin":
        return "xcode-select --install"
    if IS_WINDOWS:
        workload = "--passive --add Microsoft.VisualStudio.Workload.VCTools --includeRecommended"
        return f'winget install Microsoft.VisualStudio.2022.BuildTools --override "{workload}"'
    try:
        release = platform.freedesktop_os_release()
    except OSError:
        release = {}
    families = f"{release.get('ID', '')} {release.get('ID_LIKE', '')} debian".split()
    family = next(name for name in families if name in _PACKAGE_MANAGERS)
    installer, compilers, headers = _PACKAGE_MANAGERS[family]
    packages = [compilers] if compiler else []
    if headers_for:
        packages.append(headers.format(version=headers_for))
    return " ".join([installer, *packages])
