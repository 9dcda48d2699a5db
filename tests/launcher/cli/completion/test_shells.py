import io
import os
import select
import shutil
import subprocess
import sys
import time
from dataclasses import asdict
from pathlib import Path

import pytest

from oarlock.cli.completion import completers
from oarlock.cli.completion.arguments import cached_arguments
from oarlock.cli.completion.command import parser_of
from oarlock.cli.main import COMMANDS
from oarlock.common import locations
from oarlock.config import overrides, recipes
from oarlock.config.composition import compose_config
from oarlock.config.schema import flatten
from oarlock.protocol.files import write_json
from tests.support import TINY
from tests.support.command import OARLOCK, call
from tests.support.runs import new_run

RANKS = ("per_node", "nodes", "address", "wait_seconds")
HOSTILE = "a $(touch X) `touch Y` 'q' \"d\" *;!!:\\ 数据.txt"


@pytest.fixture
def known():
    return cached_arguments(COMMANDS, parser_of)


def asking(line):
    """The variables with which fish's script asks for the completions of a line."""
    line = f"oarlock {line}"
    own = {"_SHELL": "fish", "_IFS": "\n", "_DFS": "\t", "_SUPPRESS_SPACE": "1", "": "1"}
    own = {f"_ARGCOMPLETE{name}": value for name, value in own.items()}
    return own | {"COMP_LINE": line, "COMP_POINT": str(len(line))}


@pytest.fixture
def answers(known, monkeypatch):
    # argcomplete would take descriptor 9, which is pytest's.
    monkeypatch.setattr(completers._Finder, "_init_debug_stream", lambda self: None)

    def answer(line):
        stream = io.StringIO()
        with monkeypatch.context() as patched:
            for name, value in asking(line).items():
                patched.setenv(name, value)
            with pytest.raises(SystemExit, match="0"):
                completers.answer(COMMANDS, lambda: known, stream)
        return stream.getvalue().splitlines()

    return answer


@pytest.fixture
def offered(answers):
    return lambda line: [one.partition("\t")[0] for one in answers(line)]


@pytest.mark.parametrize(
    ("line", "wanted"),
    [
        ("fi", ["finetune"]),
        ("finetune ", ["recipe="]),
        ("finetune recipe=", ["mine", *recipes.available()]),
        ("finetune recipe=./m", ["./mine/"]),
        ("finetune --st", ["--stage", "--stop-stage"]),
        ("finetune --cfg ", ["job", "hydra"]),
        ("finetune --cfg=h", ["hydra"]),
        ("finetune recipe=mine --stage s", ["scale"]),
        ("finetune recipe=mine -j 2 tra", ["train.", "tracking.", "train="]),
        ("finetune recipe=mine train.phases.whole.de", ["train.phases.whole.decay="]),
        ("finetune recipe=mine train=", ["smoke"]),
        ("finetune recipe=mine -cd presets train=", ["smoke", "long"]),
        ("finetune recipe=mine -cd presets exp", []),
        ("finetune recipe=mine -cd presets +exp", ["+experiment="]),
        ("finetune recipe=mine task.noisy=", ["true", "false"]),
        ("finetune recipe=mine -m device=cpu,g", ["cpu,gpu"]),
        ("finetune recipe=mine model.base=", ["half", "untrained", "last", "abcdef01"]),
        ("check recipe=ernie_ner task.format=do", ["doccano"]),
        ("check recipe=fastspeech2 task.vocoder=gr", ["griffin-lim"]),
        ("check recipe=mine data.path=mine/p", ["mine/points.txt"]),
        ("check recipe=broken task.", []),
        ("show ", ["last", "abcdef01"]),
        ("show abcdef0123", ["abcdef0123456789"]),
        ("diff last a", ["abcdef01"]),
        ("reproduce abcd task.fa", ["task.factor="]),
        ("env b", ["build"]),
        ("env lock paddlen", ["paddlenlp"]),
        ("env build paddlenlp --variant g", ["gpu"]),
        ("new x --from e", ["ernie_cls", "ernie_ner"]),
        ("check recipe=ernie_cls model.base=min", ["minilm"]),
        ("export last --output m", ["mine/"]),
        ("nonsense ", []),
        ("--v", ["--version"]),
        ("show last ", ["--help", "--json"]),
        ("finetune --json recipe=mine --yes seed=1 -m dev", ["device="]),
        ("finetune recipe=mine ru", ["run.name=", "run.keep_checkpoints=", "run.example="]),
        ("finetune recipe=mine ra", [f"ranks.{one}=" for one in RANKS]),
        ("predict last --jsonl a mine/p", ["mine/points.txt"]),
        ("env shell paddlenlp -- python mine/p", ["mine/points.txt"]),
    ],
)
def test_what_is_offered(offered, line, wanted):
    shutil.copytree(TINY, "mine")
    for name in ("presets/train/long.yaml", "presets/experiment/one.yaml"):
        Path(name).parent.mkdir(parents=True)
        Path(name).touch()
    run = locations.home() / "runs" / "one"
    write_json(run / "tracking.json", {"run_id": "abcdef0123456789"})
    write_json(run / "manifest.json", {"name": "one", "created": "2026-01-01"})
    write_json(run / "job.json", {"config": {"task": {"factor": 1}}})
    key, sign, _ = line.split(" ")[-1].partition("=")
    assert offered(line) == [key + sign + one if sign else one for one in wanted]


