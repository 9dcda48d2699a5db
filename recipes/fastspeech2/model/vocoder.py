"""A HiFi-GAN or Parallel WaveGAN bundle of PaddleSpeech's, checked against the model it serves."""

import math
import pickle
import shutil
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from paddlespeech.t2s.models.hifigan import HiFiGANGenerator
from paddlespeech.t2s.models.parallel_wavegan import PWGGenerator

from oarlock.worker import (
    Array,
    Refused,
    Tensors,
    error,
    fit_tensors,
    load_weights,
    note,
    read_pickle,
    stored_array,
    warning,
    weights_of,
)

from ..speech.settings import AudioSettings
from . import bundle, snapshots
from .bundle import CONFIG, Report

FOLDER = "vocoder"  # inside a tuned bundle

_STATISTICS = "feats_stats.npy"
_PARAMETERS = "generator_params"
_OLDER_NAMES = {"sr": "fs", "hop_length": "n_shift"}  # in the first Parallel WaveGAN configs
_GIVE = "Give the folder of a HiFi-GAN or Parallel WaveGAN; unpack an archive first."


@dataclass(frozen=True)
class Vocoder:
    config_file: Path
    statistics_file: Path
    snapshot: Path
    statistics: Array
    weights: Tensors
    generator: Any

    @property
    def takes_noise(self) -> bool:
        return isinstance(self.generator, PWGGenerator)

    def files(self) -> list[Path]:
        return [self.config_file, self.statistics_file, self.snapshot]

    def write(self, folder: Path) -> None:
        """Without its discriminator and optimizers, which are most of the size."""
        folder.mkdir()
        shutil.copyfile(self.config_file, folder / CONFIG)
        shutil.copyfile(self.statistics_file, folder / _STATISTICS)
        with (folder / self.snapshot.name).open("wb") as stream:
            tensors = {name: (name, values) for name, values in self.weights.items()}
            pickle.dump({_PARAMETERS: tensors}, stream, protocol=4)


def read(path: Path, model: AudioSettings, report: Report) -> Vocoder:
    """`path` is the vocoder's folder, a folder around it, or one of its snapshots."""
    config_file = _config_file(path)
    folder, config = config_file.parent, bundle.read_yaml(config_file, report)
    settings = config.get(_PARAMETERS) if isinstance(config, dict) else None
    if not isinstance(settings, dict):
        message = f"this is not a vocoder's config: it has no {_PARAMETERS}"
        raise Refused(error("not-a-vocoder", message, _GIVE, config_file))
    config = {_OLDER_NAMES.get(name, name): value for name, value in config.items()}
    _require_match(config, model, config_file, report)
    # The oldest bundles put pwg_ before each name.
    statistics_file = next(folder.glob("pwg_stats.npy"), folder / _STATISTICS)
    statistics = bundle.read_statistics(statistics_file, model.n_mels)
    snapshot = path if path.suffix == ".pdz" else snapshots.newest_in(folder)
    content = read_pickle(snapshot) if snapshot else None
    if not (snapshot and isinstance(content, dict) and isinstance(content.get(_PARAMETERS), dict)):
        message = "there is no snapshot with a vocoder's generator"
        raise Refused(error("not-a-vocoder", message, _GIVE, snapshot or folder))
    kind, generator = _generator(settings, config_file)
    found = {name: stored_array(one) for name, one in content[_PARAMETERS].items()}
    found.pop(snapshots.NAME_TABLE, None)
    weights, _ = fit_tensors(found, weights_of(generator), snapshot)
    load_weights(generator, weights)
    generator.remove_weight_norm()
    generator.eval()
    report(note("vocoder", f"the voice speaks through this {kind}", None, snapshot))
    return Vocoder(config_file, statistics_file, snapshot, statistics, weights, generator)


def _config_file(path: Path) -> Path:
    folder = path.parent if path.is_file() and path.suffix == ".pdz" else path
    for pattern in (CONFIG, f"pwg_{CONFIG}", f"*/{CONFIG}", f"*/pwg_{CONFIG}"):
        if len(found := list(folder.glob(pattern))) == 1:
            return found[0]
    raise Refused(error("not-a-vocoder", "this is not a vocoder's bundle", _GIVE, path))


def _require_match(
    config: dict[str, Any], model: AudioSettings, file: Path, report: Report
) -> None:
    def differences(*names: str) -> str:
        theirs, ours = _with_defaults(config), _with_defaults(vars(model))
        return "".join(
            f"\n{name} is {theirs.get(name)}, and the model's {ours[name]}"
            for name in names
            if theirs.get(name) != ours[name]
        )

    if lines := differences("fs", "n_shift", "n_mels", "fmin", "fmax"):
        message = f"the vocoder was made for other audio settings, and would buzz{lines}"
        fix = "Name the base's own in task.vocoder, or set task.vocoder=world."
        raise Refused(error("vocoder-mismatch", message, fix, file))
    scales = config[_PARAMETERS].get("upsample_scales")
    if not isinstance(scales, list) or math.prod(scales) != model.n_shift:
        message = f"upsample_scales {scales} do not multiply to the hop of {model.n_shift} samples"
        raise Refused(error("vocoder-mismatch", message, bundle.RESTORE, file))
    if lines := differences("n_fft", "win_length"):
        message = f"the vocoder was trained on another window, and may sound rough{lines}"
        report(warning("vocoder-window", message, "Prefer the base's own vocoder.", file))


def _with_defaults(settings: dict[str, Any]) -> dict[str, Any]:
    rate = settings.get("fs")
    half = rate / 2 if isinstance(rate, int) else None
    defaults = {"fmin": 0, "fmax": half, "win_length": settings.get("n_fft")}
    return settings | {name: value for name, value in defaults.items() if not settings.get(name)}


def _generator(settings: dict[str, Any], file: Path) -> tuple[str, Any]:
    is_hifigan = "resblock_kernel_sizes" in settings
    kind, build = (
        ("HiFi-GAN", HiFiGANGenerator) if is_hifigan else ("Parallel WaveGAN", PWGGenerator)
    )
    try:
        return kind, build(**settings)
    except (TypeError, ValueError, AssertionError, KeyError) as problem:
        message = f"neither HiFi-GAN nor Parallel WaveGAN can be built from this\n{problem}"
        raise Refused(error("not-a-vocoder", message, _GIVE, file)) from None
