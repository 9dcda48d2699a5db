"""In a store on this machine, keep one file for a run's artifact and its logged model's copy."""

import filecmp
import os
from contextlib import suppress
from pathlib import Path
from urllib.request import url2pathname

from oarlock.runs import snapshot

# Smaller files, such as a config, are the ones that people edit. Each keeps its own copy.
_SHARED_FROM_BYTES = 1 << 20


def link_stored(unsent: Path, stored_at: str, wanted_at: str) -> None:
    """Link each large file of `unsent` that the store has already, and take it out of `unsent`.

    The run folder's own files are never linked to, so either side can restore the other.
    """
    stored, wanted = _local_path(stored_at), _local_path(wanted_at)
    if not (stored and wanted):
        return
    for name, file in snapshot.stored_files(unsent).items():
        source, target = stored / name, wanted / name
        if file.stat().st_size < _SHARED_FROM_BYTES:
            continue
        with suppress(OSError):  # such as a file system without links; the file is then sent
            target.unlink(missing_ok=True)  # MLflow would write through an earlier link
            if filecmp.cmp(file, source, shallow=False):
                target.parent.mkdir(parents=True, exist_ok=True)
                os.link(source, target)
                file.unlink()


def _local_path(address: str) -> Path | None:
    if address.startswith("file:///"):
        return Path(url2pathname(address.removeprefix("file://")))
    return Path(address) if Path(address).is_absolute() else None
