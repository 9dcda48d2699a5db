"""What Oarlock costs beside the training itself."""

import subprocess
import sys
import time
from functools import partial
from itertools import pairwise

from . import cases, sides
from .figures import Figures, in_turn, ratio, spread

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
    seconds = {side: [ends[-1] - ends[0] for ends in some] for side, some in runs.items()}
    shares = (own / bare - 1 for bare, own in zip(*seconds.values(), strict=True))
    bare, own = map(_each_step_at_its_fastest, runs.values())
    return {
        "seconds": {side: spread(values) for side, values in seconds.items()},
        "overhead": spread(shares),
        "overhead_of_fastest_steps": round(own / bare - 1, 4),
    }


def _each_step_at_its_fastest(runs: list[list[float]]) -> float:
    """Every round has the same batches, so this removes most of the machine's noise."""
    lengths = ([end - start for start, end in pairwise(ends)] for ends in runs)
    return float(sum(map(min, zip(*lengths, strict=True))))


def start(rounds: int) -> Figures:
    """To the moment that the first step begins, with the data prepared on both sides."""
    figures = {}
    for case in (cases.entities(), cases.voices(), cases.images()):
        case.ours(until=sides.has_stepped)  # prepares the data
        runs = in_turn(
            rounds,
            upstream=partial(case.theirs, with_kernel=True, epochs=1, last_step=1),
            oarlock=partial(case.ours, until=sides.has_stepped),
        )
        own = spread(one.began - _trial_step(one) for one in runs["oarlock"])
        whole = spread(one.began for one in runs["oarlock"])
        theirs = spread(one.began for one in runs["upstream"])
        figures[case.recipe] = {
            "upstream": theirs,
            "oarlock": own,
            "with_trial": whole,
            "ratio": ratio(own, theirs),
        }
    return figures


def _trial_step(run: sides.Timeline) -> float:
    """From the choice of a micro-batch to the estimate. The model has been built before."""
    return float(run.facts["trial"] - run.facts["micro_batch"])


def commands(rounds: int) -> Figures:
    def seconds(*words: str) -> float:
        started = time.monotonic()
        subprocess.run([sys.executable, "-m", "oarlock", *words], capture_output=True, check=False)
        return time.monotonic() - started

    runs = in_turn(
        3 * rounds,
        help=partial(seconds, "--help"),
        recipes=partial(seconds, "recipes"),
        misspelt_key=partial(seconds, "finetune", "recipe=ernie_ner", "train.epoch=1"),
        wrong_number=partial(seconds, "finetune", "recipe=ernie_ner", "train.lr=-1"),
        fault_that_needs_hydra=partial(seconds, "finetune", "recipe=ernie_ner", "train=smok"),
    )
    return {name: spread(values) for name, values in runs.items()}


def growth(_: int) -> Figures:
    """A whole run of one epoch from an empty cache, on some data and on ten times as much."""
    figures = {}
    for pair in (
        (cases.entities(every=10), cases.entities()),
        (cases.voices(every=10), cases.voices()),
        (cases.images(every=5), cases.images(mirrored=True)),  # both are enough to be compiled
    ):
        runs = []
        for case in pair:
            sides.forget_prepared_data()
            runs.append(case.ours("train.epochs=1"))
        tenth, whole = runs
        figures[case.recipe] = {
            "seconds": [round(one.ended, 1) for one in runs],
            "peak_mb": [round(one.peak_mb) for one in runs],
            "time_ratio": round(whole.ended / tenth.ended, 2),
            "memory_ratio": round(whole.peak_mb / tenth.peak_mb, 2),
        }
    return figures
