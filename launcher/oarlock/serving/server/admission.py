"""Give a request a place in the queue, and read its body within the limits."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from fastapi import Request

from .errors import CLIENT_GONE, HttpError
from .limits import Limits, queue_full

_BODIES_HELD = 8  # of the largest size
_BODY_PAUSE_SECONDS = 30


class Admission:
    """Counts the requests that are being read or answered. Only the event loop uses it."""

    def __init__(self, limits: Limits) -> None:
        self._limits = limits
        self.requests = self._bytes = 0

    @property
    def is_full(self) -> bool:
        return self.requests >= self._limits.queue

    @asynccontextmanager
    async def body_of(self, request: Request) -> AsyncIterator[bytes]:
        """The request keeps its place for as long as the block lasts."""
        declared = int(request.headers.get("Content-Length", 0))
        self._check_size(declared, declared)
        if self.is_full:
            raise queue_full(f"{self._limits.queue} requests are waiting")
        self.requests += 1
        chunks, size, has_more = [], 0, True
        try:
            while has_more:
                chunk, has_more = await _next_chunk(request)
                self._check_size(size + len(chunk), len(chunk))
                chunks.append(chunk)
                size, self._bytes = size + len(chunk), self._bytes + len(chunk)
            chunks = [b"".join(chunks)]
            yield chunks[0]
        finally:
            self.requests, self._bytes = self.requests - 1, self._bytes - size

    def _check_size(self, whole: int, added: int) -> None:
        self._limits.check_body(whole)
        if self._bytes + added > _BODIES_HELD * self._limits.body_bytes:
            raise queue_full("the waiting requests are too large together")


async def _next_chunk(request: Request) -> tuple[bytes, bool]:
    try:
        message = await asyncio.wait_for(request.receive(), _BODY_PAUSE_SECONDS)
    except asyncio.TimeoutError:
        raise HttpError(408, f"No more of the body came for {_BODY_PAUSE_SECONDS} s.") from None
    if message["type"] == "http.disconnect":
        raise HttpError(CLIENT_GONE, "The client has gone.")
    return message.get("body", b""), message.get("more_body", False)
