"""Delete a finished run's checkpoints, which hold its weights a second time."""

import os
from contextlib import suppress

from . import migrations, model_files, snapshot
from .folder import Run


def drop_checkpoints(run: Run) -> None:
    """Call this once MLflow has the model. They stay while `model/` is not whole."""
    if run.checkpoints.is_symlink() or not run.checkpoints.is_dir():
        return
    if migrations.keeps_checkpoints(run) or not run.is_finished() or model_files.changed(run):
        return
    with suppress(OSError):  # `oarlock clean` lists what stays
        for file in snapshot.stored_files(run.model).values():
            with file.open("r+b") as stream:  # so that a power cut cannot take both
                os.fsync(stream.fileno())
        for name in ("last", "best"):
            (run.checkpoints / f"{name}.safetensors").unlink(missing_ok=True)
        run.checkpoints.rmdir()
