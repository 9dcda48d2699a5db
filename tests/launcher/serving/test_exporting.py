import json

import pytest

from oarlock.cli import export
from oarlock.protocol.errors import UsageError
from oarlock.protocol.files import file_sha256
from oarlock.runs.result import Result
from oarlock.serving import export_folder, exporting


def write(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(name)


def made(folder, *names):
    write(folder, *names)
    files = {name: file_sha256(folder / name) for name in names}
    (folder / "export.json").write_text(json.dumps({"weights_sha256": "same", "files": files}))
    return folder


@pytest.mark.parametrize("earlier", [["model.pdmodel"], ["predict.py", "recipe_a/text/old.py"]])
def test_an_export_that_was_only_used_is_replaced(tmp_path, earlier):
    folder = made(tmp_path / "export", *earlier)
    caches = (f"{name.rpartition('/')[0] or '.'}/__pycache__/x.pyc" for name in earlier)
    write(folder, ".venv/kept", *caches)
    assert export_folder.deliver(made(tmp_path / "new", "recipe_a/new.py"), folder, "same")
    left = (one for one in folder.rglob("*") if one.is_file() and one.suffix != ".pyc")
    assert sorted(one.name for one in left) == ["export.json", "kept", "new.py"]


@pytest.mark.parametrize("name", ["recipe_a/text/a.py", "recipe_a/mine.py", "recipe_a/.env"])
def test_a_user_s_change_to_the_copied_modules_is_never_lost(tmp_path, name):
    folder = made(tmp_path / "export", "recipe_a/text/a.py")
    (folder / name).write_text("mine")
    with pytest.raises(UsageError, match=f"files that are yours: {name}"):
        export_folder.deliver(made(tmp_path / "new", "model.onnx"), folder, "same")
    assert (folder / name).read_text() == "mine"


@pytest.mark.parametrize(
    ("formats", "int8", "tolerance", "said"),
    [
        (["paddle"], True, None, "is in ONNX"),
        ([], False, 0.1, "needs --int8"),
        ([], True, -0.1, "0 or more"),
        ([], True, float("nan"), "0 or more"),
    ],
)
def test_wrong_wishes_for_8_bits_are_refused(formats, int8, tolerance, said):
    with pytest.raises(UsageError, match=said):
        exporting.options(formats, int8, tolerance)


def test_the_printed_difference_is_in_the_unit_of_the_tolerance():
    one = {"files": ["model.onnx"], "bytes": 2e6, "cases": 9, "inputs": "held out"}
    one |= {"difference": 1.1e-4, "relative_difference": 9e-6, "tolerance": 1e-4}
    lines = [line.plain for line in export._summary(Result(output="deploy", exports=[one]))]
    assert lines[0].split()[-2:] == ["difference", "allowed"]
    assert lines[1].split()[-2:] == ["9.0e-06", "1.0e-04"]
