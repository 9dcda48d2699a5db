"""Ask a served model over HTTP, on loopback."""

import http.client
import json
import signal
from contextlib import closing, contextmanager

from oarlock.tracking import server
from tests.support.command import finish, start, wait_for


@contextmanager
def served(*command, **variables):
    """Yields a function that posts a body, and gives the status and the answer."""
    port = server.choose_port(0)
    process = start(*command, "--port", port, **variables)

    def post(body):
        with closing(http.client.HTTPConnection(server.HOST, port, timeout=300)) as connection:
            headers = {"Content-Type": "application/json"}
            connection.request("POST", "/invocations", json.dumps(body), headers)
            response = connection.getresponse()
            return response.status, json.loads(response.read())

    post.port = port
    try:
        wait_for(lambda: server.answers(port) or process.poll() is not None, 600)
        assert process.poll() is None, finish(process).err
        yield post
    finally:
        process.send_signal(signal.SIGTERM)
        finish(process)
    wait_for(lambda: not server.answers(port))
