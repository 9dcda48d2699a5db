"""The state of training, as safetensors with JSON beside the tensors.

`last` is where a run resumes, and `previous` stands in if that is damaged. `good` is where a
rollback goes, and `best` is delivered. Names of one state are links to one file.

Files change in the background, in the order that was asked for. So a kill leaves what it would
have left a little earlier, and reading waits for the changes.
"""

import json
import os
import shutil
from collections.abc import Callable
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Literal

import numpy as np
from safetensors import SafetensorError

from oarlock.protocol.config import Metric
from oarlock.protocol.errors import Refused
from oarlock.protocol.files import atomic_file, checkpoint_crc32
from oarlock.protocol.findings import error, warning
from oarlock.protocol.records import from_json
from oarlock.worker.sdk.context import Context
from oarlock.worker.weights.streaming import TensorFile, write_and_release
from oarlock.worker.weights.tensors import Array, Tensors, non_finite

from .background import BackgroundQueue

CHECKPOINT_VERSION = 2

CheckpointName = Literal["best", "good", "last", "previous"]

_GROUPS = ("weights", "moments", "dev_before", "dev")  # a tensor's name starts with one
_WHOLE, _WITHOUT_MOMENTS = "crc32", "crc32_without_moments"


class Diverged(Exception):
    """The model has gone wrong, and must go back to the good checkpoint. The text says how."""


@dataclass
class TrainingProgress:
    """Where the loop is, and its best score so far."""

    before: float  # the main metric at step 0
    step: int = 0
    phase: int = 0
    phase_step: int = 0
    best: float | None = None
    best_step: int = 0
    evaluations_since_best: int = 0
    finished: bool = False
    best_tie_break: float = 0.0

    def has_stalled(self, patience: int | None) -> bool:
        return patience is not None and self.evaluations_since_best >= patience

    def record(self, metric: Metric, scores: dict[str, float]) -> bool:
        """Count an evaluation, and return whether it is the best so far."""
        value, tie_break = scores[metric.name], scores[metric.tie_break] if metric.tie_break else 0
        wins_tie = value == self.best and tie_break < self.best_tie_break
        if self.best is None or metric.is_better(value, self.best) or wins_tie:
            self.best, self.best_tie_break, self.best_step = value, tie_break, self.step
            self.evaluations_since_best = 0
            return True
        self.evaluations_since_best += 1
        return False


@dataclass(frozen=True)
class Checkpoint:
    weights: Tensors
    moments: Tensors
    progress: TrainingProgress
    guards: dict[str, Any]  # the fields of each guard's state
    dev_before: Tensors = field(default_factory=dict)  # the outputs on the dev split at step 0
    dev: Tensors = field(default_factory=dict)  # and those of these weights, in `best`

    def tensors(self, *groups: str) -> Tensors:
        return {
            f"{group}/{name}": np.asarray(values, order="C")
            for group in groups
            for name, values in getattr(self, group).items()
        }

    def require_finite(self) -> None:
        if broken := non_finite(self.tensors("weights", "moments")):
            count, step = len(broken), self.progress.step
            raise Diverged(f"{count} tensor(s) hold NaN or infinity at step {step}: {broken[0]}")


