"""Oarlock from Python. `import oarlock` offers the same names; docs/python.md shows them."""

from oarlock.protocol.errors import OarlockError
from oarlock.protocol.findings import Finding
from oarlock.runs.result import Result

from .model import Model, load
from .training import check, finetune, reproduce, resume

__all__ = [
    "Finding",
    "Model",
    "OarlockError",
    "Result",
    "check",
    "finetune",
    "load",
    "reproduce",
    "resume",
]
