"""Today's Oarlock and the release do the same work."""

from functools import partial

from . import cases, sides
from .cases import Case
from .epochs import Epochs
from .figures import Figures, in_turn, ratio

_UNIT = "clips_a_second"
_LOOK_SECONDS = 0.05  # a checkpoint's peak of memory is short


def release_starter_voice(rounds: int) -> Figures:
    return _voices(rounds, Epochs(cases.voices(5, most=48), batches=6, count=8))


def release_full_size_voice(rounds: int) -> Figures:
    return _voices(rounds, Epochs(cases.voices(10, most=16, full_size=True), batches=2, count=4))


def footprint(_: int) -> Figures:
    """The peak memory of a whole run of each recipe, and the disk that it leaves used."""
    return {
        "ernie_ner": _whole_runs(cases.batches_of_like_length(cases.BERT_BASE, 3)[0], epochs=1),
        "fastspeech2": _whole_runs(cases.voices(5, most=48), epochs=2),
        "hub_image": _whole_runs(cases.images(every=5), epochs=21),
    }


def _voices(rounds: int, work: Epochs) -> Figures:
    """On two cores, the release takes one thread by default."""
    runs = in_turn(
        rounds,
        release_default=partial(work.ours, 2, release=True),
        oarlock_default=partial(work.ours, 2),
        release_two_threads=partial(work.ours, 2, "compute.threads=2", release=True),
        oarlock_one_core=partial(work.ours, 1),
    )
    figures = {side: work.figures(some, _UNIT) for side, some in runs.items()}
    release, own, release_two, own_one = (one[_UNIT] for one in figures.values())
    return {
        **figures,
        "vs_release": {
            "defaults": ratio(own, release),
            "one_thread": ratio(own_one, release),
            "two_threads": ratio(own, release_two),
        },
        "two_cores_against_one": {
            "release": ratio(release_two, release),
            "oarlock": ratio(own, own_one),
        },
    }


def _whole_runs(case: Case, epochs: int) -> Figures:
    run = partial(case.at_its_defaults, f"train.epochs={epochs}", look_seconds=_LOOK_SECONDS)
    figures = Figures()
    for side in ("release", "oarlock"):
        sides.forget_prepared_data()
        done = run(release=side == "release")
        disk = done.facts["disk"]
        times = {
            k: round(disk[f"{k}_mb"] / disk["model_mb"], 2) for k in ("links_once", "plain_sum")
        }
        figures[side] = {
            "seconds": round(done.ended, 1),
            "peak_mb": round(done.peak_mb),
            **disk,
            "disk_times_the_model": times,
        }
    memory = figures["oarlock"]["peak_mb"] / figures["release"]["peak_mb"]
    return {**figures, "memory_ratio": round(memory, 2)}
