"""What MLflow imports to load an Oarlock model. Each logged model holds a copy of this file."""

import atexit
import shutil
import sys
import tempfile
import zipfile
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path


def _load_pyfunc(data: str) -> object:
    """An installed Oarlock opens any earlier model. Where there is none, the model's own does."""
    if find_spec("oarlock") is None:
        folder = tempfile.mkdtemp(prefix="oarlock-")
        atexit.register(shutil.rmtree, folder, ignore_errors=True)
        with zipfile.ZipFile(Path(data, "oarlock.zip")) as archive:
            archive.extractall(folder)
        sys.path.append(folder)
    if find_spec("oarlock.serving") is None:
        raise ImportError("The installed Oarlock is older than this model. Upgrade it.")
    return import_module("oarlock.serving.proxy").Proxy(Path(data))
