"""How much of a run MLflow has: the run folder's tracking.json."""

import json
from dataclasses import dataclass, field, fields

from oarlock.protocol.files import atomic_file, read_json
from oarlock.runs.folder import Run


@dataclass(frozen=True)
class Cursor:
    store: str
    run_id: str
    is_described: bool = False
    offset: int = 0
    step: int = -1  # a resumed run repeats steps, and MLflow would keep both copies
    results: dict[str, float] = field(default_factory=dict)
    guards: list[str] = field(default_factory=list)  # a resumed run repeats these too
    is_open: bool | None = None  # MLflow shows it as running; None in an older folder
    version: int = 1
    system_offset: int = 0
    samples: int = 0  # of the system, which MLflow counts as steps
    uploaded: dict[str, list[int]] = field(default_factory=dict)  # each file's size and time
    is_deleted: bool = False  # in MLflow, by a user
    model_uri: str = ""
    registered: str = ""  # the version that tracking.register has made
    lacks_model: bool = False  # the logged model's files must be sent again
    store_created: int = 0  # tells the store from one that has replaced it
    former_ids: list[str] = field(default_factory=list)  # in stores that were lost
    note_sha256: str = ""  # of the description that was sent, to tell it from a user's own


def read(run: Run) -> Cursor:
    """A lost one starts again: the run is found by its tag, and MLflow drops repeated points."""
    try:
        stored = dict(read_json(run.tracking))  # from_json would visit each entry of `uploaded`
        return Cursor(
            **{one.name: stored[one.name] for one in fields(Cursor) if one.name in stored}
        )
    except (OSError, ValueError, TypeError):
        return Cursor("", "")


def write(run: Run, cursor: Cursor, *, durable: bool = True) -> None:
    with atomic_file(run.tracking, durable=durable) as partial:
        partial.write_text(json.dumps(vars(cursor)) + "\n", encoding="utf-8")


def is_open(run: Run, cursor: Cursor | None = None) -> bool:
    cursor = cursor or read(run)
    if not cursor.store:
        return False
    return not run.has_ended() if cursor.is_open is None else cursor.is_open


def is_behind(run: Run, cursor: Cursor | None = None) -> bool:
    """Whether the folder holds something that MLflow does not."""
    cursor = cursor or read(run)
    if cursor.is_deleted:
        return False
    is_unfinished = not run.has_ended() or is_open(run, cursor)
    return not cursor.run_id or is_unfinished or _has_news(run, cursor)


def _has_news(run: Run, cursor: Cursor) -> bool:
    return run.events.exists() and run.events.stat().st_size > cursor.offset
