"""Turn what the Makefile hands over into the words of a command."""

import os
import re

from oarlock.common.spelling import nearest
from oarlock.config import schema
from oarlock.config.overrides import split_words
from oarlock.config.suggestions import likeliest_key
from oarlock.protocol.errors import UsageError
from oarlock.protocol.findings import Finding, error, warning

_OWN = ("RECIPE", "DATA", "BASE", "CONFIG", "ARGS")
# make puts its variables into the environment, where these have a meaning.
_ENVIRONMENT = re.compile(
    r"(OARLOCK|MLFLOW|UV|PIP|HF|AWS|CUDA|NCCL|FLAGS|OMP|MKL|RAY|SLURM|SSL|XDG|LD|LC)_.*"
    r"|.*_(PROXY|CA_BUNDLE)|PYTHON.*|PATH|HOME|LANG|TMPDIR|NO_COLOR|SHELL|CC|CXX",
    re.IGNORECASE,
)


def expand(words: list[str]) -> tuple[list[str], list[Finding]]:
    """`--args=` holds ARGS, and each `--make=` a variable that the Makefile does not read."""
    expanded, findings = [], []
    for word in words:
        flag, _, value = word.partition("=")
        if flag == "--args":
            expanded += split_words(value)
        elif flag != "--make":
            expanded.append(word)
        elif _is_override(name := value.partition("=")[0]):
            expanded.append(value)
        elif not _ENVIRONMENT.fullmatch(name):
            findings.append(_unknown(name))
    if errors := [one for one in findings if one.severity == "error"]:
        raise UsageError(*errors)
    return expanded, findings


def _is_override(name: str) -> bool:
    is_key = name == "recipe" or schema.type_at(name, {}) is not None
    return is_key or name.startswith(("+", "~")) or "." in name or "/" in name


def _unknown(name: str) -> Finding:
    message = f"make has no variable {name}"
    if own := nearest(name, _OWN, cutoff=0.8):
        fix = f"Did you mean {own}?"
    elif key := likeliest_key(name, schema.fixed_keys()):
        fix = f'Write ARGS="{key}=VALUE".'
    else:
        fix = f'It has {", ".join(_OWN)}. Settings go in ARGS, as in ARGS="train.epochs=3".'
        return warning("unknown-variable", f"{message}; it only goes into the environment", fix)
    if os.environ.get("MAKELEVEL", "1") != "1":  # it may belong to a Makefile that calls ours
        return warning("unknown-variable", f"{message}, so it changes no setting", fix)
    return error("unknown-variable", message, fix)
