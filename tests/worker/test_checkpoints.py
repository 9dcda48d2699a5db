import errno
import threading

import numpy as np
import pytest
from safetensors.numpy import load_file

from oarlock.protocol.errors import Refused
from oarlock.worker.runtime import interruption
from oarlock.worker.training import checkpoints
from oarlock.worker.weights.streaming import TensorFile, write_and_release
from oarlock.worker.weights.tensors import weights_of
from tests.support import faults
from tests.tiny.task import LineTask

SETTINGS = {"max_steps": 12, "checkpoint_every": 3, "eval_every": 99, "phases": {"all": {}}}


def before_write(monkeypatch, step, action):
    """Call `action` on the writer's thread, before that step's checkpoint is written."""

    def write(file, tensors, metadata):
        if f'"step": {step},' in metadata["oarlock"]:
            action()
        write_and_release(file, tensors, metadata)

    monkeypatch.setattr(checkpoints, "write_and_release", write)


def saved_steps(run):
    return [one["step"] for one in run.events("checkpoint")]


def test_steps_go_on_during_a_write_which_holds_the_state_of_its_own_step(tiny, monkeypatch):
    may_write, seen = threading.Event(), {}

    def two_steps_later(task, model):
        seen["announced"] = saved_steps(run)
        may_write.set()
        interruption.requested.set()

    def remember(task, model):
        seen["weights"] = weights_of(model)

    before_write(monkeypatch, 3, lambda: may_write.wait(10))
    kind = faults.at_step(LineTask, 4, remember)

    class Later(kind):
        def loss(self, model, items):
            if self.context.step == 5:
                two_steps_later(self, model)
            return super().loss(model, items)

    run = tiny(kind=Later, train=SETTINGS)
    try:
        with pytest.raises(KeyboardInterrupt):
            run.run()
    finally:
        interruption.requested.clear()
    assert (seen["announced"], saved_steps(run)) == ([0], [0, 3, 6])
    good, last = run.checkpoint("good"), run.checkpoint("last")
    assert (good.progress.step, last.progress.step) == (3, 6)
    assert all((good.weights[name] == seen["weights"][name]).all() for name in good.weights)


def test_a_write_that_fails_ends_the_run_and_nothing_follows_it(tiny, tmp_path, monkeypatch):
    def fail():
        raise OSError(errno.ENOSPC, "No space left on device")

    run = tiny(tmp_path / "run", train=SETTINGS)
    with monkeypatch.context() as patch:
        before_write(patch, 6, fail)
        with pytest.raises(OSError, match="No space"):
            run.run()
    assert (saved_steps(run), run.checkpoint("last").progress.step) == ([0, 3], 3)
    resumed = tiny(tmp_path / "run", train=SETTINGS).run()
    assert resumed.weights_sha256 == tiny(train=SETTINGS).run().weights_sha256


def test_damaged_weights_are_noticed_when_the_moments_are_left_out(tiny):
    run = tiny(train=SETTINGS).run(last="train")
    store = checkpoints.Checkpoints(run.context.run.checkpoints)
    best = store.load("best", moments=False)
    assert best.moments == {} != store.load("best").moments
    values = best.weights["head.weight"]
    content = store.file("best").read_bytes()
    store.file("best").write_bytes(content.replace(values.tobytes(), (values + 1).tobytes()))
    with pytest.raises(Refused, match="damaged"):
        store.load("best", moments=False)


def test_the_library_reads_what_is_streamed(tmp_path):
    tensors = {
        "odd": np.arange(3, dtype="uint8"),
        "scalar": np.array(2.5, "float32"),
        "empty": np.zeros((0, 2), "float64"),
        "flags": np.array([True, False]),
        "名": np.arange(6).reshape(2, 3),
    }
    write_and_release(tmp_path / "a", given := dict(tensors), {"key": "value"})
    stored = TensorFile(tmp_path / "a")
    assert (given, stored.metadata) == ({}, {"key": "value"})
    for found in (load_file(tmp_path / "a"), {name: stored.read(name) for name in stored.names}):
        for name, values in tensors.items():
            np.testing.assert_array_equal(found[name], values, strict=True)
