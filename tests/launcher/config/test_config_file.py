import shutil
from dataclasses import asdict
from pathlib import Path

import pytest
import yaml

import oarlock
from oarlock.cli import main
from oarlock.config import config_file
from oarlock.config.composition import compose_config
from oarlock.config.overrides import parse
from oarlock.protocol.errors import UsageError
from oarlock.runs import inputs
from tests.support import TINY
from tests.support.command import invoke

RECIPE = f"recipe: {TINY}\n"
CLEAN = "recipe: ernie_ner\ndata:\n  path: 数据  # 训练用的数据文件\ntrain.lr: 1e-4\n"
CLEAN_WORDS = ["recipe=ernie_ner", "data.path=数据", "train.lr=1e-4"]


def saved(content, name="project/run.yaml"):
    file = Path(name).absolute()
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_bytes(content if isinstance(content, bytes) else content.encode())
    return file


def composed(content, *words):
    return compose_config(config_file.merged([saved(content)], parse(words)))


def test_a_file_gives_what_the_same_overrides_give():
    text = """
train:
  lr: 1e-4
  clip_norm:
  phases:
    head: {frozen: [body, "head.0"]}
    whole:
      rates: {body.0: 2}
    polish: {lr: 0.1}
run.name: 007
tracking: {experiment: "null"}
guards:
task: {noisy: no, remark: 'a, "b": ${seed}'}
"""
    words = """train.lr=1e-4 train.clip_norm=null train.phases.head.frozen=[body,head.0]
        train.phases.whole.rates={body.0:2} +train.phases.polish.lr=0.1 run.name=007
        tracking.experiment='null' task.noisy=false""".split()  # noqa: SIM905
    typed = compose_config(parse([f"recipe={TINY}", *words, 'task.remark=a, "b": 0']))
    assert composed(RECIPE + text).config == typed.config


def test_what_is_typed_wins_and_so_does_a_typed_preset():
    text = RECIPE + "seed: wrong\ntrain: {max_steps: 900, epochs: 7}"
    config = composed(text, "seed=2", "train=smoke").config
    assert (config.seed, config.train.max_steps, config.train.epochs) == (2, 3, 7)


def test_paths_start_from_the_file_and_typed_ones_from_the_current_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("WHO", "me")
    project = tmp_path / "project"
    shutil.copytree(TINY, project / "mine")
    text = """recipe: mine
data: {path: mine/points.txt, dev: "${data.path}.dev", test: ~/t}
model.base: mine/base
task.remark: mine
output: ../out/${oc.env:WHO}-${seed}
"""
    found = composed(text)
    data = found.config.data
    assert found.recipe.path == project / "mine"
    assert (data.path, data.dev) == (f"{project}/mine/points.txt", f"{project}/mine/points.txt.dev")
    assert (data.test, found.config.output) == (f"{tmp_path}/home/t", f"{tmp_path}/out/me-0")
    assert (found.config.model.base, found.config.task["remark"]) == (
        f"{project}/mine/base",
        "mine",
    )
    assert compose_config(parse(found.overrides)).config == found.config  # needs no file
    assert composed(text, "data.path=here").config.data.path == "here"


def test_names_are_not_taken_for_paths_and_a_recipe_s_paths_are(tmp_path):
    text = "recipe: fastspeech2\nmodel.base: last\ntask: {vocoder: world, lexicon: words.txt}\n"
    config = composed(text + "task.text_column: 文本").config
    assert (config.model.base, config.task["vocoder"]) == ("last", "world")
    assert config.task["lexicon"] == f"{tmp_path}/project/words.txt"
    assert config.task["text_column"] == "文本"


@pytest.mark.parametrize(
    "content",
    [
        CLEAN.encode("utf-8-sig"),
        CLEAN.replace("\n", "\r\n").encode("utf-16"),
        CLEAN.encode("gbk"),
        CLEAN.replace("\n", "\r"),
        "---\n" + CLEAN.replace("\n", " \t\n\n") + "...",
        '{"recipe": "ernie_ner", "data": {"path": 数据}, "train": {"lr": 1e-4}}',
    ],
)
def test_a_file_as_people_save_it_reads_as_the_clean_one(content):
    assert list(map(str, config_file.read(saved(content)))) == CLEAN_WORDS


def test_double_quotes_may_hold_a_no_break_space_and_doubled_backslashes():
    (one,) = config_file.read(saved('run.name: "D:\\\\new\u00a0a"'))
    assert one.value == "'D:\\new\u00a0a'"


def test_a_guessed_encoding_is_told():
    seen = []
    config_file.read(saved(CLEAN.encode("gbk")), seen.append)
    assert [one["finding"]["code"] for one in seen] == ["encoding"]


