"""Take the launcher's requests from files, on Windows, which has no signals to send them with."""

import faulthandler
import signal
import time
from pathlib import Path
from threading import Thread

from oarlock.protocol.layout import STACKS_REQUEST, STOP_REQUEST

_POLL_SECONDS = 0.2
_STUCK_SECONDS = 60.0
_AT_ONCE = 0.001


def watch(folder: Path, hang_seconds: float | None) -> None:
    stuck_seconds = min(_STUCK_SECONDS, hang_seconds / 2) if hang_seconds else _STUCK_SECONDS
    Thread(target=_poll, args=(folder, stuck_seconds), name="signal-files", daemon=True).start()


def _poll(folder: Path, stuck_seconds: float) -> None:
    is_stopping = has_dumped = False
    while True:
        if not is_stopping and (folder / STOP_REQUEST).exists():
            is_stopping = True
            signal.raise_signal(signal.SIGINT)
        must_dump = not has_dumped and (folder / STACKS_REQUEST).exists()
        has_dumped |= must_dump
        # C code that hangs with the GIL stops this thread too. The timer then runs out by itself.
        faulthandler.dump_traceback_later(_AT_ONCE if must_dump else stuck_seconds)
        time.sleep(_POLL_SECONDS)
