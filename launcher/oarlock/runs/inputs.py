"""Resolve what a config names: the data, the base, and the folder for the model's copy."""

import os
from collections.abc import Callable
from contextlib import suppress
from copy import deepcopy
from dataclasses import dataclass, field, replace
from pathlib import Path

from oarlock.common import locations
from oarlock.common.spelling import nearest, suggestion
from oarlock.config import overrides, secrets
from oarlock.config.composition import Composed
from oarlock.protocol.config import Config
from oarlock.protocol.errors import UsageError
from oarlock.protocol.findings import Finding, error
from oarlock.protocol.job import Base
from oarlock.provisioning.bases import sources

from . import lookup
from .folder import Run

SPLIT_KEYS = {"train": "path", "dev": "dev", "test": "test"}

FindRun = Callable[[str], Run | None]


@dataclass(frozen=True)
class Inputs:
    config: Config  # with absolute paths, so that it means the same from any folder
    data: dict[str, str]
    base: Base | None
    findings: list[Finding] = field(default_factory=list)


def local_run(name: str) -> Run | None:
    return lookup.find(name) if lookup.matches(name) else None


def resolve(
    composed: Composed, *, needs_base: bool = True, find_run: FindRun = local_run
) -> Inputs:
    config, folder = deepcopy(composed.config), composed.recipe.path
    faults: list[Finding] = []
    data = {"train": str(folder / config.recipe.sample.path)}
    for split, key in SPLIT_KEYS.items():
        if text := getattr(config.data, key):
            data[split] = str(locations.user_path(text))
            setattr(config.data, key, data[split])
            if not overrides.exists(text):
                faults.append(no_such_path(f"data.{key}", text))
    faults.extend(_resolve_settings(config))
    if (variant := config.compute.variant) and Path(variant).name != variant:  # it is a folder
        config.compute.variant = str(locations.user_path(variant))
    base = None
    if needs_base:
        try:
            base = base_of(config, folder, find_run)
            config.model.base = base.name or None
        except UsageError as problem:
            faults.extend(problem.findings)
    if config.output:
        config.output = str(locations.user_path(config.output))
        faults.extend(output_faults(Path(config.output)))
    if faults:
        raise UsageError(*(_with_source(one, composed) for one in faults))
    return Inputs(config, data, base, secrets.withhold(config))


def _with_source(fault: Finding, composed: Composed) -> Finding:
    """Say where a config file names the input. Each of these messages starts with its key."""
    if not (source := composed.sources.get(fault.message.partition(" ")[0])):
        return fault
    return replace(fault, message=f"{fault.message}\nIt is set in {source.file}:{source.line}.")


def _resolve_settings(config: Config) -> list[Finding]:
    faults, extras = [], config.recipe.extras
    for key in config.recipe.paths:
        text = config.task.get(key)
        if not text or text in extras:
            continue
        config.task[key] = str(locations.user_path(text))
        if not overrides.exists(text):
            fault, match = no_such_path(f"task.{key}", text), nearest(text, extras)
            faults.append(replace(fault, fix=f"Did you mean {match}?") if match else fault)
    return faults


def base_of(config: Config, recipe_folder: Path, find_run: FindRun = local_run) -> Base:
    bases = config.recipe.bases
    name = config.model.base or (None if config.data.path else config.recipe.sample.base)
    if name is None and config.recipe.default_base:
        return Base("", "", trained=True)
    if name is None:
        choices = "".join(f"\n{name}: {base.description}" for name, base in bases.items())
        message = f"your own data needs a base to start from{choices}"
        fix = "Add model.base=NAME, or BASE=NAME with make. A path or an earlier run also works."
        raise UsageError(error("no-base", message, fix))
    if name in bases:
        shipped = bases[name].path
        return Base(name, str(recipe_folder / shipped) if shipped else "", bases[name].trained)
    path = locations.user_path(name)
    if overrides.exists(name) and not Run.is_at(path):
        return Base(str(path), str(path), trained=True)
    if (run := find_run(name)) is None:
        repository = sources.repository_in(name) if config.recipe.huggingface else None
        if repository and not path.parent.is_dir():  # else it is a mistyped path
            return Base(repository, "", trained=True)
        if os.sep in name:
            raise UsageError(no_such_path("model.base", name))
        message = f'model.base "{name}" is not a base that this recipe can tune, a path or a run'
        raise UsageError(error("unknown-base", message, suggestion(name, bases, "The bases are")))
    return Base(str(run.root), str(run.require_model()), trained=True)


def no_such_path(key: str, text: str) -> Finding:
    path = locations.user_path(text)
    is_relative = not Path(text).is_absolute()
    fix = "Check the path." + f" A relative one starts from {Path.cwd()}." * is_relative
    if text[1:3] in (":\\", ":/") and os.sep == "/":
        fix = f"Under WSL, write it as /mnt/{text[0].lower()}/{text[3:].replace(chr(92), '/')}."
    with suppress(OSError):
        if match := nearest(path.name, [one.name for one in path.parent.iterdir()]):
            fix = f"Did you mean {path.with_name(match)}?"
    return error("no-such-path", f"{key} does not exist", fix, path)


def output_faults(folder: Path) -> list[Finding]:
    existing = next(path for path in (folder, *folder.parents) if path.exists())
    if not (existing.is_dir() and os.access(existing, os.W_OK)):
        message = f"output cannot be written, because {existing} is not a writable folder"
        return [error("bad-output", message, "Name another folder.", folder)]
    if existing == folder and any(folder.iterdir()):
        fix = "Name a new or empty folder; Oarlock replaces none of your files."
        return [error("bad-output", "output is not empty", fix, folder)]
    return []
