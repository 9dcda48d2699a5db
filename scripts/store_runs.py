"""Write the stored runs of today's format version, which every later release is tested on.

The archive is an OARLOCK_HOME with a finished run and an interrupted one, and their recipe.
"""

import json
import os
import shutil
import signal
import sqlite3
import subprocess
import sys
import tarfile
import tempfile
import time
from contextlib import closing
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
PLACE = "/stored"  # stands for the folder that the archive is unpacked into

_RECORDS = ("job.json", "manifest.json", "config.yaml", "fingerprints.json")
_ADDRESSES = {
    "experiments": "artifact_location",
    "runs": "artifact_uri",
    "tags": "value",
    "params": "value",
    "datasets": "dataset_source",
}
_INTERRUPTED_AFTER = '"type": "metrics", "step": 8'


def relocate(folder: Path, old: str, new: str) -> None:
    for file in (one for name in _RECORDS for one in folder.rglob(name)):
        file.write_text(file.read_text("utf-8").replace(old, new), "utf-8")
    with closing(sqlite3.connect(folder / "home/mlflow.db", isolation_level=None)) as database:
        for table, column in _ADDRESSES.items():
            database.execute(f"UPDATE {table} SET {column} = replace({column}, ?, ?)", (old, new))
        database.execute("VACUUM")


def _train(folder: Path) -> None:
    variables = {**os.environ, "OARLOCK_HOME": str(folder / "home"), "MLFLOW_TRACKING_URI": ""}
    recipe = shutil.copytree(
        ROOT / "tests/tiny", folder / "tiny", ignore=lambda *_: ["__pycache__"]
    )
    command = [sys.executable, "-m", "oarlock", "finetune", f"recipe={recipe}"]
    command += ["compute.mkl_kernel=default", "compute.threads=1", "task.step_seconds=0.02"]
    subprocess.run([*command, "run.name=finished"], env=variables, cwd=folder, check=True)
    with subprocess.Popen(
        [*command, "run.name=interrupted"], env=variables, cwd=folder
    ) as launcher:
        logs = "home/runs/*-interrupted/events.jsonl"
        while not any(_INTERRUPTED_AFTER in log.read_text() for log in folder.glob(logs)):
            if launcher.poll() is not None:
                sys.exit("The run ended before it could be interrupted.")
            time.sleep(0.005)
        launcher.send_signal(signal.SIGINT)


def _anonymous(member: tarfile.TarInfo) -> tarfile.TarInfo | None:
    member.uid = member.gid = 0
    member.uname = member.gname = ""
    return None if member.name.endswith(("worker.log", "/.lock", "mlflow.lock")) else member


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        _train(folder)
        version = json.loads(next(folder.glob("home/runs/*/manifest.json")).read_bytes())["version"]
        relocate(folder, name, PLACE)
        target = ROOT / f"tests/stored/format-{version}.tar.xz"
        target.parent.mkdir(exist_ok=True)
        with tarfile.open(target, "x:xz") as archive:  # a released one is never written again
            for part in sorted(folder.iterdir()):
                archive.add(part, part.name, filter=_anonymous)
    print(target)


if __name__ == "__main__":
    main()
