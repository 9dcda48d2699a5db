"""The files that an index of sharded weights lists."""

import re
from pathlib import Path

from oarlock.protocol.errors import SetupError
from oarlock.protocol.files import read_json
from oarlock.protocol.findings import error

_INDEX_SUFFIX = ".index.json"


def listed_in(file: Path) -> list[str]:
    """The names of the shards, which lie beside the index. Empty for any other file."""
    if not file.name.endswith(_INDEX_SUFFIX):
        return []
    suffix = Path(file.name.removesuffix(_INDEX_SUFFIX)).suffix
    try:
        names = sorted(set(read_json(file)["weight_map"].values()))
        # Any other name could lead out of the folder, or put code into it.
        if names and all(re.fullmatch(rf"\w[\w.-]*{re.escape(suffix)}", one) for one in names):
            return names
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError):
        pass
    message = f"the index has no weight_map from tensors to {suffix} files beside it"
    fix = "Use another base. If the repository has been repaired since, remove this file."
    raise SetupError(error("wrong-download", message, fix, file))
