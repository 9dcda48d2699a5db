"""Compose conf/, a recipe and the overrides with Hydra, and explain whatever is wrong."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, cast

import yaml
from hydra import compose, initialize_config_dir
from hydra.core.config_store import ConfigStore
from hydra.errors import HydraException, MissingConfigException
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import InterpolationResolutionError, OmegaConfBaseException

from oarlock.common.redaction import without_secrets
from oarlock.common.spelling import nearest, suggestion
from oarlock.protocol.config import Config
from oarlock.protocol.errors import UsageError
from oarlock.protocol.findings import Finding, error

from . import extras, presets, recipes, relative_paths, schema, settings_file, suggestions
from . import overrides as grammar
from .overrides import Override, Source
from .recipes import RecipeFolder

_CONFIG_ERRORS = (HydraException, OmegaConfBaseException, yaml.YAMLError, ValueError)


@dataclass(frozen=True)
class Composed:
    config: Config
    recipe: RecipeFolder
    overrides: list[str]
    config_dir: Path | None = None
    sources: dict[str, Source] = field(default_factory=dict)  # of the keys from a config file


def compose_config(
    overrides: Sequence[Override],
    config_dir: Path | None = None,
    *,
    plugins: Sequence[Override] = (),
) -> Composed:
    """Raises `UsageError` with every fault of the overrides at once.

    `plugins` chooses Hydra's launcher and sweeper, whose settings a preset may hold.
    """
    with naming_lines(overrides) as sources:
        return replace(_compose(overrides, config_dir, plugins), sources=sources)


@contextmanager
def naming_lines(overrides: Sequence[Override]) -> Iterator[dict[str, Source]]:
    """An error in the block that is about a config file's setting gets its file and line."""
    sources = {one.key: one.source for one in overrides if one.source}
    try:
        yield sources
    except UsageError as problem:
        raise UsageError(*(_located(one, sources) for one in problem.findings)) from None


def _compose(
    overrides: Sequence[Override], config_dir: Path | None, plugins: Sequence[Override]
) -> Composed:
    roots = _roots(config_dir)
    given = [
        relative_paths.of_recipe(one, config_dir) if one.key == "recipe" else one
        for one in overrides
    ]
    groups = [one for one in given if one.key != "recipe" and _is_group(one, roots)]
    chosen = [str(one) for one in (*groups, *plugins)]
    recipe = recipes.find(_recipe_name(given, chosen, config_dir), config_dir)
    document = recipe.document()
    given = [_adding_its_phase(one, document) for one in given]

    def values() -> list[Override]:
        return [one for one in given if one.key != "recipe" and one not in groups]

    with _hydra_with(_with_added_phases(document, values())):
        composer = _Composer(recipe, chosen, config_dir)
        config = composer.apply(values())
        given = relative_paths.resolve(given, config)
        if imported := settings_file.overrides_in(config):
            config = composer.apply([*imported, *values()])  # what the user typed wins
    return Composed(config, recipe, [str(one) for one in given], config_dir)


def _recipe_name(given: list[Override], chosen: list[str], config_dir: Path | None) -> str | None:
    """The one that was given, or else the one that the chosen presets name."""
    if named := [one.value for one in given if one.key == "recipe"]:
        return named[-1]
    for one in given:
        if nearest(one.key, ["recipe"], cutoff=0.8):
            raise UsageError(_unknown_key(one, ["recipe"]))
        if one.key == "config" or (_looks_like_a_preset(one) and str(one) not in chosen):
            raise UsageError(_unknown_key(one, []))
    if not (chosen and config_dir):
        return None
    with _hydra_with({}):
        try:
            found = compose(
                "config", [*chosen, *presets.search_path(config_dir, presets.RecipeNames)]
            )
        except _CONFIG_ERRORS as problem:
            raise UsageError(_file_fault(problem, None)) from None
    return cast(str | None, OmegaConf.select(found, "recipe.name"))


def _looks_like_a_preset(override: Override) -> bool:
    is_unknown = "." not in override.key and schema.type_at(override.key, {}) is None
    return is_unknown and (override.prefix == "+" or override.key == "experiment")


def _located(finding: Finding, sources: Mapping[str, Source]) -> Finding:
    """Add the file and the line of the setting that the finding names, if a file has it."""
    words = re.split(r"[\s,\"]+", finding.headline)
    named = [key for key in sources if key in words]
    if finding.file or not named or (named == ["recipe"] and finding.code != "unknown-recipe"):
        return finding
    source = sources[max(named, key=len)]
    return replace(finding, file=str(source.file), line=source.line)


