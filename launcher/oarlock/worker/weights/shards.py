"""Read a model's weights from one file, or from the shards that an index lists."""

import json
from pathlib import Path

from oarlock.protocol.errors import Refused
from oarlock.protocol.findings import error, some_of

from .pickles import read_parameters
from .tensors import Tensors, read_safetensors

INDEX_SUFFIX = ".index.json"

_NAMED = 5
_DOWNLOAD_AGAIN = "Download or copy the whole model again."


def find_weights(folder: Path, *names: str) -> Path | None:
    """The first of these files in `folder`, or else the index of its shards."""
    files = [folder / f"{name}{suffix}" for suffix in ("", INDEX_SUFFIX) for name in names]
    return next(filter(Path.is_file, files), None)


def read_weights(file: Path) -> tuple[Tensors, list[Path]]:
    """The tensors of a .safetensors file, a .pdparams file or an index, and the files read."""
    if not file.name.endswith(INDEX_SUFFIX):
        return _read(file), [file]
    shard_of = _weight_map(file)
    shards = [file.with_name(name) for name in sorted(set(shard_of.values()))]
    if absent := [shard.name for shard in shards if not shard.is_file()]:
        message = f"the index lists shards that are not beside it: {some_of(absent, _NAMED)}"
        raise Refused(error("incomplete-base", message, _DOWNLOAD_AGAIN, file))
    tensors: Tensors = {}
    for shard in shards:
        found = _read(shard)
        listed = {name for name, holder in shard_of.items() if holder == shard.name}
        if strays := sorted(listed ^ found.keys()):
            message = f"the shard and {file.name} disagree on {some_of(strays, _NAMED)}"
            raise Refused(error("bad-base", message, _DOWNLOAD_AGAIN, shard))
        tensors |= found
    return tensors, [file, *shards]


def _read(file: Path) -> Tensors:
    return read_safetensors(file) if file.suffix == ".safetensors" else read_parameters(file)


def _weight_map(index: Path) -> dict[str, str]:
    """The name of each tensor's shard."""
    try:
        shard_of = dict(json.loads(index.read_bytes())["weight_map"])
    except (OSError, ValueError, KeyError, TypeError, RecursionError):
        shard_of = {}
    # A name with a folder in it could lead out of the base.
    if not shard_of or not all(map(_is_file_name, shard_of.values())):
        message = "the index has no weight_map from tensors to the files beside it"
        raise Refused(error("bad-base", message, _DOWNLOAD_AGAIN, index))
    return shard_of


def _is_file_name(name: object) -> bool:
    return isinstance(name, str) and bool(name) and Path(name).name == name
