"""The stages of an export. The launcher delivers the folder only once all have passed."""

import shutil
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from oarlock import __version__
from oarlock.protocol.errors import Refused, Stopped, UsageError
from oarlock.protocol.files import file_sha256, write_json, write_text
from oarlock.protocol.findings import error, note, warning
from oarlock.protocol.layout import (
    DESCRIPTION,
    EXPORT_VERSION,
    FORMATS,
    REQUIREMENTS,
    SCRIPT,
    RunLayout,
)
from oarlock.worker.sdk.batch_spec import Field
from oarlock.worker.sdk.export_spec import Export, Network, Prediction
from oarlock.worker.sdk.task import Task
from oarlock.worker.weights.tensors import weights_of, weights_sha256

from . import graphs, int8, probes, script_files, script_verifying, verifying
from .graphs import Unusable


@dataclass(frozen=True)
class Wanted:
    run_id: str
    formats: Sequence[str]  # those that were asked for; without any, each is tried
    int8: bool
    int8_tolerance: float | None


class Exporter:
    def __init__(self, task: Task[Any], folder: Path, wanted: Wanted) -> None:
        self._task, self._context, self._folder, self._wanted = task, task.context, folder, wanted
        self._export = Export(None, [])
        self._origin = self._digest = ""
        self._cases: dict[str, list[verifying.Case]] = {}
        self._graphs: dict[str, list[Path]] = {}
        self._verified: dict[str, dict[str, Any]] = {}  # by network, and then by format
        self._answers: list[Prediction] = []  # the task's, to the script's cases
        self._plan: int8.Plan | None = None
        self._script: dict[str, Any] | None = None
        self._int8: dict[str, Any] | None = None

    def load(self, run: RunLayout, digest: str) -> tuple[str, str]:
        inputs, self._origin = probes.find(self._task, run)
        self._context.activity("loading the model")
        self._export, self._digest = self._task.export(run.model, inputs), digest
        if weights_sha256(weights_of(self._export.model)) != digest:
            message = "what the recipe loads from the run's model is not the model that was trained"
            fix = "Restore the model's files. In a recipe of your own, `export` must load them all."
            raise UsageError(error("other-weights", message, fix, run.model))
        if self._wanted.int8:
            self._plan = int8.plan(self._export, self._task, run, self._wanted.int8_tolerance)
        if (script := self._export.script) and "onnx" in (self._wanted.formats or FORMATS):
            self._answers = script_verifying.expectations(script, self._task, run.model)
        for network in self._export.networks:
            self._cases[network.name] = verifying.expectations(network, self._context)
        count = sum(map(len, self._cases.values()))
        return "ran", f"the checkpoint answered {count} inputs, {self._origin}"

    def trace(self) -> tuple[str, str]:
        for network in self._export.networks:
            self._context.activity(f"making the graph of {network.name}")
            self._graphs[network.name] = graphs.write(
                network, self._folder, self._context.scratch()
            )
        return "ran", ", ".join(self._graphs)

    def paddle(self) -> tuple[str, str]:
        for network in self._export.networks:
            try:
                self._verify("paddle", network, self._graphs[network.name])
            except Unusable as reason:
                fix = "`oarlock predict` works as it is. The fault is in the recipe or in Paddle."
                raise Stopped(error("export-differs", str(reason), fix)) from None
        return self._outcome("paddle")

    def onnx(self) -> tuple[str, str]:
        for network in self._export.networks:
            self._context.activity(f"converting {network.name}")
            try:
                graphs.to_onnx(stem := self._folder / network.name)
                self._verify("onnx", network, [graphs.standardise(stem, network.optional_inputs)])
            except Unusable as reason:
                fix = "Use the export in Paddle's format, which `--format paddle` writes alone."
                if self._wanted.formats or self._wanted.int8:
                    raise Refused(error("no-onnx", str(reason), fix)) from None
                self._context.report(warning("no-onnx", str(reason), fix))
        return self._outcome("onnx")

    def write(self) -> None:
        """Leave only the networks that were verified, and add the files that go beside them."""
        formats = (one for each in self._verified.values() for one in each.values())
        kept = {name for one in formats for name in one["files"]}
        for file in self._folder.iterdir():
            if file.name not in kept:
                file.unlink()
        own = (DESCRIPTION, SCRIPT, REQUIREMENTS) if self._export.script else (DESCRIPTION,)
        for name, content in self._export.files.items():
            if Path(name).name != name or name in (*kept, *own):
                message = f"{name} cannot lie beside the networks: it needs a plain name of its own"
                raise UsageError(error("bad-recipe", message, "Correct the recipe's `export`."))
            if isinstance(content, Path):
                shutil.copyfile(content, self._folder / name)
            else:
                write_text(self._folder / name, content)

    def can_have_script(self) -> bool:
        """Whether there can be a predict.py. If not, a note says why."""
        if why := self._export.why_no_script:
            fix: str | None = "`oarlock predict` and `oarlock serve` work as they are."
        elif not self._export.script:
            why = f"the recipe {self._context.config.recipe.name} declares none"
            fix = "Give its `Export` a `Script`, as docs/exports.md shows, and train again."
        elif not all("onnx" in each for each in self._verified.values()):
            why = "it needs each network in ONNX"
            fix = "Export without --format." if self._wanted.formats else None
        else:
            return True
        self._context.report(note("no-script", f"the export has no {SCRIPT}: {why}", fix))
        return False

    def script(self) -> tuple[str, str]:
        script, recipe = self._export.script, self._context.config.recipe
        assert script
        entry = script_files.write(script, recipe.name, self._folder)
        self._script = {
            "entry": entry,
            "options": dict(recipe.predict_options),
            "suffixes": list(recipe.predict_files),
            "documents": list(recipe.predict_documents),
            "verified": False,
        }
        self._describe()
        measured = script_verifying.verify(script, self._answers, self._folder, self._context)
        self._script |= {"verified": True, **measured}
        return "ran", f"{SCRIPT} gave the same answers on {len(self._answers)} raw inputs"

    def int8(self) -> tuple[str, str]:
        assert self._plan
        files = int8.quantise(self._export, self._plan, self._folder, self._context)
        self._int8 = {"files": files, "verified": False}
        self._describe()
        measured = int8.compare(self._plan, files, self._folder, self._context)
        self._int8 |= {"verified": True, **measured}
        return "ran", f"scored on {measured['examples']} held-out {self._task.unit}"

    def finish(self) -> None:
        files = sorted(one for one in self._folder.rglob("*") if one.is_file())
        digests = {one.relative_to(self._folder).as_posix(): file_sha256(one) for one in files}
        digests.pop(DESCRIPTION, None)
        self._describe(files=digests)

    def _describe(self, **more: Any) -> None:
        """Write export.json, which predict.py also reads while it is verified."""
        description = {
            "version": EXPORT_VERSION,
            "oarlock": __version__,
            "recipe": self._context.config.recipe.name,
            "run_id": self._wanted.run_id or None,
            "weights_sha256": self._digest,
            "usage": self._export.usage,
            "verification": {"inputs": self._origin, "tolerance": verifying.TOLERANCE},
            "networks": {one.name: self._described(one) for one in self._export.networks},
            "script": self._script,
            "int8": self._int8,
        }
        write_json(self._folder / DESCRIPTION, description | more)

    def _verify(self, kind: str, network: Network, files: list[Path]) -> None:
        self._context.activity(f"verifying {network.name} in a fresh process")
        cases = self._cases[network.name]
        measured = verifying.verify(kind, network, cases, self._folder, self._context)
        facts: dict[str, Any] = {"files": [file.name for file in files]}
        facts |= {"opset": graphs.OPSET} if kind == "onnx" else {}
        self._verified.setdefault(network.name, {})[kind] = facts | measured

    def _outcome(self, kind: str) -> tuple[str, str]:
        done = {name: each[kind] for name, each in self._verified.items() if kind in each}
        if not done:
            return "skipped", ""
        return "ran", f"{' and '.join(done)} verified in {next(iter(done.values()))['runtime']}"

    def _described(self, network: Network) -> dict[str, Any]:
        return {
            "inputs": [_described(*one) for one in network.inputs.items()],
            "optional_inputs": list(network.optional_inputs),
            "outputs": [_described(*one) for one in network.outputs.items()],
            "formats": self._verified[network.name],
        }


def _described(name: str, declared: Field) -> dict[str, Any]:
    limits = {"at_least": declared.at_least, "below": declared.below}
    stated = {key: value for key, value in limits.items() if value is not None}
    return {"name": name, "dtype": declared.dtype, "shape": declared.dimensions, **stated}