def test_each_flag_of_each_parser_and_each_key_of_a_config_is_offered(offered):
    for name in COMMANDS:
        flags = {flag for one in parser_of(name)._actions for flag in one.option_strings}
        assert set(offered(f"{name} --")) == {flag for flag in flags if flag.startswith("--")}
    keys = flatten(asdict(compose_config(overrides.parse(["recipe=hub_image"])).config))
    for key in (one for one in keys if not one.startswith("recipe.")):
        assert f"{key}=" in offered(f"finetune recipe=hub_image {key}")


def test_a_run_s_name_cannot_break_an_answer(answers):
    run = new_run()
    write_json(run.tracking, {"run_id": "abcdef0123456789"})
    write_json(run.manifest, {**run.read_manifest(), "name": "a\nb\x1b[2J"})
    Path("ab\nc").mkdir()
    (answer,) = answers("show ab")
    assert answer.startswith("abcdef01\ta b [2J, ")
    assert answers("predict last ab") == []


def test_a_key_press_imports_nothing_slow_and_a_stale_cache_is_read_again(known):
    variables = asking("finetune recipe=hub_image model.base=resnet1")
    variables["_ARGCOMPLETE_STDOUT_FILENAME"] = "answer"
    answer = call(sys.executable, "-X", "importtime", OARLOCK, "completion", "fish", **variables)
    assert Path("answer").read_text("utf-8").startswith("model.base=resnet18\t")
    assert "argcomplete" in answer.err
    assert not [one for one in ("mlflow", "hydra", "filelock", "requests") if one in answer.err]
    write_json(locations.cache() / "completion.json", {"stamp": "older", "commands": {}})
    assert cached_arguments(COMMANDS, parser_of) == known


def typed_into(shell, texts):
    """The arguments that a real shell passes on, once each text has been typed with its tabs."""
    import pty

    start = {
        "bash": (["--norc", "-i"], f'eval "$({OARLOCK} completion bash)"'),
        "zsh": (
            ["-f", "-i"],
            f'autoload compinit; compinit -uD; eval "$({OARLOCK} completion zsh)"',
        ),
        "fish": (["--no-config", "-i"], f"{OARLOCK} completion fish | source"),
    }[shell]
    Path("bin").mkdir()
    Path("bin/oarlock").write_text('#!/bin/sh\nprintf "%s\\n" "$@" > out.tmp; mv out.tmp out\n')
    Path("bin/oarlock").chmod(0o755)
    path = f"{Path('bin').absolute()}:{os.environ['PATH']}"
    variables = {**os.environ, "PATH": path, "TERM": "dumb", "LC_ALL": "C.UTF-8"}
    terminal, its_end = pty.openpty()
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), its_end)
    with subprocess.Popen(
        ["setsid", "--ctty", shell, *start[0]], env=variables, **streams
    ) as process:
        try:
            for text in (f"{start[1]}; oarlock", *texts):
                os.write(terminal, f"{text}\n".encode())
                shown, deadline = b"", time.monotonic() + 30
                while not Path("out").exists():
                    assert time.monotonic() < deadline, shown
                    if select.select([terminal], [], [], 0.02)[0]:
                        shown += os.read(terminal, 1 << 16)
                yield Path("out").read_text("utf-8").splitlines()
                Path("out").unlink()
        finally:
            process.kill()
            os.close(terminal)
            os.close(its_end)


@pytest.mark.parametrize("shell", ["bash", "zsh", "fish"])
def test_a_real_shell_completes_and_runs_no_name(shell, known):
    if not (shutil.which(shell) and shutil.which("setsid")):
        pytest.skip(f"{shell} or setsid is not installed")
    Path("home/my data").mkdir()
    Path("home/my data", HOSTILE).touch()
    texts = [
        "oarlock fine\trecipe=ernie_n\tdata.pa\t~/my\t\t",
        "oarlock predict last 'home/my data/a\t",
        'oarlock predict last "home/my data/a\t',
        "oarlock check recipe=ernie_ner trac\tex\tone --js\t",
    ]
    _, first, *others, last = typed_into(shell, texts)
    first[-1] = first[-1].replace(str(Path.home()), "~")
    assert first == ["finetune", "recipe=ernie_ner", f"data.path=~/my data/{HOSTILE}"]
    assert others == [["predict", "last", f"home/my data/{HOSTILE}"]] * 2
    assert last == ["check", "recipe=ernie_ner", "tracking.experiment=one", "--json"]
    assert not list(Path().rglob("[XY]"))
