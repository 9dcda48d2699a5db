"""The calls of Windows' API that the standard library lacks. Only `system` imports this.

psutil has some of them, but a recipe's environment need not have psutil.
"""

import ctypes
import sys
import time
from ctypes import Structure, byref, c_size_t, c_uint64, sizeof
from ctypes.wintypes import DWORD, HANDLE
from typing import Any

assert sys.platform == "win32"

import winreg  # noqa: E402

CREATE_SUSPENDED = 0x4

_CTRL_BREAK_EVENT = 1
_PROCESS_ALL_ACCESS = 0x1FFFFF
_BASIC_ACCOUNTING, _EXTENDED_LIMITS, _KILL_ON_JOB_CLOSE = 1, 9, 0x2000
_ENDING_SECONDS = 10
# IsProcessorFeaturePresent's numbers, with Linux's names for the instructions that come with each.
# Before Windows 10 2004 it knows none of them.
_FEATURES = {
    36: "ssse3",
    39: "avx",
    40: "avx2 fma",
    41: "avx512f avx512bw avx512cd avx512dq avx512vl",
}

_kernel = ctypes.WinDLL("kernel32", use_last_error=True)
_kernel.CreateJobObjectW.restype = _kernel.OpenProcess.restype = HANDLE


class _JobLimits(Structure):
    _fields_ = (("times", c_uint64 * 2), ("flags", DWORD), ("other_limits", c_uint64 * 15))


class _JobCounts(Structure):
    _fields_ = (("times", c_uint64 * 4), ("totals", DWORD * 2), ("active", DWORD), ("ended", DWORD))


class _MemoryStatus(Structure):
    _fields_ = (
        ("size", DWORD),
        ("load", DWORD),
        ("physical", c_uint64),
        ("free_physical", c_uint64),
        ("commit_limit", c_uint64),
        ("free_commit", c_uint64),
        ("address_space", c_uint64 * 3),
    )


class _ProcessMemory(Structure):
    _fields_ = (
        ("size", DWORD),
        ("page_faults", DWORD),
        ("peak_working_set", c_size_t),
        ("working_set", c_size_t),
        ("quotas", c_size_t * 6),
    )


def resume_in_job(pid: int) -> int:
    """Let a suspended process run in a new job object, and return the job's handle.

    The job also takes in the process's descendants. Windows ends them all when this process ends.
    """
    job = _checked(_kernel.CreateJobObjectW(None, None))
    limits = _JobLimits(flags=_KILL_ON_JOB_CLOSE)
    arguments = HANDLE(job), _EXTENDED_LIMITS, byref(limits), sizeof(limits)
    _checked(_kernel.SetInformationJobObject(*arguments))
    process = _checked(_kernel.OpenProcess(_PROCESS_ALL_ACCESS, False, pid))
    try:
        _checked(_kernel.AssignProcessToJobObject(HANDLE(job), HANDLE(process)))
        ctypes.WinDLL("ntdll").NtResumeProcess(HANDLE(process))
    finally:
        _kernel.CloseHandle(HANDLE(process))
    return int(job)


def end_job(job: int) -> None:
    """Return once its processes are gone, so that their files and ports are free."""
    _kernel.TerminateJobObject(HANDLE(job), 1)
    counts, deadline = _JobCounts(), time.monotonic() + _ENDING_SECONDS
    query = HANDLE(job), _BASIC_ACCOUNTING, byref(counts), sizeof(counts), None
    while (
        _kernel.QueryInformationJobObject(*query) and counts.active and time.monotonic() < deadline
    ):
        time.sleep(0.01)
    _kernel.CloseHandle(HANDLE(job))


def send_ctrl_break(group: int) -> None:
    """Does nothing without a console. There, `os.kill` before Python 3.12 ends the process."""
    _kernel.GenerateConsoleCtrlEvent(_CTRL_BREAK_EVENT, group)


def processor() -> tuple[str, str, frozenset[str]]:
    """Its vendor, its name and its flags."""
    key = r"HARDWARE\DESCRIPTION\System\CentralProcessor\0"
    vendor, name = (
        _setting(key, value) or "" for value in ("VendorIdentifier", "ProcessorNameString")
    )
    present = (
        names for code, names in _FEATURES.items() if _kernel.IsProcessorFeaturePresent(code)
    )
    return vendor, name.strip(), frozenset(" ".join(present).split())


def allows_long_paths() -> bool:
    return bool(_setting(r"SYSTEM\CurrentControlSet\Control\FileSystem", "LongPathsEnabled"))


def available_memory() -> int:
    """Past the commit limit an allocation fails, even while physical memory is free."""
    status = _MemoryStatus(size=sizeof(_MemoryStatus))
    _checked(_kernel.GlobalMemoryStatusEx(byref(status)))
    return int(min(status.free_physical, status.free_commit))


def resident_memory() -> int:
    memory, this_process = _ProcessMemory(size=sizeof(_ProcessMemory)), HANDLE(-1)
    _checked(_kernel.K32GetProcessMemoryInfo(this_process, byref(memory), sizeof(memory)))
    return int(memory.working_set)


def _setting(key: str, name: str) -> Any:
    try:
        with winreg.OpenKey(winreg.HKEY_LOCAL_MACHINE, key) as opened:
            return winreg.QueryValueEx(opened, name)[0]
    except OSError:
        return None


def _checked(result: Any) -> Any:
    if not result:
        raise ctypes.WinError(ctypes.get_last_error())
    return result
