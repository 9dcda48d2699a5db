"""An export's predict.py and its 8-bit model, on the tiny recipe."""

import json
import select
import shutil
import subprocess
import sys
from dataclasses import replace
from importlib import metadata

import numpy as np
import paddle
import pytest

from oarlock.protocol.errors import Refused, Stopped, UsageError
from oarlock.protocol.files import file_sha256
from oarlock.worker import Field, Int8, Network, Script, load_weights
from oarlock.worker.exporting import graphs, script_files, script_runs, script_verifying
from tests.support import TINY, line_script
from tests.support.exported_line import ExportedLine
from tests.support.exports import exported, predicted, session


def squared_error(examples, predictions):
    pairs = zip(examples, predictions, strict=True)
    return np.mean([(example.item[2] - answer["y"]) ** 2 for example, answer in pairs])


INT8 = Int8("error", lambda one: "{} {}".format(*one.item), squared_error, 0.5, goal="min")
SCRIPT = Script(line_script.load, {"a": "1 2", "bad": "x"}, options=[{"shift": "3"}], int8=INT8)


def scripted(script=SCRIPT, off_by=0.0):
    class ScriptedLine(ExportedLine):
        def predict(self, model_folder, inputs, output_folder):
            model = self.build([]).model
            load_weights(model, dict(np.load(model_folder / "weights.npz")))

            def network(given):
                return {"y": model(paddle.to_tensor(given["points"])).numpy() + off_by}

            return line_script.LinePredictor(network).predict(inputs, self.context.options, None)

        def export(self, model_folder, probes):
            return replace(super().export(model_folder, probes), script=script)

    return ScriptedLine


@pytest.fixture
def points(tmp_path):
    return shutil.copyfile(TINY / "points.txt", tmp_path / "points.txt")


@pytest.fixture
def trained(tiny, points):
    recipe = {"predict_options": {"shift": "add this"}}
    return lambda kind: tiny(
        kind=kind, paths={"train": points}, train={"epochs": 1}, recipe=recipe
    ).run()


