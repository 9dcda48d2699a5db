"""`mlflow run` creates a run, and expects the command that it starts to fill it."""

import os

TAG = "oarlock.started_in"


def offered() -> str | None:
    return os.environ.get("MLFLOW_RUN_ID") or None


def tags() -> dict[str, str]:
    """For a new run's manifest, since the variable is gone by the time of a later delivery."""
    return {TAG: run_id} if (run_id := offered()) else {}
