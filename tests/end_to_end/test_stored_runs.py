"""Today's code on what earlier versions made. scripts/store_runs.py stores it."""

import gc
import json
import shutil
import tarfile
from pathlib import Path

import pytest

import oarlock as api
from scripts.store_runs import LEFT_OUT_OF_COPIES, MODEL, PLACE, SETTINGS, relocate
from tests.support import ROOT, TINY
from tests.support.command import OARLOCK, invoke, logged
from tests.support.runs import shift_weights
from tests.support.serving import served

STORED = ROOT / "tests/stored"
RELEASES = sorted(one.name.removesuffix(".tar.xz") for one in STORED.glob("release-*.tar.xz"))


@pytest.fixture
def unpack(tmp_path, monkeypatch):
    """Call this with an archive's name, for its interrupted run and its finished one."""

    def runs_of(name):
        with tarfile.open(STORED / f"{name}.tar.xz") as archive:
            archive.extraction_filter = getattr(tarfile, "data_filter", None)
            archive.extractall(tmp_path)
        relocate(tmp_path / "home", PLACE, f"{tmp_path}/")
        monkeypatch.setenv("OARLOCK_HOME", str(tmp_path / "home"))
        interrupted, finished = invoke("runs", "--json").json["runs"]
        assert (interrupted["status"], finished["status"]) == ("interrupted", "ok")
        return interrupted, finished

    return runs_of


@pytest.fixture(params=RELEASES)
def release(request, unpack):
    return unpack(request.param)


def losses_of(run):
    steps = logged(run["run_dir"], "metrics")
    losses = {one["step"]: one["values"]["train/loss"] for one in steps if one["step"]}
    assert sorted(losses) == list(range(1, 21))
    return losses


def resumed_and_reproduced(interrupted, finished, client):
    resumed = invoke("resume", interrupted["run_id"], "--json").json
    assert losses_of(resumed) == pytest.approx(losses_of(finished), rel=1e-5)
    assert [one["code"] for one in resumed["findings"] if one["severity"] != "note"] == []
    losses = client.get_metric_history(interrupted["run_id"], "train/loss")
    assert sorted(one.step for one in losses) == list(range(1, 21))

    again = api.reproduce(finished["run_id"], progress=False).to_json()
    assert losses_of(again) == pytest.approx(losses_of(finished), rel=1e-5)
    if again["reproduction"]["verdict"] == "identical":
        shown = invoke("show", finished["run_id"], "--json").json
        assert resumed["weights_sha256"] == shown["weights_sha256"]
    else:
        assert again["reproduction"]["other_arithmetic"]
    return again


def assert_predicts_as_the_release_did(predict):
    stored = json.loads(Path("predictions.json").read_bytes())
    answers = predict([one["input"] for one in stored])
    then, now = ([float(one["label"]) for one in each] for each in (stored, answers))
    assert now == pytest.approx(then, rel=1e-5)


def test_each_format_version_is_stored(unbroken):
    versions = set()
    for file in STORED.glob("*.tar.xz"):
        with tarfile.open(file) as archive:
            manifest = next(one for one in archive if one.name.endswith("/manifest.json"))
            versions.add(json.load(archive.extractfile(manifest))["version"])
    today = json.loads(Path(unbroken["run_dir"], "manifest.json").read_bytes())["version"]
    assert versions == set(range(1, today + 1))
    assert RELEASES


@pytest.mark.long
def test_a_run_from_before_the_first_release_is_shown_resumed_and_reproduced(unpack, mlflow):
    interrupted, finished = unpack("format-1")
    shown = invoke("show", finished["run_id"], "--json").json
    assert (shown["status"], shown["manifest"]["version"]) == ("ok", 1)
    assert shown["metrics"]["dev/error"] == pytest.approx(0.3164, abs=1e-4)

    predicted = invoke("predict", finished["run_id"], "a", "--json").json
    assert predicted["predictions"][0]["label"] == "A"
    # Its recipe cannot load its own model, which today's worker notices.
    with api.load(finished["run_id"], progress=False) as model:
        codes = [one.code for one in model.evaluate(TINY / "points.txt").findings]
    assert (codes[0], "other-weights" in codes) == ("installed-code", True)

    # The bias before this recipe's batch norm gets only rounding errors as its gradient, and
    # Adam follows them. So its dev error, unlike its losses, depends on the kind of processor.
    resumed_and_reproduced(interrupted, finished, mlflow())


