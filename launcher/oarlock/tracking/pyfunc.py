"""Assemble a finished run's model as a folder that MLflow can load and serve."""

import json
import os
import platform
import shutil
import zipfile
from collections.abc import Mapping
from importlib import metadata
from pathlib import Path
from typing import Any

import yaml
from packaging.requirements import Requirement

from oarlock import __version__
from oarlock.common import locations
from oarlock.protocol.config import Recipe
from oarlock.protocol.files import write_json, write_text
from oarlock.runs import example, migrations, snapshot
from oarlock.runs.folder import Run

# Logged models hold these names, so serving/ must keep reading them.
LOADER, DATA, RECORDS, LAUNCHER, WEIGHTS = (
    "oarlock_model",
    "data",
    "run.zip",
    "oarlock.zip",
    "model",
)

_ENVIRONMENTS = {"conda": "conda.yaml", "virtualenv": "python_env.yaml"}
_EXAMPLE = {
    "artifact_path": "input_example.json",
    "serving_input_path": "serving_input_example.json",
    "type": "json_object",
}


def assemble(run: Run, folder: Path, **identity: Any) -> None:
    """`identity` holds MLflow's run_id, model_id and the like. Nothing is loaded or run."""
    from mlflow.models import Model

    recipe, data = migrations.recipe_of(run), folder / DATA
    records = {file.name: file for file in (run.job, run.manifest)}
    for part in (run.code, run.environment):
        records |= {f"{part.name}/{k}": file for k, file in snapshot.stored_files(part).items()}
    shutil.copytree(run.model, data / WEIGHTS, copy_function=_link_or_copy)
    _archive(records, data / RECORDS)
    # Oarlock is in no package index, so a model carries it for places that lack it.
    _archive(snapshot.launcher_files(), data / LAUNCHER)
    (folder / "code").mkdir()
    shutil.copyfile(locations.PACKAGE / "serving" / "loader.py", folder / "code" / f"{LOADER}.py")
    _write_requirements(folder)
    inputs = [example.as_request(run)]
    write_json(folder / _EXAMPLE["artifact_path"], inputs)
    write_json(folder / _EXAMPLE["serving_input_path"], {"inputs": inputs})
    facts = {
        "oarlock": __version__,
        "recipe": recipe.name,
        "weights_sha256": run.result().weights_sha256,
    }
    model = Model(
        signature=_signature(recipe), saved_input_example_info=_EXAMPLE, metadata=facts, **identity
    )
    model.add_flavor(
        "python_function",
        loader_module=LOADER,
        data=DATA,
        code="code",
        env=dict(_ENVIRONMENTS),
        python_version=platform.python_version(),
    )
    model.save(str(folder / "MLmodel"))


def weights_sha256(folder: Path) -> str | None:
    """What the model in this folder says of its weights."""
    if not (folder / "MLmodel").is_file():
        return None
    facts = yaml.safe_load((folder / "MLmodel").read_bytes()).get("metadata") or {}
    return facts.get("weights_sha256") or None


def _signature(recipe: Recipe) -> Any:
    from mlflow.models import ModelSignature

    def column(name: str, kind: Any, *, required: bool = False) -> dict[str, Any]:
        return {"name": name, **_typed(kind), "required": required}

    given = column("input", "string", required=True)
    outputs = {**recipe.predict_outputs, "error": "string"}
    options = [
        {"name": name, "type": "string", "default": "", "shape": None}
        for name in recipe.predict_options
    ]
    parts = {
        "inputs": [{"type": "string", "required": True}],  # with a name, a plain list is refused
        "outputs": [given, *(column(name, kind) for name, kind in outputs.items())],
        "params": options,
    }
    return ModelSignature.from_dict({k: json.dumps(v) if v else None for k, v in parts.items()})


def _typed(kind: Any) -> dict[str, Any]:
    """A type of `Recipe.predict_outputs`, as MLflow writes it."""
    if isinstance(kind, list):
        return {"type": "array", "items": _typed(kind[0])}
    if isinstance(kind, dict) and "*" in kind:
        return {"type": "map", "values": _typed(kind["*"])}
    if isinstance(kind, dict):
        members = {name: {**_typed(one), "required": True} for name, one in kind.items()}
        return {"type": "object", "properties": members}
    return {"type": kind}


def _write_requirements(folder: Path) -> None:
    """Of the proxy, at the versions that are here. The worker's are in the run's lock."""
    needs = map(Requirement, metadata.requires("oarlock") or ())
    pins = [
        f"{one.name}=={metadata.version(one.name)}"
        for one in needs
        if one.marker is None or one.marker.evaluate({"extra": ""})
    ]
    python = platform.python_version()
    documents = {
        "virtualenv": {
            "python": python,
            "build_dependencies": ["pip"],
            "dependencies": ["-r requirements.txt"],
        },
        "conda": {
            "name": "oarlock",
            "channels": ["conda-forge"],
            "dependencies": [f"python={python}", "pip", {"pip": pins}],
        },
    }
    write_text(folder / "requirements.txt", "".join(f"{pin}\n" for pin in pins))
    for kind, document in documents.items():
        write_text(folder / _ENVIRONMENTS[kind], yaml.safe_dump(document, sort_keys=False))


def _archive(files: Mapping[str, Path], target: Path) -> None:
    """Each file would be a request of its own to a server."""
    options: dict[str, Any] = {"compresslevel": 1, "strict_timestamps": False}
    with zipfile.ZipFile(target, "w", zipfile.ZIP_DEFLATED, **options) as archive:
        for name, file in sorted(files.items()):
            archive.write(file, name)


def _link_or_copy(source: str, target: str) -> None:
    try:
        os.link(source, target)
    except OSError:
        shutil.copyfile(source, target)
