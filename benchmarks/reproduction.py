"""Reproduce each recipe through a real server, from empty caches, after the checkout has changed.

Also a run during which the server is stopped for a minute, and how far other arithmetic moves one.
"""

import argparse
import json
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from benchmarks.running import ROOT
from oarlock.protocol import events, system
from oarlock.tracking import server, store

RECIPES = {"fastspeech2": "paddlespeech", "ernie_ner": "paddlenlp", "hub_image": "paddlehub"}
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

    def __init__(self, folder: Path, address: str, *, warm: bool) -> None:
        self.checkout, self.home = folder / "checkout", folder / "home"
        for name in ("launcher", "conf", "envs", "recipes", "tests/tiny"):
            shutil.copytree(ROOT / name, self.checkout / name)
        self.variables = {
            **os.environ,
            "PYTHONPATH": str(self.checkout / "launcher"),
            "OARLOCK_HOME": str(self.home),
            "MLFLOW_TRACKING_URI": address,
        }
        if not warm:
            self.variables |= {
                name: str(folder / name) for name in ("OARLOCK_CACHE", "UV_CACHE_DIR")
            }

    def start(self, *words: str, **variables: str) -> "subprocess.Popen[bytes]":
        command = [sys.executable, "-m", "oarlock", *words, "--json"]
        return subprocess.Popen(command, env=self.variables | variables, stdout=subprocess.PIPE)

    def oarlock(self, *words: str, **variables: str) -> Any:
        return _answer(self.start(*words, **variables))

    def await_step(self, launcher: "subprocess.Popen[bytes]", name: str, step: int) -> None:
        while not any(
            event["type"] == "metrics" and event["step"] >= step
            for log in self.home.glob(f"runs/*-{name}/events.jsonl")
            for event, _ in events.read(log)
        ):
            if launcher.poll() is not None:
                sys.exit(f"The run {name} ended before step {step}.")
            time.sleep(0.1)


def _answer(launcher: "subprocess.Popen[bytes]") -> Any:
    return json.loads(launcher.communicate()[0])


@contextmanager
def serving(folder: Path, port: int) -> Iterator[None]:
    command = [sys.executable, "-m", "mlflow", "server", "--workers", "1", "--port", str(port)]
    command += ["--host", server.HOST, "--backend-store-uri", f"sqlite:///{folder}/server.db"]
    variables = {**os.environ, **store.OFFLINE, "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"}
    with (folder / "server.log").open("ab") as log:
        process = subprocess.Popen(
            command, env=variables, cwd=folder, stdout=log, stderr=log, **system.child_options()
        )
    try:
        while not server.answers(port):
            if process.poll() is not None:
                sys.exit((folder / "server.log").read_text())
            time.sleep(0.2)
        yield
    finally:
        system.kill_with_children(process)


def originals(machine: Machine, recipe: str) -> dict[str, Any]:
    """One run that is killed and resumed, and one that skips a NaN and rolls back from another."""
    name, words = f"{recipe}-killed", ("finetune", f"recipe={recipe}", *SHORT)
    launcher = machine.start(*words, f"run.name={name}")
    machine.await_step(launcher, name, 12)
    launcher.send_signal(signal.SIGKILL)
    launcher.communicate()
    resumed = machine.oarlock("resume", "last")
    job = json.loads(Path(resumed["run_dir"], "job.json").read_bytes())
    with (machine.checkout / "recipes" / recipe / "task.py").open("a", encoding="utf-8") as source:
        source.write(GLITCH.format(task=job["config"]["recipe"]["task"].partition(":")[2]))
    recovered = machine.oarlock(*words, "recipe.task=task:Glitch", GLITCH="1")
    return {"killed and resumed": resumed, "recovered from NaN": recovered}


def change(checkout: Path, recipe: str) -> None:
    """So that nothing can be trained with today's recipe or built from today's lock."""
    declaration = checkout / "recipes" / recipe / "recipe.yaml"
    text = declaration.read_text("utf-8").replace("task: task:", "task: gone:")
    declaration.write_text(f"{text}\nseed: 7\n", "utf-8")
    lock = checkout / "envs" / RECIPES[recipe] / "cpu.lock"
    lock.write_text(lock.read_text("utf-8").replace("numpy==", "numpy==0."), "utf-8")


