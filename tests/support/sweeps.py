"""What the tests of sweeps share."""

import os
import shlex
import sys
from pathlib import Path

from oarlock.protocol import events
from tests.support import TINY

SWEEP = ("finetune", f"recipe={TINY}", "--multirun", "--json")
FOUR_TRIALS = ("train.lr=0.01,0.05", "seed=0,1")

# Runs each element of the job array as Slurm would: submitit's own script, with Slurm's variables.
_SBATCH = """
import os, re, subprocess, sys, tempfile
script = open(sys.argv[1], encoding="utf-8").read()
with open(os.environ["SBATCH_LOG"], "a", encoding="utf-8") as log:
    log.write(script)
if "--partition=closed" in script:
    sys.exit("sbatch: error: invalid partition specified: closed")
job, last = os.getpid(), re.search(r"--array=0-(\\d+)", script)
for element in range(int(last[1]) + 1 if last else 1):
    own = {"SLURM_JOB_ID": job, "SLURM_NTASKS": 1, "SLURM_PROCID": 0, "SLURM_LOCALID": 0}
    own |= {"SLURM_ARRAY_JOB_ID": job, "SLURM_ARRAY_TASK_ID": element} if last else {}
    variables = os.environ | {name: str(value) for name, value in own.items()}
    quiet = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.DEVNULL)
    subprocess.Popen(["bash", "-c", script], env=variables, **quiet)
print("Submitted batch job", job)
"""
_SRUN = """
import os, sys
command = sys.argv[sys.argv.index("--error") + 2 :]
os.execv(command[0], command)
"""


def pretend_slurm(folder, monkeypatch):
    """Put stand-ins for Slurm's commands on PATH. Returns the file that gets each script."""
    folder.mkdir()
    for name, program in {"sbatch": _SBATCH, "srun": _SRUN, "sacct": "", "scancel": ""}.items():
        words = shlex.join([sys.executable, "-I", "-c", program])
        (folder / name).write_text(f'#!/bin/sh\nexec {words} "$@"\n')
        (folder / name).chmod(0o755)
    monkeypatch.setenv("PATH", f"{folder}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.setenv("SBATCH_LOG", str(folder / "scripts"))
    return folder / "scripts"


def children(client, parent_id):
    """The runs nested under a parent, by their trial's number."""
    experiment = client.get_run(parent_id).info.experiment_id
    found = client.search_runs([experiment], f"tags.`mlflow.parentRunId` = '{parent_id}'")
    numbered = {int(run.data.tags["oarlock.trial"]): run for run in found}
    assert len(numbered) == len(found)
    return dict(sorted(numbered.items()))


def assert_ranked_and_nested(answer, client):
    """For a sweep over FOUR_TRIALS, of which the last two learn more."""
    runs, scores = answer["runs"], [row["score"] for row in answer["ranking"]]
    assert [one["status"] for one in runs] == ["ok"] * 4
    assert scores == sorted(one["metrics"]["dev/error"] for one in runs)
    assert answer["best"]["values"]["train.lr"] == "0.05"
    nested = children(client, answer["run_id"]).values()
    assert [(one.info.run_id, one.info.status) for one in nested] == [
        (one["run_id"], "FINISHED") for one in runs
    ]


def training(home):
    """The folders of the runs that have taken a step."""
    logs = sorted(Path(home).glob("runs/*/events.jsonl"))
    return [log.parent for log in logs if any(e["type"] == "metrics" for e, _ in events.read(log))]


def files_holding(secret, folder):
    files = (one for one in folder.rglob("*") if one.is_file())
    return [one for one in files if secret.encode() in one.read_bytes()]
