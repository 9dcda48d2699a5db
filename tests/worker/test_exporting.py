import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import paddle
import pytest

from oarlock.protocol.errors import OarlockError, Refused, Stopped, UsageError
from oarlock.protocol.files import file_sha256
from oarlock.worker import Field, Network, upstream
from oarlock.worker.exporting import graphs, probes, verifying
from tests.support import TINY
from tests.support.exported_line import ExportedLine
from tests.support.exports import exported, measured, session
from tests.tiny.task import LineTask


class Around(paddle.nn.Layer):
    def __init__(self, model):
        super().__init__()
        self.model = model


class BakedLength(Around):
    rows = None

    def forward(self, points):
        if paddle.in_dynamic_mode():
            self.rows = len(points)  # which tracing then takes for a constant
        return self.model(points[: self.rows])


class DropoutLeftOn(Around):
    def forward(self, points):
        values = self.model(points)
        if paddle.in_dynamic_mode():
            return values
        return values * (paddle.rand(paddle.shape(values)) > 0.9).astype("float32") / 0.1


class Unconvertible(Around):
    def forward(self, points):
        return paddle.digamma(self.model(points).abs() + 1)


class Untraceable(Around):
    def forward(self, points):
        return paddle.to_tensor(np.cbrt(self.model(points).numpy()))


def changed(layer=None, **changes):
    class Changed(ExportedLine):
        def export(self, model_folder, probes):
            sound = super().export(model_folder, probes)
            wrapped = layer(sound.model) if layer else sound.model
            return replace(sound, networks=[replace(sound.networks[0], layer=wrapped, **changes)])

    return Changed


@pytest.fixture
def points(tmp_path):
    return shutil.copyfile(TINY / "points.txt", tmp_path / "points.txt")


@pytest.fixture
def trained(tiny, points):
    return lambda kind=ExportedLine: tiny(
        kind=kind, paths={"train": points}, train={"epochs": 1}
    ).run()


def test_a_dozen_lines_give_both_formats_with_the_data_and_checkpoints_gone(
    trained, points, tmp_path, monkeypatch
):
    monkeypatch.setenv("HOME", str(home := tmp_path / "home"))
    run, folder = trained(), tmp_path / "export"
    points.unlink()
    shutil.rmtree(run.context.run.checkpoints)
    described = exported(run, folder)
    assert described["verification"] == {"inputs": "held out", "tolerance": 1e-4}
    assert list(measured(described)) == ["paddle", "onnx"]
    assert max(measured(described).values()) < 1e-5
    names = ["README", "model.onnx", "model.pdiparams", "model.pdmodel"]
    assert described["files"] == {name: file_sha256(folder / name) for name in names}
    assert {file.name for file in folder.iterdir()} == {*names, "export.json"}
    inputs = np.float32([[1, 2]] * 37)
    model = run.task.export(run.context.run.model, inputs).model
    model.eval()
    (answers,) = session(folder / "model.onnx").run(["y"], {"points": inputs})
    np.testing.assert_allclose(answers, model(paddle.to_tensor(inputs)).numpy(), atol=1e-5)
    assert not (home / ".cache/paddle/to_static_tmp").exists()


@pytest.mark.parametrize(
    ("layer", "kind", "said"),
    [
        (
            BakedLength,
            "onnx",
            r"1 of 2 inputs.*\nall \(points \[(\d), 2\]\): y is float32 \[1, 1\]",
        ),
        (
            DropoutLeftOn,
            "paddle",
            r"all \(points \[\d, 2\]\): y differs by [\d.]+, where .* is all",
        ),
    ],
)
def test_a_faulty_export_fails_and_says_where(trained, tmp_path, layer, kind, said):
    with pytest.raises(Stopped, match=f"(?s)the {kind} export of model differs.*{said}") as stop:
        exported(trained(changed(layer)), tmp_path / "export", kind)
    assert (stop.value.exit_status, stop.value.findings[0].code) == (4, "export-differs")
    assert not (tmp_path / "export/export.json").exists()


def test_what_cannot_be_converted_is_a_warning_unless_it_was_asked_for(trained, tmp_path):
    run = trained(changed(Unconvertible))
    assert list(measured(exported(run, tmp_path / "any"))) == ["paddle"]
    assert (run.finding("no-onnx").severity, list((tmp_path / "any").glob("*.onnx"))) == (
        "warning",
        [],
    )
    assert "digamma" in run.finding("no-onnx").message
    with pytest.raises(Refused, match="digamma"):
        exported(run, tmp_path / "named", "onnx")


@pytest.mark.parametrize(
    ("kind", "code", "said"),
    [
        (LineTask, "no-export", "had no `export`"),
        (changed(Untraceable), "not-exportable", "cannot make a static graph of model"),
        (changed(cases={}), "bad-recipe", "no case"),
        (changed(outputs={"y": Field("float32", ("rows", 2))}), "bad-recipe", "y must have the sh"),
        (changed(cases={"wide": {"points": [[1, 2, 3]]}}), "bad-recipe", "on wide: points must"),
    ],
)
def test_a_recipe_that_cannot_be_exported_is_told_why(trained, tmp_path, kind, code, said):
    with pytest.raises(OarlockError, match=said) as problem:
        exported(trained(kind), tmp_path / "export")
    assert problem.value.findings[0].code == code


