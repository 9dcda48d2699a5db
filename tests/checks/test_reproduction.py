"""Reproduce each recipe through a real server, from empty caches, after the checkout has changed.

Also a run during which the server is stopped for a minute.
"""

import json
import shutil
import sys
import time
from pathlib import Path

import pytest

from oarlock.tracking import server, store
from tests.support import ROOT
from tests.support.command import finish, logged, start
from tests.support.mlflow_server import mlflow_server

pytestmark = pytest.mark.check

RECIPES = {
    "fastspeech2": "paddlespeech",
    "ernie_ner": "paddlenlp",
    "ernie_cls": "paddlenlp",
    "hub_image": "paddlehub",
}
SHORT = ("train.max_steps=24", "train.checkpoint_every=5")
OUTAGE_SECONDS = 60

# Only the original meets these faults, so its recoveries must be replayed.
GLITCH = """

class Glitch({task}):
    def loss(self, model, items):
        import os

        step = self.context.step if model.training and "GLITCH" in os.environ else None
        if step == 20 and not hasattr(self, "has_struck"):
            self.has_struck = True
            for weight in (one for one in model.parameters() if not one.stop_gradient):
                weight.set_value(weight.numpy() * float("nan"))
        terms = super().loss(model, items)
        if step == 7 and not hasattr(self, "has_skipped"):
            self.has_skipped = True
            return {{name: one * float("nan") for name, one in terms.items()}}
        return terms
"""


class Machine:
    """A checkout and a home of its own. Its caches are new too, unless it is `warm`."""

    def __init__(self, folder, port, *, warm):
        self.checkout, self.home = folder / "checkout", folder / "home"
        for name in ("launcher", "conf", "envs", "recipes", "tests/tiny"):
            shutil.copytree(ROOT / name, self.checkout / name)
        self.address = f"http://{server.HOST}:{port}"
        self.variables = {
            "PYTHONPATH": self.checkout / "launcher",
            "OARLOCK_HOME": self.home,
            "MLFLOW_TRACKING_URI": self.address,
        }
        if not warm:
            self.variables |= {name: folder / name for name in ("OARLOCK_CACHE", "UV_CACHE_DIR")}

    def start(self, *words, **variables):
        command = (sys.executable, "-m", "oarlock", *words, "--json")
        return start(*command, **self.variables, **variables)

    def oarlock(self, *words, **variables):
        answer = finish(self.start(*words, **variables))
        assert answer.status == 0, answer.err + answer.out
        return answer.json

    def await_step(self, launcher, name, step):
        while not any(
            event["step"] >= step
            for log in self.home.glob(f"runs/*-{name}/events.jsonl")
            for event in logged(log.parent, "metrics")
        ):
            assert launcher.poll() is None, finish(launcher).err
            time.sleep(0.1)


def originals(machine, recipe):
    """One run that is killed and resumed, and one that skips a NaN and rolls back from another."""
    name, words = f"{recipe}-killed", ("finetune", f"recipe={recipe}", *SHORT)
    launcher = machine.start(*words, f"run.name={name}")
    machine.await_step(launcher, name, 12)
    launcher.kill()
    finish(launcher)
    resumed = machine.oarlock("resume", "last")
    job = json.loads(Path(resumed["run_dir"], "job.json").read_bytes())
    with (machine.checkout / "recipes" / recipe / "task.py").open("a", encoding="utf-8") as source:
        source.write(GLITCH.format(task=job["config"]["recipe"]["task"].partition(":")[2]))
    recovered = machine.oarlock(*words, "recipe.task=task:Glitch", GLITCH="1")
    assert {"batch-skipped", "rolled-back"} <= {one["code"] for one in recovered["findings"]}
    return resumed, recovered


def change(checkout, recipe):
    """So that nothing can be trained with today's recipe or built from today's lock."""
    declaration = checkout / "recipes" / recipe / "recipe.yaml"
    text = declaration.read_text("utf-8").replace("task: task:", "task: gone:")
    declaration.write_text(f"{text}\nseed: 7\n", "utf-8")
    lock = checkout / "envs" / RECIPES[recipe] / "cpu.lock"
    lock.write_text(lock.read_text("utf-8").replace("numpy==", "numpy==0."), "utf-8")


@pytest.mark.parametrize("recipe", RECIPES)
def test_a_server_is_enough_to_reproduce_a_resumed_run_and_a_recovered_one(recipe, tmp_path):
    with mlflow_server(tmp_path) as port:
        runs = originals(Machine(tmp_path / "first", port, warm=True), recipe)
        shutil.rmtree(tmp_path / "first")
        second = Machine(tmp_path / "second", port, warm=False)
        change(second.checkout, recipe)
        for run in runs:
            again = second.oarlock("reproduce", run["run_id"], "--yes")
            assert again["reproduction"]["verdict"] == "identical"
            assert again["weights_sha256"] == run["weights_sha256"]


def test_a_run_ends_during_an_outage_and_sync_delivers_each_point_once(tmp_path):
    with mlflow_server(tmp_path) as port:
        machine = Machine(tmp_path / "outage", port, warm=True)
        words = ("train.max_steps=600", "task.step_seconds=0.12", "run.name=outage")
        launcher = machine.start("finetune", f"recipe={machine.checkout}/tests/tiny", *words)
        machine.await_step(launcher, "outage", 100)
    stopped, run = time.monotonic(), finish(launcher).json
    assert run["status"] == "ok"
    time.sleep(max(0.0, stopped + OUTAGE_SECONDS - time.monotonic()))
    with mlflow_server(tmp_path, port):
        assert [len(machine.oarlock("sync")["runs"]) for _ in range(2)] == [1, 0]
        client = store.Store(machine.address, is_embedded=False).connect()
        steps = logged(run["run_dir"], "metrics")
        wanted = sorted((k, one["step"], v) for one in steps for k, v in one["values"].items())
        stored = sorted(
            (name, point.step, point.value)
            for name in {name for name, _, _ in wanted}
            for point in client.get_metric_history(run["run_id"], name)
            if point.step <= steps[-1]["step"]
        )
    print(f"The folder has {len(wanted)} points, the server {len(stored)}.")
    assert stored == wanted