@pytest.mark.long
def test_the_script_answers_from_the_command_line_in_float_and_in_8_bits(trained, tmp_path):
    run, folder = trained(scripted()), tmp_path / "export"
    described = exported(run, folder, "onnx", int8="yes")
    script, int8 = described["script"], described["int8"]
    assert [one["name"] for one in script["cases"]] == ["a", "bad", "shift=3"]
    assert (script["verified"], int8["verified"], script["difference"] < 1e-5) == (True,) * 3
    assert 0 < abs(int8["int8"]["score"] - int8["float"]["score"]) < 0.5
    assert int8["float"]["score"] == pytest.approx(run.results()["dev/error"], rel=1e-4)
    assert f"only {int8['examples']} held-out points" in run.finding("int8-few-examples").message
    files = (one for one in folder.rglob("*") if one.is_file() and one.name != "export.json")
    assert described["files"] == {
        one.relative_to(folder).as_posix(): file_sha256(one) for one in files
    }
    pins = (folder / "requirements.txt").read_text().splitlines()[1:]
    assert pins == [f"{name}=={metadata.version(name)}" for name in ("numpy", "onnxruntime")]

    (own,) = run.task.predict(run.context.run.model, ["1 2"], tmp_path)
    words = ("1 2", "--set", "shift=1", "-", "--int8")
    status, answers, _ = predicted(folder, *words, given="\ufeff3 4\r\n\r\n北\r\n".encode())
    assert (status, [one["input"] for one in answers]) == (3, ["1 2", "3 4", "北"])
    assert answers[0]["y"] == pytest.approx(own["y"] + 1, abs=0.1)
    status, answers, said = predicted(folder, "1 2", "--set", "shfit=1")
    assert (status, answers, "no option shfit. It has: shift" in said) == (2, [], True)

    command = [sys.executable, "-I", folder / "predict.py", "-"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as script:
        script.stdin.write(b"1 2\n")
        script.stdin.flush()
        assert select.select([script.stdout], [], [], 60)[0], "it waits for more lines"
        assert json.loads(script.stdout.readline())["input"] == "1 2"


@pytest.mark.long
def test_a_script_that_answers_otherwise_stops_the_export(trained, tmp_path):
    said = r"on 2 of 3 inputs.*\na: it differs by 0.01, where 0.001 is allowed\nshift=3: "
    with pytest.raises(Stopped, match=said):
        exported(trained(scripted(off_by=0.01)), tmp_path / "export", "onnx")


@pytest.mark.long
def test_an_8_bit_model_that_loses_too_much_is_refused_and_the_advice_works(trained, tmp_path):
    scores = iter([0.9, 0.8766] * 2)
    int8 = Int8("accuracy", INT8.input_of, lambda *_: next(scores))
    run = trained(scripted(replace(SCRIPT, int8=int8)))
    with pytest.raises(Stopped, match=r"0.0234 worse, where 0.01 is allowed") as stop:
        exported(run, tmp_path / "refused", "onnx", int8="yes")
    advised = stop.value.findings[0].fix.split()[-1].rstrip(".")
    described = exported(run, tmp_path / "allowed", "onnx", int8="yes", int8_tolerance=advised)
    assert described["int8"]["tolerance"] == 0.024


def test_a_script_is_not_verified_on_bad_inputs_alone(trained, tmp_path):
    with pytest.raises(UsageError, match="no case to be verified on"):
        exported(trained(scripted(replace(SCRIPT, cases={"bad": "x"}))), tmp_path / "export")


def test_8_bits_need_the_data_and_the_recipe_s_score(trained, points, tmp_path):
    run = trained(scripted())
    points.unlink()
    with pytest.raises(Refused, match="data cannot be read, so an 8-bit model cannot be scored"):
        exported(run, tmp_path / "gone", int8="yes")
    run.task = ExportedLine(run.context)
    with pytest.raises(UsageError, match="offers no 8-bit model"):
        exported(run, tmp_path / "undeclared", int8="yes")


def test_the_fresh_process_cannot_import_what_the_requirements_do_not_bring(tiny, tmp_path):
    context = tiny().context
    (tmp_path / "predict.py").write_text("import google.protobuf, sympy, yaml")
    with pytest.raises(Stopped, match="import of yaml halted"):
        script_runs.run(SCRIPT, tmp_path, [(["1 2"], {})], context)


def test_the_modules_that_the_entry_reaches_are_found_and_may_not_import_paddle(tmp_path):
    sources = {
        "__init__.py": "import oarlock",
        "task.py": "import paddle",
        "run/entry.py": "from ..text import words\nif TYPE_CHECKING:\n from ..task import A",
        "text/__init__.py": "",
        "text/words.py": "def cut():\n from .tags import B",
        "text/tags.py": "import numpy",
        "text/unused.py": "",
    }
    for name, source in sources.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(source)
    root, files = script_files.modules_reached(tmp_path / "run/entry.py")
    names = [file.relative_to(root).as_posix() for file in files]
    assert names == ["run/entry.py", "text/__init__.py", "text/tags.py", "text/words.py"]
    for line in ("import paddlenlp.data", "from oarlock.worker import Array"):
        (tmp_path / "text/tags.py").write_text(f"\n{line}")
        with pytest.raises(UsageError, match=f"imports {line.split()[1]}") as problem:
            script_files.modules_reached(tmp_path / "run/entry.py")
        assert problem.value.findings[0].line == 2


@pytest.mark.long
def test_the_standard_quantiser_shrinks_the_plain_onnx_file(tmp_path):
    import onnx
    from onnxruntime.quantization import quantize_dynamic

    layers = paddle.nn.Sequential(paddle.nn.Embedding(500, 256), paddle.nn.Linear(256, 256))
    ids, vectors = Field("int64", ("rows", "ids")), Field("float32", ("rows", "ids", 256))
    graphs.write(Network(layers, {"ids": ids}, {"y": vectors}, {}), tmp_path, tmp_path)
    graphs.to_onnx(tmp_path / "model")
    plain, small = graphs.standardise(tmp_path / "model"), tmp_path / "small.onnx"
    onnx.checker.check_model(plain, full_check=True)
    assert {node.domain for node in onnx.load(plain).graph.node} == {""}
    quantize_dynamic(plain, small, reduce_range=True)  # else sums overflow without VNNI
    assert small.stat().st_size < 0.3 * plain.stat().st_size
    exact, rough = (
        session(one).run(None, {"ids": np.int64([[1, 7]])})[0] for one in (plain, small)
    )
    np.testing.assert_allclose(rough, exact, atol=0.05 * np.abs(exact).max())


@pytest.mark.parametrize(
    ("actual", "difference"),
    [
        ({"a": [{"end": 2, "score": 0.5}]}, 0),
        ({"a": [{"end": 2, "score": 0.75}]}, 0.25),
        ({"a": [{"end": 2, "score": np.nan}]}, np.inf),
        ({"a": [{"end": 3, "score": 0.5}]}, np.inf),
        ({"a": []}, np.inf),
        ({"error": "no"}, np.inf),
    ],
)
def test_only_fractional_numbers_may_differ(actual, difference):
    assert script_verifying.difference({"a": [{"end": 2, "score": 0.5}]}, actual) == difference
