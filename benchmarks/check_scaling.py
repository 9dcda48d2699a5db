"""The CPU time and peak memory of `oarlock check --data-only`, at a usual size and ten times it.

Name recipes as arguments to measure only those.
"""

import os
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path

from benchmarks import entity_formats, image_formats
from benchmarks.running import DATA, oarlock, scratch_home


def speech(folder: Path, copies: int) -> None:
    source, rows = DATA / "speech/arctic_bdl", []
    for copy in range(copies):
        for row in (source / "labels.txt").read_text("utf-8").splitlines():
            name, text = row.split("|")
            (folder / f"{name}_{copy}.flac").symlink_to(source / f"{name}.flac")
            rows.append(f"{name}_{copy}|{text}\n")
    (folder / "labels.txt").write_text("".join(rows), "utf-8")


def text(folder: Path, copies: int) -> None:
    content = (DATA / "ner/wnut17/wnut17train.conll").read_text("utf-8")
    (folder / "train.conll").write_text(f"{content}\n" * copies, "utf-8")


def sentences(folder: Path, copies: int) -> None:
    header, _, rows = (DATA / "sentences/banking77/train.csv").read_text("utf-8").partition("\n")
    (folder / "train.csv").write_text(f"{header}\n{rows * copies}", "utf-8")


def images(folder: Path, copies: int) -> None:
    for file in (DATA / "images/flowers").glob("*/*"):
        (folder / file.parent.name).mkdir(exist_ok=True)
        for copy in range(copies):
            (folder / file.parent.name / f"{copy}_{file.name}").symlink_to(file)


def measure(recipe: str, folder: Path) -> str:
    """The whole command. Its memory is that of the larger of its two processes."""
    words = ("check", f"recipe={recipe}", f"data.path={folder}", "--data-only")
    quiet = subprocess.DEVNULL
    command = subprocess.Popen(
        [sys.executable, "-m", "oarlock", *words], stdout=quiet, stderr=quiet
    )
    _, status, usage = os.wait4(command.pid, 0)
    command.returncode = status
    if status:
        sys.exit(f"oarlock {' '.join(words)} failed")
    return f"{usage.ru_utime + usage.ru_stime:.1f} s | {usage.ru_maxrss / 1024:.0f} MiB"


def main() -> None:
    makers: dict[str, Callable[[Path, int], None]] = {
        "fastspeech2": speech,
        "ernie_ner": text,
        **entity_formats.MAKERS,
        "ernie_cls": sentences,
        "hub_image": images,
        **image_formats.MAKERS,
    }
    print("| Recipe | Time | Peak memory | Time, ten times the data | Peak memory |")
    with scratch_home() as scratch:
        for name, make in makers.items():
            recipe = name.split()[0]
            if sys.argv[1:] and recipe not in sys.argv[1:]:
                continue
            oarlock("env", "build", recipe, "--json")
            cells = []
            for copies in (1, 10):
                folder = Path(scratch, f"{name}-{copies}")
                folder.mkdir()
                make(folder, copies)
                cells.append(measure(recipe, folder))
            print(f"| {name} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
