"""Oarlock and PyTorch train the same model on the same cores."""

from collections.abc import Callable, Mapping
from functools import cache, partial
from pathlib import Path

from . import cases, installs, peak, sides
from .epochs import Epochs
from .figures import Figures, in_turn, ratio
from .processes import CORES
from .sides import Timeline

_IMAGE_BATCHES, _DEV_IMAGES = 4, 10
_RESNET18_FLOP = 2 * (3 * 1.814e9 - 0.118e9)  # at 224 pixels; the pixels get no gradient


def pytorch_minilm(rounds: int) -> Figures:
    return _entities(rounds, "minilm", batches=8, epochs=12, lr=2e-4)


def pytorch_bert_base(rounds: int) -> Figures:
    return _entities(rounds, cases.BERT_BASE, batches=3, epochs=4, lr=5e-5)


def pytorch_resnet18(rounds: int) -> Figures:
    return _images(rounds, CORES, frozen_statistics=True)


def pytorch_resnet18_batch_statistics(rounds: int) -> Figures:
    return _images(rounds, {"two_cores": 2}, frozen_statistics=False)


def _entities(rounds: int, base: str, *, batches: int, epochs: int, lr: float) -> Figures:
    case, facts = cases.batches_of_like_length(base, batches)
    work, given = Epochs(case, batches, epochs), {key: facts[key] for key in ("base", "folder")}
    theirs = partial(sides.pytorch, "entities", **given, epochs=epochs, lr=lr)
    return _compared(rounds, work, theirs, CORES, "sentences_a_second", facts["flop"])


def _images(rounds: int, cores: Mapping[str, int], *, frozen_statistics: bool) -> Figures:
    train, dev, base = _photos()
    case = cases.images_in(
        train,
        f"data.dev={dev}",
        "train.phases.head.share=0",
        f"train.phases.backbone.frozen_statistics={str(frozen_statistics).lower()}",
    )
    work = Epochs(case, _IMAGE_BATCHES, 4)
    settings = {"batch_size": case.settings["batch_size"], "frozen_statistics": frozen_statistics}
    theirs = partial(
        sides.pytorch, "images", folder=train, base=base, epochs=work.count, lr=3e-5, **settings
    )
    return _compared(rounds, work, theirs, cores, "images_a_second", _RESNET18_FLOP)


@cache
def _photos() -> tuple[Path, Path, str]:
    """The folders for training and for dev, and the base's."""
    photos = cases.flowers()
    dev = cases.copied(photos[1 :: len(photos) // _DEV_IMAGES])
    count = _IMAGE_BATCHES * cases.images_in(dev).settings["batch_size"]
    rest = [one for one in photos if not (dev / one.parent.name / one.name).exists()]
    train = cases.copied(rest[:: len(rest) // count][:count])
    return train, dev, cases.images_in(train, f"data.dev={dev}").handed_over[1]["base"]


def _compared(
    rounds: int,
    work: Epochs,
    theirs: Callable[[int], Timeline],
    cores: Mapping[str, int],
    unit: str,
    flop: float,
) -> Figures:
    turns = {
        f"{side} on {name}": partial(run, count)
        for name, count in cores.items()
        for side, run in (("pytorch", theirs), ("oarlock", work.ours))
    }
    runs, figures = in_turn(rounds, **turns), Figures()
    for name, count in cores.items():
        other, own = (work.figures(runs[f"{s} on {name}"], unit) for s in ("pytorch", "oarlock"))
        figures[name] = {
            "pytorch": {**other, "precision": installs.fastest_precision()},
            "oarlock": {**own, **peak.shares(own[unit]["median"] * flop, count)},
            "vs_pytorch": ratio(own[unit], other[unit]),
        }
    if len(cores) > 1:
        figures["two_cores_against_one"] = {
            side: ratio(figures["two_cores"][side][unit], figures["one_core"][side][unit])
            for side in ("pytorch", "oarlock")
        }
    return {**figures, "vs_pytorch": min(figures[name]["vs_pytorch"] for name in cores)}
