"""Write and read safetensors one tensor at a time, for files as large as the training state.

The library's writer needs every array until it is done, and its reader maps the whole file.
"""

import json
import math
from collections.abc import Mapping
from pathlib import Path

import numpy as np
from safetensors import safe_open

from oarlock.protocol.files import atomic_file

from .tensors import STORED_TYPES, Array, Tensors

_TYPES = {name: np.dtype(kind) for name, kind in {**STORED_TYPES, "C64": "<c8"}.items()}
_TYPE_NAMES = {kind: name for name, kind in _TYPES.items()}
_LENGTH_BYTES = 8  # the header's length comes first
_METADATA = "__metadata__"


def write_and_release(file: Path, tensors: Tensors, metadata: Mapping[str, str]) -> None:
    """Take each contiguous array out of `tensors` as it is written. Other threads keep running."""
    names = sorted(tensors, key=lambda name: (-tensors[name].itemsize, name))  # keeps them aligned
    entries: dict[str, object] = {_METADATA: dict(metadata)}
    end = 0
    for name in names:
        start, end = end, end + tensors[name].nbytes
        kind, shape = _TYPE_NAMES[tensors[name].dtype], tensors[name].shape
        entries[name] = {"dtype": kind, "shape": shape, "data_offsets": [start, end]}
    header = json.dumps(entries, separators=(",", ":")).encode()
    header += b" " * (-len(header) % _LENGTH_BYTES)
    try:
        with atomic_file(file) as partial, partial.open("wb") as stream:
            stream.write(len(header).to_bytes(_LENGTH_BYTES, "little") + header)
            for name in names:
                stream.write(tensors.pop(name).reshape(-1).data)
    except OSError as problem:  # a failed write names no file
        raise OSError(problem.errno, problem.strerror, str(file)) from None


class TensorFile:
    """Raises `SafetensorError` for a file whose header does not fit its content."""

    def __init__(self, file: Path) -> None:
        with safe_open(file, "np") as checked:
            self.metadata: dict[str, str] = checked.metadata()
            self.names: list[str] = checked.keys()
        with file.open("rb") as stream:
            length = int.from_bytes(stream.read(_LENGTH_BYTES), "little")
            self._entries = json.loads(stream.read(length))
        self._file, self._start = file, _LENGTH_BYTES + length

    def read(self, name: str) -> Array:
        entry = self._entries[name]
        shape, offset = entry["shape"], self._start + entry["data_offsets"][0]
        values = np.fromfile(self._file, _TYPES[entry["dtype"]], math.prod(shape), offset=offset)
        return values.reshape(shape)