def _adding_its_phase(override: Override, document: dict[str, Any]) -> Override:
    """A config file adds a phase by naming it, unless the name looks like a typo."""
    if override.prefix or not override.source:
        return override
    keys = list(schema.flatten(document))
    phase = suggestions.new_phase(override.key, keys)
    is_new = phase and not suggestions.similar_phase(phase, keys)
    return replace(override, prefix="+") if is_new else override


def compose_with_hydra(
    overrides: Sequence[Override], own: Sequence[str], config_dir: Path | None
) -> DictConfig:
    """With the `hydra` section, as the presets among `overrides` and Hydra's `own` leave it."""
    roots = _roots(config_dir)
    groups = [str(one) for one in overrides if _is_group(one, roots)]
    with _hydra_with({}):
        try:
            texts = [*groups, *own, *presets.search_path(config_dir)]
            return compose("config", texts, return_hydra_config=True)
        except _CONFIG_ERRORS as problem:
            raise UsageError(_file_fault(problem, None)) from None


def _roots(config_dir: Path | None) -> list[Path]:
    if config_dir and not config_dir.is_dir():
        message = "--config-dir is not a folder"
        raise UsageError(error("no-such-path", message, "Check the path.", config_dir))
    return [presets.BUNDLED, *([config_dir] if config_dir else [])]


def _hydra_with(recipe: dict[str, Any]) -> initialize_config_dir:
    store = ConfigStore.instance()
    store.store(name="oarlock_schema", node=Config)
    store.store(name="oarlock_recipe", node=recipe)
    return initialize_config_dir(str(presets.BUNDLED), version_base="1.3")


def _with_added_phases(document: dict[str, Any], overrides: list[Override]) -> dict[str, Any]:
    """OmegaConf cannot add a typed entry by override, so it starts out in the recipe, empty."""
    for override in overrides:
        if "+" in override.prefix and override.key.startswith("train.phases."):
            phases = document.setdefault("train", {}).setdefault("phases", {})
            phases.setdefault(override.key.split(".")[2], {})
    return document


def _is_group(override: Override, roots: list[Path]) -> bool:
    is_folder = any((root / override.key.partition("@")[0]).is_dir() for root in roots)
    is_value = schema.type_at(override.key, {}) in (str, int) or "{" in (override.value or "")
    return is_folder and not is_value


class _Composer:
    def __init__(self, recipe: RecipeFolder, groups: list[str], config_dir: Path | None) -> None:
        self._recipe = recipe
        self._fixed = [*groups, *presets.search_path(config_dir)]
        try:
            self._unchanged = self._compose([])
        except _CONFIG_ERRORS as problem:
            raise UsageError(_file_fault(problem, None if groups else recipe.file)) from None
        self._defaults = schema.flatten(cast(Any, OmegaConf.to_container(self._unchanged)))

    def apply(self, overrides: list[Override]) -> Config:
        faults = {one: fault for one in overrides if (fault := self._key_fault(one))}
        try:
            config = self._typed([one for one in overrides if one not in faults])
        except _CONFIG_ERRORS:
            faults |= dict(self._value_faults([one for one in overrides if one not in faults]))
            try:
                config = self._typed([one for one in overrides if one not in faults])
            except _CONFIG_ERRORS as problem:
                raise UsageError(
                    *faults.values(), _file_fault(problem, self._recipe.file)
                ) from None
        if findings := [*faults.values(), *schema.faults(config, self._defaults)]:
            raise UsageError(*findings)
        return config

    def _compose(self, overrides: list[Override]) -> DictConfig:
        texts = [grammar.for_hydra(one, self._defaults) for one in overrides]
        return compose("config", [*self._fixed, *texts])

    def _typed(self, overrides: list[Override]) -> Config:
        composed = self._compose(overrides) if overrides else self._unchanged
        return cast(Config, OmegaConf.to_object(composed))

    def _key_fault(self, override: Override) -> Finding | None:
        key, parent = override.key, override.key.rpartition(".")[0]
        if override.is_for_hydra:
            fix = "Leave it out. Only `oarlock finetune` has a launcher and a sweeper."
            return error("unknown-key", f"this command has no key {key}", fix)
        rates, _, layer = key.partition(".rates.")
        if "." in layer:
            fix = f"Write {rates}.rates={{{layer}:{override.value}}}"
            return error("bad-override", f"the layer {layer} has dots, so it cannot be a key", fix)
        kind = schema.type_at(key, self._defaults)
        is_present = any(f"{known}.".startswith(f"{key}.") for known in self._defaults)
        is_plain_entry = kind is float and schema.type_at(parent, {}) is dict
        if kind is None or not (is_present or is_plain_entry or "+" in override.prefix):
            return _unknown_key(
                override, [k for k in self._defaults if not k.startswith("recipe.")]
            )
        if override.prefix == "~" and not (
            key.startswith("train.") and schema.type_at(parent, {}) is dict
        ):
            fix = f"To unset it, write {key}=null."
            return error("bad-override", f"{key} cannot be removed", fix)
        if override.value == "" and not key.startswith("task."):
            fix = "Give a value, or leave the override out. Is a shell variable unset?"
            return error("bad-value", f"{key} is empty", fix)
        return None

    def _value_faults(self, overrides: list[Override]) -> Iterator[tuple[Override, Finding]]:
        for override in overrides:
            try:
                composed = self._compose([override])
                if override.prefix != "~":
                    OmegaConf.select(composed, override.key, throw_on_missing=True)
            except _CONFIG_ERRORS as problem:
                yield override, _wrong_value(override, self._defaults, problem)


