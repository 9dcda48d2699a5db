import pytest

from oarlock.serving.feeds import Input
from oarlock.serving.server.batching import Job, Pace
from oarlock.serving.server.limits import Limits
from tests.support.command import wait_for
from tests.support.serving import answer_on

LONG = " x" * 20_000


def begin(client, *inputs, **params):
    """Returns once the request is in a queue, so that their order is known."""
    before = client.metric("waiting_requests")
    connection = client.begin("POST", "/invocations", {"inputs": inputs, "params": params})
    wait_for(lambda: client.metric("waiting_requests") > before)
    return connection


def hold(client, world, rest=""):
    connection = begin(client, f"hold{rest}")
    assert world.holding.wait(60)
    return connection


def labels(connection):
    answer = answer_on(connection)
    if answer.status != 200:
        return answer.status
    return [one.get("label") or one["error"] for one in answer.json["predictions"]]


def test_requests_with_the_same_options_share_a_batch(serve, world):
    client = serve()
    waiting = [hold(client, world), begin(client, "a", "bad"), begin(client, "b", speed="2")]
    waiting += [begin(client, "c"), begin(client, "d", speed=2), begin(client, "e", speed="9")]
    world.release.set()
    assert list(map(labels, waiting)) == [["HOLD"], ["A", "a bad word"], ["B"], ["C"], ["D"], 400]
    assert sorted(map(sorted, world.batches)) == [["a", "bad", "c"], ["b", "d"], ["e"], ["hold"]]
    assert client.metric("inputs_total", outcome="error") == 1


@pytest.mark.parametrize(("word", "starts"), [("raise", 1), ("crash", 3)])
def test_an_input_that_breaks_the_batch_fails_only_its_own_request(serve, world, word, starts):
    client = serve()
    waiting = [hold(client, world), *(begin(client, text) for text in ("a", word, "b"))]
    world.release.set()
    assert list(map(labels, waiting)) == [["HOLD"], ["A"], 500, ["B"]]
    assert client.predict("c")[0]["label"] == "C"
    assert client.metric("worker_starts_total") == starts


def test_a_short_request_passes_a_long_input_whose_work_stops_with_its_client(serve, world):
    client = serve()
    assert not world.workers["long"].alive
    gone, later = hold(client, world, LONG), begin(client, f"b{LONG}")
    assert client.predict("a")[0]["label"] == "A"
    assert client.get("/ready").status == 200
    gone.close()
    assert labels(later) == ["B"]
    assert client.metric("worker_starts_total", lane="long") == 2
    assert client.metric("worker_starts_total", lane="short") == 1
    assert client.metric("requests_total", status="499") == 1


def test_the_second_worker_ends_when_it_is_not_used(serve, world, monkeypatch):
    client = serve()
    assert client.predict(f"a{LONG}")[0]["label"] == "A"
    assert world.workers["long"].alive
    monkeypatch.setattr("oarlock.serving.server.lane._IDLE_SECONDS", 0)
    wait_for(lambda: not world.workers["long"].alive)
    assert world.workers["short"].alive


def test_many_inputs_take_turns_with_a_short_request(serve, world):
    client, texts = serve(), ["hold", *map(str, range(300))]
    many = begin(client, *texts)
    assert world.holding.wait(60)
    short = begin(client, "a", speed="2")
    world.release.set()
    assert (labels(short), labels(many)) == (["A"], [one.upper() for one in texts])
    assert world.batches.index(["a"]) == 1
    assert max(map(len, world.batches)) <= 64


def test_withdrawn_requests_are_not_computed_and_cost_no_restart(serve, world, monkeypatch):
    client = serve()
    monkeypatch.setattr(world.app.scheduler._short, "_load_seconds", 600)
    connections = [hold(client, world), begin(client, "never")]
    for connection in connections:
        connection.close()
    wait_for(lambda: client.metric("waiting_requests") == 0)
    world.release.set()
    client.predict("a")
    assert (world.batches, client.metric("worker_starts_total")) == ([["hold"], ["a"]], 1)


def test_a_short_input_that_hangs_is_stopped_with_its_client(serve, world):
    client = serve()
    hold(client, world).close()
    assert client.predict("a")[0]["label"] == "A"


def test_a_full_queue_refuses_at_once_and_long_requests_cannot_fill_it(serve, world):
    client = serve(limits=Limits(queue=4))
    waiting = [hold(client, world, LONG)]
    assert client.post({"inputs": [LONG]}).status == 429
    waiting += [begin(client, text) for text in ("hold", "a", "b")]
    refused = client.post({"inputs": ["c"]})
    assert (refused.status, refused.headers["Retry-After"]) == (429, "1")
    assert client.get("/ready").json == {"ready": False, "reason": "the queue is full"}
    world.release.set()
    assert list(map(labels, waiting)) == [["HOLD"], ["HOLD"], ["A"], ["B"]]
    assert client.get("/ready").status == 200


def test_readiness_follows_the_worker(serve, world, monkeypatch):
    client = serve()
    world.may_load.clear()
    world.workers["short"].close()
    assert (client.get("/ready").status, client.get("/ping").status) == (503, 200)
    assert client.metric("ready") == 0
    waiting = begin(client, "a")
    world.cannot_load = True
    world.may_load.set()
    assert labels(waiting) == 503
    assert "the model has changed" in client.post({"inputs": ["a"]}).json["message"]
    world.cannot_load = False
    wait_for(lambda: client.get("/ready").status == 200)

    monkeypatch.setattr("oarlock.serving.server.lane._STUCK_SECONDS", 0)
    stuck = hold(client, world)
    assert "one batch" in client.get("/ready").json["reason"]
    world.app.scheduler.stop()
    assert labels(stuck) == 503


def test_what_is_long_depends_on_the_model_s_pace():
    def is_long(characters_a_second, *lengths):
        (pace := Pace()).record(characters_a_second, 1)
        return pace.is_long(Job([Input("x" * one) for one in lengths], {}, are_files=False))

    tagger, voice = 15_000, 400
    assert [is_long(pace, 3000) for pace in (tagger, voice)] == [False, True]
    assert [is_long(pace, *[50] * 500) for pace in (tagger, voice)] == [False, True]
    assert (is_long(1, 200), is_long(10**9, 400_000)) == (False, True)
