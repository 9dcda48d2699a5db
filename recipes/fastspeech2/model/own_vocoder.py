"""The vocoder that a run fits itself: its place in the model, and its file in a bundle."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from safetensors.numpy import save

from oarlock.worker import (
    Snapshot,
    Tensors,
    fit_tensors,
    read_safetensors,
    weights_of,
)

from ..data.clip import Clip
from .bundle import Bundle
from .world_net import WorldNet

FILE, LAYER = "world.safetensors", "vocoder"

_CLIPS_TO_START = 60  # more would change the first fit little


@dataclass(frozen=True)
class OwnVocoder:
    """As a base has it. Without a file, it is yet to be fitted."""

    file: Path | None
    weights: Tensors

    def files(self) -> list[Path]:
        return [self.file] if self.file else []

    def attach(self, model: Any, tuned: Bundle, clips: Sequence[Clip] = ()) -> WorldNet:
        net = WorldNet(tuned.audio)
        if self.weights:
            net.load(self.weights)
        else:
            some = clips[:_CLIPS_TO_START]  # they come in the order of their digests
            mels = [clip.entry.arrays()["speech"] for clip in some]
            net.start(tuned.statistics["speech"], mels, [clip.world_steps() for clip in some])
        model.add_sublayer(LAYER, net)
        return net


def read(base: Bundle) -> OwnVocoder:
    file = base.folder / FILE
    if not file.is_file():
        return OwnVocoder(None, {})
    weights, _ = fit_tensors(read_safetensors(file), weights_of(WorldNet(base.audio)), file)
    return OwnVocoder(file, weights)


def write(best: Snapshot, folder: Path) -> Snapshot:
    """Returns the rest, which is all that PaddleSpeech's FastSpeech2 has a place for."""
    prefix = f"{LAYER}."
    own = {name: values for name, values in best.weights.items() if name.startswith(prefix)}
    # save_file would leave it readable by its owner alone.
    (folder / FILE).write_bytes(save({name.removeprefix(prefix): own[name] for name in own}))
    return replace(
        best,
        weights={name: values for name, values in best.weights.items() if name not in own},
        moments={key: values for key, values in best.moments.items() if not key.startswith(prefix)},
    )
