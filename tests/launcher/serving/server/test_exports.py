import json
from types import SimpleNamespace

import pytest

from oarlock.protocol.errors import Refused
from oarlock.protocol.files import file_sha256, write_json
from oarlock.runs import consent
from oarlock.serving import export_folder
from oarlock.serving.server import exports

NAMES = ("predict.py", "model.onnx", "model.pdmodel")


@pytest.fixture
def find(tmp_path, monkeypatch):
    monkeypatch.setattr(exports, "is_copy", lambda _: False)
    monkeypatch.setattr(consent, "is_the_user_s", lambda _: True)
    result = SimpleNamespace(weights_sha256="abc")
    run = SimpleNamespace(root=tmp_path, handle="RUN", result=lambda: result)
    loaded = SimpleNamespace(run=run, code={"oarlock/worker/exporting/predict.py": None})

    def found(folder=None, int8=False, ask=consent.never):
        try:
            return exports.find(loaded, folder, ask, int8=int8).folder
        except Refused as problem:
            (one,) = problem.findings
            return f"{one.code}: {one.message}. {one.fix}"

    found.loaded = loaded
    return found


def write(folder, **changes):
    folder.mkdir(exist_ok=True)
    for name in NAMES:
        (folder / name).write_text(name)
    formats = {"onnx": {"files": ["model.onnx"]}, "paddle": {"files": ["model.pdmodel"]}}
    described = {
        "weights_sha256": "abc",
        "files": {name: file_sha256(folder / name) for name in NAMES},
        "networks": {"model": {"formats": formats}},
        "script": {"verified": True},
        "int8": None,
    }
    write_json(folder / "export.json", described | changes)
    export_folder.seal(folder)
    return folder


def test_only_a_verified_export_of_this_run_is_served(find, tmp_path):
    assert find().endswith("no export here. Run `oarlock export RUN` first.")
    assert f"--int8 --output {tmp_path / 'mine'}`" in find(tmp_path / "mine", int8=True)
    folder = write(tmp_path / "export")
    assert find() == folder
    assert "no verified 8-bit model. Run `oarlock export RUN --int8`" in find(int8=True)
    for changes, said in (
        ({"weights_sha256": "other"}, "another model"),
        ({"script": {"verified": False}}, "no verified predict.py"),
        ({"script": None}, "needs a `Script`"),
        ({"script": None, "networks": {"model": {"formats": {}}}}, "Run `oarlock export RUN`"),
    ):
        assert said in find(write(folder, **changes))
    find.loaded.code = {}
    assert "Train the run again" in find()


def test_a_changed_export_is_refused(find, tmp_path):
    folder = write(tmp_path / "export")
    (folder / "model.pdmodel").unlink()  # the server does not need it
    assert find() == folder
    (folder / "predict.py").write_text("edited")
    (folder / "model.onnx").unlink()
    assert "verified: model.onnx, predict.py. Move the folder away" in find()
    description = write(folder) / "export.json"
    edited = json.dumps(json.loads(description.read_bytes()) | {"int8": {"verified": True}})
    for text in (edited, edited[:20], "[]"):
        description.write_text(text)
        assert find().startswith("export-changed: the export has changed since it was verified: e")


def test_the_export_of_someone_else_s_run_needs_consent(find, tmp_path, monkeypatch):
    monkeypatch.setattr(consent, "is_the_user_s", lambda _: False)
    folder = write(tmp_path / "export")
    assert find().startswith("foreign-code")
    assert find(ask=consent.always) == folder
