"""`recipe.bases_from`: use the bases of a recipe that ships, without declaring them again."""

from pathlib import Path
from typing import Any

from oarlock.common.spelling import suggestion
from oarlock.protocol.errors import UsageError
from oarlock.protocol.findings import error

_KEY = "bases_from"
_SHARED = ("default_base", "huggingface", "supported_configs")


def with_shared_bases(declared: dict[str, Any], file: Path, bundled: Path) -> dict[str, Any]:
    """Resolve the `recipe` section of `file`. What it declares itself wins.

    `bundled` is the folder that holds Oarlock's own recipes/.
    """
    if _KEY not in declared:
        return declared
    import yaml  # not before it is needed, as completion must be quick

    own = {key: value for key, value in declared.items() if key != _KEY}
    shipped = {one.parent.name: one for one in sorted(bundled.glob("recipes/*/recipe.yaml"))}
    if (name := str(declared[_KEY])) not in shipped:
        message = f'recipe.{_KEY} is "{name}", and no recipe of that name ships with Oarlock'
        raise UsageError(error("bad-recipe", message, suggestion(name, shipped, "These do"), file))
    source = shipped[name]
    loader = yaml.CSafeLoader if yaml.__with_libyaml__ else yaml.SafeLoader
    other = with_shared_bases(yaml.load(source.read_bytes(), loader)["recipe"], source, bundled)
    for base in other["bases"].values():
        if base.get("path"):
            base["path"] = str(source.parent / base["path"])
    added = own.get("bases") or {}
    bases = other["bases"] | added if isinstance(added, dict) else added  # the schema refuses it
    return {key: other[key] for key in _SHARED if key in other} | own | {"bases": bases}