def _file_fault(problem: BaseException, file: Path | None) -> Finding:
    if isinstance(problem, MissingConfigException):
        if missing := extras.if_missing(problem.missing_cfg_file or ""):
            return missing
        if problem.options:
            name = (problem.missing_cfg_file or "").rpartition("/")[2]
            fix = suggestion(name, problem.options, "The presets are")
            return error("unknown-preset", f"there is no preset {problem.missing_cfg_file}", fix)
    cause = _root_cause(problem)
    message, fix = f"the config cannot be composed\n{_first_lines(problem)}", "Correct it."
    if re.search(r"Could not override 'hydra/\S+@|not in 'Config'", str(cause)):
        fix = "Does the preset start with the line `# @package _global_`, ahead of any `---`?"
    if isinstance(cause, OmegaConfBaseException) and cause.full_key:
        key = str(cause.full_key)
        message = f"{key} is wrong in a config file\n{str(cause).splitlines()[0]}"
        if schema.type_at(key, {}) is None and "." in key:
            fix = suggestions.for_unknown_key(key, schema.siblings(key))
    return error("bad-config", message, fix, file)


def _wrong_value(override: Override, defaults: Mapping[str, Any], problem: Exception) -> Finding:
    key, value, cause = override.key, override.value, _root_cause(problem)
    kind = schema.type_at(key, defaults) or object
    if len(grammar.values_of(override)) > 1 and kind is not str:
        fix = "Give one, or add --multirun to try each."
        if kind is list:
            fix = f"Write a list in brackets: {key}=[{value}]"
        return error("bad-value", f"{key} has several values: {value}", fix)
    if kind not in (int, float, bool, list) or isinstance(problem, InterpolationResolutionError):
        members = [known for known in defaults if known.startswith(f"{key}.")]
        fix = f"Set its keys one by one, as in {members[0]}=VALUE." if members else "Correct it."
        return error("bad-value", f"{key} cannot be {value}\n{str(cause).splitlines()[0]}", fix)
    return _wrong_type(override, kind, defaults)


def _root_cause(problem: BaseException) -> BaseException:
    wrapped = problem.__cause__ or problem.__context__
    return wrapped if wrapped and isinstance(problem, HydraException) else problem


def _first_lines(problem: BaseException) -> str:
    return without_secrets("\n".join(str(problem).strip().splitlines()[:4]))


def _unknown_key(override: Override, keys: list[str]) -> Finding:
    key = override.key
    fix = suggestions.for_unknown_key(key, keys)
    if key == "config":
        fix = f"For a file of settings, write --config {override.value}."
    elif _looks_like_a_preset(override):
        fix = f"For a preset, give --config-dir the folder that holds {key}/{override.value}.yaml."
    return error("unknown-key", f"there is no key {key}", fix)


def _wrong_type(override: Override, kind: type, defaults: Mapping[str, Any]) -> Finding:
    key, default = override.key, defaults.get(override.key)
    fix = "Correct the value." if default is None else f"Its default is {default}."
    message = f'{key} must be {schema.type_name(kind)}, not "{override.value}"'
    return error("wrong-type", message, fix)