@pytest.mark.long
def test_a_run_of_format_2_is_resumed_and_reproduced_and_predicts(unpack, mlflow):
    interrupted, finished = unpack("format-2")
    resumed_and_reproduced(interrupted, finished, mlflow())
    assert not list(Path("home/runs").glob("*/checkpoints"))
    with api.load(finished["run_id"], progress=False) as model:
        assert_predicts_as_the_release_did(model.predict)


def test_a_release_s_run_is_shown_and_its_model_predicts_scores_and_exports(release):
    _, finished = release
    run_id = finished["run_id"]
    shown = invoke("show", run_id, "--json").json
    assert (shown["status"], shown["registered"]) == ("ok", "models:/line/1")
    assert shown["metrics"]["dev/error"] == pytest.approx(0.3214, abs=1e-4)
    Path(shown["report"]).unlink()
    assert "0.3214" in Path(invoke("report", run_id).out.strip()).read_text("utf-8")

    assert_predicts_as_the_release_did(
        lambda inputs: invoke("predict", run_id, "--json", "--", *inputs).json["predictions"]
    )
    scored = invoke("evaluate", run_id, "data.path=line/points.txt", "--json").json
    assert scored["data"]["examples"] == {"test": 44}
    assert scored["metrics"]["test/error"] < shown["metrics"]["before/dev/error"] / 2
    (compared,) = invoke("diff", run_id, run_id, "--json").json["comparisons"]
    assert (compared["verdict"], "intervals" in shown) == ("unknown", False)

    ignored = invoke("evaluate", run_id, "data.path=line/points.txt", "data.encoding=gbk", expect=2)
    assert "older than the setting data.encoding" in ignored.err

    assert invoke("export", run_id, "--int8", "--json", expect=2).codes[-1] == "no-int8"
    exported = invoke("export", run_id, "--output", "deploy", "--json")
    assert (exported.codes[-1], "script" in exported.json) == ("no-script", False)
    assert [(one["format"], one["inputs"]) for one in exported.json["exports"]] == [
        ("paddle", "held out"),
        ("onnx", "held out"),
    ]
    described = json.loads(Path("deploy/export.json").read_bytes())
    assert described["weights_sha256"] == shown["weights_sha256"]


@pytest.mark.long
def test_a_release_s_run_is_served_by_its_own_worker(release):
    run_id = release[1]["run_id"]
    with served(OARLOCK, "serve", run_id, "--yes") as client:
        assert_predicts_as_the_release_did(lambda inputs: client.predict(*inputs))
        assert client.get("/ready").status == 200
    assert invoke("serve", run_id, "--onnx", "--yes", "--json", expect=3).codes[-1] == "no-export"


def test_a_release_s_runs_resume_and_reproduce_and_its_recipe_trains_alike_today(release, mlflow):
    interrupted, finished = release
    again = resumed_and_reproduced(interrupted, finished, mlflow())
    assert again["status"] == "ok"
    kept = Path(interrupted["run_dir"], "checkpoints").iterdir()
    assert sorted(one.stem for one in kept) == ["best", "last"]  # as its release said
    # That ran the release's worker, and this runs today's, on the same processor.
    today = invoke("finetune", "recipe=line", *SETTINGS, "--json").json
    assert today["weights_sha256"] == again["weights_sha256"]
    with api.load(today["run_id"], progress=False) as model:
        assert_predicts_as_the_release_did(model.predict)
        exported = model.export().raise_for_status()
    assert [one["format"] for one in exported.exports] == ["paddle", "onnx"]


