"""The things that can be freed, and their kinds."""

from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class ItemKind:
    title: str
    flag: str
    is_cache: bool = False
    includes: tuple[str, ...] = ()


KINDS = {
    "outdated": ItemKind("environments that no current lock needs", "--outdated-envs", True),
    "envs": ItemKind("environments", "--envs", True, ("outdated",)),
    "bases": ItemKind("downloaded bases", "--bases", True),
    "prepared": ItemKind("prepared data", "--prepared", True),
    "copies": ItemKind("copies of runs from MLflow", "--copies", True),
    "inputs": ItemKind("data that was unpacked", "--inputs", True),
    "partial": ItemKind("downloads and builds that broke off", "--partial", True),
    "logs": ItemKind("logs of predictions, and spare reports", "--logs", True),
    "checks": ItemKind("the folders of checks", "--checks"),
    "evaluations": ItemKind("the folders of evaluations", "--evaluations"),
    "audits": ItemKind("the folders of audits", "--audits"),
    "joined": ItemKind("the folders of joined runs", "--joined"),
    "optimizer": ItemKind("finished runs' optimizer state", "--optimizer"),
    "checkpoints": ItemKind("finished runs' checkpoints and optimizer state", "--checkpoints"),
}

REMOVED = ".removed-"  # starts the name of what is on its way out


@dataclass(frozen=True)
class Item:
    kind: str
    path: Path  # what it is called
    parts: tuple[Path, ...]  # what goes
    claim: Path | None = None  # what a process that uses it has claimed
    lock: Path | None = None  # held while it is being made
    kept: str = ""  # why it stays, whatever is asked
    remains: int = 0  # the bytes that are written in its place
