"""The real server in a thread, with a stand-in for the worker. end_to_end/ has real workers."""

import io
import threading
import wave
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from types import SimpleNamespace

import numpy as np
import pytest

from oarlock.protocol.config import Metric, Recipe, Sample
from oarlock.protocol.errors import OarlockError, Refused
from oarlock.protocol.findings import error
from oarlock.serving.remote import File
from oarlock.serving.server.access import Access
from oarlock.serving.server.app import App, ServedModel
from oarlock.serving.server.limits import Limits
from oarlock.serving.server.running import Server
from oarlock.tracking import server
from tests.support.serving import Client

RECIPE = Recipe(
    *("mine", "", "", "", "An example.", Metric("dev/f1", "max"), Sample("", ""), {}, {}),
    paths=["lexicon"],
    predict_options={"voice": "who", "speed": "how fast", "lexicon": "a file"},
)


def tone():
    """One second at 440 Hz."""
    samples = np.sin(2 * np.pi * 440 * np.arange(16_000) / 16_000) * 10_000
    with wave.open(file := io.BytesIO(), "wb") as sound:
        sound.setparams((1, 2, 16_000, 0, "NONE", ""))
        sound.writeframes(samples.astype("<i2").tobytes())
    return file.getvalue()


class StandIn:
    """An input's first word says what happens: hold, crash, raise, bad or say."""

    def __init__(self, world, poll, *, in_background):
        self.world, self.poll, self.alive = world, poll, False
        world.workers["long" if in_background else "short"] = self

    def start(self):
        self.wait_for(self.world.may_load)
        if self.world.cannot_load:
            raise OarlockError(error("damaged-run", "the model has changed", None))
        self.alive = True

    def predict(self, inputs, options):
        self.world.batches.append([one.text[:20] for one in inputs])
        if options.get("voice", "ann") not in ("ann", "nova") or options.get("speed") == "9":
            raise Refused(error("bad-option", "not this option", "Take another."))
        return [self.answer(one, options) for one in inputs]

    def answer(self, one, options):
        word = one.text.partition(" ")[0]
        if word == "hold":
            self.world.holding.set()
            self.wait_for(self.world.release)
        if word in ("crash", "raise"):
            self.alive = word == "raise"
            raise OarlockError(error("bug", f"it had to {word}", None))
        if one.fault or word == "bad":
            return {"input": one.text, "error": one.fault.message if one.fault else "a bad word"}
        self.world.options = options
        more = {"audio": File("audio/wav", tone())} if word == "say" else self.world.more
        return {"input": one.text, "label": (one.content or b"").decode() or word.upper(), **more}

    def wait_for(self, event):
        try:
            while not event.wait(0.005):
                self.poll()
        except BaseException:
            self.close()
            raise

    def close(self):
        self.alive = False

    def is_alive(self):
        return self.alive

    def memory(self):
        return int(self.alive)


@pytest.fixture
def world():
    events = {name: threading.Event() for name in ("holding", "release", "may_load")}
    events["may_load"].set()
    facts = {"workers": {}, "batches": [], "cannot_load": False, "more": {}}
    return SimpleNamespace(**events, **facts)


@pytest.fixture
def serve(world, monkeypatch):
    monkeypatch.setattr("oarlock.serving.server.lane._POLL_SECONDS", 0.02)

    def client_of(access=None, limits=None, **recipe):
        declared, make = replace(RECIPE, **recipe), partial(StandIn, world)
        model = ServedModel("mine", declared, "paddle", "An example.", make)
        world.app = app = App(model, access or Access(), limits or Limits())
        stack.callback(app.close)
        app.start()
        world.batches.clear()
        port, is_up = server.choose_port(0), threading.Event()
        running = Server(app, server.HOST, port, is_up.set)
        (thread := threading.Thread(target=running.run)).start()
        stack.callback(thread.join)
        stack.callback(setattr, running, "should_exit", True)
        stack.callback(app.scheduler.stop)
        assert is_up.wait(60)
        return Client(port)

    with ExitStack() as stack:
        yield client_of
