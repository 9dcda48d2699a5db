"""Hangs, crashes and memory running out, each written into a copy of the tiny recipe."""

import itertools
import signal
import time

import psutil
import pytest

import oarlock as api
from oarlock.protocol import system
from tests.support.command import (
    OARLOCK,
    finish,
    invoke,
    logged,
    logged_steps,
    oarlock,
    start,
    wait_for,
)

FINETUNE = ("finetune", "recipe=mine", "--json", "train.checkpoint_every=4")
SLEEP = '            time.sleep(self.context.config.task["step_seconds"])'


@pytest.fixture
def at_step_ten(recipe, tmp_path):
    def edit(statement, *, once=True):
        mark = f"Path({str(tmp_path / 'struck')!r})"
        condition = f"self.context.step == 9 and not {mark}.exists()"
        recipe("import time", "import ctypes, os, resource, subprocess, threading, time")
        struck = f"{mark}.touch(); " if once else ""
        recipe(SLEEP, f"{SLEEP}\n            if {condition}: {struck}{statement}")

    return edit


def message(answer, code):
    return next(one["message"] for one in answer.json["findings"] if one["code"] == code)


def test_a_hang_is_ended_with_its_children_and_the_run_goes_on(
    at_step_ten, unbroken, mlflow, tmp_path
):
    child = (
        f"Path({str(tmp_path / 'child')!r}).write_text(str(subprocess.Popen(['sleep', '600']).pid))"
    )
    at_step_ten(f"{child}; threading.Event().wait()")
    answer = invoke(*FINETUNE, "guards.hang_seconds=2")
    assert (answer.codes, answer.json["weights_sha256"]) == (["hang"], unbroken["weights_sha256"])
    assert "in the stage train, at step 10" in message(answer, "hang")
    assert "task.py" in message(answer, "hang")
    assert mlflow().get_run(answer.json["run_id"]).data.metrics["guard/hang"] == 1
    pid = int((tmp_path / "child").read_text())
    assert not psutil.pid_exists(pid) or psutil.Process(pid).status() == psutil.STATUS_ZOMBIE


@pytest.fixture
def without_signals(monkeypatch):
    """As on Windows with no console, where Ctrl-Break goes nowhere."""
    monkeypatch.setattr(system, "IS_WINDOWS", True)
    monkeypatch.setattr(system, "ask_to_stop", lambda child: None)


def test_without_signals_an_interrupted_worker_still_saves(recipe, without_signals, home):
    def interrupt_once(event):
        if event["type"] == "metrics" and event["step"] == 2:
            raise KeyboardInterrupt

    settings = {"task.step_seconds": 0.2, "train.checkpoint_every": 1000}
    result = api.finetune("mine", settings, progress=interrupt_once)
    assert result.status == "interrupted"
    assert 2 <= logged(result.run_dir, "checkpoint")[-1]["step"] == max(logged_steps(home))


@pytest.mark.long
def test_without_signals_a_hang_still_shows_its_stack(at_step_ten, without_signals):
    at_step_ten("threading.Event().wait()")
    answer = invoke(*FINETUNE, "guards.hang_seconds=3", "guards.max_restarts=0", expect=4)
    assert "in loss" in message(answer, "hang")


def test_a_hang_that_recurs_stops_the_run_though_it_spins(at_step_ten, mlflow):
    at_step_ten("any(iter(int, 1))", once=False)
    answer = invoke(*FINETUNE, "guards.hang_seconds=2", "guards.max_restarts=1", expect=4)
    assert [one["severity"] for one in answer.json["findings"]] == ["warning", "error"]
    tags = mlflow().get_run(answer.json["run_id"]).data.tags
    assert {"oarlock.guard.001.hang", "oarlock.guard.002.hang"} <= tags.keys()


@pytest.mark.long
def test_slow_work_and_a_sleeping_machine_are_no_hang(recipe, home):
    busy = "end = time.time() + 4; all(time.time() < end for _ in iter(int, 1))"
    recipe("        np.savez(", f"        {busy}\n        np.savez(")
    process = start(OARLOCK, *FINETUNE, "guards.hang_seconds=2", "task.step_seconds=0.1")
    wait_for(lambda: 3 in logged_steps(home))
    (worker,) = psutil.Process(process.pid).children()
    for how, seconds in ((signal.SIGSTOP, 3), (signal.SIGCONT, 0)):
        worker.send_signal(how)
        process.send_signal(how)
        time.sleep(seconds)
    answer = finish(process)
    assert (answer.status, answer.codes) == (0, [])


