"""A process that holds the model, as a lane uses it."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Protocol

import psutil

from oarlock.common.observer import ignore
from oarlock.protocol.findings import Finding

from .. import remote
from ..feeds import Input
from ..loading import LoadedRun
from ..predictor import Prediction, Predictor
from ..session import Session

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


class ModelWorker(Predictor):
    def __init__(self, loaded: LoadedRun, poll: Poll, *, in_background: bool) -> None:
        super().__init__(loaded, ignore, Session(loaded, poll=self._watch, retries=False))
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
        process = self._process
        with suppress(psutil.Error):
            return bool(process and self._session.pid) and process.status() not in _GONE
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
