"""Take the launcher's requests from files, on Windows, which has no signals to send them with."""

import faulthandler
import signal
import time
from collections.abc import Callable
from pathlib import Path
from threading import Thread

from oarlock.protocol.layout import STACKS_REQUEST, STOP_REQUEST

_POLL_SECONDS = 0.2
_AT_ONCE = 0.001


def watch(folder: Path) -> None:
    Thread(target=_poll, args=(folder,), name="signal-files", daemon=True).start()


def _poll(folder: Path) -> None:
    """It starts no thread unasked: one that ends while Paddle's libraries load can deadlock."""
    actions: dict[str, Callable[[], None]] = {
        STOP_REQUEST: lambda: signal.raise_signal(signal.SIGINT),
        # Unlike `dump_traceback`, this does not mark this thread as the one to look at.
        STACKS_REQUEST: lambda: faulthandler.dump_traceback_later(_AT_ONCE),
    }
    while actions:
        for name in [one for one in actions if (folder / one).exists()]:
            actions.pop(name)()
        time.sleep(_POLL_SECONDS)