@pytest.mark.parametrize(
    ("text", "line", "said"),
    [
        ("seed: 1\ntrain:\n\tlr: 1", 3, "not tabs"),
        ("seed: 1\ntrain.lr=1\nrun.name: a", 2, "`key: value`"),
        ("seed=1\ntrain.lr=1", 1, "`key: value`"),
        ("seed: 1\ntrain.lr：1\n", 2, "full-width colon"),
        ("train:\n\u00a0\u00a0lr: 1", 2, "no-break"),
        ("train:\n  lr:1\n  epochs: 2", 2, "space after the colon"),
        ('seed: 1\ndata.path: "C:\\Users\\me"', 2, "single quotes"),
        ('seed: 1\ndata.path: "D:\\new\\train"', 2, "single quotes"),
        ("```yaml\nseed: 1\n```", 1, "Markdown"),
        ("seed:\u00a01\nrun.name: a", 1, "no-break"),
        ("run.name: try: two", 1, "single quotes"),
        ("run.name: “first”", 1, "curly quotes"),
        ("run.name: a\n  seed=1", 2, "`key: value`"),
        ("train:\n  lr: 1\ntrain.lr: 2", 3, "twice, here and on line 2"),
        ("train.lr: [1, 2]", 1, "--multirun"),
        ("defaults: [a]", 1, "--config-dir"),
        ("output: ${oc.env:NOT_SET}", 1, "has no value"),
        ("seed: 1\n---\nseed: 2", 2, "single document"),
        ("# nothing", None, "no settings"),
        ("#" * 300_000, None, "limit"),
        (b"PK\x03\x04", None, "not plain text"),
        ((TINY / "recipe.yaml").read_text(), None, "is a recipe"),
    ],
    ids=range(22),
)
def test_a_mistake_gets_its_line_and_its_cause(text, line, said):
    with pytest.raises(UsageError) as refusal:
        config_file.read(file := saved(text))
    (fault,) = refusal.value.findings
    assert (fault.file, fault.line) == (str(file), line)
    assert said in f"{fault.message} {fault.fix}"


def test_each_wrong_setting_gets_its_line():
    text = "train:\n  early_stopping: 2\n  lr: fast\n  epochs: 0\n  phases.haed.lr: 1\ntask.x: 1"
    with pytest.raises(UsageError) as refusal:
        composed(RECIPE + text, "seed=-1")
    assert {one.line: one.code for one in refusal.value.findings} == {
        3: "unknown-key",
        4: "wrong-type",
        5: "bad-value",
        6: "unknown-key",
        7: "unknown-key",
        None: "bad-value",
    }


def test_missing_data_is_named_with_the_line_that_names_it(tmp_path):
    with pytest.raises(UsageError) as refusal:
        inputs.resolve(composed(RECIPE + "model.base: half\ndata.path: absent"))
    (fault,) = refusal.value.findings
    assert fault.file == f"{tmp_path}/project/absent"
    assert f"{tmp_path}/project/run.yaml:3" in fault.message


@pytest.mark.long
def test_what_cfg_job_prints_and_a_run_s_config_are_config_files():
    words = ["recipe=fastspeech2", "train.lr=1e-5", "+train.phases.polish.lr=0.5"]
    config = compose_config(parse(words)).config
    shown = invoke("finetune", *words, "--cfg", "job").out
    assert shown.startswith("data:\n")
    assert yaml.safe_load(shown)["recipe"]["environment"] == "paddlespeech"  # as the release did
    assert composed(shown).config == config
    stored = saved(yaml.safe_dump(asdict(config), sort_keys=False), "config.yaml")
    assert composed(stored.read_text()).config == config


def test_on_a_screen_cfg_job_leaves_out_the_recipe_s_declaration(capsys, monkeypatch):
    monkeypatch.setattr("sys.stdout.isatty", lambda: True)
    assert main(["finetune", f"recipe={TINY}", "--cfg", "job"]) == 0
    assert capsys.readouterr().out.endswith(f"recipe:\n  name: {TINY.name}\n")


@pytest.mark.long
def test_the_declaration_is_in_the_json_and_behind_package():
    words = ["finetune", f"recipe={TINY}", "--cfg", "job"]
    declared = invoke(*words, "--json").json["config"]["recipe"]
    assert declared["task"] == "task:LineTask"
    assert yaml.safe_load(invoke(*words, "--package", "recipe").out) == {"recipe": declared}


def test_a_file_can_hold_a_sweep(tmp_path):
    file = saved(RECIPE + "data.path: a,b\nrun.name: 'x,y'\nhydra:\n  mode: MULTIRUN\n")
    configs = invoke("finetune", "--config", file, "--cfg", "job", "--json").json["configs"]
    assert [(one["data"]["path"], one["run"]["name"]) for one in configs] == [
        (f"{tmp_path}/project/{name}", "x,y") for name in "ab"
    ]


def test_a_wrong_setting_of_hydra_s_gets_its_line():
    file = saved(RECIPE + "hydra:\n  sweeper.trials: 3\n")
    (fault,) = invoke("finetune", "--config", file, "--json", expect=2).json["findings"]
    assert (fault["code"], fault["line"]) == ("unknown-key", 3)


def test_check_and_python_read_it_too(tmp_path):
    file = saved(RECIPE + "model.base: half\ndata.path: absent\nhydra/launcher: submitit_slurm")
    (fault,) = invoke("check", "--config", file, "--json", expect=2).json["findings"]
    assert fault["file"] == f"{tmp_path}/project/absent"
    assert [one.to_json() for one in oarlock.check(config=file, progress=False).findings] == [fault]
    (fault,) = oarlock.finetune(config="project/run.yml", progress=False).findings
    assert fault.fix == f"Did you mean {file}?"
