"""Store what a release makes, so that every later version is tested on it.

python scripts/store_runs.py [CHECKOUT] [--format N]

The archive in tests/stored/ holds:

home/             an OARLOCK_HOME with a finished run, its registered model, and an interrupted run
predictions.json  what the release predicted with that model
line/             their recipe, made by `oarlock new`
copies/           `oarlock new` of each shipped recipe, without its sample and its bases
"""

import argparse
import io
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
import zipfile
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
PLACE = "/stored/"  # stands for the folder that the archive is unpacked into
MODEL = "line@best"
SETTINGS = (
    "compute.mkl_kernel=default",
    "compute.threads=1",
    # This bias gets only rounding errors as its gradient, which differ between processors.
    "train.phases.whole.frozen=[body.0.bias]",
)
LEFT_OUT_OF_COPIES = ("sample", "bases")

_INTERRUPTED_AFTER = '"type": "metrics", "step": 8'
_NOT_STORED = ("worker.log", "/.lock", "mlflow.lock", "__pycache__")
# The tiny recipe's own answers do not depend on its weights.
_PREDICT = """
    def predict(self, model_folder, inputs, output_folder):
        import paddle

        model = self.build([]).model
        load_weights(model, dict(np.load(model_folder / "weights.npz")))
        model.eval()
        for text in inputs:
            point = paddle.to_tensor([[float(word) for word in text.split()]])
            yield {"input": text, "label": repr(model(point).item())}
"""


def relocate(folder: Path, old: str, new: str) -> None:
    """Replace a path wherever the files under `folder` hold it."""
    for file in filter(Path.is_file, folder.rglob("*")):
        if file.suffix == ".db":
            _replace_in_database(file, old, new)
        elif file.suffix == ".zip":
            _replace_in_zip(file, old, new)
        elif old.encode() in (content := file.read_bytes()):
            file.write_bytes(content.replace(old.encode(), new.encode()))


def _replace_in_database(file: Path, old: str, new: str) -> None:
    columns = """
        SELECT tables.name, columns.name
        FROM sqlite_master AS tables, pragma_table_info(tables.name) AS columns
        WHERE tables.type = 'table'
    """
    with closing(sqlite3.connect(file, isolation_level=None)) as database:
        for table, column in database.execute(columns).fetchall():
            change = f'"{column}" = replace("{column}", :old, :new) WHERE instr("{column}", :old)'
            database.execute(f'UPDATE "{table}" SET {change}', {"old": old, "new": new})
        database.execute("VACUUM")  # freed pages would keep the old text


def _replace_in_zip(file: Path, old: str, new: str) -> None:
    """The result is not compressed, so that the archive stores repeated files once."""
    with zipfile.ZipFile(io.BytesIO(file.read_bytes())) as source:
        contents = {name: source.read(name) for name in source.namelist()}
    with zipfile.ZipFile(file, "w") as target:
        for name, content in contents.items():
            target.writestr(name, content.replace(old.encode(), new.encode()))


@dataclass(frozen=True)
class Release:
    """The command of one checkout, run in `folder`."""

    checkout: Path
    folder: Path

    def start(self, *words: str) -> "subprocess.Popen[bytes]":
        variables = {
            "PYTHONPATH": str(self.checkout / "launcher"),
            "OARLOCK_HOME": str(self.folder / "home"),
            "MLFLOW_TRACKING_URI": "",
        }
        command = [sys.executable, "-m", "oarlock", *words]
        return subprocess.Popen(
            command, env=os.environ | variables, cwd=self.folder, stdout=subprocess.PIPE
        )

    def call(self, *words: str) -> bytes:
        process = self.start(*words)
        printed = process.communicate()[0]
        if process.returncode:
            sys.exit(f"oarlock {' '.join(words)} failed.")
        return printed


def _make_line(release: Release) -> None:
    """The tiny recipe, with an export and with predictions from its model."""
    source = shutil.copytree(release.checkout / "tests/tiny", release.folder / "tiny")
    exported = (release.checkout / "tests/support/exported_line.py").read_text("utf-8")
    (source / "line.py").write_text(exported.replace("tests.tiny.task", ".task") + _PREDICT)
    declared = source / "recipe.yaml"
    text = declared.read_text().replace("task:LineTask", "line:ExportedLine")
    # Each lock that differs from today's costs the tests a build, and this one seldom changes.
    declared.write_text(text.replace("environment: paddlespeech", "environment: paddlenlp"))
    release.call("new", "line", "--from", str(source))
    shutil.rmtree(source)


def _make_copies(release: Release) -> None:
    for declared in sorted(release.checkout.glob("recipes/*/recipe.yaml")):
        copy = release.folder / "copies" / f"my_{declared.parent.name}"
        release.call("new", str(copy), "--from", declared.parent.name)
        for name in LEFT_OUT_OF_COPIES:
            shutil.rmtree(copy / name, ignore_errors=True)


def _train(release: Release) -> None:
    words = ("finetune", "recipe=line", *SETTINGS)
    release.call(*words, "run.name=finished", f"tracking.register={MODEL}")
    answer = json.loads(release.call("predict", "last", "1 2", "-1 0.5", "--json"))
    (release.folder / "predictions.json").write_text(json.dumps(answer["predictions"]))
    with release.start(*words, "run.name=interrupted", "task.step_seconds=0.1") as launcher:
        logs = "home/runs/*-interrupted/events.jsonl"
        while not any(_INTERRUPTED_AFTER in log.read_text() for log in release.folder.glob(logs)):
            if launcher.poll() is not None:
                sys.exit("The run ended before it could be interrupted.")
            time.sleep(0.02)
        launcher.send_signal(signal.SIGTERM)
        launcher.communicate()


def _anonymous(member: tarfile.TarInfo) -> tarfile.TarInfo | None:
    member.uid = member.gid = 0
    member.uname = member.gname = ""
    return None if member.name.endswith(_NOT_STORED) else member


def main() -> None:
    parser = argparse.ArgumentParser(description="Store what a release makes, in tests/stored/.")
    parser.add_argument("checkout", nargs="?", type=Path, default=ROOT, help="of the release")
    parser.add_argument("--format", type=int, help="store a new format's runs between releases")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        release = Release(arguments.checkout.resolve(), Path(name))
        version = release.call("--version").decode().split()[-1]
        stem = f"format-{arguments.format}" if arguments.format else f"release-{version}"
        target = ROOT / f"tests/stored/{stem}.tar.xz"
        if target.exists():
            sys.exit(f"{target} exists, and an archive is never written again.")
        _make_line(release)
        if not arguments.format:
            _make_copies(release)
        _train(release)
        relocate(release.folder, f"{name}/", PLACE)
        with tarfile.open(target, "x:xz") as archive:
            for part in sorted(release.folder.iterdir()):
                archive.add(part, part.name, filter=_anonymous)
    print(target)


if __name__ == "__main__":
    main()
