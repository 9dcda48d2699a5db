"""Where things are inside a run folder."""

from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class RunLayout:
    root: Path

    @property
    def config(self) -> Path:
        return self.root / "config.yaml"

    @property
    def job(self) -> Path:
        return self.root / "job.json"

    @property
    def manifest(self) -> Path:
        return self.root / "manifest.json"

    @property
    def events(self) -> Path:
        return self.root / "events.jsonl"

    @property
    def findings(self) -> Path:
        return self.root / "findings.json"

    @property
    def fingerprints(self) -> Path:
        return self.root / "fingerprints.json"

    @property
    def tracking(self) -> Path:
        return self.root / "tracking.json"

    @property
    def log(self) -> Path:
        return self.root / "worker.log"

    def log_of(self, rank: int) -> Path:
        return self.root / "ranks" / f"{rank}.log" if rank else self.log

    @property
    def code(self) -> Path:
        return self.root / "code"

    @property
    def environment(self) -> Path:
        return self.root / "environment"

    @property
    def checkpoints(self) -> Path:
        return self.root / "checkpoints"

    @property
    def batches(self) -> Path:
        return self.root / "batches"

    @property
    def samples(self) -> Path:
        return self.root / "samples"

    @property
    def model(self) -> Path:
        return self.root / "model"
