import numpy as np
import pytest

from oarlock.worker.operators import adam
from tests.support.fast_line import Fast
from tests.support.gradients import assert_alike
from tests.tiny.task import LineTask


@pytest.mark.parametrize("clip_norm", [None, 0.05])
def test_the_fast_adam_gives_paddle_s_weights_and_state(tiny, monkeypatch, clip_norm):
    monkeypatch.setattr(adam, "_PIECE", 5)
    adam._passes.cache_clear()
    phases = {"a": {"frozen": ["body"]}, "b": {"rates": {"body": 3.0}}}
    train = {"weight_decay": 0.1, "clip_norm": clip_norm, "phases": phases}
    settings = {"train": train, "run": {"keep_checkpoints": True}, "task": {"noisy": False}}
    ours, theirs = (
        tiny(kind=kind, **settings).run(last="train").checkpoint("last")
        for kind in (Fast, LineTask)
    )
    assert adam._passes.cache_info().currsize
    for group in ("weights", "moments"):
        found, expected = getattr(ours, group), getattr(theirs, group)
        assert expected
        assert found.keys() == expected.keys()
        for name, values in expected.items():
            assert found[name].shape == np.shape(values)
            assert_alike([found[name]], [values])
