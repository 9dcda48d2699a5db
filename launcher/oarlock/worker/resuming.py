"""Choose the checkpoint that a run goes on from. Any earlier one leads to the same weights."""

from oarlock.protocol.findings import warning

from .checkpoints import Checkpoint, Checkpoints, Which
from .context import Context


def newest_usable(checkpoints: Checkpoints, context: Context) -> Checkpoint | None:
    """None means the start."""
    if not checkpoints.file("last").exists():
        return None
    last = checkpoints.try_to_load("last")
    chosen = last or checkpoints.try_to_load("previous")
    damaged: list[Which] = [] if last else ["last"]
    if chosen:
        progress = chosen.progress
        needed: list[Which] = ["best"] if progress.best is not None else []
        needed += [] if progress.finished else ["good"]
        lost = [name for name in needed if not checkpoints.try_to_load(name)]
        # A name of the damaged file itself is written again on the way.
        if any(last or not checkpoints.are_alike(name, "last") for name in lost):
            chosen, damaged = None, [*damaged, *lost]
    if not damaged:
        return chosen
    if chosen:
        checkpoints.link("previous", "last")
    else:
        checkpoints.remove("last", "previous", "good", "best")
    step = chosen.progress.step if chosen else 0
    message = f"the {damaged[0]} checkpoint is damaged, so training goes on from step {step}"
    context.guarded(
        warning("checkpoint-fallback", message, None, checkpoints.file(damaged[0])), step
    )
    return chosen
