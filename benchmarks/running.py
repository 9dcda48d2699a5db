"""What the benchmarks share: the data's place, and running the command."""

import json
import os
import subprocess
import sys
import tempfile
import venv
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[1]
DATA = Path(os.environ.get("OARLOCK_TEST_DATA", ROOT.parent / "shared" / "data")).resolve()


def oarlock(*words: str, stdin: str = "", quietly: bool = False) -> Any:
    """`quietly` shows its progress and findings only if it fails."""
    command = [sys.executable, "-m", "oarlock", *words]
    shown = subprocess.PIPE if quietly else None
    done = subprocess.run(
        command, input=stdin, stdout=subprocess.PIPE, stderr=shown, text=True, check=False
    )
    if done.returncode:
        sys.stderr.write(done.stderr or "")
        done.check_returncode()
    return json.loads(done.stdout)


def python_with(folder: Path, *installs: Sequence[str]) -> str:
    """An environment of a benchmark's own. pip, unlike uv, follows PIP_FIND_LINKS."""
    python = folder / "bin" / "python"
    if not python.exists():
        venv.create(folder, with_pip=True)
    for packages in installs:
        subprocess.run([python, "-m", "pip", "install", "--quiet", *packages], check=True)
    return str(python)


def transcripts(folder: Path) -> list[tuple[Path, str]]:
    """Each clip of a speaker in the test data, and its text."""
    files = {file.stem: file for file in folder.rglob("*.*")}
    rows = (row.split("|") for row in (folder / "labels.txt").read_text("utf-8").splitlines())
    return [(files[name], text) for name, text in rows]


def train_seconds(run: dict[str, Any]) -> str:
    return next(f"{stage['seconds']:.0f} s" for stage in run["stages"] if stage["name"] == "train")


@contextmanager
def scratch_home() -> Iterator[str]:
    """Keeps a benchmark's runs out of the user's own."""
    if not DATA.is_dir():
        sys.exit(f"{DATA} is missing. Set OARLOCK_TEST_DATA to the folder with the test data.")
    with tempfile.TemporaryDirectory() as folder:
        os.environ["OARLOCK_HOME"] = folder
        os.environ.pop("MLFLOW_TRACKING_URI", None)
        yield folder
