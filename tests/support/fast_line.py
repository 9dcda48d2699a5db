"""The tiny recipe, with the fast operators."""

from oarlock.worker import operators
from tests.tiny.task import LineTask


class Fast(LineTask):
    def build(self, items):
        start = super().build(items)
        operators.replace_basic_layers(start.model)
        return start
