"""Run one side of a comparison as a whole process, and note when each thing happened."""

import json
import os
import shutil
import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory, mkdtemp
from typing import Any

from benchmarks.running import ROOT, oarlock
from oarlock.common import locations
from oarlock.protocol import events, system
from oarlock.protocol.job import Decisions
from oarlock.provisioning import compute

from . import disk, installs
from .processes import watched

THREADS = 1  # Paddle's own default, at which Oarlock is compared with upstream's trainers

Ending = Callable[[events.Event], bool]


@dataclass(frozen=True)
class Timeline:
    """Times are seconds since the process was started."""

    began: float  # training
    steps: list[float]  # when each ended
    scores: list[tuple[float, float]]  # when the main metric had which value
    ended: float
    peak_mb: float  # of all its processes together
    facts: dict[str, Any]

    @property
    def training(self) -> float:
        return self.steps[-1] - self.began

    def reached(self, score: float) -> float | None:
        return next((when for when, value in self.scores if value >= score - 1e-6), None)


def has_stepped(event: events.Event) -> bool:
    return bool(event["type"] == "metrics" and event["step"])


def ours(
    recipe: str,
    overrides: Sequence[str],
    until: Ending | None = None,
    *,
    release: bool = False,
    **watching: Any,
) -> Timeline:
    """It is ended once it has logged an event that `until` accepts."""
    runs, variables = locations.home() / "runs", installs.release() if release else {}
    earlier, files = set(runs.glob("[!.]*")), disk.files()
    logged: list[events.Event] = []
    offset = 0

    def read_on() -> list[events.Event]:
        nonlocal offset
        found = set(runs.glob("[!.]*")) - earlier
        new = [pair for run in found for pair in events.read(run / "events.jsonl", offset)]
        offset = new[-1][1] if new else offset
        logged.extend(fresh := [event for event, _ in new])
        return fresh

    process = watched(
        [sys.executable, "-m", "oarlock", "finetune", f"recipe={recipe}", *overrides],
        os.environ | variables,
        is_enough=lambda: until is not None and any(map(until, read_on())),
        **watching,
    )
    read_on()
    (run,) = set(runs.glob("[!.]*")) - earlier
    job = json.loads((run / "job.json").read_bytes())
    facts = {"decisions": job["decisions"], "disk": disk.used(disk.files() - files, run / "model")}
    shutil.rmtree(run)
    steps: list[float] = []
    scores, scoring, metric = [], None, job["config"]["recipe"]["metric"]["name"]
    for event in logged:
        when = event["time"] - process.started
        if event["type"] == "scoring":
            scoring = when
        elif event["type"] == "metrics" and event["step"]:
            steps.append(scoring or when)
            scores += [(when, event["values"][metric])] if metric in event["values"] else []
            scoring = None
        elif event["type"] == "decision":
            facts["decisions"][event["name"]] = event["value"]
        elif event["type"] == "data":
            facts["examples"] = event["examples"]["train"]
        else:
            facts.setdefault(event["type"], when)
    seconds = process.ended - process.started
    return Timeline(facts["phase"], steps, scores, seconds, process.peak_mb, facts)


def theirs(
    recipe: str, script: str, *, with_kernel: bool, threads: int = THREADS, **settings: Any
) -> Timeline:
    return _baseline(*inside(recipe, with_kernel=with_kernel, threads=threads), script, settings)


def pytorch(script: str, cores: int, **settings: Any) -> Timeline:
    settings["precision"] = installs.fastest_precision()
    return _baseline(*installs.pytorch(cores), f"pytorch_{script}", settings, cores)


def _baseline(
    python: str,
    variables: Mapping[str, str],
    script: str,
    settings: Mapping[str, Any],
    cores: int | None = None,
) -> Timeline:
    with TemporaryDirectory() as work:
        result = Path(work, "result.json")
        given = json.dumps({**settings, "result": result}, default=str)
        command = [python, "-m", f"benchmarks.upstream.{script}", given]
        process = watched(command, variables, cores=cores)
        facts = json.loads(result.read_bytes())
    started, began = process.started, facts.pop("began")
    steps = [when - started for when in facts.pop("steps")]
    scores = [(when - started, value) for when, value in facts.pop("scores")]
    return Timeline(began - started, steps, scores, process.ended - started, process.peak_mb, facts)


def forget_prepared_data() -> None:
    shutil.rmtree(locations.cache() / "prepared", ignore_errors=True)


def inside(recipe: str, *, with_kernel: bool, threads: int = THREADS) -> tuple[str, dict[str, str]]:
    """The environment's Python, and its variables with or without the MKL setting."""
    python, variables = _environment(recipe)
    kernel = compute.mkl_kernel("auto" if with_kernel else "default", system.processor())
    variables = variables | compute.variables(Decisions("cpu", threads, kernel))
    variables.pop("KMP_BLOCKTIME", None)  # a baseline's threads wait as they do when shipped
    return python, variables


def in_a_copy(recipe: str, work: str, overrides: Sequence[str]) -> tuple[Path, dict[str, Any]]:
    """Do a function of inside.py. It gives the folder that it wrote, and its facts."""
    folder = Path(mkdtemp(dir=locations.home()))
    copy = locations.home() / "recipes" / recipe
    if not copy.exists():
        shutil.copytree(ROOT / "recipes" / recipe, copy)
        shutil.copyfile(Path(__file__).with_name("inside.py"), copy / "inside.py")
        with (copy / "task.py").open("a", encoding="utf-8") as source:
            source.write("\nfrom . import inside\n")
    os.environ.update(BENCHMARK_FOLDER=str(folder), BENCHMARK_WORK=work)
    oarlock("check", f"recipe={copy}", *overrides, "--json", quietly=True)
    return folder, json.loads((folder / "facts.json").read_bytes())


@cache
def _environment(recipe: str) -> tuple[str, dict[str, str]]:
    program = "import json, os, sys; print(json.dumps([sys.executable, dict(os.environ)]))"
    python, variables = oarlock("env", "shell", recipe, "--", "python", "-c", program, quietly=True)
    return python, variables
