"""Read a base's folder: PaddleNLP's layout, an official download, or Hugging Face's."""

import json
import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from oarlock.protocol.errors import Refused
from oarlock.protocol.findings import Finding, error, note, warning
from oarlock.protocol.folders import is_clutter
from oarlock.worker.data.text import read_lines
from oarlock.worker.weights.shards import INDEX_SUFFIX, find_weights, read_weights
from oarlock.worker.weights.tensors import Tensors

from . import from_bert, upstream

_WEIGHT_SUFFIXES = (".pdparams", ".safetensors")
_SHARD = re.compile(r"(?P<stem>.+)-\d+-of-\d+(?P<suffix>\.\w+)")
_UNREADABLE_WEIGHTS = ("pytorch_model*.bin", "*.pt", "*.h5", "*.onnx", "*.pdiparams", "*.ckpt*")
_NEEDS = (
    "It needs config.json, vocab.txt, and model_state.pdparams or model.safetensors. "
    "An official ERNIE needs only its two downloads, under the names that they came with."
)
_RESTORE = "Restore the file from the original model."


@dataclass(frozen=True)
class Checkpoint:
    settings: dict[str, Any]  # ErnieConfig's arguments
    tensors: Tensors  # by ERNIE's names
    labels: list[str]  # of its own head, if it has one
    vocabulary: Path
    lower_case: bool
    is_official: bool  # known by its name, with the config that PaddleNLP has for it
    files: list[Path]  # the weights first


def read_checkpoint(name: str, path: Path, report: Callable[[Finding], None]) -> Checkpoint:
    folder = path if path.is_dir() else path.parent
    weights = _weights_file(path, folder)
    config_file = _first(folder, "config.json", "model_config.json")
    official, vocabularies = None, ["vocab.txt", "*vocab.txt"]
    if not config_file:
        if weights and not upstream.official_settings(name):
            name = upstream.official_name(weights) or name
        official = upstream.official_settings(name)
        vocabularies.insert(0, upstream.official_vocabulary(name))
    vocabulary = _first(folder, *vocabularies)
    config = _config(config_file) if config_file else dict(official or {})
    # Another architecture lacks vocab.txt too, which would be the less useful thing to say.
    settings = from_bert.settings_of(config, config_file or folder)
    parts = {"weights": weights, "vocab.txt": vocabulary, "config.json": config_file or official}
    if weights is None or vocabulary is None or not (config_file or official):
        message = f"the base has no {' and no '.join(part for part in parts if not parts[part])}"
        if weights is None and (other := _first(folder, *_UNREADABLE_WEIGHTS)):
            message += f"\n{other.name} is in a form that Oarlock cannot read."
        raise Refused(error("incomplete-base", message, _NEEDS, folder))

    tensors, weight_files = read_weights(weights)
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
        files=[*weight_files, *filter(None, (vocabulary, config_file, tokenizer_file))],
    )


def _weights_file(path: Path, folder: Path) -> Path | None:
    """The file that holds the weights, or the index of their shards."""
    if path != folder and path.name.endswith((*_WEIGHT_SUFFIXES, INDEX_SUFFIX)):
        return _index_if_shard(path)
    if path != folder and path.suffix not in (".json", ".txt"):
        message = "this is neither a .pdparams nor a .safetensors file"
        raise Refused(error("unsupported-base", message, _NEEDS, path))
    if usual := find_weights(folder, "model_state.pdparams", "model.safetensors"):
        return usual
    files = _matching(folder, *(f"*{suffix}" for suffix in _WEIGHT_SUFFIXES))
    files = list(dict.fromkeys(map(_index_if_shard, files)))
    if len(files) > 1:
        message = f"the base has several files of weights: {', '.join(one.name for one in files)}"
        raise Refused(error("ambiguous-base", message, "Give one of them in model.base.", folder))
    return files[0] if files else None


def _index_if_shard(file: Path) -> Path:
    if not (shard := _SHARD.fullmatch(file.name)):
        return file
    index = file.with_name(f"{shard['stem']}{shard['suffix']}{INDEX_SUFFIX}")
    if not index.is_file():
        message = f"the weights are in shards, but the base has no {index.name}"
        raise Refused(error("incomplete-base", message, "Put that file beside them.", file.parent))
    return index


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