@pytest.mark.long
def test_a_release_s_damaged_weights_are_refused_wherever_they_are(release, mlflow, monkeypatch):
    mlflow()
    from mlflow import pyfunc
    from mlflow.exceptions import MlflowException

    _, finished = release
    assert invoke("predict", finished["run_id"], "--json", "1 2").json["predictions"]
    for file in Path("home").rglob("weights.npz"):  # also the logged model's
        shift_weights(file)
    shutil.rmtree(Path("home/artifacts", finished["run_id"]))  # so only the tensors can tell
    refused = invoke("predict", finished["run_id"], "--json", "1 2", expect=2)
    assert (refused.codes[-1], "predictions" in refused.json) == ("other-weights", False)
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"sqlite:///{Path.cwd()}/home/mlflow.db")
    with pytest.raises(MlflowException, match="other-weights"):
        pyfunc.load_model(f"models:/{MODEL}")


def test_an_older_model_without_an_export_is_held_to_the_store_s_copy(finished):
    manifest = Path(finished["run_dir"], "manifest.json")
    content = json.loads(manifest.read_bytes())
    del content["model_files"]
    manifest.write_text(json.dumps(content))
    shift_weights(Path(finished["model_dir"], "weights.npz"))
    assert invoke("predict", "last", "--json", "a", expect=2).codes == ["other-weights"]
    as_base = invoke("check", f"recipe={TINY}", "model.base=last", "--json", expect=2)
    assert as_base.codes == ["other-weights"]


def test_a_release_s_logged_model_loads_with_the_run_folder_gone(release, mlflow, monkeypatch):
    mlflow()  # switches MLflow's telemetry off
    from mlflow import pyfunc

    for folder in ("home/runs", "line"):
        shutil.rmtree(folder)
    with api.load(f"models:/{MODEL}", progress=False) as model:
        assert_predicts_as_the_release_did(model.predict)
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"sqlite:///{Path.cwd()}/home/mlflow.db")
    assert_predicts_as_the_release_did(pyfunc.load_model(f"models:/{MODEL}").predict)
    gc.collect()  # ends that model's worker


@pytest.mark.long
@pytest.mark.usefixtures("release")
@pytest.mark.parametrize(
    ("source", "given", "key"),
    [
        ("fastspeech2", "Good morning.", "audio"),
        ("ernie_ner", "Send pea soup to Krakow.", "entities"),
        ("hub_image", "copies/my_hub_image/sample/dots/01.jpg", "label"),
    ],
    ids=["fastspeech2", "ernie_ner", "hub_image"],
)
def test_a_release_s_copy_of_a_shipped_recipe_trains_predicts_and_exports(source, given, key):
    copy = Path(f"copies/my_{source}")
    for folder in (ROOT / "recipes" / source / name for name in LEFT_OUT_OF_COPIES):
        if folder.is_dir():
            shutil.copytree(folder, copy / folder.name)
    trained = api.finetune(copy, ["train=smoke"], progress=False).raise_for_status()
    with api.load(trained, progress=False) as model:
        (answer,) = model.predict(given)
        exported = model.export().raise_for_status()
    assert (key in answer, "error" in answer) == (True, False)
    assert {one["format"] for one in exported.exports} == {"paddle", "onnx"}


@pytest.mark.long
@pytest.mark.usefixtures("release")
def test_a_release_s_copy_still_reads_gbk_although_its_lock_lacks_the_library():
    Path("train.txt").write_text("北\tB-地点\n京\tI-地点\n\n上\tB-地点\n海\tI-地点\n", "gbk")
    checked = api.check("copies/my_ernie_ner", data="train.txt", data_only=True, progress=False)
    assert checked.raise_for_status().data["labels"] == ["地点"]


@pytest.mark.long
def test_a_release_s_own_recipe_is_told_how_to_get_an_audit(release):
    refused = invoke("audit", release[1]["run_id"], "--json", expect=2)
    assert refused.codes == ["installed-code", "no-audit"]
