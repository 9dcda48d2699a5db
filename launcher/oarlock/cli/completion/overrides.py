"""Complete an override: its key from the typed config and the recipe, and then its value."""

import os
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import fields, is_dataclass
from pathlib import Path
from typing import Any, get_args

from oarlock.common import locations
from oarlock.config.shared_bases import with_shared_bases
from oarlock.protocol.config import Config
from oarlock.protocol.errors import UsageError
from oarlock.protocol.files import read_json
from oarlock.protocol.layout import RunLayout

from . import names
from .names import Offers, section

_PATH_KEYS = ("data.path", "data.dev", "data.test", "output")
_BOOLEANS = ["true", "false"]


class OverrideCompleter:
    """Offers the keys and values of the recipe, or else of the run, that the line names."""

    def __init__(self, words: list[str], run: str | None, config_dir: Path | None) -> None:
        self._config_dir, self._recipes = config_dir, names.recipes(config_dir)
        given = [word.removeprefix("recipe=") for word in words if word.startswith("recipe=")]
        self._needs_recipe = not given and run is None
        self._document: dict[str, Any] = {}
        if given:
            path = self._recipes.get(given[-1]) or locations.user_path(given[-1])
            file = path if path.name == names.RECIPE_FILE else path / names.RECIPE_FILE
            self._document = names.document(file)
            with suppress(UsageError):
                declared = with_shared_bases(
                    section(self._document, "recipe"), file, locations.BUNDLED
                )
                self._document["recipe"] = declared
        elif run:
            self._document = _config_of(run)
        self.recipe = section(self._document, "recipe")

    def offers(self, typed: str) -> Offers:
        key, sign, value = typed.partition("=")
        if sign:
            values = self._values(key.lstrip("+~"), value).items()
            return {f"{key}={one}": about for one, about in values}
        if self._needs_recipe and not typed:
            return {"recipe=": ""}
        prefix = typed[: len(typed) - len(typed.lstrip("+~"))]
        keys = [f"{prefix}{one}=" for one in (*self._keys(), *(["recipe"] * self._needs_recipe))]
        for group, _, is_known in names.presets(self._config_dir):
            keys.append(f"{prefix or ('' if is_known else '+')}{group}=")
        fitting = [one for one in keys if one.startswith(typed)]
        # A section at a time, unless only one key is left in it. The shell would put a space after
        # a lone section, so a section that all these keys share is skipped.
        shared = len(os.path.commonprefix(fitting))  # noqa: RUF071 (these are not paths)
        steps = [one[: one.find(".", shared) + 1] or one for one in fitting]
        return {
            step if steps.count(step) > 1 else one: ""
            for one, step in zip(fitting, steps, strict=True)
        }

    def _keys(self) -> dict[str, list[str]]:
        """Every key, with its choices."""
        keys = dict(_typed_keys(Config, "", self._document))
        for key, value in _leaves(section(self._document, "task"), ""):
            listed = section(self.recipe, "limits", key).get("choices")
            choices = list(map(str, listed)) if isinstance(listed, list) else []
            keys[f"task.{key}"] = _BOOLEANS if isinstance(value, bool) else choices
        return keys

    def _values(self, key: str, typed: str) -> Offers:
        if key == "recipe":
            return names.or_paths(dict.fromkeys(self._recipes, ""), typed, folders_only=True)
        if key == "model.base":
            return names.or_paths(self._described("bases") | names.runs(typed), typed)
        if key == "compute.variant":
            return names.or_paths(names.variants(), typed, folders_only=True)
        if key in _PATH_KEYS:
            return names.paths(typed, folders_only=key == "output")
        if key in [f"task.{one}" for one in _listed(self.recipe.get("paths"))]:
            return self._described("extras") | names.paths(typed)
        presets = [name for group, name, _ in names.presets(self._config_dir) if group == key]
        earlier = typed[: typed.rfind(",") + 1]  # of a sweep
        return {earlier + one: "" for one in presets or self._keys().get(key, [])}

    def _described(self, part: str) -> Offers:
        entries = section(self.recipe, part).items()
        return {name: str(section(one).get("description", "")) for name, one in entries}


def _typed_keys(kind: Any, prefix: str, tree: object) -> Iterator[tuple[str, list[str]]]:
    for field in fields(kind):
        key, inner = prefix + field.name, section(tree, field.name)
        member = (None, *get_args(field.type))[-1]
        if key in ("recipe", "task"):
            continue
        if is_dataclass(field.type):
            yield from _typed_keys(field.type, f"{key}.", inner)
        elif is_dataclass(member):
            for name, one in inner.items():
                yield from _typed_keys(member, f"{key}.{name}.", one)
        else:
            yield key, _BOOLEANS if field.type is bool else list(field.metadata.get("choices", ()))


def _leaves(tree: Mapping[str, Any], prefix: str) -> Iterator[tuple[str, object]]:
    for name, value in tree.items():
        if inner := section(value):
            yield from _leaves(inner, f"{prefix}{name}.")
        else:
            yield prefix + name, value


def _listed(value: object) -> list[object]:
    return value if isinstance(value, list) else []


def _config_of(run: str) -> dict[str, Any]:
    own = sorted((locations.home() / "runs").glob("[!.]*"), reverse=True)
    for folder in (locations.user_path(run), *own):
        layout = RunLayout(folder)
        with suppress(OSError, ValueError, KeyError, TypeError, AttributeError):
            is_meant = folder not in own or run in ("last", folder.name, str(folder))
            if is_meant or read_json(layout.tracking)["run_id"].startswith(run):
                return section(read_json(layout.job), "config")
    return {}
