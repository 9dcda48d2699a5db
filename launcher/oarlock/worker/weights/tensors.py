"""Move weights between files and models, exactly or not at all."""

import hashlib
import json
import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from safetensors import SafetensorError, deserialize
from safetensors.numpy import save_file

from oarlock.protocol.errors import Refused
from oarlock.protocol.files import atomic_file
from oarlock.protocol.findings import error

Array = NDArray[Any]
Tensors = dict[str, Array]

_MISMATCH_FIX = "Use the config and the maps that this checkpoint was trained with."
_FAULTS = {
    "missing-tensor": ("that the model needs are missing", _MISMATCH_FIX),
    "unused-tensor": ("have no place in the model", _MISMATCH_FIX),
    "tensor-shape": ("have the wrong shape", _MISMATCH_FIX),
    "tensor-type": ("cannot be converted without loss", "Save the checkpoint as float32."),
    "non-finite-tensor": ("hold NaN or infinity", "Use a checkpoint from before it diverged."),
    "negative-variance": ("hold a variance below zero", "Download or convert it again."),
}
# By how the file starts. Weights have a zero byte early on, and text has none.
_WRONG_CONTENT = {
    rb"\Z": "empty: it was cut short",
    rb"version https://git-lfs": "a Git LFS pointer, not the weights themselves",
    rb"(\xef\xbb\xbf)?\s*<[^\0]*\Z": "a web page, not weights",
    rb'\s*\{\s*"[^\0]*\Z': "JSON, such as a server's error message, not weights",
    rb"PK\x03\x04": "a zip archive or a PyTorch checkpoint, which Oarlock cannot read",
    rb"\x1f\x8b\x08": "a gzip archive, which must be unpacked first",
}
STORED_TYPES = {
    "BOOL": "?",
    **{f"F{bits}": f"<f{bits // 8}" for bits in (16, 32, 64)},
    **{f"{kind}{bits}": f"<{kind.lower()}{bits // 8}" for kind in "IU" for bits in (8, 16, 32, 64)},
}


def damaged(file: Path) -> Refused:
    """Make the error that says why a checkpoint could not be read."""
    try:
        with file.open("rb") as stream:
            head = stream.read(64)
    except OSError as problem:
        message, fix = f"the file cannot be read: {problem.strerror}", "Put the checkpoint there."
        return Refused(error("damaged-checkpoint", message, fix, file))
    kinds = (kind for start, kind in _WRONG_CONTENT.items() if re.match(start, head))
    message = f"the file is {next(kinds, 'cut short or damaged')}"
    fix = "Run `git lfs pull`." if "LFS" in message else "Download or copy it again."
    return Refused(error("damaged-checkpoint", message, fix, file))


def read_safetensors(file: Path) -> Tensors:
    """Read a file as arrays. Unlike the library's NumPy loader, this also takes bfloat16."""
    try:
        entries = dict(deserialize(file.read_bytes()))  # type: ignore[no-untyped-call]
    except (SafetensorError, OSError):
        raise damaged(file) from None
    tensors, foreign = {}, []
    for name, entry in sorted(entries.items()):  # they come in another order each time
        kind = entry["dtype"]
        if kind == "BF16":  # NumPy has no such type; it is the upper half of a float32
            values = (np.frombuffer(entry["data"], "<u2").astype("<u4") << 16).view("<f4")
        elif kind in STORED_TYPES:
            values = np.frombuffer(entry["data"], STORED_TYPES[kind])
        else:
            foreign.append(f"{name} has the type {kind}")
            continue
        tensors[name] = values.reshape(entry["shape"])
    if foreign:
        fix = "Save the checkpoint as float32."
        raise Refused(error("tensor-type", "\n".join(foreign), fix, file))
    return tensors


def write_safetensors(
    file: Path,
    tensors: Mapping[str, Array],
    facts: dict[str, str] | None = None,
    *,
    durable: bool = True,
) -> None:
    arrays = {name: np.asarray(values, order="C") for name, values in tensors.items()}
    with atomic_file(file, durable=durable) as partial:
        try:
            save_file(arrays, partial, facts)
        except SafetensorError as problem:  # it gives the system's error only as text
            match = re.search(r"(?:os error|code:) (\d+)", str(problem))
            if not match:
                raise
            raise OSError(int(match[1]), os.strerror(int(match[1])), str(file)) from None


def weights_of(model: Any) -> Tensors:
    """Copies, which later steps do not change."""
    return {name: np.asarray(tensor) for name, tensor in model.state_dict().items()}


def load_weights(model: Any, weights: Mapping[str, Array]) -> None:
    """Set a model's tensors, and fail on any mismatch, where `set_state_dict` only warns."""
    state = model.state_dict()
    if strays := state.keys() ^ weights.keys():
        raise ValueError(f"the weights and the model differ in {sorted(strays)}")
    for name, tensor in state.items():
        tensor.set_value(weights[name])


def fit_tensors(
    found: Mapping[str, Array], expected: Mapping[str, Array], file: Path
) -> tuple[Tensors, list[str]]:
    """`found` in the shapes and types of `expected`, and a line on each migration.

    Raises `Refused` with every tensor that does not fit exactly.
    """
    faults: dict[str, list[str]] = {code: [] for code in _FAULTS}
    faults["missing-tensor"] = [name for name in expected if name not in found]
    faults["unused-tensor"] = [name for name in found if name not in expected]
    fitted, migrations = {}, []
    for name in (name for name in expected if name in found):
        have, want = found[name], expected[name]
        shapes = list(have.shape), list(want.shape)
        # Paddle 2.5 changed scalars from [1] to [], and libraries follow either convention.
        if have.shape != want.shape and sorted(shapes) != [[], [1]]:
            faults["tensor-shape"].append(f"{name} is {shapes[0]}, not {shapes[1]}")
        elif have.dtype.kind == "f" and not np.isfinite(have).all():
            faults["non-finite-tensor"].append(name)
        elif not _converts_exactly(have, want.dtype):
            faults["tensor-type"].append(f"{name} is {have.dtype}, not {want.dtype}")
        elif name.endswith("._variance") and (have < 0).any():  # batch norm takes its root
            faults["negative-variance"].append(name)
        else:
            fitted[name] = have.astype(want.dtype, order="C", copy=False).reshape(want.shape)
            if have.shape != want.shape:
                migrations.append(f"{name} from {shapes[0]} to {shapes[1]}")
            if have.dtype != want.dtype:
                migrations.append(f"{name} from {have.dtype} to {want.dtype}")
    findings = [
        error(code, "\n".join([f"{len(lines)} tensor(s) {headline}", *lines]), fix, file)
        for code, (headline, fix) in _FAULTS.items()
        if (lines := faults[code])
    ]
    if findings:
        raise Refused(*findings)
    return fitted, migrations


def _converts_exactly(values: Array, dtype: np.dtype[Any]) -> bool:
    # Paddle saves bfloat16 as uint16, so a cast across kinds would give nonsense.
    if values.dtype.kind != dtype.kind:
        return False
    with np.errstate(over="ignore"):
        return values.dtype == dtype or bool((values.astype(dtype) == values).all())


def non_finite(tensors: Mapping[str, Array]) -> list[str]:
    return [name for name, values in tensors.items() if not np.isfinite(values).all()]


def weights_sha256(weights: Mapping[str, Array]) -> str:
    digest = hashlib.sha256()
    for name in sorted(weights):
        digest.update(json.dumps([name, weights[name].shape]).encode())
        digest.update(weights[name].tobytes())
    return digest.hexdigest()
