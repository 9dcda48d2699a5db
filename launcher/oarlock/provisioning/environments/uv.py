"""Run uv, following its output and putting its failures in plain words."""

import os
import re
import subprocess
from collections.abc import Callable, Sequence
from pathlib import Path

from uv import find_uv_bin

from oarlock.common import locations
from oarlock.common.redaction import without_credentials
from oarlock.protocol import system
from oarlock.protocol.errors import SetupError
from oarlock.protocol.findings import Finding, error

from . import mirrors

_SHOWN_LINES = 12
_MIRROR_FIX = (
    "Check the connection, or name a package mirror in UV_DEFAULT_INDEX, PIP_INDEX_URL or "
    "pip.conf. What was downloaded is kept."
)
# The first pattern that uv's output matches gives the code, the cause and the fix.
_CAUSES = (
    (
        r"hash mismatch",
        "hash-mismatch",
        "a downloaded package is not the one that was locked",
        "The index or mirror served other bytes. Try again, or use another mirror.",
    ),
    (
        r"no space left",
        "disk-full",
        "the disk is full",
        "Free some space, or move OARLOCK_CACHE and UV_CACHE_DIR to a larger disk.",
    ),
    (
        r"failed to fetch|error sending request|network connectivity is disabled|timed out",
        "download-failed",
        "a download failed",
        _MIRROR_FIX,
    ),
    (
        r"failed to build",
        "compile-failed",
        "a package could not be built from its source",
        "The lines above come from the package's own build. Fix what they name and try again.",
    ),
    (
        r"no solution found",
        "unresolvable",
        "the index does not offer packages that fit",
        "If you use a mirror, it may lag behind: try another. Otherwise relax the requirements.",
    ),
)


def run(
    arguments: Sequence[str | Path],
    folder: Path,
    *,
    log: Path | None = None,
    on_line: Callable[[str], None] | None = None,
) -> None:
    lines = []
    with system.start_child(
        _command(arguments),
        cwd=folder,
        env=mirrors.uv_variables(os.environ),
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        encoding="utf-8",
        errors="replace",
    ) as process:
        assert process.stdout is not None
        try:
            while line := system.interruptibly(process.stdout.readline):
                lines.append(without_credentials(line.rstrip()))
                if on_line:
                    on_line(lines[-1])
            process.wait()
        finally:
            system.kill_with_children(process)
            if log:
                with log.open("a", encoding="utf-8") as stream:
                    stream.writelines(f"{line}\n" for line in lines)
    if process.returncode:
        raise SetupError(_explain(lines, log))


def ask(arguments: Sequence[str | Path]) -> str | None:
    """What a quick, local uv command prints, or None if it fails."""
    done = subprocess.run(
        _command(arguments),
        env=mirrors.uv_variables(os.environ),
        capture_output=True,
        encoding="utf-8",
        check=False,
    )
    return None if done.returncode else done.stdout.strip()


def _command(arguments: Sequence[str | Path]) -> list[str]:
    return [find_uv_bin(), "--color", "never", *map(str, arguments)]


def _explain(lines: list[str], log: Path | None) -> Finding:
    failures = (n for n, line in enumerate(lines) if re.match(r"\s*(error:|×)", line))
    said = [line for line in lines[next(failures, 0) :] if line.strip()]
    text = "\n".join(said)
    if len(said) > _SHOWN_LINES:
        said[_SHOWN_LINES // 2 : -_SHOWN_LINES // 2] = ["..."]
    code, cause, fix = next(
        (row[1:] for row in _CAUSES if re.search(row[0], text, re.IGNORECASE)),
        ("uv-failed", "uv failed", "Fix what it names and try again."),
    )
    if locations.offline() and code in ("unresolvable", "download-failed"):
        code, cause = "not-fetched", f"the folder in {locations.OFFLINE} lacks a package"
        fix = "Fetch with this run's overrides, and this machine's --python and --platform."
    elif locations.offline() and code == "hash-mismatch":
        fix = "The fetched folder is damaged. Copy it again; `oarlock fetch` repairs the original."
    return error(code, "\n".join([cause, *said]), fix, log)
