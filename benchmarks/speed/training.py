"""How fast Oarlock and upstream's trainers train, and what they reach."""

import subprocess
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from typing import Any

from . import cases, sides
from .cases import Case
from .figures import KERNELS, Figures, in_turn, ratio, spread
from .sides import Timeline

_BASELINE_EPOCHS = 3
_PRODUCT = """
import timeit, numpy
a = numpy.random.rand(2048, 2048).astype("float32")
print(2 * 2048**3 / min(timeit.repeat(lambda: a @ a, number=1, repeat=10)))
"""


def upstream(_: int) -> Figures:
    """A short form of `entities`, `starter_voice` and `images`, against upstream as shipped."""
    shipped = {"as_shipped": False}
    return {
        "ernie_ner": _an_epoch(cases.entities(every=32), 1, "sentences_a_second", max, shipped),
        "fastspeech2": _an_epoch(cases.voices(5, most=48), 1, "frames_a_second", min, shipped),
        "hub_image": _start_of_the_race(cases.images()),
    }


def entities(rounds: int) -> Figures:
    case = cases.entities(every=8)
    figures, facts = _an_epoch(case, rounds, "sentences_a_second", max), case.handed_over[1]
    python, variables = sides.inside(case.recipe, with_kernel=True)
    peak = float(subprocess.check_output([python, "-c", _PRODUCT], env=variables))
    useful = figures["oarlock"]["sentences_a_second"]["median"] * facts["flop"] / facts["units"]
    rates = {"useful_gflops": round(useful / 1e9, 1), "numpy_gflops": round(peak / 1e9, 1)}
    return {**figures, **rates, "share_of_numpy": round(useful / peak, 3)}


def starter_voice(rounds: int) -> Figures:
    return _an_epoch(cases.voices(), rounds, "frames_a_second", min)


def full_size_voice(rounds: int) -> Figures:
    return _an_epoch(cases.voices(every=8, full_size=True), rounds, "frames_a_second", min)


def images(rounds: int) -> Figures:
    return _race(cases.images(), rounds)


def images_head_only(rounds: int) -> Figures:
    return _race(cases.images(), rounds, frozen=["network."], lr=0.01)


def entities_at_length(_: int) -> Figures:
    """The baseline for the recipe's full length, with the seeds of `make bench-entities`."""
    case = cases.entities()
    runs = [case.theirs(with_kernel=True, epochs=3, seed=seed) for seed in range(3)]
    return {
        "dev_f1": [round(_best(one, max), 3) for one in runs],
        "test_f1": [round(one.facts["test"], 3) for one in runs],
    }


def voice_at_length(_: int) -> Figures:
    return {"dev_mel_l1": _best(cases.voices().theirs(with_kernel=True, epochs=20), min)}


def _an_epoch(
    case: Case,
    rounds: int,
    unit: str,
    best: Callable[[Iterable[float]], float],
    kernels: Mapping[str, bool] = KERNELS,
) -> Figures:
    units = case.handed_over[1]["units"]
    baselines = {k: partial(case.theirs, with_kernel=v, epochs=1) for k, v in kernels.items()}
    ours = partial(case.ours, "train.epochs=1", "--stop-stage", "train")
    figures: Figures = {
        side: {
            unit: spread(one.facts.get("rate", units / one.training) for one in runs),
            "peak_mb": spread(one.peak_mb for one in runs),
            "dev_score": spread(_best(one, best) for one in runs),
        }
        for side, runs in in_turn(rounds, **baselines, oarlock=ours).items()
    }
    speedups = {side: ratio(figures["oarlock"][unit], figures[side][unit]) for side in kernels}
    return {**figures, "speedup": speedups}


def _race(case: Case, rounds: int, **changes: Any) -> Figures:
    """From the start of the process to the best dev accuracy of the baseline's three epochs."""
    targets: dict[str, float] = {}
    threads = {side: _faster_threads(case, KERNELS[side], changes) for side in KERNELS}

    def baseline(side: str) -> Timeline:
        # A baseline repeats its bits, so a later round can stop where the first was best.
        known = {"enough": targets[side]} if side in targets else {}
        settings: dict[str, Any] = {"epochs": _BASELINE_EPOCHS, **changes, **known}
        run = case.theirs(with_kernel=KERNELS[side], threads=threads[side], **settings)
        targets.setdefault(side, _best(run, max))
        return run

    def ours() -> Timeline:
        sides.forget_prepared_data()
        goal = max(targets.values()) - 1e-6
        return case.ours(
            until=lambda e: e["type"] == "metrics" and e["values"].get("dev/accuracy", 0) >= goal
        )

    runs = in_turn(rounds, **{side: partial(baseline, side) for side in KERNELS}, oarlock=ours)
    own = runs["oarlock"]
    figures: Figures = {"oarlock": _summary(own)}
    speedups = {}
    for side, target in targets.items():
        theirs, reached = _seconds_to(target, runs[side]), _seconds_to(target, own)
        epochs = [[round(when), round(score, 3)] for when, score in runs[side][0].scores]
        times = {
            "threads": threads[side],
            "epochs": epochs,
            "seconds": theirs,
            "oarlock_seconds": reached,
        }
        figures[side] = {**_summary(runs[side]), **times}
        speedups[side] = theirs and reached and ratio(theirs, reached)
    return {**figures, "speedup": speedups}


def _start_of_the_race(case: Case) -> Figures:
    """The baseline has its first score after an epoch, whose length two steps foretell.

    Oarlock's time is to the best accuracy of its head phase. So the ratio is at most that of
    `images`, as long as the baseline does not pass that accuracy, which only `images` shows.
    """
    sides.forget_prepared_data()
    own = case.ours(until=lambda event: event["type"] == "phase" and event["name"] == "backbone")
    steps = own.facts["examples"] // case.settings["batch_size"]
    two_steps = partial(cases.images(every=15).theirs, with_kernel=False, epochs=1, last_step=2)
    theirs = min(
        run.began + steps * min(run.steps[0] - run.began, run.steps[1] - run.steps[0])
        for run in (two_steps(threads=1), two_steps(threads=2))
    )
    seconds = own.reached(accuracy := _best(own, max))
    return {
        "as_shipped": {"estimated_seconds_to_its_first_score": round(theirs)},
        "oarlock": {"seconds": seconds and round(seconds, 1), "dev_score": round(accuracy, 3)},
        "speedup": {"as_shipped": seconds and round(theirs / seconds, 2)},
        "is_lower_bound": True,
    }


def _faster_threads(case: Case, with_kernel: bool, changes: Figures) -> int:
    """Oarlock prepares images on two cores, so the baseline may have both too."""
    step = partial(case.theirs, with_kernel=with_kernel, epochs=1, last_step=1, **changes)
    return min((1, 2), key=lambda threads: step(threads=threads).training)


def _summary(runs: Sequence[Timeline]) -> Figures:
    return {
        "peak_mb": spread(one.peak_mb for one in runs),
        "dev_score": spread(_best(one, max) for one in runs),
    }


def _seconds_to(score: float, runs: Sequence[Timeline]) -> dict[str, float] | None:
    """None if a run never got there."""
    times = [one.reached(score) for one in runs]
    return None if None in times else spread(filter(None, times))


def _best(run: Timeline, best: Callable[[Iterable[float]], float]) -> float:
    return best(value for _, value in run.scores)
