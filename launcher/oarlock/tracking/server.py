"""Start one of MLflow's servers on loopback."""

import http.client
import os
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from oarlock.common import locations
from oarlock.protocol import system
from oarlock.protocol.errors import OarlockError, UsageError
from oarlock.protocol.findings import Finding, error

from .store import OFFLINE, Store, artifacts_folder

HOST = "127.0.0.1"
USUAL_PORT = 5000

_POLL_SECONDS = 0.2


def choose_port(wanted: int | None, usual: int = USUAL_PORT, host: str = HOST) -> int:
    """The port that was asked for, or else the usual one, or else any that is free."""
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    for port in (usual, 0) if wanted is None else (wanted,):
        try:
            with socket.create_server((host, port), family=family) as probe:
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
    words = ["server", "--workers", "1", "--no-serve-artifacts"]
    words += ["--default-artifact-root", artifacts_folder().as_uri()]
    failure = error("ui-failed", "MLflow's server did not start", "The log says why.", log)
    with running(words, port, settings, failure) as server:
        yield server


@contextmanager
def running(
    words: list[str], port: int, settings: dict[str, str], failure: Finding
) -> Iterator["subprocess.Popen[bytes]"]:
    """Yield MLflow's command once it answers. Its output goes to the file that `failure` names."""
    command = [sys.executable, "-m", "mlflow", *words, "--host", HOST, "--port", str(port)]
    log = Path(failure.file or os.devnull)
    log.parent.mkdir(parents=True, exist_ok=True)
    with log.open("wb") as stream:
        server = system.start_child(
            command,
            env={**os.environ, **OFFLINE, **settings},
            stdin=subprocess.DEVNULL,
            stdout=stream,
            stderr=stream,
        )
    try:
        while not answers(port):
            if server.poll() is not None:
                raise OarlockError(failure)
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
