"""Tell a misspelt key or a word for a number at once: Hydra takes half a second to get that far.

It speaks only where it can judge every override, so that all faults are still told together.
"""

import re
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

import yaml

from oarlock import locations
from oarlock.protocol.config import Phase
from oarlock.protocol.errors import UsageError
from oarlock.protocol.findings import Finding

from . import mistakes, schema
from .overrides import Override

_WORD = re.compile(r"(?!(?i:null|true|false|inf|nan|infinity)$)[A-Za-z]+")
_POSITIVE = re.compile(r"[1-9][0-9]{0,8}")
_NAME_OR_PATH = re.compile(r"[\w~./-]+")
# Those that any such value suits.
_COUNTS = ("seed", "train.epochs", "train.max_steps", "train.batch_size")
_TEXTS = ("data.path", "data.dev", "data.test", "model.base", "run.name", "output")


def screen(overrides: Sequence[Override]) -> None:
    """Raises what `compose_config` would without a config folder, or leaves the verdict to it."""
    named = [one.value or "" for one in overrides if one.key == "recipe"]
    doubtful = [one for one in overrides if one.key != "recipe" and not _is_surely_sound(one)]
    if not (named and doubtful and re.fullmatch(r"\w+", named[-1])):
        return
    file = locations.BUNDLED / "recipes" / named[-1] / "recipe.yaml"
    if file.is_file():
        defaults = _defaults(file)
        faults = [_sure_fault(one, defaults) for one in dict.fromkeys(doubtful)]
        if all(faults):
            in_order = sorted(filter(None, faults), key=lambda one: one.code != "unknown-key")
            raise UsageError(*in_order)


def _is_surely_sound(override: Override) -> bool:
    pattern = _POSITIVE if override.key in _COUNTS else _NAME_OR_PATH
    is_known = override.key in (*_COUNTS, *_TEXTS) and not override.prefix
    return is_known and bool(pattern.fullmatch(override.value or ""))


def _sure_fault(override: Override, defaults: Mapping[str, Any]) -> Finding | None:
    key, kind = override.key, schema.type_at(override.key, defaults)
    if override.prefix or not re.fullmatch(r"(?!hydra\.|recipe\.)\w+(\.\w+)?", key):
        return None
    if kind is None:
        return mistakes.unknown_key(override, list(defaults))
    if key in _COUNTS and _WORD.fullmatch(override.value or ""):
        return mistakes.wrong_type(override, kind, {key: defaults[key] and kind(defaults[key])})
    return None


def _defaults(recipe: Path) -> dict[str, Any]:
    loader = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
    root, own = (
        yaml.load(file.read_bytes(), loader)
        for file in (locations.BUNDLED / "conf/config.yaml", recipe)
    )
    train = root["train"] | own["train"]
    train["phases"] = {name: asdict(Phase(**one)) for name, one in train["phases"].items()}
    sections = {
        name: one | own.get(name, {}) if isinstance(one, dict) else one
        for name, one in root.items()
    }
    del sections["defaults"]
    return schema.flatten(sections | {"train": train})
