"""The connection between two nodes' launchers: lines of JSON, once both have shown the key."""

import hmac
import json
import os
import secrets
import socket
import socketserver
from collections.abc import Callable, Iterator
from contextlib import suppress
from threading import Event, Lock, Thread
from typing import Any, cast

from oarlock.protocol import events
from oarlock.protocol.errors import UsageError
from oarlock.protocol.findings import error

from .addresses import Address
from .messages import Message

KEY_VARIABLE = "OARLOCK_JOIN_KEY"
VERSION = 1

_SHORTEST_KEY = 16
# Silence must show before gloo gives up on the ranks, or one lost node would cost two restarts.
_BEAT_SECONDS, _SILENT_SECONDS = 5.0, 30.0
_GREETING_BYTES, _MESSAGE_BYTES = 1 << 10, 1 << 28
_POLL_SECONDS = 0.05


class UnknownPeer(Exception):
    """The other side is not a node of this run. The text says why."""


def key() -> bytes:
    text = os.environ.get(KEY_VARIABLE, "")
    if len(text) < _SHORTEST_KEY:
        state = f"has fewer than {_SHORTEST_KEY} characters" if text else "is not set"
        message = f"{KEY_VARIABLE} {state}\nNodes know each other by it."
        fix = "Set it to the same secret on every node. `openssl rand -hex 16` makes one."
        raise UsageError(error("no-join-key", message, fix))
    return os.fsencode(text)


class Link:
    def __init__(self, connection: socket.socket) -> None:
        connection.settimeout(_SILENT_SECONDS)
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.own_host: str = connection.getsockname()[0]
        self.peer_host: str = connection.getpeername()[0]
        self._socket, self._stream = connection, connection.makefile("rb")
        self._sending, self._closed = Lock(), Event()

    def greet(self, secret: bytes, *, is_first_node: bool) -> None:
        """Each side signs the other's challenge, so the key itself is never sent."""

        def signed(by_first_node: bool, challenge: str) -> str:
            return hmac.new(
                secret, ascii((by_first_node, challenge)).encode(), "sha256"
            ).hexdigest()

        challenge = secrets.token_hex(16)
        self.send({"type": "hello", "link": VERSION, "challenge": challenge})
        hello = self._receive(_GREETING_BYTES)
        if not hello or hello["type"] != "hello":
            raise UnknownPeer("it does not answer as Oarlock does")
        if hello.get("link") != VERSION:
            raise UnknownPeer("it has another version of Oarlock")
        self.send({"type": "proof", "value": signed(is_first_node, str(hello.get("challenge")))})
        answer = self._receive(_GREETING_BYTES)
        proof = ascii(answer and answer.get("value"))
        if not hmac.compare_digest(proof, ascii(signed(not is_first_node, challenge))):
            raise UnknownPeer(f"it has another {KEY_VARIABLE}")
        Thread(target=self._beat, daemon=True).start()

    def send(self, message: Message) -> None:
        """A link that has broken shows in `messages`."""
        with self._sending:
            try:
                self._socket.sendall(events.encode(message))
            except OSError:
                self.hang_up()

    def messages(self) -> Iterator[Message]:
        """Until the other side hangs up, or falls silent."""
        while message := self._receive(_MESSAGE_BYTES):
            if message["type"] != "beat":
                yield message

    def hang_up(self) -> None:
        self._closed.set()
        with suppress(OSError):
            self._socket.shutdown(socket.SHUT_RDWR)

    def close(self) -> None:
        self.hang_up()
        self._stream.close()
        self._socket.close()

    def _receive(self, most_bytes: int) -> Message | None:
        try:
            message = json.loads(self._stream.readline(most_bytes))
        except (OSError, ValueError, RecursionError):
            return None
        return cast(Message, message) if isinstance(message, dict) and "type" in message else None

    def _beat(self) -> None:
        while not self._closed.wait(_BEAT_SECONDS):
            self.send({"type": "beat"})


class Listener(socketserver.ThreadingTCPServer):
    allow_reuse_address = daemon_threads = True
    request_queue_size = socket.SOMAXCONN

    def __init__(self, address: Address, serve: Callable[[socket.socket], None]) -> None:
        super().__init__(address, socketserver.BaseRequestHandler)
        self._serve = serve
        self.port: int = self.socket.getsockname()[1]
        Thread(target=self.serve_forever, args=[_POLL_SECONDS], daemon=True).start()

    def finish_request(self, request: Any, client_address: Any) -> None:
        self._serve(request)

    def close(self) -> None:
        self.shutdown()
        self.server_close()
