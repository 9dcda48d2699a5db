"""What MLflow is told about a run, besides its metrics and files."""

import json
import re
from dataclasses import asdict
from pathlib import PurePath
from typing import TYPE_CHECKING, Any

from oarlock.config.schema import flatten
from oarlock.runs.folder import Run

if TYPE_CHECKING:
    from mlflow.entities import DatasetInput

RUN_DIR_TAG, STATUS_TAG = "oarlock.run_dir", "oarlock.status"
NAME_TAG = "mlflow.runName"  # among a manifest's tags, it wins over the run's own name

_CHOSEN_IF_NULL = re.compile(r"model\.base|train\.(lr|batch_size|phases\..+\.share)")
_CONTEXTS = {"train": "training", "dev": "validation", "test": "testing"}
_GIT_TAGS = {"commit": "commit", "branch": "branch", "repository": "repoURL", "dirty": "dirty"}
_DIGEST_LENGTH = 32  # MLflow has room for 36


def parameters(run: Run) -> dict[str, Any]:
    """Without those that the run has yet to choose, since MLflow never changes a parameter."""
    return {key: one for key, one in _settings(run).items() if not _is_undecided(key, one)}


def chosen_parameter(run: Run, decision: str, value: Any) -> dict[str, Any]:
    """The parameter that this decision fills in, if there is one."""
    key, settings = "model.base" if decision == "base" else f"train.{decision}", _settings(run)
    return {key: value} if key in settings and _is_undecided(key, settings[key]) else {}


def _settings(run: Run) -> dict[str, Any]:
    job = run.read_job()
    settings = {**asdict(job.config), "recipe": job.config.recipe.name}
    return flatten({**settings, "decisions": asdict(job.decisions)})


def _is_undecided(key: str, value: Any) -> bool:
    return value is None and bool(_CHOSEN_IF_NULL.fullmatch(key))


def first_tags(run: Run) -> dict[str, Any]:
    job, manifest = run.read_job(), run.read_manifest()
    git, origin = manifest.get("git", {}), manifest.get("reproduces", {})
    return {
        "oarlock.recipe": manifest["recipe"],
        "oarlock.version": manifest["oarlock"],
        RUN_DIR_TAG: run.root,
        "oarlock.lock_sha256": job.lock_sha256,
        "oarlock.code_sha256": job.code_sha256,
        "oarlock.reproduces": origin.get("run_id") or origin.get("run_dir"),
        "oarlock.variation": " ".join(origin.get("variation", [])) or None,
        **{f"mlflow.source.git.{tag}": git.get(key) for key, tag in _GIT_TAGS.items()},
    }


def last_tags(run: Run) -> dict[str, Any]:
    result = run.result()
    outcome = {
        "weights_sha256": result.weights_sha256,
        "verdict": result.reproduction.get("verdict"),
        **{f"decision.{name}": value for name, value in result.decisions.items()},
        **run.read_manifest()["fingerprints"],
    }
    return {**{f"oarlock.{name}": one for name, one in outcome.items()}, STATUS_TAG: result.status}


def datasets(run: Run) -> list["DatasetInput"]:
    """One for each split that was read. A dev set that was held out is part of the first."""
    from mlflow.entities import Dataset, DatasetInput, InputTag

    paths, records, found = run.read_job().data, run.read_fingerprints()["parts"], []
    for part, digest in run.read_manifest()["fingerprints"].items():
        if (split := part.removeprefix("data/")) in _CONTEXTS:
            path = paths.get(split, paths["train"])
            name = PurePath(path).name + ("" if split in paths else f" ({split})")
            size = json.dumps({"num_rows": len(records.get(part, ()))})
            source = json.dumps({"uri": path})
            dataset = Dataset(as_text(name), digest[:_DIGEST_LENGTH], "local", source, profile=size)
            found.append(DatasetInput(dataset, [InputTag("mlflow.data.context", _CONTEXTS[split])]))
    return found


def as_text(value: Any) -> str:
    """A file name need not be valid Unicode, which MLflow insists on."""
    return str(value).encode("utf-8", "backslashreplace").decode()