def test_a_worker_that_will_not_exit_does_not_hold_up_the_result(at_step_ten, home):
    at_step_ten("os._exit = lambda _: time.sleep(600)")
    assert oarlock(*FINETUNE).codes == []
    assert time.time() - next(home.glob("runs/*/model")).stat().st_mtime < 60


def test_a_segfault_is_reported_with_its_stage_step_and_stack(at_step_ten):
    at_step_ten("ctypes.string_at(0)")
    said = message(invoke(*FINETUNE, expect=1), "worker-died").splitlines()
    assert said[0] == "the worker was ended by SIGSEGV in the stage train, at step 10"
    assert any("task.py" in line and "in loss" in line for line in said)


@pytest.mark.long
def test_memory_that_runs_out_later_halves_the_micro_batch_until_it_cannot(at_step_ten):
    limit = "resource.setrlimit(resource.RLIMIT_AS, (1 << 34, 1 << 34))"
    hunger = 'paddle.zeros([(len(items) > self.context.config.task["factor"]) << 33])'
    at_step_ten(f"{limit}; {hunger}", once=False)
    answer = invoke(*FINETUNE, "task.factor=4")
    assert (answer.codes, answer.json["decisions"]["micro_batch_size.1"]) == (
        ["micro-batch"],
        [8, 4],
    )
    answer = invoke(*FINETUNE, "task.factor=0.5", "train.micro_batch_size=2", expect=4)
    assert answer.codes == ["micro-batch", "out-of-memory"]
    assert message(answer, "out-of-memory").startswith(
        "memory ran out in the stage train, at step 10"
    )
    assert "micro" not in answer.json["findings"][-1]["fix"]  # it is 1 already


@pytest.mark.parametrize(
    ("statement", "guards", "status"),
    [
        ("raise MemoryError", "true", 4),
        ("raise MemoryError", "false", 1),
        ("__import__('os').kill(__import__('os').getpid(), 9)", "false", 1),
    ],
)
def test_the_advice_fits_a_check_that_runs_out_of_memory(
    recipe, monkeypatch, statement, guards, status
):
    recipe('return ["y"]', statement)
    monkeypatch.setattr(system, "kills_for_memory", itertools.count().__next__)
    words = ("check", "recipe=mine", "--data-only", f"guards.enabled={guards}", "--json")
    (fault,) = invoke(*words, expect=status).json["findings"]
    assert fault["code"] == "out-of-memory"
    assert ("less data" in fault["fix"], "micro" in fault["fix"]) == (True, False)


@pytest.mark.long
def test_prepared_data_that_is_deleted_is_made_again(at_step_ten, recipe, unbroken):
    recipe("Computed({", 'Computed(arrays={"a": np.ones(1)}, facts={')
    stored = "self.context.cache.compute(scaled, example.item, factor)"
    recipe(f"return {stored}", f"self.entry = {stored}\n        return self.entry")
    deleting = "subprocess.run(['rm', '-r', self.context.cache_dir / 'prepared'])"
    at_step_ten(f"{deleting}; self.entry.arrays()")
    invoke("check", "recipe=mine")
    answer = invoke(*FINETUNE, "--stage", "train")
    assert answer.codes == ["prepared-data-lost"]
    assert answer.json["weights_sha256"] == unbroken["weights_sha256"]


def test_the_kernel_s_kill_counts_as_memory_running_out(at_step_ten, monkeypatch, tmp_path):
    at_step_ten("os.kill(os.getpid(), 9)")
    # Only its counter is a stand-in: a real kill needs a control group, which needs root.
    monkeypatch.setattr(system, "kills_for_memory", lambda: int((tmp_path / "struck").exists()))
    result = api.finetune("mine", progress=False)
    assert (result.status, result.decisions["micro_batch_size.1"]) == ("ok", [5, 4])
