"""A real `mlflow server` on loopback, and a relay before it that can be down or slow."""

import os
import select
import socket
import sys
import threading
import time
from contextlib import contextmanager, suppress
from socketserver import BaseRequestHandler, ThreadingTCPServer

from oarlock.protocol import system
from oarlock.tracking.server import HOST, answers, choose_port
from oarlock.tracking.store import OFFLINE
from tests.support.command import wait_for


@contextmanager
def mlflow_server(folder, port=None):
    """Yields its port. It serves the artifacts too, as one that several machines use must."""
    port, database = port or choose_port(0), folder / "mlflow.db"
    command = [sys.executable, "-m", "mlflow", "server", "--workers", "1", "--host", HOST]
    command += ["--port", str(port), "--backend-store-uri", f"sqlite:///{database}"]
    command += ["--artifacts-destination", str(folder / "artifacts")]
    variables = {**os.environ, **OFFLINE, "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"}
    with (folder / "server.log").open("ab") as log:
        server = system.start_child(command, env=variables, stdout=log, stderr=log, cwd=folder)
    try:
        wait_for(lambda: answers(port) or server.poll() is not None, 180)
        assert server.poll() is None, (folder / "server.log").read_text()
        yield port
    finally:
        system.kill_with_children(server)


class Relay(ThreadingTCPServer):
    daemon_threads = True

    def __init__(self, port):
        super().__init__((HOST, 0), _Connection)
        self.port, self.url = port, f"http://{HOST}:{self.server_address[1]}"
        self.is_down, self.delay, self.requests = False, 0.0, 0
        self.delay_of = {}  # seconds, for each request that holds these bytes
        self.loses_answer_to = []  # for the next requests that hold these bytes, in turn
        threading.Thread(target=self.serve_forever, args=[0.02], daemon=True).start()

    def __exit__(self, *details):
        self.is_down = True
        self.shutdown()
        self.server_close()


class _Connection(BaseRequestHandler):
    def handle(self):
        relay, client, is_lost = self.server, self.request, False
        with suppress(OSError), socket.create_connection((HOST, relay.port)) as server:
            for end in (client, server):
                end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            while True:
                source = select.select([client, server], [], [])[0][0]
                data = source.recv(1 << 16)
                if not data or relay.is_down or (is_lost and source is server):
                    return
                if source is client:
                    relay.requests += 1
                    time.sleep(relay.delay + sum(n for k, n in relay.delay_of.items() if k in data))
                    if relay.loses_answer_to and relay.loses_answer_to[0] in data:
                        is_lost = relay.loses_answer_to.pop(0)
                (server if source is client else client).sendall(data)
