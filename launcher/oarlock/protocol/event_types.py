"""The fields of each kind of event. At run time an event is a plain dict."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Literal, TypedDict

from .findings import FindingJson

if TYPE_CHECKING:
    from typing_extensions import NotRequired  # Python 3.10's typing lacks it


class _Stamp(TypedDict, total=False):
    version: int
    time: float


# These are appended to the run's log. docs/runs.md describes them.


class Started(_Stamp):
    type: Literal["started"]
    first_stage: str | None
    last_stage: str | None


class Ended(_Stamp):
    type: Literal["ended"]
    status: str
    exit_status: int


class Stage(_Stamp):
    type: Literal["stage"]
    name: str
    status: str
    seconds: NotRequired[float]
    detail: NotRequired[str]


class Prepared(_Stamp):
    type: Literal["prepared"]
    stage: str
    computed: int
    reused: int


class _Annotations(TypedDict, total=False):
    entities: list[dict[str, Any]]  # each has start, end, label and text
    label: str
    speaker: str


class PreviewedRecord(_Annotations):
    file: str
    line: int | None
    text: str


class _Understood(TypedDict, total=False):  # older runs lack these
    counts: dict[str, dict[str, int]]
    preview: list[PreviewedRecord]


class DataRead(_Stamp, _Understood):
    type: Literal["data"]
    examples: dict[str, int]
    labels: list[str]


class ExampleInput(_Stamp):
    type: Literal["example"]
    input: str


class Fingerprints(_Stamp):
    type: Literal["fingerprints"]
    values: dict[str, str]


class Reported(_Stamp):
    type: Literal["finding"]
    finding: FindingJson
    restates: NotRequired[bool]  # it replaces an error of the same code


class Decision(_Stamp):
    type: Literal["decision"]
    name: str
    value: Any


class Estimates(_Stamp):
    type: Literal["trial"]
    values: dict[str, int]


class Guarded(_Stamp):
    type: Literal["guard"]
    code: str
    step: int
    message: str


class MicroBatch(_Stamp):
    type: Literal["micro_batch"]
    size: int


class OutOfMemory(_Stamp):
    type: Literal["out_of_memory"]
    step: int


class PhaseBegun(_Stamp):
    type: Literal["phase"]
    name: str
    step: int
    steps: int


class Metrics(_Stamp):
    type: Literal["metrics"]
    step: int
    values: dict[str, float]


class Results(_Stamp):
    type: Literal["results", "system"]
    values: dict[str, float]
    intervals: NotRequired[dict[str, list[float]]]


class CheckpointSaved(_Stamp):
    type: Literal["checkpoint"]
    name: str
    step: int


class Weights(_Stamp):
    type: Literal["weights"]
    sha256: str
    step: int


class RankWeights(_Stamp):
    type: Literal["ranks"]
    weights_sha256: list[str]


class Copied(_Stamp):
    type: Literal["output"]
    path: str


class Judged(_Stamp):
    type: Literal["verdict"]
    values: dict[str, Any]


# These only pass from a worker to its launcher, or from the launcher to an observer.


class Progress(_Stamp):
    type: Literal["progress"]
    detail: str
    done: NotRequired[float]
    total: NotRequired[float]
    unit: NotRequired[str]


class NeedsBase(_Stamp):
    type: Literal["needs_base"]
    name: str
    cached_only: bool


class Predicted(_Stamp):
    type: Literal["prediction"]
    value: dict[str, Any]


class Answered(_Stamp):
    """A batch of inputs has been predicted."""

    type: Literal["answered"]
    exit_status: int
    findings: NotRequired[list[FindingJson]]


class Order(_Stamp):
    """What rank 0 tells the other ranks to do."""

    type: Literal["order"]
    do: Literal["begin", "connect", "enter", "step", "add", "finish"]
    decisions: NotRequired[dict[str, Any]]
    phase: NotRequired[int]
    step: NotRequired[int]
    indices: NotRequired[list[int]]
    size: NotRequired[int]
    scale: NotRequired[float]
    names: NotRequired[list[str]]


class Answer(_Stamp):
    """Another rank's reply. The launcher passes it on whole, and only the ranks read the rest."""

    type: Literal["answer"]
    must_stop: bool


class Marker(_Stamp):
    """An event with no fields. "silence" is the launcher's note that a worker's output closed."""

    type: Literal["scoring", "model", "pulse", "silence"]


Event = (
    Started | Ended | Stage | Prepared | DataRead | Fingerprints | Reported | Decision | Estimates
    | ExampleInput | Guarded | MicroBatch | OutOfMemory | PhaseBegun | Metrics | Results
    | CheckpointSaved | Weights | RankWeights | Copied | Judged
    | Progress | NeedsBase | Predicted | Answered | Order | Answer | Marker
)  # fmt: skip
