import re
import shutil
import sys

import pytest
import yaml

from oarlock.cli.main import COMMANDS
from tests.support import ROOT
from tests.support.command import call, invoke, oarlock


@pytest.mark.parametrize("command", COMMANDS)
def test_each_command_has_help(command):
    assert f"usage: oarlock {command}" in oarlock(command, "--help").out


@pytest.mark.parametrize(
    ("words", "code"),
    [
        ([], "usage"),
        (["fintune"], "usage"),
        (["finetune"], "no-recipe"),
        (["finetune", "recipe=fastspeech2", "--stag", "train"], "usage"),
        (["finetune", "recipe=fastspeech2", "train.epoch=1"], "unknown-key"),
        (["finetune", "recipe=fastspeech2", "device=gpu"], "no-gpu"),
        (["finetune", "recipe=fastspeech2", "--stage", "evaluate"], "stage-not-run"),
        (["finetune", "recipe=fastspeech2", "-m", "train.lr=1,fast"], "wrong-type"),
        (["predict", "last", "Hello"], "unknown-run"),
        (["env", "build", "paddlespeach"], "unknown-environment"),
    ],
)
def test_bad_usage_is_short_and_comes_before_any_work(tmp_path, words, code):
    answer = oarlock(*words, "--json", expect=2)
    assert (answer.json["status"], answer.codes) == ("failed", [code])
    assert len(answer.err.splitlines()) == 2
    assert [path.name for path in tmp_path.iterdir()] == ["home"]


def test_cfg_job_prints_the_composed_config():
    shown = oarlock("finetune", "--cfg", "job", "recipe=fastspeech2", "data.path=声音 [1]").out
    assert yaml.safe_load(shown)["data"]["path"] == "声音 [1]"
    assert yaml.safe_load(shown)["tracking"]["experiment"] == "fastspeech2"


def test_recipes_lists_bases_and_stages():
    (recipe,) = [
        one for one in oarlock("recipes", "--json").json["recipes"] if one["name"] == "fastspeech2"
    ]
    assert list(recipe["stages"]) == ["check", "align", "features", "train", "evaluate", "package"]
    assert "a small English base" in oarlock("recipes").out


def test_quick_commands_do_not_import_mlflow():
    program = (
        "import sys; from oarlock.cli import main; main(['runs']); print('mlflow' in sys.modules)"
    )
    assert call(sys.executable, "-c", program).out.endswith("False\n")


@pytest.mark.skipif(not shutil.which("make"), reason="make is not installed")
class TestMake:
    NAME = "我的 声音, [1] (John's) $HOME `id` 12\" #2;"

    def make(self, *words, **options):
        return call("make", *words, MAKEFLAGS="", MAKELEVEL="0", **options)

    def test_text_arrives_as_it_was_typed(self):
        extra = f"ARGS=--cfg job --json data.dev=~/{self.NAME} seed=3"
        extra += " run.name=cost ${oc.env:HOME}"
        answer = self.make(
            "finetune",
            "RECIPE=fastspeech2",
            f"DATA={self.NAME}",
            "BASE=$(shell id)",
            extra,
            cwd=ROOT,
        )
        config = answer.json["config"]
        assert (config["data"]["path"], config["data"]["dev"]) == (self.NAME, f"~/{self.NAME}")
        assert (config["model"]["base"], config["seed"]) == ("$(shell id)", 3)
        assert config["run"]["name"] == "cost ${oc.env:HOME}"

    @pytest.mark.parametrize("option", [["-C", ROOT], ["-f", ROOT / "Makefile"]])
    def test_relative_paths_mean_the_folder_that_make_was_typed_in(self, tmp_path, option):
        answer = self.make(
            *option,
            "finetune",
            "RECIPE=fastspeech2",
            "DATA=absent",
            "BASE=starter",
            "ARGS=--json",
            PWD=tmp_path,
        )
        assert f'"file": "{tmp_path}/absent"' in answer.out

    @pytest.mark.long
    def test_a_config_file_and_typed_settings_arrive_and_no_variable_is_dropped(self, tmp_path):
        (file := tmp_path / "my run.yaml").write_text("recipe: ernie_ner\nseed: 1")
        typed = ["train.epochs=7", "run.name=it's $HOME", "COLOUR=red", "CUDA_VISIBLE_DEVICES=0"]
        answer = self.make("finetune", f"CONFIG={file}", *typed, "ARGS=-c job --json", cwd=ROOT)
        config = answer.json["config"]
        assert (config["seed"], config["train"]["epochs"]) == (1, 7)
        assert config["run"]["name"] == "it's $HOME"
        assert re.findall(r"warning.*no variable (\w+)", answer.err) == ["COLOUR"]

    def test_a_variable_that_looks_like_a_setting_is_refused(self):
        answer = self.make("finetune", "RECIPES=ernie_ner", "EPOCHS=3", cwd=ROOT)
        assert answer.status == 2
        assert 'Write ARGS="train.epochs=VALUE".' in answer.err
        assert "Did you mean RECIPE?" in answer.err

    def test_a_stale_pwd_is_not_believed(self, tmp_path):
        answer = self.make(
            "check", "RECIPE=fastspeech2", "DATA=absent", "ARGS=--json", cwd=ROOT, PWD=tmp_path
        )
        assert answer.json["findings"][0]["file"] == str(ROOT / "absent")


def test_a_variable_of_a_calling_makefile_is_only_a_warning():
    words = ["finetune", "recipe=ernie_ner", "--make=EPOCHS=3", "--args=--cfg job"]
    assert "warning[unknown-variable]" in invoke(*words, MAKELEVEL=2).err
