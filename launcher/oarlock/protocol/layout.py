"""Where things are inside a run folder and an export."""

from dataclasses import dataclass
from pathlib import Path

FORMATS = ("paddle", "onnx")  # of an export
DESCRIPTION, EXPORT_VERSION = "export.json", 1
SCRIPT, REQUIREMENTS = "predict.py", "requirements.txt"
PROBES = "held_out.npz"  # among a run's samples

# On Windows, this variable names a folder in which the launcher makes these files for its worker.
SIGNAL_FOLDER, STOP_REQUEST, STACKS_REQUEST = "OARLOCK_SIGNAL_FOLDER", "stop", "stacks"


@dataclass(frozen=True)
class InRun:
    """An attribute that gives the path of this name in a run's folder."""

    name: str

    def __get__(self, run: "RunLayout", _: type) -> Path:
        return run.root / self.name


@dataclass(frozen=True)
class RunLayout:
    root: Path

    config = InRun("config.yaml")
    job = InRun("job.json")
    manifest = InRun("manifest.json")
    events = InRun("events.jsonl")
    findings = InRun("findings.json")
    fingerprints = InRun("fingerprints.json")
    tracking = InRun("tracking.json")
    log = InRun("worker.log")
    code = InRun("code")
    environment = InRun("environment")
    checkpoints = InRun("checkpoints")
    batches = InRun("batches")
    samples = InRun("samples")
    model = InRun("model")

    def log_of(self, rank: int) -> Path:
        return self.root / "ranks" / f"{rank}.log" if rank else self.log
