"""One result for each input, in order, however many there are."""

from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Lock
from typing import Any

from oarlock.common.observer import Observer, shown
from oarlock.common.spelling import suggestion
from oarlock.protocol import events
from oarlock.protocol.config import Recipe
from oarlock.protocol.errors import OarlockError, Refused, UsageError
from oarlock.protocol.event_types import Progress
from oarlock.protocol.findings import Finding, error, note
from oarlock.protocol.records import from_json
from oarlock.runs import migrations
from oarlock.runs.folder import Run
from oarlock.runs.result import Result

from . import documents
from .feeds import Feed, Input, InputReader
from .loading import LoadedRun
from .session import Session

Prediction = dict[str, Any]

_BATCH, _BATCH_OF_OLDER_CODE = 64, 2048  # older code loads the model for each
_CHARACTERS_A_BATCH = 1 << 20
_MOST_FAULTS = 100


@dataclass(frozen=True)
class PredictionResult:
    prediction: Prediction
    faults: list[Finding] = field(default_factory=list)


@dataclass(frozen=True)
class _Batch:
    inputs: Sequence[Input]
    output: Path
    options: Mapping[str, str]
    done: int  # the number of inputs before it


Take = Callable[[PredictionResult], None]


class Predictor:
    """Threads may share one: their batches take turns."""

    def __init__(
        self, loaded: LoadedRun, observer: Observer, session: Session | None = None
    ) -> None:
        self.loaded, self.recipe = loaded, loaded.config.recipe
        self._observer, self._session, self._turn = observer, session or Session(loaded), Lock()
        self._remarks: dict[Finding, None] = {}

    def remark(self, finding: Finding) -> None:
        """Show a note or a warning, once."""
        if finding not in self._remarks:
            self._remarks[shown([finding], self._observer)[0]] = None

    def reader(
        self, output: Path, column: str | None = None, encoding: str | None = None
    ) -> InputReader:
        return InputReader(self.recipe, self.remark, column, self._is_document(output), encoding)

    def start(self) -> None:
        """Load the model now, and not at the first input."""
        if self._session.keeps_alive:
            self._ask(_Batch([], Path.cwd(), {}, 0), lambda _: None)

    def close(self) -> None:
        self._session.close()

    def stream(
        self, feed: Feed, output: Path, options: Mapping[str, str]
    ) -> Iterator[PredictionResult]:
        for batch in self._batches(feed, output, options):
            answers: list[PredictionResult] = []
            self._ask(batch, answers.append)
            yield from answers

    def tally(
        self,
        feed: Feed,
        output: Path,
        options: Mapping[str, str],
        take: Callable[[Prediction], None],
    ) -> Result:
        """Hand each prediction on as it comes, and sum up. What was answered is never lost."""
        result, faults, bad = Result("ok", 0), list[Finding](), 0

        def count(answer: PredictionResult) -> None:
            nonlocal bad
            take(answer.prediction)
            bad += "error" in answer.prediction
            faults.extend(answer.faults if bad <= _MOST_FAULTS else ())

        try:
            for batch in self._batches(feed, output, options):
                self._ask(batch, count)
                detail = f"{batch.done + len(batch.inputs):,} inputs"
                progress: Progress = {"type": "progress", "unit": "inputs", "detail": detail}
                self._observer(events.stamped(progress))
            if bad:
                raise Refused()
        except OarlockError as problem:
            result = Result.of_error(problem)
        except KeyboardInterrupt:
            result = Result()
        if bad > _MOST_FAULTS:
            message = (
                f"{bad:,} inputs were bad; only the first {_MOST_FAULTS} are listed as findings"
            )
            self.remark(note("bad-inputs", message, "The result of each has its error."))
        findings = [*self.loaded.findings, *self._remarks, *faults, *result.findings]
        run = self.loaded.run
        return replace(result, findings=findings, run_id=run.run_id, run_dir=str(run.root))

    def _is_document(self, output: Path) -> bool:
        return documents.is_named(output, self.loaded, self.remark)

    def _batches(self, feed: Feed, output: Path, options: Mapping[str, str]) -> Iterator[_Batch]:
        verify_options(options, self.recipe, self.loaded.run)
        if self._is_document(output):
            feed = [documents.joined(feed)]
        most = _BATCH if self._session.keeps_alive else _BATCH_OF_OLDER_CODE
        done, size = 0, 0
        batch: list[Input] = []
        try:
            for one in feed:
                if one:
                    batch.append(one)
                    size += len(one.content if isinstance(one.content, bytes) else one.text)
                if batch and (not one or len(batch) == most or size >= _CHARACTERS_A_BATCH):
                    yield _Batch(batch, output, options, done)
                    done, size, batch = done + len(batch), 0, []
        except OarlockError:
            if batch:  # the inputs before a file that cannot be read
                yield _Batch(batch, output, options, done)
            raise
        if batch:
            yield _Batch(batch, output, options, done)

    def _ask(self, batch: _Batch, take: Take) -> None:
        if not (batch.inputs and batch.inputs[0].document is not None):
            self._exchange(batch, take)
            return
        answers, output = list[PredictionResult](), batch.output
        with documents.draft_of(output) as draft:
            self._exchange(replace(batch, output=draft), answers.append)
            (answer,) = answers
            if "error" not in answer.prediction:
                documents.publish(draft, output)
        values = {k: str(output) if v == str(draft) else v for k, v in answer.prediction.items()}
        take(replace(answer, prediction=values))

    def _exchange(self, batch: _Batch, take: Take) -> None:
        pairing = _Pairing(batch, take, self.remark, numbers=self._session.keeps_alive)
        sound, options = [one for one in batch.inputs if not one.fault], dict(batch.options)

        def hear(event: events.Event) -> None:
            # A document is one long input, so only the worker can tell how far it is.
            if event["type"] == "progress" and sound and sound[0].document is not None:
                self._observer(event)
            pairing(event)

        with self._turn, TemporaryDirectory(prefix="oarlock-") as scratch:
            texts = [_text(one, Path(scratch, f"input-{n}")) for n, one in enumerate(sound)]
            places = {"output_dir": str(batch.output), "working_dir": str(Path.cwd())}
            if sound or not batch.inputs:
                self._session.exchange({"inputs": texts, "options": options, **places}, hear)
        pairing.answer_the_unsent()


