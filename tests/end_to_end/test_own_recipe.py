"""Recipes that `oarlock new` began: the manual's, and copies of those that ship."""

import re
import shlex
import shutil
from pathlib import Path

import numpy as np
import pytest

import oarlock as api
from tests.support import ROOT, TINY
from tests.support.command import call, invoke, oarlock

PAGE = (ROOT / "docs" / "tutorial.md").read_text("utf-8")


def follow(page):
    """Write each file of the page, and yield each of its `oarlock` commands in its turn."""
    for before, language, block in re.findall(r"(.*?)```(\w+)\n(.*?)```", page, re.DOTALL):
        if language != "sh":
            Path(re.findall(r"`(stars/[\w.]+)`", before)[-1]).write_text(block, "utf-8")
            continue
        for line in block.splitlines():
            if line.startswith("oarlock "):
                yield shlex.split(line)[1:]
            else:
                assert call("sh", "-c", line).status == 0


@pytest.mark.long
def test_the_tutorial_as_it_is_written():
    assert len(PAGE.splitlines()) < 150
    answers = {}
    for words in follow(PAGE):
        if words[0] == "evaluate":
            Path("stars/task.py").write_text("this is no longer Python")
        if words[0] == "reproduce":
            shutil.rmtree("stars")
            assert not Path(answers["finetune"].json["run_dir"], "checkpoints").exists()
        answers[words[0]] = invoke(*words, "--json")
    assert list(answers) == ["new", "check", "finetune", "predict", "evaluate", "reproduce"]
    trained = answers["finetune"].json
    first = trained["data"]["preview"][0]
    assert (first["line"], first["text"], first["label"]) == (
        2,
        "Wonderful quality and I love it",
        "5",
    )
    assert trained["data"]["counts"]["dev"] == {"1": 1, "5": 1}
    assert trained["metrics"]["dev/error"] < 1.5 < trained["metrics"]["before/dev/error"] == 2
    assert trained["run_id"]
    good, bad = (one["stars"] for one in answers["predict"].json["predictions"])
    assert bad < 3 < good
    assert answers["predict"].codes == []
    assert answers["evaluate"].json["metrics"]["test/error"] < 1
    assert "stored-code" in answers["evaluate"].codes
    assert answers["reproduce"].json["weights_sha256"] == trained["weights_sha256"]


def test_a_run_without_its_optimizer_state_serves_as_before():
    keeping = ["train=smoke", "run.keep_checkpoints=true"]
    run = Path(api.finetune(TINY, keeping, progress=False).run_dir)
    checkpoints, model = run / "checkpoints", run / "model"
    size = (checkpoints / "best.safetensors").stat().st_size
    assert invoke("clean", "--optimizer", "--json").json["freed"]
    assert [one.name for one in checkpoints.iterdir()] == ["best.safetensors"]
    assert (checkpoints / "best.safetensors").stat().st_size < size
    again = api.finetune(TINY, keeping, stage="evaluate", progress=False)
    assert again.findings[-1].code == "already-done"
    # The worker accepts what the launcher wrote, and packages the same weights from it.
    with np.load(model / "weights.npz") as stored:
        weights = {name: values.tobytes() for name, values in stored.items()}
    shutil.rmtree(model)
    api.resume(run, progress=False).raise_for_status()
    with np.load(model / "weights.npz") as stored:
        assert {name: values.tobytes() for name, values in stored.items()} == weights


@pytest.mark.parametrize(
    ("old", "new", "said", "line"),
    [
        ("import time\n", "import time time\n", "not valid Python", 1),
        ("import time\n", "import left_pad\n", "oarlock env lock", 1),
        ("import time\n", "import helper\n", "from . import helper", 1),
        ("import time\n", "from .absent import x\n", "has no absent.py", 1),
        ("import time\n", "open(__file__.replace('task.py', 'words.txt'))\n", "recipe.files", 1),
        ("def package(", "def pack(", "LineTask lacks these methods: package", None),
    ],
)
def test_a_mistake_is_named_in_the_author_s_own_file(recipe, old, new, said, line):
    recipe(old, new)
    Path("mine/helper.py").touch()
    Path("mine/words.txt").touch()
    result = api.check("mine", data_only=True, progress=False)
    fault = result.findings[-1]
    assert (result.exit_status, fault.code, fault.line) == (2, "bad-recipe", line)
    assert fault.file == str(Path("mine/task.py").absolute())
    assert said in f"{fault.message} {fault.fix}"


@pytest.mark.long
@pytest.mark.parametrize("source", ["fastspeech2", "ernie_ner", "hub_image"])
def test_a_copy_trains_and_reproduces_once_its_folder_has_gone(source):
    name = "我的 recipe, 1"
    oarlock("new", name, "--from", source)
    assert oarlock("doctor", name, "--json").json["status"] == "ok"
    trained = oarlock("finetune", f"recipe={name}", "train=smoke", "--json")
    assert trained.json["run_id"]
    shutil.rmtree(name)
    again = oarlock("reproduce", "last", "--json")
    assert again.json["weights_sha256"] == trained.json["weights_sha256"]
