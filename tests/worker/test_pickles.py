import pickle

import numpy as np
import paddle
import pytest

from oarlock.worker import Refused, read_parameters, read_pickle


@pytest.mark.parametrize("protocol", [2, 3, 4])
def test_what_paddle_saves_is_read(tmp_path, protocol):
    layer = paddle.nn.Linear(2, 3)
    paddle.save({"main_params": layer.state_dict()}, str(tmp_path / "a.pdz"), protocol=protocol)
    _, values = read_pickle(tmp_path / "a.pdz")["main_params"]["weight"]
    assert (values == layer.weight.numpy()).all()


def test_a_pickle_that_calls_something_is_refused_without_calling_it(tmp_path):
    class Writer:
        def __reduce__(self):
            return open, (str(tmp_path / "written"), "w")

    (tmp_path / "a.pdz").write_bytes(pickle.dumps({"w": Writer()}))
    with pytest.raises(Refused, match=r"would run _?io\.open"):
        read_pickle(tmp_path / "a.pdz")
    assert not (tmp_path / "written").exists()


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (pickle.dumps(np.ones(99), protocol=4)[:-50], "cut short"),
        (b"", "cut short"),
        (b"\n<!DOCTYPE html><html>", "web page"),
        (b"version https://git-lfs.github.com/spec/v1\noid sha256:0", "Git LFS pointer"),
    ],
)
def test_a_failed_download_is_named(tmp_path, content, cause):
    (tmp_path / "a.pdz").write_bytes(content)
    with pytest.raises(Refused, match=cause):
        read_pickle(tmp_path / "a.pdz")


def test_arrays_in_the_newest_protocol_are_read(tmp_path):
    (tmp_path / "a").write_bytes(pickle.dumps({"w": np.arange(3.0)}, protocol=5))
    assert read_parameters(tmp_path / "a")["w"].tolist() == [0, 1, 2]


@pytest.mark.parametrize(
    ("content", "code"),
    [
        ({"model": {"w": np.ones(1)}}, "damaged-checkpoint"),
        ({"w": [[1], [1, 2]]}, "damaged-checkpoint"),
        ({"w": ("name",)}, "damaged-checkpoint"),
        ({0: np.ones(1)}, "damaged-checkpoint"),
        ([np.ones(1)], "damaged-checkpoint"),
        ({"w": np.array([None])}, "unsafe-checkpoint"),
    ],
)
def test_anything_but_named_tensors_is_refused(tmp_path, content, code):
    (tmp_path / "a").write_bytes(pickle.dumps(content, protocol=4))
    with pytest.raises(Refused) as refusal:
        read_parameters(tmp_path / "a")
    assert [(one.code, one.file) for one in refusal.value.findings] == [(code, str(tmp_path / "a"))]
