"""End, in MLflow too, a run whose launcher was killed before it could."""

from contextlib import suppress

from oarlock.protocol.errors import INTERRUPTED_EXIT
from oarlock.runs import lookup
from oarlock.runs.folder import Run

from . import delivery


def settle(run: Run) -> None:
    """Only the user's own runs: someone else's folder could name any server."""
    if run.root.parent != lookup.runs_folder() or not delivery.is_open(run) or run.is_alive():
        return
    with suppress(Exception), run.exclusive():  # looking must work whatever the store does
        if not run.has_ended():
            run.log_event("ended", status="interrupted", exit_status=INTERRUPTED_EXIT)
        delivery.Delivery(run).finish()
