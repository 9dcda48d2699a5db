"""What the folder in OARLOCK_OFFLINE holds for environments, as `oarlock fetch` recorded it."""

from dataclasses import asdict, dataclass, field
from pathlib import Path

from oarlock import locations
from oarlock.protocol.errors import SetupError
from oarlock.protocol.files import file_sha256, read_json, write_json
from oarlock.protocol.findings import error
from oarlock.protocol.records import from_json

from .declaration import Declaration


@dataclass(frozen=True)
class Contents:
    python: str  # such as 3.11
    platform: str  # as uv's --python-platform names it; empty for that of the machine that fetched
    locks: dict[str, str] = field(default_factory=dict)  # each one's title, by its SHA-256
    version: int = 1

    def write(self, folder: Path) -> None:
        write_json(folder / locations.OFFLINE_RECORD, asdict(self))


def read(folder: Path) -> Contents:
    file = folder / locations.OFFLINE_RECORD
    try:
        return from_json(Contents, read_json(file))
    except (OSError, ValueError, TypeError, KeyError, AttributeError) as problem:
        message = f"the fetched folder's record cannot be read\n{problem}"
        fix = "Copy the folder again, or fetch into a new one."
        raise SetupError(error("bad-folder", message, fix, file)) from None


def in_use() -> Contents | None:
    folder = locations.offline()
    return read(folder) if folder else None


def lacks(declared: Declaration, variant: str) -> bool:
    """Whether this machine is offline, with a folder that was not filled for this lock."""
    contents, lock = in_use(), declared.lock(variant)
    return contents is not None and not (lock.is_file() and file_sha256(lock) in contents.locks)
