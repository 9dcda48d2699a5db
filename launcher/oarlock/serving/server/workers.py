"""The model that is served, and the process that holds it."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Protocol

import psutil

from oarlock.common.observer import ignore
from oarlock.protocol.config import Recipe
from oarlock.protocol.findings import Finding
from oarlock.runs import example

from .. import remote
from ..feeds import Input
from ..loading import LoadedRun
from ..predictor import Prediction, Predictor
from ..session import Session, Setup
from .exports import ServedExport

Poll = Callable[[], None]

_GONE = (psutil.STATUS_ZOMBIE, psutil.STATUS_DEAD)
_LOW_PRIORITY = getattr(psutil, "BELOW_NORMAL_PRIORITY_CLASS", 5)  # on Windows, else a nice value


class Worker(Protocol):
    """Its calls raise `OarlockError`. It calls its `Poll` as it works, and ends if that raises."""

    def start(self) -> None: ...
    def predict(self, inputs: Sequence[Input], options: remote.Options) -> list[Prediction]: ...
    def close(self) -> None: ...
    def is_alive(self) -> bool: ...
    def memory(self) -> int: ...


class MakeWorker(Protocol):
    def __call__(self, poll: Poll, *, in_background: bool) -> Worker: ...


@dataclass(frozen=True)
class ServedModel:
    name: str
    recipe: Recipe
    runtime: str  # paddle, onnx or int8
    example: str  # a text, or a data URI
    make_worker: MakeWorker

    @classmethod
    def of(cls, loaded: LoadedRun, export: ServedExport | None) -> "ServedModel":
        run, runtime = loaded.run, ("int8" if export.int8 else "onnx") if export else "paddle"
        make = partial(ModelWorker, loaded, export.setup if export else None)
        name = run.read_manifest()["name"]
        return cls(name, loaded.config.recipe, runtime, example.as_request(run), make)


class ModelWorker(Predictor):
    def __init__(
        self, loaded: LoadedRun, setup: Setup | None, poll: Poll, *, in_background: bool
    ) -> None:
        """Without a `setup`, it is the run's own worker."""
        session = Session(loaded, setup=setup, poll=self._watch, retries=False)
        super().__init__(loaded, ignore, session)
        self._poll, self._in_background = poll, in_background
        self._process: psutil.Process | None = None

    def remark(self, finding: Finding) -> None:
        """Notes quote the callers' texts, and would pile up without end."""

    def predict(self, inputs: Sequence[Input], options: remote.Options) -> list[Prediction]:
        return remote.predict(self, inputs, options)

    def close(self) -> None:
        self._process = None
        super().close()

    def is_alive(self) -> bool:
        if not self._session.keeps_alive:  # the oldest runs start a process for each batch
            return True
        with suppress(psutil.Error):
            if (process := self._process) and self._session.pid:
                return process.status() not in _GONE
        return False

    def memory(self) -> int:
        with suppress(psutil.Error):
            if process := self._process:
                return sum(one.memory_info().rss for one in (process, *process.children(True)))
        return 0

    def _watch(self) -> None:
        pid = self._session.pid
        if pid and (self._process is None or self._process.pid != pid):
            with suppress(psutil.Error):
                self._process = psutil.Process(pid)
                if self._in_background:  # now, so that the threads that it starts inherit it
                    self._process.nice(_LOW_PRIORITY)
        self._poll()
