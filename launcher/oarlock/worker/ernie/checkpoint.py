"""Read a base's folder: PaddleNLP's layout, an official download, or Hugging Face's."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from oarlock.protocol.errors import Refused
from oarlock.protocol.findings import Finding, error, note, warning
from oarlock.protocol.folders import is_clutter
from oarlock.worker.data.text import read_lines
from oarlock.worker.weights.pickles import read_parameters
from oarlock.worker.weights.tensors import Tensors, read_safetensors

from . import from_bert, upstream

_WEIGHT_SUFFIXES = (".pdparams", ".safetensors")
_UNREADABLE_WEIGHTS = ("pytorch_model*.bin", "*.pt", "*.h5", "*.onnx", "*.pdiparams", "*.ckpt*")
_NEEDS = "It needs config.json, vocab.txt, and model_state.pdparams or model.safetensors."
_RESTORE = "Restore the file from the original model."


@dataclass(frozen=True)
class Checkpoint:
    settings: dict[str, Any]  # ErnieConfig's arguments
    tensors: Tensors  # by ERNIE's names
    labels: list[str]  # of its own head, if it has one
    vocabulary: Path
    lower_case: bool
    is_official: bool
    files: list[Path]  # the weights first


def read_checkpoint(name: str, path: Path, report: Callable[[Finding], None]) -> Checkpoint:
    folder = path if path.is_dir() else path.parent
    weights = _weights_file(path, folder)
    vocabulary = _first(folder, "vocab.txt", "*vocab.txt")
    config_file = _first(folder, "config.json", "model_config.json")
    official = None if config_file else upstream.official_settings(name)
    config = _config(config_file) if config_file else dict(official or {})
    # Another architecture lacks vocab.txt too, which would be the less useful thing to say.
    settings = from_bert.settings_of(config, config_file or folder)
    parts = {"weights": weights, "vocab.txt": vocabulary, "config.json": config_file or official}
    if weights is None or vocabulary is None or not (config_file or official):
        message = f"the base has no {' and no '.join(part for part in parts if not parts[part])}"
        if weights is None and (other := _first(folder, *_UNREADABLE_WEIGHTS)):
            message += f"\n{other.name} is in a form that Oarlock cannot read."
        raise Refused(error("incomplete-base", message, _NEEDS, folder))

    tensors = (read_safetensors if weights.suffix == ".safetensors" else read_parameters)(weights)
    foreign = from_bert.is_foreign(tensors)
    if foreign:
        family = config.get("model_type") or "bert"
        origin = "" if family == "ernie" else "; they are not ERNIE's"
        report(
            note("base-converted", f"{family} weights were put into ERNIE's architecture{origin}")
        )
    tokenizer_file = _first(folder, "tokenizer_config.json")
    tokenizer = _json(tokenizer_file) if tokenizer_file else {}
    lower_case = tokenizer.get("do_lower_case")
    lower_case = bool(official or (_is_uncased(vocabulary) if lower_case is None else lower_case))
    # google-bert/bert-base-chinese says that it is cased, but reads each capital as [UNK].
    if foreign and not lower_case and _lacks_capitals(vocabulary):
        lower_case = True
        message = "the vocabulary has no capital letters, so text is put in lower case"
        report(note("base-lower-case", message, None, vocabulary))
    for difference in from_bert.differences(config, tokenizer, lower_case=lower_case):
        fix = "Tuning adapts to that, but the base's own results will differ."
        report(warning("base-setting", difference, fix, folder))
    return Checkpoint(
        settings=settings,
        tensors=from_bert.with_ernie_names(tensors, foreign=foreign),
        labels=_labels(config, config_file or folder),
        vocabulary=vocabulary,
        lower_case=lower_case,
        is_official=bool(official),
        files=[file for file in (weights, vocabulary, config_file, tokenizer_file) if file],
    )


def _weights_file(path: Path, folder: Path) -> Path | None:
    if path.suffix in _WEIGHT_SUFFIXES and not path.is_dir():
        return path
    if path != folder and path.suffix not in (".json", ".txt"):
        message = "this is neither a .pdparams nor a .safetensors file"
        raise Refused(error("unsupported-base", message, _NEEDS, path))
    if usual := _first(folder, "model_state.pdparams", "model.safetensors"):
        return usual
    files = _matching(folder, *(f"*{suffix}" for suffix in _WEIGHT_SUFFIXES))
    if len(files) > 1:
        message = f"the base has several files of weights: {', '.join(one.name for one in files)}"
        fix = "Give one of them in model.base. If they are shards, save the model as one file."
        raise Refused(error("ambiguous-base", message, fix, folder))
    return files[0] if files else None


def _matching(folder: Path, *patterns: str) -> list[Path]:
    files = (file for pattern in patterns for file in sorted(folder.glob(pattern)))
    return [file for file in files if file.is_file() and not is_clutter(file)]


def _first(folder: Path, *patterns: str) -> Path | None:
    return next(iter(_matching(folder, *patterns)), None)


def _json(file: Path) -> dict[str, Any]:
    try:
        content = json.loads("\n".join(line for _, line in read_lines(file, lambda _: None)))
    except (ValueError, RecursionError):
        content = None
    if not isinstance(content, dict):
        raise Refused(error("bad-base", "this is not a JSON object", _RESTORE, file))
    return content


def _config(file: Path) -> dict[str, Any]:
    config = _json(file)
    nested = config.pop("init_args", None)  # where PaddleNLP before 2.5 kept the settings
    for arguments in nested if isinstance(nested, list) else ():
        config |= arguments if isinstance(arguments, dict) else {}
    return config


def _labels(config: dict[str, Any], file: Path) -> list[str]:
    """The base's labels in its own order."""
    by_id = config.get("id2label") or {}
    numbers = [str(number) for number in range(len(by_id))] if isinstance(by_id, dict) else []
    if by_id and not (numbers and all(isinstance(by_id.get(one), str) for one in numbers)):
        message = "id2label does not give a name for each number from 0"
        raise Refused(error("bad-base", message, _RESTORE, file))
    return [by_id[number] for number in numbers]


def _is_uncased(vocabulary: Path) -> bool:
    pieces = _pieces(vocabulary)
    return not any(piece.isalpha() and len(piece) > 2 and piece[0].isupper() for piece in pieces)


def _lacks_capitals(vocabulary: Path) -> bool:
    return not any(piece[:1].isupper() for piece in _pieces(vocabulary))


def _pieces(vocabulary: Path) -> list[str]:
    return vocabulary.read_text("utf-8", "replace").split("\n")
