"""Kill runs at random moments, resume them, and compare their weights with an unbroken run's."""

import json
import os
import random
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from itertools import cycle
from pathlib import Path
from typing import Any

import psutil

from oarlock.common import locations
from oarlock.protocol import events
from oarlock.tracking.store import Store
from tests.support import ROOT

COMMON = (
    "train.max_steps=12",
    "train.checkpoint_every=3",
    "train.eval_every=5",
    "train.batch_size=4",
)
RECIPES = {
    "fastspeech2": ("model.base=starter", "task.spoken_clips=1"),
    "ernie_ner": ("model.base=minilm",),
    "ernie_cls": ("model.base=minilm",),
    "hub_image": ("model.base=resnet18", "train.phases.backbone.share=10"),
}
BLOWS = ("SIGKILL", "SIGKILL to the worker", "SIGINT", "SIGTERM", "SIGHUP")
START, END = "start", "end"  # before the first stage, and after the last
_CLIPS, _SENTENCES, _IMAGES_A_CLASS = 8, 60, 4


def small_sample(recipe: str, folder: Path) -> Path:
    sample, target = ROOT / "recipes" / recipe / "sample", folder / recipe
    target.mkdir()
    if recipe == "fastspeech2":
        rows = (sample / "labels.txt").read_text("utf-8").splitlines()[:_CLIPS]
        (target / "labels.txt").write_text("".join(f"{sample}/{row}\n" for row in rows), "utf-8")
    elif recipe == "ernie_ner":
        sentences = next(sample.glob("train*")).read_text("utf-8").split("\n\n")[:_SENTENCES]
        (target / "train.conll").write_text("\n\n".join(sentences), "utf-8")
    elif recipe == "ernie_cls":
        shutil.copy(sample / "dev.csv", target / "texts.csv")
    else:
        for kind in filter(Path.is_dir, sample.iterdir()):
            (target / kind.name).mkdir()
            for file in sorted(kind.iterdir())[:_IMAGES_A_CLASS]:
                shutil.copy(file, target / kind.name)
    return target


@dataclass(frozen=True)
class Sandbox:
    """A home of its own, and nothing prepared, so that each stage has work to be killed in."""

    folder: Path

    def start(self, *words: str) -> "subprocess.Popen[str]":
        for name in ("envs", "bases"):
            (locations.cache() / name).mkdir(parents=True, exist_ok=True)
            if not (self.folder / name).exists():
                (self.folder / name).symlink_to(locations.cache() / name)
        own = {"OARLOCK_HOME": str(self.folder), "OARLOCK_CACHE": str(self.folder)}
        return subprocess.Popen(
            [sys.executable, "-m", "oarlock", *words, "--json"],
            env={**os.environ, **own, "MLFLOW_TRACKING_URI": ""},
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            text=True,
        )

    def call(self, *words: str) -> Any:
        return json.loads(self.start(*words).communicate()[0])

    def moments(self) -> dict[str, float]:
        """When each part of the run began."""
        found = {}
        for log in self.folder.glob("runs/[!.]*/events.jsonl"):
            for event, _ in events.read(log):
                if event["type"] == "stage" and event["status"] == "running":
                    found[event["name"]] = event["time"]
                elif event["type"] in ("started", "ended"):
                    found[START if event["type"] == "started" else END] = event["time"]
        return found

    def tracked(self) -> list[tuple[str, list[int]]]:
        client = Store(f"sqlite:///{self.folder / 'mlflow.db'}", is_embedded=False).connect()
        runs = client.search_runs([one.experiment_id for one in client.search_experiments()])
        histories = (client.get_metric_history(one.info.run_id, "train/loss") for one in runs)
        steps = (sorted(point.step for point in history) for history in histories)
        return list(zip((one.info.status for one in runs), steps, strict=True))


@dataclass(frozen=True)
class Reference:
    words: tuple[str, ...]
    weights: str
    tracked: list[tuple[str, list[int]]]
    seconds: dict[str, float]  # by part


def reference(recipe: str, scratch: Path) -> Reference:
    data = f"data.path={small_sample(recipe, scratch)}"
    words = ("finetune", f"recipe={recipe}", data, *COMMON, *RECIPES[recipe])
    sandbox = Sandbox(Path(tempfile.mkdtemp(dir=scratch)))
    result, ended = sandbox.call(*words), time.time()
    starts = sandbox.moments()
    ends = [*list(starts.values())[1:], ended]
    seconds = {name: end - start for (name, start), end in zip(starts.items(), ends, strict=True)}
    return Reference(words, result["weights_sha256"], sandbox.tracked(), seconds)


def strike(sandbox: Sandbox, words: tuple[str, ...], part: str, delay: float, blow: str) -> str:
    """The part that the blow fell in; empty if its target had already ended."""
    with sandbox.start(*words) as process:
        while part not in sandbox.moments() and process.poll() is None:
            time.sleep(0.005)
        time.sleep(delay)
        with suppress(psutil.NoSuchProcess, IndexError):
            launcher = psutil.Process(process.pid)
            target = launcher.children()[0] if "worker" in blow else launcher
            if target.status() != psutil.STATUS_ZOMBIE:
                hit = list(sandbox.moments())[-1]
                target.send_signal(signal.Signals[blow.split()[0]])
                process.communicate()
                return hit
        process.communicate()
    return ""


def trial(
    recipe: str, expected: Reference, part: str, seed: str, scratch: Path
) -> tuple[str, bool]:
    chance, hit = random.Random(seed), ""
    while not hit:
        sandbox, blow = Sandbox(Path(tempfile.mkdtemp(dir=scratch))), chance.choice(BLOWS)
        delay = chance.uniform(0, expected.seconds[part])
        hit = strike(sandbox, expected.words, part, delay, blow)
    result = sandbox.call("resume", "last")
    is_same = (result["status"], result.get("weights_sha256")) == ("ok", expected.weights)
    is_same = is_same and sandbox.tracked() == expected.tracked
    verdict = "identical" if is_same else f"DIFFERENT: {sandbox.tracked()} {result}"
    print(f"{recipe}, {blow} in {hit}: {verdict}", flush=True)
    shutil.rmtree(sandbox.folder)
    return hit, is_same


def soak(recipes: list[str], scratch: Path, *, kills: int, seed: int, jobs: int) -> list[bool]:
    """For each kill, whether the resumed run was identical. `jobs` run at a time."""
    chance = random.Random(seed)
    with ThreadPoolExecutor(jobs) as pool:
        made = pool.map(lambda recipe: reference(recipe, scratch), recipes)
        references = dict(zip(recipes, made, strict=True))
        # Each part in turn, and training as often as the rest together.
        parts = {r: [*one.seconds, *["train"] * len(one.seconds)] for r, one in references.items()}
        turns = {r: cycle(chance.sample(names, len(names))) for r, names in parts.items()}
        trials = [
            pool.submit(trial, r, references[r], next(turns[r]), f"{seed}/{n}", scratch)
            for n, r in zip(range(kills), cycle(references), strict=False)
        ]
        struck, verdicts = zip(*(one.result() for one in trials), strict=True)
    print(f"{sum(verdicts)} of {len(verdicts)} identical; struck in {dict(Counter(struck))}")
    return list(verdicts)
