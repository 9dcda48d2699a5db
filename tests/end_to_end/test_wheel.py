import os
import subprocess
import sys
from pathlib import Path

import pytest

from oarlock.environments import mirrors
from tests.support import ROOT
from tests.support.command import call

UV = Path(sys.executable).with_name("uv")


@pytest.mark.long
def test_the_wheel_works_away_from_the_checkout(tmp_path):
    def uv(*words):
        subprocess.run(
            [UV, "--quiet", *words], cwd=ROOT, env=mirrors.uv_variables(os.environ), check=True
        )

    constraints = ("--build-constraints", "locks/build-constraints.txt")
    uv("build", "--out-dir", tmp_path / "dist", *constraints)  # the wheel is built from the sdist
    uv("venv", "--python", sys.executable, tmp_path / "venv")
    wheel = next(tmp_path.glob("dist/*.whl"))
    uv(
        "pip",
        "install",
        "--python",
        tmp_path / "venv",
        "-c",
        "locks/launcher.lock",
        *constraints,
        wheel,
    )

    answer = call(
        tmp_path / "venv/bin/oarlock", "finetune", "recipe=fastspeech2", "train=smoke", "--json"
    )
    assert (answer.status, answer.json["status"], len(answer.json["run_id"])) == (0, "ok", 32)
    assert str(ROOT) not in Path(answer.json["run_dir"], "job.json").read_text()
