"""Ask a served model over HTTP, on loopback."""

import http.client
import json
import signal
from contextlib import closing, contextmanager
from typing import Any, NamedTuple

from prometheus_client.parser import text_string_to_metric_families

from oarlock.tracking import server
from tests.support.command import finish, start, wait_for

JSON = {"Content-Type": "application/json"}


class Answer(NamedTuple):
    status: int
    headers: Any
    content: bytes

    @property
    def json(self):
        return json.loads(self.content)


class Client:
    def __init__(self, port, headers=None):
        self.port, self.url = port, f"http://{server.HOST}:{port}"
        self.headers = headers or {}

    def __call__(self, body):
        """Post JSON to /invocations, for the status and the answer."""
        answer = self.post(body)
        return answer.status, answer.json

    def begin(self, method, path, body=None, headers=None):
        """Send a request, and give the connection without waiting for the answer."""
        connection = http.client.HTTPConnection(server.HOST, self.port, timeout=300)
        body = json.dumps(body).encode() if isinstance(body, dict | list) else body
        connection.request(method, path, body, {**JSON, **self.headers, **(headers or {})})
        return connection

    def post(self, body, headers=None, path="/invocations"):
        return answer_on(self.begin("POST", path, body, headers))

    def get(self, path, headers=None):
        return answer_on(self.begin("GET", path, None, headers))

    def predict(self, *inputs, **params):
        status, answer = self({"inputs": inputs, "params": params})
        assert status == 200, answer
        return answer["predictions"]

    def metric(self, name, **labels):
        families = text_string_to_metric_families(self.get("/metrics").content.decode())
        samples = (one for family in families for one in family.samples)
        found = (one for one in samples if one.name == f"oarlock_{name}")
        return sum(one.value for one in found if labels.items() <= one.labels.items())


def answer_on(connection):
    with closing(connection):
        response = connection.getresponse()
        return Answer(response.status, response.headers, response.read())


@contextmanager
def served(*command, stop=signal.SIGTERM, **variables):
    """Yields a `Client`. Its `process` is the command, and `ended` is later what that printed."""
    client = Client(server.choose_port(0))
    client.process = process = start(*command, "--port", client.port, **variables)
    try:
        wait_for(lambda: server.answers(client.port) or process.poll() is not None, 600)
        assert process.poll() is None, finish(process).err
        yield client
    finally:
        process.send_signal(stop)
        client.ended = finish(process)
    wait_for(lambda: not server.answers(client.port))
