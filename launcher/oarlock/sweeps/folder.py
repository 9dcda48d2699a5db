"""A sweep's folder and what it stores. The sweep and its trials communicate through it."""

import math
import re
import secrets
from collections.abc import Iterator
from dataclasses import asdict, dataclass, field, replace
from datetime import datetime, timezone
from pathlib import Path

from filelock import FileLock

from oarlock.common import locations, redaction
from oarlock.protocol.config import Metric
from oarlock.protocol.errors import UsageError
from oarlock.protocol.files import read_json, write_json
from oarlock.protocol.findings import error
from oarlock.protocol.records import from_json
from oarlock.runs.folder import Run
from oarlock.runs.result import Result

VERSION = 1


@dataclass
class Trial:
    """One combination of values and its result. It is stored and shown, so it has no secrets."""

    number: int
    overrides: list[str]
    values: dict[str, str] = field(default_factory=dict)  # of the keys that are swept
    metric: Metric | None = None  # None if its config is wrong
    experiment: str | None = None
    result: Result | None = None

    @property
    def score(self) -> float | None:
        if not (self.metric and self.result and self.result.status == "ok"):
            return None
        value = self.result.metrics.get(self.metric.name, math.nan)
        return value if math.isfinite(value) else None

    @property
    def label(self) -> str:
        return " ".join(f"{key}={value}" for key, value in self.values.items())

    def with_run_id(self) -> "Trial":
        """Look the MLflow id up again: a run may reach MLflow long after its end, or anew."""
        result = self.result
        if result and result.run_dir and (run_id := Run(Path(result.run_dir)).run_id):
            return replace(self, result=replace(result, run_id=run_id))
        return self


@dataclass
class SweepRecord:
    name: str
    experiment: str
    overrides: list[str]
    sweeper: str
    launcher: str
    has_parent: bool  # a single run on a cluster has a folder, but no parent run
    offered_run: str | None = None  # by `mlflow run`, to be the parent
    id: str = field(default_factory=lambda: secrets.token_hex(16))
    created: float = field(default_factory=lambda: datetime.now().timestamp())
    status: str = "running"
    trials: list[Trial] = field(default_factory=list)
    version: int = VERSION


@dataclass(frozen=True)
class TrialReport:
    """Written by a trial's process as it starts, creates its run, and ends."""

    host: str
    run_dir: str | None = None
    result: Result | None = None


class Sweep:
    def __init__(self, root: Path) -> None:
        self.root = root
        self.record = root / "sweep.json"
        self.ranking = root / "ranking.json"
        self.tracking = root / "tracking.json"
        self.stop = root / "stop"
        self.launcher_log = root / "launcher.log"
        self.launcher_error = root / "launcher.error"
        self.lock = FileLock(root / ".lock", thread_local=False)

    @classmethod
    def new(cls, record: SweepRecord) -> "Sweep":
        """Create the folder, and take its lock before `all` can find it."""
        created = datetime.fromtimestamp(record.created, timezone.utc)
        plain = re.sub(r"[^\w-]+", "_", record.name)[:40]
        sweep = cls(locations.home() / "sweeps" / f"{created:%Y%m%d-%H%M%S-%f}-{plain}")
        sweep.root.mkdir(parents=True)
        sweep.lock.acquire()
        sweep.write(record)
        return sweep

    @classmethod
    def all(cls) -> Iterator["Sweep"]:
        return (cls(one.parent) for one in sorted(locations.home().glob("sweeps/*/sweep.json")))

    def write(self, record: SweepRecord) -> None:
        write_json(self.record, asdict(record))

    def read(self) -> SweepRecord:
        """Read the record, with the results that trials have reached since it was written."""
        try:
            record = from_json(SweepRecord, read_json(self.record))
            is_newer = record.version > VERSION
        except (OSError, ValueError, TypeError):
            fix = "Remove its folder. The runs of its trials are stored elsewhere, undamaged."
            problem = error("damaged-sweep", "the file cannot be read", fix, self.record)
            raise UsageError(problem) from None
        if is_newer:
            message = "the sweep was made by a newer Oarlock"
            raise UsageError(error("newer-format", message, "Upgrade Oarlock.", self.root))
        return replace(record, trials=list(map(self._with_latest_result, record.trials)))

    def log_of(self, number: int) -> Path:
        return self.root / "trials" / f"{number}.log"

    def mask_logs(self) -> None:
        """Remove secrets from the logs that submitit, Ray and the trials wrote."""
        logs = (*self.root.glob("trials/*.log"), *self.root.glob(".submitit/*/*_log.*"))
        for log in (self.launcher_log, *logs):
            redaction.mask_in_place(log)

    def write_report(self, number: int, report: TrialReport) -> None:
        write_json(self.log_of(number).with_suffix(".json"), asdict(report))

    def read_report(self, number: int) -> TrialReport | None:
        try:
            return from_json(TrialReport, read_json(self.log_of(number).with_suffix(".json")))
        except (OSError, ValueError, TypeError):
            return None

    def _with_latest_result(self, trial: Trial) -> Trial:
        report = self.read_report(trial.number) or TrialReport("")
        result = trial.result or report.result
        folder = result.run_dir if result else report.run_dir
        if folder and Run.is_at(Path(folder)):
            run = Run(Path(folder))
            if result is None or (result.status != "ok" and run.is_finished()):
                result = run.result()
        return replace(trial, result=result).with_run_id()
