"""One run's folder."""

import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, cast

from filelock import FileLock, Timeout

from oarlock.common import locking, quoting, redaction
from oarlock.common.observer import Observer, ignore
from oarlock.protocol import events
from oarlock.protocol.errors import OarlockError, Refused, UsageError
from oarlock.protocol.files import read_json
from oarlock.protocol.findings import Finding, error
from oarlock.protocol.job import Job
from oarlock.protocol.layout import InRun, RunLayout
from oarlock.protocol.records import from_json

from .manifest import VERSION, Manifest
from .result import Result

_SHORT_ID = 8
_LOCK_PATIENCE_SECONDS = 0.5  # `is_alive` holds the lock for an instant


class Run(RunLayout):
    system_metrics = InRun("system.jsonl")
    stored_inputs = InRun("inputs.tar")
    report = InRun("report.html")
    fetched = InRun("fetched.json")  # in a copy from MLflow: what the store held when it was made

    @classmethod
    def is_at(cls, path: Path) -> bool:
        return cls(path).manifest.is_file() and cls(path).job.is_file()

    @property
    def original(self) -> "Run":
        """In a reproduction: the records of the run that it repeats."""
        return Run(self.root / "original")

    @property
    def run_id(self) -> str | None:
        """MLflow's id, once the run has reached a store."""
        return self._tracked("run_id")

    @property
    def ids(self) -> list[str]:
        """Those that it had in stores that were lost, and then the present one."""
        return [*(self._tracked("former_ids") or ()), *filter(None, [self.run_id])]

    @property
    def handle(self) -> str:
        """What a user can type for RUN."""
        return self.run_id[:_SHORT_ID] if self.run_id else quoting.quote(str(self.root))

    def read_manifest(self) -> Manifest:
        manifest = cast(Manifest, self._read(self.manifest))
        if manifest["version"] > VERSION:
            message = f"the run was made by a newer Oarlock, {manifest.get('oarlock')}"
            raise UsageError(error("newer-format", message, "Upgrade Oarlock.", self.root))
        return manifest

    def read_job(self) -> Job:
        self.read_manifest()
        return from_json(Job, self._read(self.job))

    def read_settings(self) -> dict[str, Any]:
        """The job's config as plain values, which is quicker to read than the whole job."""
        return dict(self._read(self.job)["config"])

    def read_fingerprints(self) -> dict[str, dict[str, dict[str, str]]]:
        """Its `parts` and its `files`. Both are empty until the check has passed."""
        content = self._read(self.fingerprints) if self.fingerprints.exists() else {}
        return {key: content.get(key, {}) for key in ("parts", "files")}

    def logs(self) -> list[Path]:
        """The files that a recipe's code and its libraries print into."""
        return [self.events, self.log, *self.root.glob("ranks/*.log")]

    def mask_logs(self) -> None:
        for log in self.logs():
            redaction.mask_in_place(log)

    def log_event(self, event: events.Event) -> None:
        events.append(self.events, events.stamped(event))

    def log_findings(self, findings: Iterable[Finding], observer: Observer = ignore) -> None:
        for event in map(events.of_finding, findings):
            self.log_event(event)
            observer(event)

    def log_end(self, end: Result | OarlockError) -> None:
        self.log_event({"type": "ended", "status": end.status, "exit_status": end.exit_status})

    def result(self) -> Result:
        result = Result.of_events(event for event, _ in events.read(self.events))
        result.run_id, result.run_dir = self.run_id, str(self.root)
        result.model_uri, result.registered = map(self._tracked, ("model_uri", "registered"))
        if self.report.is_file():
            result.report = str(self.report)
        if self.model.is_dir():
            result.model_dir = str(self.model)
        if self.samples.is_dir() and any(self.samples.iterdir()):
            result.samples_dir = str(self.samples)
        return result

    def has_ended(self) -> bool:
        """Whether its last attempt has said how it ended."""
        kinds = (event["type"] for event in events.read_backwards(self.events))
        return next((kind for kind in kinds if kind in ("started", "ended")), None) != "started"

    def remove_leftovers(self) -> None:
        """Delete what a killed worker was writing."""
        for file in self.checkpoints.glob(".*"):
            file.unlink(missing_ok=True)
        for folder in filter(Path.is_dir, self.root.glob(".partial-*")):
            shutil.rmtree(folder, ignore_errors=True)

    def is_finished(self) -> bool:
        result = self.result()
        return self.model.is_dir() and (result.status == "ok" or bool(result.reproduction))

    def require_model(self) -> Path:
        if not self.model.is_dir():
            fix = f"`oarlock show {self.handle}` says why; `oarlock runs` lists the others."
            raise UsageError(error("no-model", "the run has no finished model", fix, self.root))
        return self.model

    @contextmanager
    def exclusive(self) -> Iterator[None]:
        """Held by the launcher that works on the run. The system frees it if that one is killed."""
        lock = FileLock(self.root / ".lock")
        try:
            lock.acquire(timeout=_LOCK_PATIENCE_SECONDS)
        except Timeout:
            fix = "Wait for it to end, or stop it first."
            raise Refused(error("run-alive", "the run is still going", fix, self.root)) from None
        try:
            yield
        finally:
            lock.release()

    def is_alive(self) -> bool:
        return locking.is_held(self.root / ".lock")

    def _tracked(self, key: str) -> str | None:
        try:
            value: str | None = read_json(self.tracking)[key] or None
        except (OSError, ValueError, KeyError):
            return None
        return value

    def _read(self, file: Path) -> dict[str, Any]:
        try:
            content = dict(read_json(file))
            int(content["version"])
        except (OSError, ValueError, TypeError, KeyError):
            fix = "Restore the file; MLflow has a copy among the run's artifacts."
            raise UsageError(error("damaged-run", "the file cannot be read", fix, file)) from None
        return content
