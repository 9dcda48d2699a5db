"""Run the application under uvicorn until a signal stops it."""

import asyncio
import gc
import signal
import socket
from collections.abc import Callable

import uvicorn

from oarlock.protocol import system
from oarlock.protocol.errors import OarlockError
from oarlock.protocol.findings import error

from .app import App

_GRACE_SECONDS = 3  # for the requests that are being answered
_KEEP_ALIVE_SECONDS = 75  # longer than a proxy's, which else may reuse a connection as it closes
_OBJECTS_BETWEEN_COLLECTIONS = 2000


class Server(uvicorn.Server):
    def __init__(self, app: App, host: str, port: int, announce: Callable[[], None]) -> None:
        config = uvicorn.Config(
            app,
            host,
            port,
            interface="asgi3",
            lifespan="off",
            ws="none",
            log_config=None,
            access_log=False,
            proxy_headers=False,
            timeout_keep_alive=_KEEP_ALIVE_SECONDS,
            timeout_graceful_shutdown=_GRACE_SECONDS + 2,
        )
        super().__init__(config)
        self._app, self._announce = app, announce

    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        try:
            await super().startup(sockets)
        except SystemExit:
            message = f"port {self.config.port} was taken while the model was loading"
            raise OarlockError(error("serve-failed", message, "Choose another --port.")) from None
        self._announce()

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        asyncio.get_running_loop().call_later(_GRACE_SECONDS, self._app.scheduler.stop)
        await super().shutdown(sockets)


def serve(app: App, host: str, port: int, announce: Callable[[], None]) -> None:
    """The port opens only once the model is loaded, since clients take that as the sign."""
    try:
        app.start()
        server = Server(app, host, port, announce)
        for number in system.stop_signals():
            signal.signal(number, server.handle_exit)
        # Other commands collect garbage rarely. Here that would keep refused bodies in memory.
        gc.freeze()
        gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
        server.run()
    finally:
        app.close()
