"""What Oarlock costs beside the training itself."""

import shutil
import subprocess
import sys
import time
from functools import partial

from oarlock import locations

from . import cases, sides
from .figures import in_turn, ratio, spread
from .training import Figures

# One more than train.checkpoint_every, so that a checkpoint is among them.
_STEPS = ("train.max_steps=101", "train.eval_every=1000")


def guards(rounds: int) -> Figures:
    """On the starter voice, whose steps are the shortest that pass through a whole model."""
    case = cases.voices()
    runs = in_turn(
        rounds,
        bare=lambda: sides.in_a_copy(case.recipe, "bare_loop", case.given(*_STEPS))[1]["steps"],
        oarlock=lambda: case.ours(*_STEPS, "--stop-stage", "train").steps,
    )
    seconds = {side: spread(ends[-1] - ends[0] for ends in some) for side, some in runs.items()}
    share = seconds["oarlock"]["median"] / seconds["bare"]["median"] - 1
    return {"seconds": seconds, "overhead": round(share, 3)}


def start(rounds: int) -> Figures:
    """To the moment that the first step begins, with the data prepared on both sides."""
    figures = {}
    for case in (cases.entities(), cases.voices(), cases.images()):
        case.ours(first_step_only=True)  # prepares the data
        runs = in_turn(
            rounds,
            upstream=partial(case.theirs, with_kernel=True, epochs=1, first_step_only=True),
            oarlock=partial(case.ours, first_step_only=True),
        )
        own = spread(one.began - one.facts["trial"] for one in runs["oarlock"])
        theirs = spread(one.began for one in runs["upstream"])
        figures[case.recipe] = {"upstream": theirs, "oarlock": own, "ratio": ratio(own, theirs)}
    return figures


def commands(rounds: int) -> Figures:
    def seconds(*words: str) -> float:
        started = time.monotonic()
        subprocess.run([sys.executable, "-m", "oarlock", *words], capture_output=True, check=False)
        return time.monotonic() - started

    runs = in_turn(
        3 * rounds,
        help=partial(seconds, "--help"),
        recipes=partial(seconds, "recipes"),
        config_error=partial(seconds, "finetune", "recipe=ernie_ner", "train.epoch=1"),
    )
    return {name: spread(values) for name, values in runs.items()}


def growth(_: int) -> Figures:
    """A whole run of one epoch from an empty cache, on a tenth of the data and on all of it."""
    figures = {}
    for make in (cases.entities, cases.voices, cases.images):
        runs = []
        for case in (make(every=10), make(every=1)):
            shutil.rmtree(locations.cache() / "prepared", ignore_errors=True)
            runs.append(case.ours("train.epochs=1"))
        tenth, whole = runs
        figures[case.recipe] = {
            "seconds": [round(one.ended, 1) for one in runs],
            "peak_mb": [round(one.peak_mb) for one in runs],
            "time_ratio": round(whole.ended / tenth.ended, 2),
            "memory_ratio": round(whole.peak_mb / tenth.peak_mb, 2),
        }
    return figures
