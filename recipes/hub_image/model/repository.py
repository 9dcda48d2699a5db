"""Wrap the files of a Hugging Face repository as a PaddleHub module."""

import pickle
import shutil
from collections.abc import Callable
from pathlib import Path

import numpy as np

from oarlock.worker import (
    Finding,
    Refused,
    Tensors,
    error,
    find_weights,
    note,
    read_weights,
    write_json,
)
from oarlock.worker.classification import (
    label_of,
)

from ..data import names
from . import configs, resnet_weights, vit_weights

SETTINGS = "preprocessing.json"

_CONFIG, _WEIGHTS = "config.json", "model.safetensors"


def is_at(folder: Path) -> bool:
    return (folder / _CONFIG).is_file() and bool(find_weights(folder, _WEIGHTS))


def wrap(source: Path, folder: Path, report: Callable[[Finding], None]) -> list[Path]:
    """Write the module into `folder`, and return the files that it was made from."""
    config = configs.read(source / _CONFIG)
    weights = find_weights(source, _WEIGHTS) or source / _WEIGHTS
    settings, (stored, weight_files) = config.preprocessing, read_weights(weights)
    if config.transformer is None:
        code, (tensors, unused) = "timm_module.py", resnet_weights.converted(stored)
    else:
        code, (tensors, unused) = "vit_module.py", vit_weights.converted(stored)
        settings = {**settings, "transformer": vit_weights.sizes(config, tensors, weights)}
    labels = _labels(config, tensors)
    message = "the tensors were given the module's names, and linear layers were transposed"
    report(note("base-migrated", message, None, weights))
    if unused:
        message = f"{len(unused)} tensor(s) play no part in classifying, and are not used"
        report(note("base-unused", f"{message}\n{', '.join(unused)}", None, weights))
    if not labels:  # a module must have a head
        labels, tensors = ["none"], tensors | _blank_head(settings["transformer"]["width"])
    folder.mkdir()
    shutil.copyfile(Path(__file__).with_name(code), folder / "module.py")
    write_json(folder / SETTINGS, settings)
    (folder / names.LABEL_LIST).write_bytes("".join(f"{one}\n" for one in labels).encode())
    with (folder / "model.pdparams").open("wb") as stream:
        pickle.dump(tensors, stream, protocol=4)
    return [*weight_files, *config.files]


def _labels(config: configs.Config, tensors: Tensors) -> list[str]:
    """Empty for a transformer that was published without a head."""
    count = tensors["fc.bias"].size if "fc.bias" in tensors else 0
    if config.classes not in (None, count) or not (count or config.transformer):
        message = f"num_classes is {config.classes}, and the head has {count} rows"
        fix = "Use a classifier with its own config."
        raise Refused(error("bad-base", message, fix, config.files[0]))
    if len(config.labels) == count:
        return [label_of(one) for one in config.labels]
    return [f"class {number}" for number in range(count)]


def _blank_head(width: int) -> Tensors:
    return {"fc.weight": np.zeros((width, 1), np.float32), "fc.bias": np.zeros(1, np.float32)}
