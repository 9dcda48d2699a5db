"""Addresses in MLflow's web pages."""

from contextlib import suppress

from oarlock.runs import lookup

from . import cursor, store

_FOR_TRAINING = "?workflowType=machine_learning"  # else the menus are those for language models


def of_runs(target: store.Store) -> str:
    """The table with the newest run, after a server's address. The front page is about traces."""
    with suppress(Exception):  # the list of experiments will do
        client = target.connect()
        for run in lookup.all_runs():
            tracked = cursor.read(run)
            if tracked.run_id and store.labelled(tracked.store) == target:
                found = store.run_or_none(client, tracked.run_id)
                if found and found.info.lifecycle_stage == "active":
                    return f"/#/experiments/{found.info.experiment_id}/runs{_FOR_TRAINING}"
    return f"/#/experiments{_FOR_TRAINING}"