def test_a_model_file_that_was_changed_is_not_exported(trained, tmp_path):
    run = trained()
    weights = dict(np.load(file := run.context.run.model / "weights.npz"))
    np.savez(file, **{**weights, "head.bias": weights["head.bias"] + 1e-6})
    with pytest.raises(UsageError, match="not the model that was trained"):
        exported(run, tmp_path / "export")


def test_a_dimension_that_was_tried_at_one_size_is_named(trained, tmp_path):
    run = trained(changed(Untraceable, cases={"one": {"points": [[1, 2]]}}))
    with pytest.raises(Refused):
        exported(run, tmp_path / "export")
    assert run.finding("size-untried").message.endswith("only one size of rows")


def test_lost_probes_come_from_the_data_and_then_from_stand_ins(trained, points):
    run = trained()
    task, folder = run.task, run.context.run
    kept, _ = probes.find(task, folder)
    (folder.samples / "held_out.npz").write_bytes(b"PK\x03\x04 cut short")
    again, origin = probes.find(task, folder)
    np.testing.assert_array_equal(again, kept)
    assert (origin, "probes-changed" in run.codes) == ("held out", False)
    points.write_text(points.read_text() + "9 9 9\n")
    assert (probes.find(task, folder)[1], run.codes[-1]) == ("from changed data", "probes-changed")
    points.unlink()
    with pytest.raises(Refused, match="no input to verify"):
        probes.find(task, folder)
    task.stand_ins = lambda: ["made up"]
    assert probes.find(task, folder) == (["made up"], "stand-in")
    assert run.finding("stand-in-inputs").severity == "warning"


def test_a_probe_that_fails_does_not_cost_the_run_its_model(trained):
    run = trained(type("Failing", (ExportedLine,), {"probe": lambda *_: {"a": 1}}))
    assert "must be a text or an array" in run.finding("probes-not-kept").message
    assert run.context.run.model.is_dir()


def test_paddle_s_cpp_is_given_no_folder_s_name_to_misread(tmp_path, monkeypatch):
    given, save_vars, here = [], paddle.static.io.save_vars, Path.cwd()

    def noting(*arguments, dirname, **options):
        given.append(dirname)
        return save_vars(*arguments, dirname=dirname, **options)

    monkeypatch.setattr(paddle.static.io, "save_vars", noting)
    layer = paddle.jit.to_static(
        paddle.nn.Linear(2, 2), [paddle.static.InputSpec([1, 2])], full_graph=True
    )
    (folder := tmp_path / "张三").mkdir()
    upstream.save_graph(layer, folder / "line")
    assert (set(given), Path.cwd()) == ({"."}, here)
    assert {"line.pdmodel", "line.pdiparams"} <= {file.name for file in folder.iterdir()}


def test_an_embedding_s_padding_is_zero_in_onnx_without_a_second_table(tmp_path):
    table = paddle.nn.Embedding(5000, 8, padding_idx=-1)
    table.weight.set_value(np.ones((5000, 8), "float32"))
    ids, vectors = Field("int64", ("ids",)), Field("float32", ("ids", 8))
    network = Network(paddle.nn.Sequential(table), {"ids": ids}, {"vectors": vectors}, {})
    graphs.write(network, tmp_path, tmp_path)
    file = graphs.to_onnx(tmp_path / "model")
    assert file.stat().st_size < 1.1 * table.weight.numpy().nbytes
    assert session(file).run(None, {"ids": np.int64([0, 4999])})[0].sum(1).tolist() == [8, 0]


@pytest.mark.parametrize(
    ("expected", "actual", "said"),
    [
        ([1.0, 10.0], [1.0009, 10.0], ""),
        ([1.0, 10.0], [1.0011, 10.0], "differs by 0.0011, where 0.001 is allowed"),
        ([1e-3, 0.0], [1e-3, 1e-6], "differs by 1e-06"),  # a quiet sound is held as tightly
        ([1.0, 2.0], [1.0, np.nan], "holds NaN"),
        ([np.inf, 2.0], [np.inf, 2.0], "holds NaN or infinity"),
        ([1.0, 1.00005], [1.00005, 1.0], "1 of 1 decision(s) differ"),
        ([1.0, 1.000001], [1.000001, 1.0], ""),
        ([100000, 2], [100000, 3], "differs by 1, where 0 is allowed"),
        ([1.0, 1.0], [1.0], "is float64 [1], not float64 [2]"),
        ([1, 2], [1.0, 2.0], "is float64 [2], not int64 [2]"),
    ],
)
def test_the_comparison(expected, actual, said):
    fault = verifying.compare({"y": np.array(expected)}, {"y": np.array(actual)}, "y").fault
    assert said in fault if said else not fault