class Checkpoints:
    def __init__(self, folder: Path) -> None:
        self._folder, self._changes = folder, BackgroundQueue("checkpoints")

    def file(self, which: CheckpointName) -> Path:
        return self._folder / f"{which}.safetensors"

    def save(
        self, checkpoint: Checkpoint, *names: CheckpointName, then: Callable[[], None]
    ) -> None:
        """Save under each name, and only then as `last`, so that `last` is never ahead.

        The arrays must not change any more. `then` is called once all the files are there.
        """
        tensors = checkpoint.tensors(*_GROUPS)
        progress = {**asdict(checkpoint.progress), "health": checkpoint.guards}
        in_turn: list[CheckpointName] = [*names, "last"]
        self._folder.mkdir(exist_ok=True)
        self._changes.submit(lambda: self._write(tensors, progress, in_turn))
        self._changes.submit(then)

    def link(self, source: CheckpointName, target: CheckpointName, *, copy: bool = False) -> None:
        self._changes.submit(lambda: self._link(source, target, copy=copy))

    def wait(self) -> None:
        """Return when every change is on the disk, or raise the error of the one that failed."""
        self._changes.wait()

    def raise_if_failed(self) -> None:
        self._changes.raise_if_failed()

    def remove(self, *names: CheckpointName) -> None:
        self.wait()
        for name in names:
            self.file(name).unlink(missing_ok=True)

    def load(self, which: CheckpointName, *, moments: bool = True) -> Checkpoint:
        if checkpoint := self._read(which, moments=moments):
            return checkpoint
        message = f"the run's {which} checkpoint is missing or damaged"
        raise Refused(error("damaged-checkpoint", message, "Start a new run.", self.file(which)))

    def load_for_resume(self, context: Context) -> Checkpoint | None:
        """The newest undamaged checkpoint, or None to start over. All give the same weights."""
        if not any(self.file(name).exists() for name in ("last", "previous")):
            return None
        last = self._read("last")
        chosen = last or self._read("previous")
        damaged: list[CheckpointName] = [] if last else ["last"]
        # If `best` is a link to the damaged `last`, training will write it again.
        files = self.file("best"), self.file("last")
        is_ahead = not last and all(map(Path.exists, files)) and Path.samefile(*files)
        needs_best = chosen and chosen.progress.best is not None and not is_ahead
        if needs_best and not self._is_whole("best"):
            chosen, damaged = None, [*damaged, "best"]
        if chosen is None:
            self.remove("last", "previous", "good", "best")
        elif not last:
            self.link("previous", "last")
        if chosen and not chosen.progress.finished and not self._is_whole("good"):
            self.link("last", "good")
            damaged.append("good")
        self.wait()
        if damaged:
            step = chosen.progress.step if chosen else 0
            message = (
                f"the {damaged[0]} checkpoint is damaged, so training goes on from step {step}"
            )
            file = self.file(damaged[0])
            context.guarded(warning("checkpoint-fallback", message, None, file), step)
        return chosen

    def _write(
        self, tensors: Tensors, progress: dict[str, Any], names: list[CheckpointName]
    ) -> None:
        facts = {"version": CHECKPOINT_VERSION, "progress": progress}
        for key, held in _checked_parts(list(tensors)).items():
            facts[key] = checkpoint_crc32(progress, held, tensors.get)
        if self.file("last").exists():
            self._link("last", "previous")
        first, *others = names
        write_and_release(self.file(first), tensors, {"oarlock": json.dumps(facts)})
        for name in others:
            self._link(first, name)

    def _link(self, source: CheckpointName, target: CheckpointName, *, copy: bool = False) -> None:
        with atomic_file(self.file(target)) as partial:
            if not copy:
                with suppress(OSError):  # a file system without links
                    os.link(self.file(source), partial)
            if not partial.exists():
                shutil.copyfile(self.file(source), partial)

    def _is_whole(self, which: CheckpointName) -> bool:
        return self._read(which, keeps_tensors=False) is not None

    def _read(
        self, which: CheckpointName, *, moments: bool = True, keeps_tensors: bool = True
    ) -> Checkpoint | None:
        """None if it is missing, or if what was read of it is damaged."""
        self.wait()
        groups: dict[str, Tensors] = {group: {} for group in _GROUPS}

        def read(key: str) -> Array:
            group, _, name = key.partition("/")
            values = stored.read(key)
            if keeps_tensors:
                groups[group][name] = values
            return values

        try:
            stored, part = TensorFile(self.file(which)), _WHOLE if moments else _WITHOUT_MOMENTS
            facts, names = json.loads(stored.metadata["oarlock"]), _checked_parts(stored.names)
            if facts[part] != checkpoint_crc32(facts["progress"], names[part], read):
                return None
            progress = from_json(TrainingProgress, facts["progress"])
            return Checkpoint(**groups, progress=progress, guards=facts["progress"]["health"])
        except (FileNotFoundError, SafetensorError, ValueError, KeyError, TypeError):
            return None


def _checked_parts(names: list[str]) -> dict[str, list[str]]:
    """The tensors that each checksum covers. Most readers leave out the moments."""
    others = [name for name in names if not name.startswith("moments/")]
    return {_WHOLE: names, _WITHOUT_MOMENTS: others}
