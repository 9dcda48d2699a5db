"""Rewrite a checkpoint without its moments, as the worker would have written it."""

import json
import math
import re
from pathlib import Path
from typing import Any, cast

from oarlock.protocol.files import atomic_file, checkpoint_crc32

BEST = "best.safetensors"
CHECKPOINT = r"(best|last|good|previous|\.partial-[0-9a-f]{12})\.safetensors"

_VERSIONS = (1, 2)


class _StoredCheckpoint:
    """Raises `ValueError` for a file that is damaged, or of a newer Oarlock."""

    def __init__(self, file: Path) -> None:
        from safetensors import SafetensorError, safe_open

        try:
            self.tensors = cast(Any, safe_open(file, "numpy"))
            self.facts = json.loads(self.tensors.metadata()["oarlock"])
            is_known = self.facts["version"] in _VERSIONS and "progress" in self.facts
        except (SafetensorError, KeyError, TypeError):
            is_known = False
        if not is_known:
            raise ValueError("it is not a complete checkpoint that this Oarlock wrote")
        self.names: list[str] = sorted(self.tensors.keys())
        self.kept = [name for name in self.names if not name.startswith("moments/")]

    def size(self, name: str) -> int:
        """A tensor's bytes, from the header alone. Each type but BOOL has its bits in its name."""
        tensor = self.tensors.get_slice(name)
        bits = re.search(r"\d+", tensor.get_dtype())
        return int(math.prod(tensor.get_shape())) * (int(bits[0]) // 8 if bits else 1)

    def checksum(self, names: list[str]) -> int:
        return checkpoint_crc32(self.facts["progress"], names, self.tensors.get_tensor)


def inspect(file: Path) -> tuple[int, bool]:
    """The bytes that would stay, and whether it holds more."""
    stored = _StoredCheckpoint(file)
    return sum(map(stored.size, stored.kept)), stored.kept != stored.names


def verify(file: Path) -> None:
    stored = _StoredCheckpoint(file)
    if stored.facts.get("crc32") not in (None, stored.checksum(stored.names)):
        raise ValueError("its checksum is wrong")


def strip(file: Path) -> None:
    from safetensors.numpy import save

    stored = _StoredCheckpoint(file)
    facts = {**stored.facts, "crc32": stored.checksum(stored.kept)}
    kept = {name: stored.tensors.get_tensor(name) for name in stored.kept}
    del stored  # Windows cannot replace a file that is mapped
    with atomic_file(file) as partial:
        partial.write_bytes(save(kept, {"oarlock": json.dumps(facts)}))
