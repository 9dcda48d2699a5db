"""Each recipe's sample, from make to predict, with every attempt at a connection logged."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from oarlock.config.composition import compose_config
from oarlock.config.overrides import parse
from oarlock.provisioning.bases import fetching
from tests.support import ROOT
from tests.support.command import call, invoke, oarlock


@pytest.fixture(scope="session")
def interceptor(tmp_path_factory):
    library = tmp_path_factory.mktemp("interceptor") / "no_network.so"
    source = ROOT / "tests/support/no_network.c"
    subprocess.run(["cc", "-shared", "-fPIC", "-o", library, source, "-ldl"], check=True)
    return library


@pytest.fixture
def offline(interceptor, tmp_path):
    log = tmp_path / "network.log"
    variables = {"LD_PRELOAD": interceptor, "NETWORK_LOG": log}
    call(
        sys.executable,
        "-c",
        "import socket; socket.socket().connect(('127.0.0.1', 1))",
        **variables,
    )
    assert log.read_text() == "connect \n"  # so an empty log means something
    log.write_text("")
    yield variables
    assert log.read_text() == ""


@pytest.fixture
def finetune(offline, mlflow):
    def sample(name, *overrides):
        invoke("env", "build", name)
        recipe = compose_config(parse([f"recipe={name}"])).config.recipe
        if fetching.locate(recipe.sample.base, recipe).files:
            fetching.fetch(recipe.sample.base, recipe, lambda _: None)
        words = ("make", "finetune", f"RECIPE={name}", f"ARGS=--json {' '.join(overrides)}")
        answer = call(*words, cwd=ROOT, MAKEFLAGS="", MAKELEVEL="0", **offline)
        assert (answer.status, answer.json["status"]) == (0, "ok"), answer.err
        assert {finding["severity"] for finding in answer.json["findings"]} == {"note"}
        assert mlflow().get_run(answer.json["run_id"]).info.status == "FINISHED"
        low, high = answer.json["intervals"][recipe.metric.name]
        assert low <= answer.json["metrics"][recipe.metric.name] <= high != low
        return answer.json

    return sample


@pytest.mark.long
def test_fastspeech2_learns_a_voice_that_is_understood(finetune, offline, tmp_path):
    result = finetune("fastspeech2")
    assert result["metrics"]["dev/mel_l1"] < 0.4 < result["metrics"]["before/dev/mel_l1"]
    assert result["metrics"]["dev/word_error_rate"] < 0.4
    assert Path(result["model_dir"], "NOTICE").is_file()
    # A copy that someone sent needs no consent while its code is the installed code.
    received = shutil.copytree(result["run_dir"], tmp_path / "received")
    sentences = [
        "She opened the window and looked at the river.",
        "We have time before the train leaves.",
    ]
    spoken = oarlock("predict", received, *sentences, "Blorp 25.", "--json", **offline).json[
        "predictions"
    ]
    scorer = ["env", "shell", "paddlespeech", "--", "python", ROOT / "tests/support/word_errors.py"]
    heard = subprocess.check_output(
        [sys.executable, "-m", "oarlock", *scorer], input=json.dumps(spoken[:2]), text=True
    )
    assert json.loads(heard)["errors"] <= json.loads(heard)["words"] / 2


def test_ernie_ner_finds_entities_that_it_has_not_seen(finetune, offline):
    result = finetune("ernie_ner", "train.epochs=2")
    assert result["metrics"]["before/dev/f1"] < 0.1 < 0.7 < result["metrics"]["dev/f1"]
    text = "Please send two boxes of pea soup to Krakow on Tuesday."
    (answer,) = oarlock("predict", "last", text, "--json", **offline).json["predictions"]
    assert all(0 < entity.pop("score") <= 1 for entity in answer["entities"])
    assert [tuple(entity.values()) for entity in answer["entities"]] == [
        (25, 33, "DISH", "pea soup"),
        (37, 43, "CITY", "Krakow"),
        (47, 54, "DATE", "Tuesday"),
    ]


def test_ernie_cls_sorts_sentences_that_it_has_not_seen(finetune):
    result = finetune("ernie_cls", "train.epochs=2")
    assert result["metrics"]["before/dev/accuracy"] < 0.3 < 0.7 < result["metrics"]["dev/accuracy"]


@pytest.mark.long
def test_hub_image_tells_the_patterns_apart(finetune, offline, tmp_path):
    result = finetune("hub_image", "train.max_steps=42")
    assert result["metrics"]["before/dev/accuracy"] < 0.5 < 0.8 <= result["metrics"]["dev/accuracy"]
    shutil.copy(ROOT / "recipes/hub_image/sample/stripes/01.jpg", "图 1.jpg")
    shutil.copy(ROOT / "docs/images/report.png", "screenshot.png")
    rings = map(str, sorted(ROOT.glob("recipes/hub_image/sample/rings/0*.jpg")))
    words = ("absent.jpg", "图 1.jpg", "screenshot.png", *rings, "--json")
    answers = oarlock("predict", "last", *words, expect=3, **offline).json["predictions"]
    assert [one.get("label") for one in answers[:2]] == [None, "stripes"]
    screenshot, *usual = (one["unfamiliar"] for one in answers[2:])
    assert screenshot is True
    assert sum(usual) <= 2 < len(usual)  # by design, one in twenty is a false alarm
    shutil.copy(ROOT / "recipes/hub_image/sample/dots/01.jpg", "2.jpg")
    words = ("absent.jpg", "图 1.jpg", "2.jpg", "--format", "label-studio")
    Path("tasks.json").write_text(invoke("predict", "last", *words, expect=3).out)
    read = invoke("evaluate", "last", "data.path=tasks.json", "--json")
    assert (read.json["metrics"]["test/accuracy"], read.json["data"]["examples"]) == (
        1,
        {"test": 2},
    )
    assert "only-predictions" in read.codes
    # This model is code, so a copy from elsewhere needs consent.
    received = shutil.copytree(result["run_dir"], tmp_path / "received")
    assert invoke("predict", received, "图 1.jpg", "--json", expect=3).codes == ["foreign-code"]


def test_the_data_s_language_picks_the_base_and_no_other_stands_in(tmp_path):
    (tmp_path / "data.txt").write_text("北 B-LOC\n京 I-LOC\n\n上 B-LOC\n海 I-LOC\n")
    words = ("check", "recipe=ernie_ner", "data.path=data.txt", "--json")
    closed = {
        "OARLOCK_MIRROR": "http://127.0.0.1:1",
        "NO_PROXY": "127.0.0.1",
        "OARLOCK_CACHE": "other",
    }
    (tmp_path / "other").mkdir()
    (tmp_path / "other/envs").symlink_to(tmp_path / "cache/envs")
    answer = oarlock(*words, expect=5, **closed)
    assert answer.codes == ["device-chosen", "data-format", "default-base", "download-failed"]
    assert "ernie_3.0_medium_zh.pdparams" in answer.err
    (tmp_path / "data.txt").write_text("北 O\n\n京 O\n")
    assert "download-failed" not in oarlock(*words, expect=3, **closed).codes
