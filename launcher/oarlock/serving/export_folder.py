"""Where an export goes. It takes the place of nothing but an untouched export of the same model."""

import os
import shutil
from collections.abc import Iterator
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory

from oarlock.protocol.errors import UsageError
from oarlock.protocol.files import file_sha256, json_sha256, move, read_json, write_json
from oarlock.protocol.findings import error, some_of
from oarlock.protocol.folders import is_clutter
from oarlock.protocol.layout import DESCRIPTION
from oarlock.runs.folder import Run
from oarlock.runs.lookup import is_copy

FOLDER = "export"  # inside a run's

_SEAL = "description_sha256"
_ELSEWHERE = "Name a new or empty folder in --output."


def choose(run: Run, output: Path | None, weights_sha256: str) -> Path:
    """Raises now what would otherwise stop the delivery, after all the work."""
    folder = output.absolute() if output else _default(run)
    resolved = Path(os.path.realpath(folder))
    if any(resolved.is_relative_to(part.resolve()) for part in (run.model, run.code)):
        raise _taken(folder, "the run's model and code must stay as they are")
    if not _can_write(folder):
        raise _taken(folder, "nothing can be written here")
    _replaceable(folder, weights_sha256)
    return folder


def deliver(made: Path, folder: Path, weights_sha256: str) -> bool:
    """Move a verified export there. Whether it replaced an earlier one."""
    is_new = not folder.exists()
    folder.parent.mkdir(parents=True, exist_ok=True)
    # Across file systems a move is a copy, which may be cut short.
    with TemporaryDirectory(prefix=".partial-", dir=folder.parent if is_new else folder) as partial:
        staged = Path(shutil.move(made, partial))
        earlier = _replaceable(folder, weights_sha256)
        if not folder.exists():
            move(staged, folder)
            return False
        # The folder itself stays, as it may be a mount or the current one. The description goes
        # first and comes last, so that it is never there without its files.
        for name in earlier:
            (shutil.rmtree if (folder / name).is_dir() else os.unlink)(folder / name)
        for file in sorted(staged.iterdir(), key=lambda one: one.name == DESCRIPTION):
            move(file, folder / file.name)
    return bool(earlier)


def seal(made: Path) -> None:
    """The description has each other file's digest. This adds its own, so that an edit shows."""
    described = read_json(made / DESCRIPTION)
    write_json(made / DESCRIPTION, described | {_SEAL: json_sha256(described)})


def is_sealed(described: object) -> bool:
    rest = dict(described) if isinstance(described, dict) else {}
    return bool(rest.pop(_SEAL, None) == json_sha256(rest))


def _default(run: Run) -> Path:
    if not is_copy(run) and _can_write(run.root / FOLDER):
        return run.root.absolute() / FOLDER
    stem = f"{FOLDER}-{run.run_id[:8]}" if run.run_id else FOLDER
    names = (f"{stem}-{number}" if number > 1 else stem for number in count(1))
    return next(Path.cwd() / name for name in names if not os.path.lexists(name))


def _can_write(folder: Path) -> bool:
    nearest = next(one for one in (folder, *folder.parents) if os.path.lexists(one))
    return os.path.isdir(nearest) and os.access(nearest, os.W_OK | os.X_OK)  # noqa: PTH112


def _replaceable(folder: Path, weights_sha256: str) -> list[str]:
    """What the earlier export consists of, its description first. Raises if there is more."""
    present = sorted(one for one in folder.glob("*") if not is_clutter(one))
    if not present:
        return []
    try:
        described = read_json(folder / DESCRIPTION)
        digests, is_same = dict(described["files"]), described["weights_sha256"] == weights_sha256
    except (OSError, ValueError, KeyError, TypeError):
        digests, is_same = {}, False
    if digests and not is_same:
        raise _taken(folder, "the folder holds the export of another model")
    files = [one for one in present if not (is_same and one.name == DESCRIPTION)]
    if foreign := [name for one in files for name in _not_as_written(one, folder, digests)]:
        raise _taken(folder, f"the folder holds files that are yours: {some_of(foreign, 3)}")
    return [DESCRIPTION, *(one.name for one in files)]


def _not_as_written(entry: Path, folder: Path, digests: dict[str, str]) -> Iterator[str]:
    name = entry.relative_to(folder).as_posix()
    if entry.is_dir() and not entry.is_symlink() and any(n.startswith(f"{name}/") for n in digests):
        for inner in sorted(entry.iterdir()):  # the folder goes whole, so hidden files count too
            if inner.name not in ("__pycache__", ".DS_Store"):
                yield from _not_as_written(inner, folder, digests)
    elif not (name in digests and entry.is_file() and file_sha256(entry) == digests[name]):
        yield name


def _taken(folder: Path, why: str) -> UsageError:
    return UsageError(error("export-folder", why, _ELSEWHERE, folder))