def reproduce_all(folder: Path, address: str, recipes: list[str]) -> bool:
    print("| Recipe | Original | Guards | Verdict | Weights | Original's weights |")
    verdicts = []
    for recipe in recipes:
        runs = originals(Machine(folder / "first", address, warm=True), recipe)
        shutil.rmtree(folder / "first")
        second = Machine(folder / "second", address, warm=False)
        change(second.checkout, recipe)
        for case, run in runs.items():
            again = second.oarlock("reproduce", run["run_id"], "--yes")
            verdicts.append(again.get("reproduction", {}).get("verdict", again["status"]))
            acted = [
                it["code"]
                for it in run["findings"]
                if it["code"] in ("batch-skipped", "rolled-back")
            ]
            weights = (one.get("weights_sha256", "")[:12] for one in (again, run))
            print(
                "|",
                " | ".join([recipe, case, ", ".join(acted), verdicts[-1], *weights]),
                "|",
                flush=True,
            )
        shutil.rmtree(folder / "second")
    return set(verdicts) == {"identical"}


def outage(folder: Path, address: str, port: int) -> bool:
    """The run ends while the server is still down."""
    machine = Machine(folder / "outage", address, warm=True)
    words = [
        f"recipe={machine.checkout}/tests/tiny",
        "train.max_steps=600",
        "task.step_seconds=0.12",
    ]
    with serving(folder, port):
        launcher = machine.start("finetune", *words, "run.name=outage")
        machine.await_step(launcher, "outage", 100)
    stopped, run = time.monotonic(), _answer(launcher)
    time.sleep(max(0.0, stopped + OUTAGE_SECONDS - time.monotonic()))
    down = time.monotonic() - stopped
    with serving(folder, port):
        counts = [len(machine.oarlock("sync")["runs"]) for _ in range(2)]
        client = store.Store(address, is_embedded=False).connect()
        logged = [one for one, _ in events.read(Path(run["run_dir"], "events.jsonl"))]
        steps = [one for one in logged if one["type"] == "metrics"]
        wanted = sorted((k, one["step"], v) for one in steps for k, v in one["values"].items())
        stored = sorted(
            (name, point.step, point.value)
            for name in {name for name, _, _ in wanted}
            for point in client.get_metric_history(run["run_id"], name)
            if point.step <= steps[-1]["step"]
        )
    print(f"Down for {down:.0f} s: the run ended {run['status']}. sync delivered {counts} run(s).")
    print(
        f"The folder has {len(wanted)} points, the server {len(stored)}. Equal: {stored == wanted}"
    )
    return stored == wanted and counts == [1, 0] and run["status"] == "ok"


def arithmetic(folder: Path) -> None:
    """Each sample at full length, then with two threads and MKL's own choice of kernel."""
    machine = Machine(folder / "arithmetic", "", warm=True)
    for recipe in RECIPES:
        machine.oarlock(
            "finetune", f"recipe={recipe}", "compute.threads=1", "compute.mkl_kernel=avx2"
        )
        again = machine.oarlock(
            "reproduce", "last", "compute.threads=2", "compute.mkl_kernel=default"
        )
        gaps = again["reproduction"]["gaps"].items()
        print(recipe, *(f"{name} {gap:.3%}" for name, gap in gaps), sep=" | ", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=[*RECIPES, "outage", "arithmetic"])
    only, port = parser.parse_args().only, server.choose_port(0)
    address, passed = f"http://{server.HOST}:{port}", []
    os.environ["NO_PROXY"] = ",".join(filter(None, [os.environ.get("NO_PROXY"), server.HOST]))
    with tempfile.TemporaryDirectory() as name:
        if only in (None, *RECIPES):
            with serving(Path(name), port):
                passed.append(reproduce_all(Path(name), address, [only] if only else list(RECIPES)))
        if only in (None, "outage"):
            passed.append(outage(Path(name), address, port))
        if only in (None, "arithmetic"):
            arithmetic(Path(name))
    sys.exit(0 if all(passed) else 1)


if __name__ == "__main__":
    main()
