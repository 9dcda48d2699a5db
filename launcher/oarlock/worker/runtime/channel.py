"""The worker's line to the launcher: events go out, and replies come in on standard input."""

import json
import signal
import sys
import threading
import time
from pathlib import Path
from typing import Any, BinaryIO

from oarlock.protocol import events
from oarlock.protocol.events import Event


class LauncherChannel:
    def __init__(self, stream: BinaryIO, log: Path | None) -> None:
        self._stream, self._log = stream, log
        self._unread: list[dict[str, Any]] = []
        self._lock = threading.Lock()  # a checkpoint is announced by the thread that wrote it
        self.last_sent = 0.0  # a reading of time.monotonic

    def emit(self, event: Event) -> None:
        """Send an event to the launcher, and append it to the run's log if there is one."""
        event = events.stamped(event)
        self.send(event)
        if self._log:
            with self._lock:
                events.append(self._log, event)

    def send(self, event: Event) -> None:
        """Send an event to the launcher only."""
        self.last_sent = time.monotonic()
        with self._lock:
            self._stream.write(events.encode(events.stamped(event)))
            self._stream.flush()

    def receive(self, *keys: str) -> dict[str, Any]:
        """Wait for the launcher's next message that has one of these keys."""
        while True:
            for message in self._unread:
                if not message.keys().isdisjoint(keys):
                    self._unread.remove(message)
                    return message
            if not (line := sys.stdin.readline()):
                raise KeyboardInterrupt  # the launcher has gone
            message = json.loads(line)
            if "stop" in message:
                signal.raise_signal(signal.SIGINT)
            else:
                self._unread.append(message)
