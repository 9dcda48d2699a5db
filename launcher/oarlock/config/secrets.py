"""Take credentials out of a config, which is stored with the run and sent to MLflow."""

import re
from typing import Any

from oarlock import redaction
from oarlock.protocol.config import Config
from oarlock.protocol.findings import Finding, warning

from . import overrides

_SECRET_NAME = r"(?i:password|secret|api_?key|(?:access|api|auth|hf)_token)"
_SECRET_KEY = re.compile(rf"{_SECRET_NAME}$")
_SECRET_SETTING = re.compile(rf"({_SECRET_NAME}(?:=|: *))(?![\s$])[^\n,}}&]+")


def withhold(config: Config) -> list[Finding]:
    """Changes `config`. A base's address still works for this launch."""
    for base in (*config.recipe.bases.values(), *config.recipe.extras.values()):
        base.urls = [redaction.withheld(url) for url in base.urls]
    keys: list[str] = []
    config.task = _cleaned("task", config.task, keys)
    config.run.name = _cleaned("run.name", config.run.name, keys)
    config.tracking.experiment = _cleaned("tracking.experiment", config.tracking.experiment, keys)
    fix = "A config is stored and shared. Let the recipe read it from an environment variable."
    return [
        warning("credential-withheld", f"{key} held a credential, which was taken out", fix)
        for key in dict.fromkeys(keys)
    ]


def in_text(text: str) -> str:
    """Without credentials: for an override as it was typed, or a recipe.yaml."""
    return _SECRET_SETTING.sub(rf"\1{redaction.MASK}", redaction.without_secrets(text))


def _cleaned(key: str, value: Any, keys: list[str]) -> Any:
    if isinstance(value, dict):
        return {name: _cleaned(f"{key}.{name}", one, keys) for name, one in value.items()}
    if isinstance(value, list):
        return [_cleaned(key, one, keys) for one in value]
    if not (isinstance(value, str) and value) or overrides.exists(value):
        return value
    clean = redaction.MASK if _SECRET_KEY.search(key) else redaction.without_secrets(value)
    if clean != value:
        keys.append(key)
    return clean
