"""Presets: the files that `train=smoke` or `+experiment=NAME` choose."""

from contextlib import suppress
from pathlib import Path
from typing import Any

import yaml
from hydra._internal.core_plugins.file_config_source import FileConfigSource
from hydra.core.plugins import Plugins
from hydra.plugins.config_source import ConfigResult
from omegaconf import DictConfig, OmegaConf

from oarlock.common import locations

from . import overrides, schema
from .overrides import Override

BUNDLED = locations.BUNDLED / "conf"


class Settings(FileConfigSource):
    """Reads a user's presets without the recipe that they name, which is not a setting."""

    @staticmethod
    def scheme() -> str:
        return "settings"

    def load_config(self, config_path: str) -> ConfigResult:
        loaded = super().load_config(config_path)
        if isinstance(loaded.config, DictConfig):
            content: Any = OmegaConf.to_container(loaded.config)
            name = _take_recipe(content)
            loaded.config = OmegaConf.create(self._kept(content, name))
        return loaded

    def _kept(self, content: dict[str, Any], recipe: str | None) -> dict[str, Any]:
        return content


class RecipeNames(Settings):
    """Reads only the recipe that they name, which must be known before their settings apply."""

    @staticmethod
    def scheme() -> str:
        return "recipes"

    def _kept(self, content: dict[str, Any], recipe: str | None) -> dict[str, Any]:
        named = {"recipe": {"name": recipe}} if recipe else {}
        return {"defaults": content.get("defaults", []), **named}


def search_path(config_dir: Path | None, source: type[Settings] = Settings) -> list[str]:
    """The override with which Hydra finds the user's presets."""
    if not config_dir:
        return []
    Plugins.instance().register(source)
    return [f"hydra.searchpath=[{overrides.quoted(f'{source.scheme()}://{config_dir}')}]"]


def keys_set_by(override: Override, config_dir: Path | None) -> list[str]:
    """The keys in the preset that this override chooses, if it chooses one."""
    for root in filter(None, (BUNDLED, config_dir)):
        with suppress(OSError, ValueError, yaml.YAMLError):  # composing reports these
            text = (root / override.key / f"{override.value}.yaml").read_text("utf-8")
            if isinstance(content := yaml.safe_load(text), dict):
                is_global = "@package _global_" in text
                return list(schema.flatten(content, "" if is_global else f"{override.key}."))
    return []


def _take_recipe(content: dict[str, Any]) -> str | None:
    """Remove `recipe: NAME`, or `override /recipe: NAME` in the defaults list, and return NAME."""
    name = None
    for entry in list(content.get("defaults") or ()):
        if isinstance(entry, dict) and entry and entry.keys() <= {"/recipe", "override /recipe"}:
            content["defaults"].remove(entry)
            name = next(iter(entry.values()))
    return content.pop("recipe") if isinstance(content.get("recipe"), str) else name
