"""The system, uv, and for each lock its Python and its compiler."""

import ctypes
import platform
import sys
from collections.abc import Iterator
from dataclasses import replace

from oarlock.common import locations
from oarlock.protocol import system as calls
from oarlock.protocol.errors import SetupError
from oarlock.protocol.findings import Finding, error, warning
from oarlock.provisioning.environments import builds, interpreters, locks, offline, toolchain, uv
from oarlock.provisioning.environments.variants import Variant

from .check import Check

_VISUAL_CPP = ("VCOMP140.DLL", "MSVCP140.DLL")  # Python brings neither


def system() -> Iterator[Check]:
    processor, machine, findings = calls.processor(), platform.machine(), []
    if machine in ("x86_64", "AMD64") and processor.flags and "avx" not in processor.flags:
        fix = "Use another machine. In a virtual one, pass the host's processor through."
        findings.append(error("no-avx", "Paddle needs AVX, which this processor lacks", fix))
    if calls.IS_WINDOWS:
        if missing := " and ".join(name for name in _VISUAL_CPP if not _loads(name)):
            message = (
                f"Paddle needs Microsoft's Visual C++ runtime, and this system lacks {missing}"
            )
            fix = "Run `winget install Microsoft.VCRedist.2015+.x64`."
            findings.append(error("no-openmp", message, fix))
    elif sys.platform == "linux" and not _loads("libgomp.so.1"):
        fix = "Install libgomp1 on Debian and Ubuntu, or libgomp on others."
        findings.append(error("no-openmp", "Paddle needs libgomp.so.1, which is missing", fix))
    name = "WSL" if calls.is_wsl() else platform.system()
    parts = [f"{name} {machine}", " ".join(platform.libc_ver()).strip(), processor.name]
    yield Check("system", ", ".join(filter(None, parts)), findings)


def _loads(library: str) -> bool:
    try:
        ctypes.CDLL(library)
    except OSError:
        return False
    return True


def uv_itself() -> Iterator[Check]:
    try:
        uv.run(["cache", "dir"], locations.PACKAGE)  # unlike --version, this reads its settings
    except OSError as problem:
        fix = f"Install Oarlock again: remove .venv, and run `{locations.install_command()}`."
        raise SetupError(error("uv-failed", f"uv does not start\n{problem}", fix)) from None
    yield Check("uv", uv.ask(["--version"]) or "")


def variant(checked: Variant) -> Check:
    declared, title = checked.declaration, str(checked)
    try:
        locks.verify(declared, checked.name)
    except SetupError as problem:
        return Check(title, "stale lock", problem.findings)
    if not checked.needs.fits_platform:
        return Check(title, f"only for {', '.join(checked.needs.platforms)}")
    if environment := builds.built(declared, checked.name):
        return Check(title, f"built, Python {environment.interpreter.version}")
    if offline.lacks(declared, checked.name):
        return Check(title, f"not in {locations.OFFLINE}")
    interpreter = interpreters.installed(declared.python)
    findings = [] if interpreter else [_no_python(declared.python)]
    try:
        toolchain.verify(declared, interpreter)
    except SetupError as problem:
        findings += problem.findings
    parts = ["not built", f"Python {interpreter.version}" if interpreter else "no Python"]
    if toolchain.compiled_here(declared) and not findings:
        parts.append("a compiler is at hand")
    return Check(title, ", ".join(parts), findings)


def _no_python(versions: str) -> Finding:
    finding = warning(
        "no-python",
        f"no Python {versions} is installed, so the first build downloads one",
        "If that cannot work here, install one, or name a mirror in UV_PYTHON_INSTALL_MIRROR.",
    )
    folder = locations.offline()
    if folder is None or offline.has_python(folder):
        return finding
    message = f"Python {offline.read(folder).python} is neither installed nor in the fetched folder"
    fix = "Fetch again with --with-python, or with --python for one that is installed here."
    return replace(finding, severity="error", message=message, fix=fix)
