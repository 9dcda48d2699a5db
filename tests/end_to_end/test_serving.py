"""`oarlock serve` with real workers. test_manual.py serves each shipped recipe."""

import signal
from pathlib import Path

import psutil
import pytest

from tests.support.command import OARLOCK, invoke, wait_for
from tests.support.serving import answer_on, served

PREDICT = """        for text in inputs:
            yield {"input": text, "label": text.upper()}
"""
AWKWARD = """        import os

        for text in inputs:
            if text.startswith("endless"):
                (self.context.working_dir / "draft").write_text(str(os.getpid()))
                (self.context.working_dir / "draft").rename(self.context.working_dir / "busy")
                while True:
                    time.sleep(1)
            if text == "crash":
                os.abort()
            token = os.environ.get("OARLOCK_TOKEN")
            yield {"input": text, "share": 1 / len(text), "worker": os.getpid(), "token": token}
"""


def begin_endless_work(client):
    """The connection, and the worker that is inside that input."""
    connection = client.begin("POST", "/invocations", {"inputs": ["endless" + " x" * 200_000]})
    wait_for(Path("busy").exists, 300)
    worker = psutil.Process(int(Path("busy").read_text()))
    Path("busy").unlink()
    return connection, worker


@pytest.mark.long
def test_a_server_outlives_its_workers_and_callers_and_ends_cleanly(recipe, tmp_path):
    recipe(PREDICT, AWKWARD)
    invoke("finetune", "recipe=mine", "tracking.log_model=false")
    (scratch := tmp_path / "scratch").mkdir()
    variables = {"OARLOCK_TOKEN": "s3cret", "TMPDIR": scratch}
    with served(OARLOCK, "serve", "last", stop=signal.SIGINT, **variables) as client:
        assert client({"inputs": ["a"]})[0] == 401
        client.headers["Authorization"] = "Bearer s3cret"
        (first,) = client.predict("a")
        assert first["token"] is None
        status, answer = client({"inputs": [""]})
        assert (status, "ZeroDivisionError" in answer["message"]) == (500, True)

        connection, second = begin_endless_work(client)
        assert client.predict("a") == [first]
        assert second.nice() > psutil.Process(first["worker"]).nice()
        connection.close()
        wait_for(lambda: not second.is_running())

        psutil.Process(first["worker"]).kill()
        wait_for(lambda: client.metric("worker_starts_total", lane="short") == 2)
        wait_for(lambda: client.get("/ready").status == 200, 300)
        assert "SIGABRT" in client({"inputs": ["crash"]})[1]["message"]
        assert client.predict("a")[0]["worker"] != first["worker"]

        connection, _ = begin_endless_work(client)
        workers = psutil.Process(client.process.pid).children(recursive=True)
    assert answer_on(connection).status == 503
    assert (len(workers), [one for one in workers if one.is_running()]) == (2, [])
    assert (client.ended.status, list(scratch.iterdir())) == (0, [])
    assert "asyncio" not in client.ended.err
