"""Run the few modules of PaddleSpeech and g2p_en that read text, without their packages.

Importing PaddleSpeech's front end would load Paddle, and G2PW and a rhythm model, which download
weights. Importing g2p_en would make NLTK download two data sets. The modules that are used need
none of that. An export has unchanged copies of them in `COPIES`, so it installs neither package.
"""

import builtins
import warnings
from functools import cache
from importlib import metadata
from importlib.machinery import SourceFileLoader
from importlib.util import resolve_name
from pathlib import Path
from types import ModuleType
from typing import Any
from unittest import mock

COPIES = Path(__file__).parent / "copies"

GUESSER, FRONTEND = "g2p_en.g2p", "paddlespeech.t2s.frontend"
_NORMALISER = (
    "char_convert", "chronology", "constants", "num", "phonecode", "quantifier", "text_normlization"
)  # fmt: skip
_MODULES = (
    GUESSER,
    *(f"{FRONTEND}.{one}" for one in ("generate_lexicon", "tone_sandhi", "zh_frontend")),
    *(f"{FRONTEND}.zh_normalization.{one}" for one in _NORMALISER),
)
FILES = (
    *(name.replace(".", "/") + ".py" for name in _MODULES),
    "g2p_en/checkpoint20.npz",
    "g2p_en/homographs.en",
)
_UNUSED = ("g2pM", "g2p_en", "nltk", "paddle", "paddlespeech", "yaml")


def path(file: str) -> Path:
    """Where one of `FILES` is: in the export, or else in the installed package."""
    if COPIES.is_dir():
        return COPIES / file
    return Path(str(metadata.distribution(file.partition("/")[0]).locate_file(file)))


@cache
def module(name: str) -> Any:
    """It stays out of `sys.modules`, so the rest of the process still gets the real packages."""
    file, loaded = str(path(name.replace(".", "/") + ".py")), ModuleType(name)
    loaded.__file__, loaded.__package__ = file, name.rpartition(".")[0]
    vars(loaded)["__builtins__"] = vars(builtins) | {"__import__": _import}
    with warnings.catch_warnings():  # their patterns have escapes that Python warns of
        warnings.simplefilter("ignore")
        SourceFileLoader(name, file).exec_module(loaded)
    return loaded


def _import(name: str, scope: Any, local: Any = None, names: Any = (), level: int = 0) -> Any:
    name = resolve_name("." * level + name, scope["__package__"])
    if name in _MODULES:
        return module(name)
    if name.partition(".")[0] in _UNUSED:
        return mock.Mock()
    return __import__(name, scope, local, names)
