"""Serve MLflow's web pages on loopback."""

import http.client
import os
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager

from oarlock import locations
from oarlock.protocol import system
from oarlock.protocol.errors import OarlockError, UsageError
from oarlock.protocol.findings import error

from .store import OFFLINE, Store, artifacts_folder

HOST = "127.0.0.1"
USUAL_PORT = 5000

_POLL_SECONDS = 0.2


def choose_port(wanted: int | None) -> int:
    """The port that was asked for, or else the usual one, or else any that is free."""
    for port in (USUAL_PORT, 0) if wanted is None else (wanted,):
        try:
            with socket.create_server((HOST, port)) as probe:
                return int(probe.getsockname()[1])
        except (OSError, OverflowError):
            continue
    raise UsageError(error("port-in-use", f"port {wanted} is not free", "Choose another --port."))


@contextmanager
def serving(store: Store, port: int) -> Iterator["subprocess.Popen[bytes]"]:
    """Yield the server once it answers."""
    store.connect()
    log = locations.home() / "ui.log"
    # By default MLflow starts 16 processes. In a variable, the address is hidden from `ps`.
    settings = {
        "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false",
        "MLFLOW_BACKEND_STORE_URI": store.uri,
    }
    command = [sys.executable, "-m", "mlflow", "server", "--workers", "1", "--no-serve-artifacts"]
    command += ["--host", HOST, "--port", str(port)]
    command += ["--default-artifact-root", artifacts_folder().as_uri()]
    with log.open("wb") as stream:
        server = subprocess.Popen(
            command,
            env={**os.environ, **OFFLINE, **settings},
            stdin=subprocess.DEVNULL,
            stdout=stream,
            stderr=stream,
            **system.child_options(),
        )
    try:
        while not answers(port):
            if server.poll() is not None:
                fix = "The log says why."
                raise OarlockError(error("ui-failed", "MLflow's server did not start", fix, log))
            time.sleep(_POLL_SECONDS)
        yield server
    finally:
        system.kill_with_children(server)


def answers(port: int) -> bool:
    try:
        with closing(http.client.HTTPConnection(HOST, port, timeout=1)) as connection:
            connection.request("GET", "/health")
            return connection.getresponse().status == http.client.OK
    except (OSError, http.client.HTTPException):
        return False
