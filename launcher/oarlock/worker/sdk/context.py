"""What a task may know about its run, and what it may ask of the worker."""

import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager
from dataclasses import asdict, replace
from pathlib import Path
from tempfile import mkdtemp
from typing import Any, BinaryIO, TypeVar, cast

from oarlock.protocol import events
from oarlock.protocol.errors import Refused, SetupError
from oarlock.protocol.findings import Finding, Severity, note
from oarlock.protocol.job import Job, Request
from oarlock.protocol.layout import RunLayout
from oarlock.protocol.records import from_json
from oarlock.worker.runtime.channel import LauncherChannel
from oarlock.worker.runtime.checked_files import CheckedFiles
from oarlock.worker.weights.tensors import Tensors

from .batch_spec import BadBatch, BatchSpec
from .cache import Cache, Keyed

Value = TypeVar("Value")
Result = TypeVar("Result")

_PROGRESS_SECONDS, _PULSE_SECONDS = 0.1, 0.5
_LEAST_AHEAD = 16  # so that a batch is ready when the one before it is done


class Context:
    def __init__(self, job: Job, request: Request, stream: BinaryIO) -> None:
        self.job, self.config, self.base = job, job.config, job.base
        self.run = RunLayout(Path(request.run_dir))
        self.cache_dir = Path(request.cache_dir)
        self.checked_files = CheckedFiles()
        origin = [job.lock_sha256, job.code_sha256]
        self.cache = Cache(self.cache_dir / "prepared", origin, self.checked_files)
        self.working_dir = Path(request.working_dir or ".")  # where relative inputs start
        self.options = request.options
        self.rank, self.store = request.rank, request.store
        self.thread_pool = ThreadPoolExecutor(job.decisions.threads, "loader")
        self.stage = ""
        self.step = 0  # the last one that was completed
        self.findings: dict[Finding, None] = {}  # an ordered set
        self.decisions = {
            event["name"]: event["value"]
            for event, _ in events.read(self.run.events)
            if event["type"] == "decision"
        }
        # Predicting leaves the run as it was, and in training only rank 0 writes to it.
        is_logged = request.action != "predict" and self.rank == 0
        self.channel = LauncherChannel(stream, self.run.events if is_logged else None)
        self._scratch_dir = request.scratch_dir
        self._muted: tuple[Severity, ...] = ()
        self._held: list[Tensors] | None = None
        self._loaded: dict[Path, Any] = {}
        self._last_progress = 0.0

    # Findings

    def report(self, *findings: Finding) -> None:
        """Show findings to the user, each only once."""
        for finding in findings:
            if finding not in self.findings and finding.severity not in self._muted:
                self.findings[finding] = None
                self.channel.emit(events.of_finding(finding))

    def guarded(self, finding: Finding, step: int) -> None:
        """Report what a guard has done or seen. MLflow also shows it at that step."""
        if finding not in self.findings:
            self.report(finding)
            code, message = finding.code, finding.message
            self.channel.emit({"type": "guard", "code": code, "step": step, "message": message})

    def has_errors(self) -> bool:
        return any(finding.severity == "error" for finding in self.findings)

    @contextmanager
    def muted(self, *severities: Severity) -> Iterator[None]:
        """Drop the findings of these severities that are reported inside."""
        outer, self._muted = self._muted, (*self._muted, *severities)
        try:
            yield
        finally:
            self._muted = outer

    def without_notes(self) -> AbstractContextManager[None]:
        return self.muted("note")

    # Progress

    def progress(self, done: int, total: int, unit: str, detail: str = "") -> None:
        now = time.monotonic()
        if done in (0, total) or now - self._last_progress >= _PROGRESS_SECONDS:
            self._last_progress = now
            self.channel.send(events.counted(done, total, unit, detail))

    def each(self, values: Sequence[Value], unit: str, detail: str = "") -> Iterator[Value]:
        """Iterate, showing progress."""
        for done, value in enumerate(values):
            self.progress(done, len(values), unit, detail)
            yield value

    def activity(self, detail: str) -> None:
        """Say what is happening during work that cannot be counted."""
        self.channel.send(events.progress(detail))

    def pulse(self, *_: object) -> None:
        """Tell the launcher that long work has not hung. Each forward pass does so by itself."""
        if time.monotonic() - self.channel.last_sent >= _PULSE_SECONDS:
            self.channel.send({"type": "pulse"})

    # Threads

    def map_ahead(
        self, function: Callable[[Value], Result], values: Iterable[Value]
    ) -> Iterator[Result]:
        """Like `map`, but threads compute the next few results meanwhile.

        An exception is raised in its turn. `function` must not use Paddle, the global random
        state or this context.
        """
        started: deque[Future[Result]] = deque()
        try:
            for value in values:
                started.append(self.thread_pool.submit(function, value))
                if len(started) > max(_LEAST_AHEAD, 2 * self.job.decisions.threads):
                    yield started.popleft().result()
            while started:
                yield started.popleft().result()
        finally:
            for future in started:
                future.cancel()

    # Batches

    def hold(self, spec: BatchSpec, record: str = "", /, **batch: Any) -> Tensors:
        """Check a batch against `spec` before Paddle sees it, and return it in those types."""
        try:
            arrays, casts = spec.hold(batch)
        except BadBatch as fault:
            fault.record = record or fault.record
            raise
        for line in casts:
            self.guarded(note("batch-cast", line), 0)
        if self._held is not None:
            self._held.append(arrays)
        return arrays

    @contextmanager
    def recording(self) -> Iterator[list[Tensors]]:
        """Collect the batches that `hold` is given."""
        self._held = []
        try:
            yield self._held
        finally:
            self._held = None

    # Decisions, files and models

    def decide(self, name: str, choose: Callable[[], Value]) -> Value:
        """Make a choice once in a run's life. It is logged as JSON, and replayed after that."""
        if name not in self.decisions:
            self.decisions[name] = choose()
            self.channel.emit({"type": "decision", "name": name, "value": self.decisions[name]})
        return cast(Value, self.decisions[name])

    def fetch_base(self, name: str, *, cached_only: bool, instead: str = "") -> str:
        """Have the launcher fetch a base or an extra, and return its folder.

        That is empty if `cached_only` is set and the cache lacks it. `instead` tells the user how
        to do without it, should the download fail.
        """
        self.channel.send({"type": "needs_base", "name": name, "cached_only": cached_only})
        answer = self.channel.receive("path", "findings")
        if "findings" in answer:
            found = (from_json(Finding, one) for one in answer["findings"])
            kind = Refused if answer.get("is_refused") else SetupError
            raise kind(*(replace(one, fix=f"{one.fix} {instead}".strip()) for one in found))
        return str(answer["path"])

    def load_once(self, model_folder: Path, load: Callable[[], Value]) -> Value:
        """Return what `load` gives for a delivered model, and keep it for later batches.

        That is a model, or a tuple or an object that holds models. Each is put in evaluation mode.
        """
        if model_folder not in self._loaded:
            loaded: Any = load()
            attributes = getattr(loaded, "__dict__", {}).values()
            for part in loaded if isinstance(loaded, tuple) else (loaded, *attributes):
                if hasattr(part, "sublayers"):  # a Paddle layer
                    part.eval()
            self._loaded = {model_folder: loaded}
        return cast(Value, self._loaded[model_folder])

    def with_machine(self, digest: str, model: Value) -> Keyed[Value]:
        """Wrap a model as an argument of a cached function, keyed also by the machine."""
        return Keyed([digest, asdict(self.job.decisions)], model)

    def scratch(self) -> Path:
        """Make a folder that lasts until the worker ends."""
        return Path(mkdtemp(dir=self._scratch_dir))

    # Untyped messages, for users' recipes. The worker itself uses `channel`.

    def emit(self, kind: str, /, **fields: Any) -> None:
        if kind in ("metrics", "phase"):
            self.step = fields["step"]
        self.channel.emit(cast(events.Event, {"type": kind, **fields}))

    def send(self, kind: str, /, **fields: Any) -> None:
        self.channel.send(cast(events.Event, {"type": kind, **fields}))

    def receive(self, *keys: str) -> dict[str, Any]:
        return self.channel.receive(*keys)