class _Pairing:
    """Gives each of the worker's results to its input, between those that were never sent."""

    def __init__(
        self, batch: _Batch, take: Take, remark: Callable[[Finding], None], *, numbers: bool
    ) -> None:
        self._waiting = deque(enumerate(batch.inputs, batch.done + 1))
        self._take, self._remark, self._numbers = take, remark, numbers
        self._faults: list[Finding] = []

    def __call__(self, event: events.Event) -> None:
        if event["type"] == "finding":
            finding = from_json(Finding, event["finding"])
            if finding.line and not finding.file and self._waiting and self._waiting[0][1].places:
                file, line = self._waiting[0][1].places[finding.line - 1]
                finding = replace(finding, file=file, line=line)
            (self._faults.append if finding.severity == "error" else self._remark)(finding)
        elif event["type"] == "prediction":
            self.answer_the_unsent()
            number, one = self._waiting.popleft()
            faults, self._faults = [self._placed(f, number, one) for f in self._faults], []
            self._take(PredictionResult(_about(one, event["value"]), faults))

    def answer_the_unsent(self) -> None:
        while self._waiting and (fault := self._waiting[0][1].fault):
            one = self._waiting.popleft()[1]
            self._take(PredictionResult(_about(one, {"error": fault.message}), [fault]))

    def _placed(self, fault: Finding, number: int, one: Input) -> Finding:
        if one.file:
            named = f"{one.text}: " if fault.file else ""
            return replace(fault, message=named + fault.message, file=one.file, line=one.line)
        is_numbered = self._numbers and not fault.file and one.document is None
        if isinstance(one.content, bytes) or is_numbered:
            return replace(fault, message=f"input {number}: {fault.message}", file=None)
        return fault


def verify_options(options: Mapping[str, str], recipe: Recipe, run: Run) -> None:
    known = recipe.predict_options
    if unknown := [name for name in options if name not in known]:
        listed = "".join(f"\n{name}: {description}" for name, description in known.items())
        message = f"this run's predict has no option {unknown[0]}{listed}"
        fix = suggestion(unknown[0], known, "It has") if known else "Leave --set out."
        if migrations.is_offered_today(run, "predict_options", unknown[0]):
            fix = "The run's code is older than this option. Train the run again to get it."
        raise UsageError(error("usage", message, fix))


def _text(one: Input, spare: Path) -> str:
    if isinstance(one.content, bytes):
        spare.write_bytes(one.content)
        return str(spare)
    return str(one.content or one.text) if one.document is None else one.document


def _about(one: Input, values: Prediction) -> Prediction:
    source = {"source": f"{one.file}:{one.line}"} if one.names_source else {}
    return {"input": one.text, **{k: v for k, v in values.items() if k != "input"}, **source}
