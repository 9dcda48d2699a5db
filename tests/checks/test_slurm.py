"""Sweeps on a real Slurm, whose jobs are requeued and cancelled."""

import json
import signal
from pathlib import Path

import pytest

from oarlock.tracking import store
from tests.support import slurm
from tests.support.command import OARLOCK, finish, logged, oarlock, start, wait_for
from tests.support.sweeps import SWEEP, children

pytestmark = pytest.mark.check

SETTINGS = ("compute.threads=1", "train.checkpoint_every=2")
ON_SLURM = (*SWEEP, *SETTINGS, "hydra/launcher=submitit_slurm", "task.step_seconds=2")
PATIENCE = 600


@pytest.fixture
def cluster(tmp_path):
    with slurm.one_node(tmp_path / "slurm", cores=3) as started:
        yield started


def job_of(cluster, trial):
    def listed():
        return [job for job in cluster.jobs() if job.endswith(f"_{trial - 1}")]

    return wait_for(listed, PATIENCE)[0]


def await_training(home, trial):
    def has_saved():
        reports = home.glob(f"sweeps/*/trials/{trial}.json")
        folders = filter(None, (json.loads(one.read_text())["run_dir"] for one in reports))
        return any(len(logged(folder, "metrics")) > 3 for folder in folders)

    wait_for(has_saved, PATIENCE)


def await_state(cluster, job, state):
    wait_for(lambda: cluster.jobs()[job] == state, PATIENCE)


def test_requeued_trials_resume_and_cancelled_ones_are_reported(cluster, home):
    launch = start(*cluster.inside, OARLOCK, *ON_SLURM, "seed=1,2,3,4")
    requeued, out_of_time, cancelled, waiting = (job_of(cluster, n) for n in (1, 2, 3, 4))
    cluster("scancel", waiting)
    await_training(home, 1)
    cluster("scontrol", "requeue", requeued)  # as a preemption or an administrator does
    await_training(home, 2)
    cluster("scancel", "--signal=USR2", out_of_time)  # as Slurm does just before the time limit
    await_training(home, 3)
    cluster("scancel", cancelled)
    for job in (requeued, out_of_time):
        await_state(cluster, job, "PENDING")
    for job in (requeued, out_of_time):
        cluster("scontrol", "update", f"JobId={job}", "StartTime=now")  # else it waits two minutes
    answer = finish(launch, PATIENCE)
    print(answer.err)
    runs = answer.json["runs"]
    assert (answer.status, [one["status"] for one in runs]) == (0, ["ok"] * 2 + ["interrupted"] * 2)
    for run, job in zip(runs[2:], (cancelled, waiting), strict=True):
        last = run["findings"][-1]
        assert (last["code"], job in last["message"]) == ("trial-cancelled", True)
    assert "trial-cancelled" in answer.err

    nested = children(store.embedded().connect(), answer.json["run_id"]).values()
    assert [one.info.status for one in nested] == ["FINISHED", "FINISHED", "KILLED"]
    assert len(list((home / "runs").iterdir())) == 3
    runs[2] = oarlock("resume", runs[2]["run_dir"], "--json").json
    unbroken = oarlock(*SWEEP, *SETTINGS, "seed=1,2,3").json["runs"]
    for run, expected in zip(runs, unbroken, strict=False):
        folder = Path(run["run_dir"])
        again = logged(folder, "started")[1]["time"]
        steps = [one["step"] for one in logged(folder, "metrics") if one["time"] > again]
        assert steps[0] > 1, "it went on from a checkpoint"
        assert run["weights_sha256"] == expected["weights_sha256"]


def test_ctrl_c_cancels_a_job_that_waits_to_start_again(cluster, home):
    launch = start(*cluster.inside, OARLOCK, *ON_SLURM, "seed=1,2")
    first, second = job_of(cluster, 1), job_of(cluster, 2)
    await_training(home, 1)
    await_training(home, 2)
    cluster("scontrol", "requeuehold", first)
    await_state(cluster, first, "PENDING")
    launch.send_signal(signal.SIGINT)
    answer = finish(launch, PATIENCE)
    assert (answer.status, [one["status"] for one in answer.json["runs"]]) == (
        130,
        ["interrupted"] * 2,
    )
    await_state(cluster, first, "CANCELLED")
    await_state(cluster, second, "COMPLETED")
