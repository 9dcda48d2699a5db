"""The pyfunc model: it builds the logged lock, and keeps one worker alive in it."""

import logging
import math
import os
import shutil
import weakref
import zipfile
from collections.abc import Mapping
from pathlib import Path
from tempfile import mkdtemp
from typing import Any

from mlflow.exceptions import MlflowException

from oarlock.protocol.errors import OarlockError
from oarlock.protocol.events import Event
from oarlock.runs.folder import Run
from oarlock.tracking import pyfunc

from . import loading, remote
from .feeds import Input
from .predictor import Prediction, Predictor

_LOG = logging.getLogger("oarlock")
# The word is gone before the model gets the table, so all that is left is to name the cause.
_MISSING = (
    "the input is empty, or not a text. In a CSV, MLflow and pandas also read words such as NA and "
    "null as empty. Send them as JSON, or use `oarlock serve`."
)


class Proxy:
    def __init__(self, data: Path) -> None:
        run = Run(Path(mkdtemp(prefix="oarlock-model-")))
        weakref.finalize(self, shutil.rmtree, run.root, ignore_errors=True)
        with zipfile.ZipFile(data / pyfunc.RECORDS) as archive:
            archive.extractall(run.root)
        try:
            run.model.symlink_to((data / pyfunc.WEIGHTS).absolute(), target_is_directory=True)
        except OSError:  # Windows lets few users make links
            shutil.copytree(data / pyfunc.WEIGHTS, run.model)
        if digest := pyfunc.weights_sha256(data.parent):
            run.log_event({"type": "weights", "sha256": digest, "step": 0})
        try:
            self._predictor = Predictor(loading.without_asking(run, _log), _log)
            weakref.finalize(self, self._predictor.close)
            self._predictor.start()
        except OarlockError as problem:
            raise _for_mlflow(problem, is_the_caller_s=False) from None

    def predict(self, data: Any, params: Mapping[str, str] | None = None) -> list[Prediction]:
        """`data` is a table with one column. A file that the model makes comes as a data URI."""
        recipe, given = self._predictor.recipe, (params or {}).items()
        try:
            options = {name: remote.option_of(name, one, recipe) for name, one in given if one}
            inputs = map(self._input, data.iloc[:, 0].tolist())
            answers = remote.predict(self._predictor, inputs, options)
        except OarlockError as problem:
            raise _for_mlflow(problem, is_the_caller_s=remote.is_caller_s_fault(problem)) from None
        return list(map(remote.with_data_uris, answers))

    def _input(self, value: object) -> Input:
        if isinstance(value, float) and math.isnan(value):
            return remote.bad_input("", _MISSING)
        opens_paths = not os.environ.get(remote.NO_PATHS)
        return remote.input_of(value, self._predictor.recipe, opens_paths=opens_paths)


def _for_mlflow(problem: OarlockError, *, is_the_caller_s: bool) -> MlflowException:
    """Its server answers 400 to a wrong parameter, and 500 to the rest."""
    if is_the_caller_s:
        refusal: MlflowException = MlflowException.invalid_parameter_value(
            remote.message_of(problem)
        )
        return refusal
    return MlflowException(remote.message_of(problem))


def _log(event: Event) -> None:
    if event["type"] == "finding":
        finding = event["finding"]
        level = logging.INFO if finding["severity"] == "note" else logging.WARNING
        _LOG.log(level, "[%s] %s", finding["code"], finding["message"])
    elif event["type"] == "progress" and not event.get("total"):  # only while it builds
        _LOG.warning("%s", event["detail"])
