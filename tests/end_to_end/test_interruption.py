import signal
import time

import psutil
import pytest

from tests.support import TINY
from tests.support.command import OARLOCK, finish, logged_steps, oarlock, start, wait_for

FINETUNE = ("finetune", f"recipe={TINY}", "--json", "train.checkpoint_every=4")


@pytest.fixture(autouse=True)
def ctrl_c_works():
    """A shell ignores SIGINT in its background jobs, and the command would inherit that."""
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, previous)


def is_gone(process):
    return not process.is_running() or process.status() == psutil.STATUS_ZOMBIE


def at_step_seven(home, *before):
    launch = start(*before, OARLOCK, *FINETUNE, "task.step_seconds=0.1")
    wait_for(lambda: 7 in logged_steps(home) and next(home.glob("runs/*/tracking.json"), None))
    (worker,) = psutil.Process(launch.pid).children()
    return launch, worker


def assert_resumes(unbroken, mlflow):
    resumed = oarlock("resume", "last", "--json").json
    assert (resumed["weights_sha256"], resumed["metrics"]) == (
        unbroken["weights_sha256"],
        unbroken["metrics"],
    )
    history = mlflow().get_metric_history(resumed["run_id"], "train/loss")
    assert sorted(point.step for point in history) == list(range(1, 21))
    assert [one.info.status for one in mlflow().search_runs(["1"])] == ["FINISHED"]
    return resumed


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_a_signal_saves_first_and_the_run_resumes_to_the_same_weights(home, mlflow, unbroken, how):
    launch, worker = at_step_seven(home)
    launch.send_signal(how)
    if how == signal.SIGHUP:  # as a closing terminal does
        time.sleep(0.02)
        launch.send_signal(how)
    ended, steps = finish(launch), logged_steps(home)
    assert (ended.status, ended.json["status"], is_gone(worker)) == (130, "interrupted", True)
    assert max(steps) < 20
    assert mlflow().get_run(ended.json["run_id"]).info.status == "KILLED"
    assert_resumes(unbroken, mlflow)
    assert logged_steps(home) == list(range(21))  # none was taken twice


def test_a_killed_launcher_takes_its_worker_along_and_does_not_stay_running(home, mlflow, unbroken):
    launch, worker = at_step_seven(home)
    launch.kill()
    finish(launch)
    wait_for(lambda: is_gone(worker))
    assert max(logged_steps(home)) < 20
    (listed,) = oarlock("runs", "--json").json["runs"]
    assert (listed["status"], mlflow().get_run(listed["run_id"]).info.status) == (
        "interrupted",
        "KILLED",
    )
    assert_resumes(unbroken, mlflow)


def test_a_plain_kill_of_the_worker_is_no_sign_of_memory_running_out(home, mlflow, unbroken):
    launch, worker = at_step_seven(home)
    worker.kill()
    ended = finish(launch)
    assert (ended.status, ended.codes) == (1, ["worker-died"])
    assert "was ended by SIGKILL in the stage train" in ended.err
    assert assert_resumes(unbroken, mlflow)["decisions"] == {"micro_batch_size": 8}


def test_a_disk_that_takes_no_more_ends_the_run_and_it_resumes(home, mlflow, unbroken):
    launch, worker = at_step_seven(home)
    worker.rlimit(psutil.RLIMIT_FSIZE, (1000, 1000))
    ended = finish(launch)
    assert (ended.status, ended.codes[-1]) == (1, "disk-full")
    assert_resumes(unbroken, mlflow)


def test_nohup_works_and_so_does_a_reader_that_has_gone(home, unbroken):
    launch, _ = at_step_seven(home, "nohup")
    launch.send_signal(signal.SIGHUP)
    launch.stderr.close()
    assert finish(launch).json["weights_sha256"] == unbroken["weights_sha256"]


def test_a_live_run_has_live_metrics_and_cannot_be_resumed(mlflow):
    launch = start(OARLOCK, *FINETUNE, "task.step_seconds=0.2", "train.max_steps=1000")
    try:
        run_id = wait_for(lambda: [*oarlock("runs", "--json").json["runs"], {}][0].get("run_id"))
        wait_for(lambda: "train/loss" in mlflow().get_run(run_id).data.metrics)
        assert mlflow().get_run(run_id).info.status == "RUNNING"
        assert oarlock("show", "last", "--json").json["status"] == "running"
        assert oarlock("resume", "last", "--json", expect=3).codes == ["run-alive"]
    finally:
        launch.terminate()
    assert finish(launch).status == 130
