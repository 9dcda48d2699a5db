"""Make sure that source packages can be compiled, before anything is downloaded."""

import os
import shlex
import shutil
import subprocess
from pathlib import Path

from packaging.requirements import Requirement

from oarlock.protocol import system
from oarlock.protocol.errors import SetupError
from oarlock.protocol.findings import error

from .declaration import Declaration
from .interpreters import Interpreter

_COMPILERS = {"CC": ("a C compiler", "cc"), "CXX": ("a C++ compiler", "c++")}
_VSWHERE = "Microsoft Visual Studio/Installer/vswhere.exe"
_VISUAL_CPP = "Microsoft.VisualStudio.Component.VC.Tools.x86.x64"


def compiled_here(declaration: Declaration) -> list[str]:
    """The packages that have no wheel for this platform."""
    packages = map(Requirement, declaration.compiled)
    return [one.name for one in packages if one.marker is None or one.marker.evaluate()]


def verify(declaration: Declaration, interpreter: Interpreter | None) -> None:
    """`interpreter` is None while it has yet to be downloaded; a download brings its headers."""
    packages = compiled_here(declaration)
    if not packages:
        return
    missing = _missing_visual_cpp() if system.IS_WINDOWS else _missing_compilers(interpreter)
    needs_compiler = bool(missing)
    headers_for = None
    if interpreter and not Path(interpreter.include, "Python.h").is_file():
        headers_for = interpreter.minor
        missing.append(f"the header Python.h of {interpreter.path}")
    if missing:
        message = (
            f"this machine lacks {' and '.join(missing)}\n"
            f"The environment {declaration.name} compiles {', '.join(packages)} from source."
        )
        command = system.build_tools_command(compiler=needs_compiler, headers_for=headers_for)
        raise SetupError(error("no-compiler", message, f"Run `{command}`, then try again."))


def _missing_compilers(interpreter: Interpreter | None) -> list[str]:
    missing = []
    for variable, (kind, usual) in _COMPILERS.items():
        configured = interpreter.compilers[variable] if interpreter else None
        program = shlex.split(os.environ.get(variable, "").strip() or configured or usual)[0]
        if shutil.which(program) is None:
            origin = f", named by {variable}" if os.environ.get(variable) else ""
            missing.append(f"{kind} ({program}{origin})")
    return missing


def _missing_visual_cpp() -> list[str]:
    """It is not on PATH. setuptools finds it with Visual Studio's vswhere, and so does this."""
    vswhere = Path(os.environ.get("PROGRAMFILES(X86)", ""), _VSWHERE)
    query = ["-products", "*", "-requires", _VISUAL_CPP, "-property", "installationPath"]
    is_installed = vswhere.is_file() and subprocess.check_output([vswhere, *query]).strip()
    return [] if is_installed else ["Microsoft's C++ compiler"]
