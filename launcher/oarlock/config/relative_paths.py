"""A relative path in a `--config` file starts from that file's folder."""

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from oarlock.common import locations
from oarlock.protocol.config import Config

from . import overrides, recipes
from .overrides import Override

_PATHS = ("data.path", "data.dev", "data.test", "output")


def of_recipe(override: Override, config_dir: Path | None) -> Override:
    name = override.value
    if not (override.source and name) or name in recipes.available(config_dir):
        return override
    path = _from(override.source.folder, name)
    is_path = _has_folder(name) or overrides.exists(path)
    return replace(override, value=path) if is_path else override


def resolve(given: Sequence[Override], config: Config) -> list[Override]:
    """Make the file's paths absolute in `config`, and return the overrides with those paths."""
    last = {one.key: one for one in given}
    return [_resolved(one, config) if last[one.key] is one else one for one in given]


def _resolved(override: Override, config: Config) -> Override:
    section, _, name = override.key.rpartition(".")
    values = _section_of(config, section)
    if not (override.source and (text := values.get(name)) and isinstance(text, str)):
        return override
    path = _from(override.source.folder, text)
    if not _is_path(override.key, text, path, config):
        return override
    values[name] = path
    return replace(override, value=path)


def _section_of(config: Config, section: str) -> dict[str, object]:
    found = getattr(config, section, None) if section else config
    return found if isinstance(found, dict) else getattr(found, "__dict__", {})


def _is_path(key: str, text: str, path: str, config: Config) -> bool:
    recipe = config.recipe
    if key == "model.base":  # it may also be a base's name, a run or a repository
        is_there = overrides.exists(path) or overrides.exists(text)
        is_mistyped = text.startswith(".") or (_has_folder(text) and Path(path).parent.is_dir())
        return text not in recipe.bases and (is_there or is_mistyped)
    if key == "compute.variant":
        return _has_folder(text) or Path(path, "pyproject.toml").is_file()
    if not key.startswith("task."):
        return key in _PATHS
    if key.removeprefix("task.") in recipe.paths:
        return text not in recipe.extras
    return bool(Path(text).suffix) and os.path.isfile(path)  # noqa: PTH113


def _has_folder(text: str) -> bool:
    return "/" in text or os.sep in text


def _from(folder: Path, text: str) -> str:
    return str(locations.user_path(str(folder / os.path.expanduser(text))))  # noqa: PTH111
