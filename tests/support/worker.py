"""Run a task in this process, with no launcher, for tests inside a recipe's environment."""

import io
import json
from copy import deepcopy
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from tempfile import mkdtemp

import yaml

from oarlock.config.shared_bases import with_shared_bases
from oarlock.protocol.config import Config
from oarlock.protocol.errors import OarlockError
from oarlock.protocol.job import Base, Decisions, Job, Request
from oarlock.protocol.records import from_json
from oarlock.worker import Context
from oarlock.worker.actions import audit, evaluate
from oarlock.worker.stages.pipeline import Pipeline
from oarlock.worker.training.checkpoints import Checkpoints
from tests.support import ROOT

parsed = lru_cache(yaml.safe_load)  # parsing takes longer than a small check does


def merged(under, over):
    if not (isinstance(under, dict) and isinstance(over, dict)):
        return deepcopy(over)
    return {**under, **{key: merged(under.get(key), value) for key, value in over.items()}}


def config_of(recipe, /, **changes):
    def load(file):
        return deepcopy(parsed(file.read_text("utf-8")))

    tree = load(ROOT / "conf/config.yaml")
    document = load(recipe / "recipe.yaml")
    document["recipe"] = with_shared_bases(document["recipe"], recipe / "recipe.yaml", ROOT)
    tree = merged(merged(tree, document), {"recipe": {"name": recipe.name}})
    if "phases" in changes.get("train", {}):
        tree["train"]["phases"] = {}
    return from_json(Config, merged(tree, changes))


class InProcess:
    def __init__(
        self,
        kind,
        recipe,
        folder,
        /,
        *,
        cache=None,
        paths=None,
        base=None,
        on="cpu",
        threads=1,
        **changes,
    ):
        config = config_of(recipe, **changes)
        named = config.recipe.bases.get(base or config.recipe.sample.base)
        start = Base(
            "base", str(recipe / named.path if named else base), not named or named.trained
        )
        data = {"train": recipe / config.recipe.sample.path, **(paths or {})}
        data = {split: str(path) for split, path in data.items()}
        job = Job(config, data, start, Decisions(on, threads, "default"), "lock", "code")
        folder.mkdir(parents=True, exist_ok=True)
        self._request = Request(
            "stages", str(folder), str(cache or folder / "cache"), scratch_dir=str(folder)
        )
        self._channel, self._recipe = io.BytesIO(), recipe
        self.context = Context(job, self._request, self._channel)
        self.task = kind(self.context)

    def run(self, first=None, last=None, trial=False):
        request = replace(self._request, first_stage=first, last_stage=last, trial=trial)
        Pipeline(self.task, request).run()
        return self

    def evaluated(self, path, **changes):
        """What `oarlock evaluate` makes of this run's model on other data."""
        folder = Path(mkdtemp(dir=self.context.run.root.parent))
        options = {"cache": self._request.cache_dir, "paths": {"train": path}}
        model = self.context.run.model
        other = InProcess(type(self.task), self._recipe, folder, base=model, **options, **changes)
        try:
            evaluate.run(other.task, replace(other._request, weights_sha256=self.weights_sha256))
        except OarlockError as problem:
            other.context.report(*problem.findings)
        return other

    def suspects(self):
        """What `oarlock audit` lists for this run's data and base."""
        audit.run(self.task, self._request)
        return json.loads((self.context.run.samples / "suspects.json").read_bytes())["suspects"]

    def events(self, kind):
        events = map(json.loads, self._channel.getvalue().splitlines())
        return [event for event in events if event["type"] == kind]

    def series(self, name):
        return {
            one["step"]: one["values"][name]
            for one in self.events("metrics")
            if name in one["values"]
        }

    def results(self):
        return {
            name: value for one in self.events("results") for name, value in one["values"].items()
        }

    def checkpoint(self, which):
        return Checkpoints(self.context.run.checkpoints).load(which)

    @property
    def codes(self):
        return [finding.code for finding in self.context.findings]

    @property
    def guards(self):
        return [event["code"] for event in self.events("guard")]

    def finding(self, code):
        return next(one for one in self.context.findings if one.code == code)

    @property
    def weights_sha256(self):
        return self.events("weights")[-1]["sha256"]
