"""A run's result, as read from its events."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from oarlock.protocol.errors import INTERRUPTED_EXIT, OarlockError, with_exit_status
from oarlock.protocol.events import Event
from oarlock.protocol.findings import Finding
from oarlock.protocol.records import from_json


@dataclass(frozen=True)
class StageResult:
    name: str
    status: str
    seconds: float = 0.0
    detail: str = ""


@dataclass
class Result:
    # Events that break off belong to a run that was killed.
    status: str = "interrupted"
    exit_status: int = INTERRUPTED_EXIT
    run_id: str | None = None
    run_dir: str | None = None
    weights_sha256: str | None = None
    model_dir: str | None = None
    samples_dir: str | None = None
    output: str | None = None
    data: dict[str, Any] = field(default_factory=dict)
    decisions: dict[str, Any] = field(default_factory=dict)
    findings: list[Finding] = field(default_factory=list)
    stages: list[StageResult] = field(default_factory=list)
    metrics: dict[str, float] = field(default_factory=dict)
    predictions: list[dict[str, Any]] = field(default_factory=list)
    trial: dict[str, int] = field(default_factory=dict)
    reproduction: dict[str, Any] = field(default_factory=dict)
    report: str | None = None
    model_uri: str | None = None
    registered: str | None = None
    exports: list[dict[str, Any]] = field(default_factory=list)
    intervals: dict[str, list[float]] = field(default_factory=dict)
    suspects: list[dict[str, Any]] = field(default_factory=list)
    script: dict[str, Any] = field(default_factory=dict)
    int8: dict[str, Any] = field(default_factory=dict)

    @classmethod
    def of_error(cls, problem: OarlockError) -> "Result":
        return cls(problem.status, problem.exit_status, findings=list(problem.findings))

    @classmethod
    def of_events(cls, events: Iterable[Event]) -> "Result":
        result = cls()
        for event in events:
            result._apply(event)
        result.findings = list(dict.fromkeys(result.findings))
        return result

    def raise_for_status(self) -> "Result":
        """Itself if it is ok. Otherwise it raises an `OarlockError`, or `KeyboardInterrupt`."""
        if self.status == "interrupted":
            raise KeyboardInterrupt
        if self.status != "ok":
            faults = [finding for finding in self.findings if finding.severity == "error"]
            raise with_exit_status(self.exit_status, *faults)
        return self

    def to_json(self) -> dict[str, Any]:
        """The object of `--json`. Keys that don't apply are left out."""
        content = {
            **vars(self),
            "exit_status": None,
            "findings": [finding.to_json() for finding in self.findings],
            "stages": [
                {"name": stage.name, "status": stage.status, "seconds": stage.seconds}
                for stage in self.stages
            ],
        }
        return {key: value for key, value in content.items() if value or key == "findings"}

    def _apply(self, event: Event) -> None:
        match event["type"]:
            case "started":  # an earlier attempt's errors and stages no longer hold
                self.status, self.exit_status, self.stages = "interrupted", INTERRUPTED_EXIT, []
                self.findings = [one for one in self.findings if one.severity != "error"]
                self.reproduction = {}
            case "finding" if event.get("restates"):
                fault = from_json(Finding, event["finding"])
                same = (fault.code, "error")
                self.findings = [f for f in self.findings if (f.code, f.severity) != same] + [fault]
            case "ended":
                self.status, self.exit_status = event["status"], event["exit_status"]
            case "stage" if event["status"] != "running":
                self.stages.append(from_json(StageResult, event))
            case "finding":
                self.findings.append(from_json(Finding, event["finding"]))
            case "data":
                keys = ("examples", "labels", "counts", "preview")
                self.data = {key: value for key, value in event.items() if key in keys}
            case "decision":
                self.decisions[event["name"]] = event["value"]
            case "results":
                self.metrics |= event["values"]
                self.intervals |= event.get("intervals", {})
            case "trial":
                self.trial = event["values"]
            case "verdict":
                self.reproduction = event["values"]
            case "weights":
                self.weights_sha256 = event["sha256"]
            case "output":
                self.output = event["path"]
            case "prediction":
                self.predictions.append(event["value"])
