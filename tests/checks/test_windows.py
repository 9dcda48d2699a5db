"""Use Oarlock as on Windows, under Wine, with a Chinese user name and code page 936.

Wine, the environments and the bases stay for the next time. wine.py says where.
"""

import json
import os
import re
import secrets
import shutil
import signal
import subprocess
import textwrap
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import psutil
import pytest
import requests
import yaml

from oarlock.common import quoting
from oarlock.protocol import system
from oarlock.tracking import server
from tests.checks import wine
from tests.support import ROOT, TINY
from tests.support.command import Answer, logged, logged_steps, wait_for
from tests.support.manual import blocks

pytestmark = pytest.mark.check

RECIPES = sorted(file.parent.name for file in ROOT.glob("recipes/*/recipe.yaml"))
INSTALL, FIRST_RUN = blocks("README.md", "bat")[0].splitlines()
PYTHON = wine.OARLOCK.with_name("python.exe")
STEPS = 16
PATIENCE = 3600  # seconds, since a run may have to build its environment first
LONGEST_PATH, LONGEST_USER_NAME = 259, 20


@pytest.fixture(scope="module", autouse=True)
def installed():
    with wine.running():
        in_cmd(INSTALL)
        yield


@pytest.fixture(autouse=True)
def home(monkeypatch):
    """As deep as the usual OARLOCK_HOME. It stays only if the check is killed."""
    folder = wine.PROFILE / "AppData/Local/oarlock" / secrets.token_hex(4)
    monkeypatch.setenv("OARLOCK_HOME", wine.windows_path(folder))
    monkeypatch.delenv("MLFLOW_TRACKING_URI", raising=False)
    monkeypatch.setenv("NO_PROXY", ",".join(filter(None, [os.getenv("NO_PROXY"), server.HOST])))
    yield folder
    shutil.rmtree(folder, ignore_errors=True)


@pytest.fixture
def documents(home):
    folder = wine.PROFILE / "Documents" / f"我的 文件 {home.name}"
    folder.mkdir()
    yield folder
    shutil.rmtree(folder)


def answer_of(process, output, errors, expect=0):
    answer = Answer(
        process.returncode, *(one.decode("utf-8", "replace") for one in (output, errors))
    )
    assert answer.status == expect, answer.err + answer.out
    assert "Traceback" not in answer.err
    return answer


def call(*command, expect=0):
    done = wine.run(*command)
    return answer_of(done, done.stdout, done.stderr, expect)


def oarlock(*words, expect=0):
    return call(wine.OARLOCK, *words, expect=expect)


def in_cmd(line):
    """Wine would quote the line as one word, so Python hands it to cmd as it is."""
    return call("python", "-c", "import os, sys; sys.exit(os.system(f'\"{sys.argv[1]}\"'))", line)


def in_launcher(code, *arguments):
    return call(PYTHON, "-c", textwrap.dedent(code), *arguments)


@contextmanager
def started(*words):
    """Yields a function that waits for a condition, and one that signals and awaits the command."""
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with (
        wine.start(wine.OARLOCK, *words, start_new_session=True, **pipes) as process,
        ThreadPoolExecutor(1) as reader,
    ):
        said = reader.submit(process.communicate)

        def until(condition):
            wait_for(lambda: condition() or said.done(), PATIENCE)
            assert not said.done(), b"".join(said.result()).decode("utf-8", "replace")

        def end(number, expect):
            os.killpg(process.pid, number)  # Wine makes Ctrl-C of SIGINT
            return answer_of(process, *said.result(PATIENCE), expect)

        try:
            yield until, end
        finally:
            if not said.done():
                os.killpg(process.pid, signal.SIGKILL)


def tiny_recipe(documents, at_third_step="pass"):
    folder = shutil.copytree(TINY, documents / "my recipe")
    pause = '            time.sleep(self.context.config.task["step_seconds"])'
    source = (folder / "task.py").read_text().replace("import time", "import subprocess, sys, time")
    assert pause in source
    added = f"{pause}\n            if self.context.step == 2: {at_third_step}"
    (folder / "task.py").write_text(source.replace(pause, added))
    return f"recipe={wine.windows_path(folder)}"


def interrupted(home, *settings):
    """Press Ctrl-C during training. Returns the step that was saved."""
    with started("finetune", *settings, "train.checkpoint_every=1000", "--json") as (until, end):
        until(lambda: any(logged_steps(home)))
        stopped = end(signal.SIGINT, 130).json
    saved = logged(wine.linux_path(stopped["run_dir"]), "checkpoint")[-1]["step"]
    assert saved == max(logged_steps(home))
    return saved


def assert_paths_fit(*folders):
    """Wine has no limit, so the lengths are counted, for the longest user name."""
    paths = (wine.windows_path(path) for folder in folders for path in folder.rglob("*"))
    longest = max(paths, key=len).replace(wine.USER, "n" * LONGEST_USER_NAME, 1)
    print(f"the longest path would have {len(longest)} characters")
    assert len(longest) <= LONGEST_PATH, longest


@pytest.mark.parametrize("recipe", RECIPES)
def test_a_recipe_goes_from_check_to_serve(recipe, home, documents):
    folder = ROOT / "recipes" / recipe
    declared = yaml.safe_load((folder / "recipe.yaml").read_bytes())["recipe"]
    data = shutil.copytree(folder / declared["sample"]["path"], documents / "数据")
    settings = [
        f"recipe={recipe}",
        f"data.path={wine.windows_path(data)}",
        f"model.base={declared['sample']['base']}",
        f"train.max_steps={STEPS}",
        "compute.threads=1",
    ]
    print("check", flush=True)
    checked = oarlock("check", *settings, "--json").json
    read = json.loads(wine.linux_path(checked["run_dir"] + "/fingerprints.json").read_bytes())
    assert all(wine.linux_path(file).is_relative_to(data) for file in read["files"]["data"])

    print(f"interrupted at step {interrupted(home, *settings)}", flush=True)
    printed = oarlock("resume", "last").out
    assert sorted(filter(None, logged_steps(home))) == list(range(1, STEPS + 1))

    print(
        suggested := re.search("^Next: (.* predict .*?)\r?$", printed, re.MULTILINE)[1], flush=True
    )
    (predicted,) = json.loads(in_cmd(f"{suggested} --json").out)["predictions"]
    assert "error" not in predicted

    print("export", flush=True)
    export = documents / "导出"
    has_int8 = any(b"Int8(" in file.read_bytes() for file in folder.glob("*.py"))
    int8 = ["--int8", "--int8-tolerance=1"] if has_int8 else []  # the model has hardly learnt
    exported = oarlock("export", "last", *int8, "--output", export, "--json").json
    assert {"paddle", "onnx"} <= {one["format"] for one in exported["exports"]}
    script = ["python", export / "predict.py", predicted["input"], "--output", documents]
    assert "error" not in oarlock("env", "shell", recipe, "--", *script).json

    print("serve", flush=True)
    port = server.choose_port(0)
    with started("serve", "last", "--port", str(port)) as (until, end):
        until(lambda: server.answers(port))
        body = {"inputs": [declared.get("predict_example") or declared["example_input"]]}
        response = requests.post(
            f"http://{server.HOST}:{port}/invocations", json=body, timeout=PATIENCE
        )
        assert response.ok, response.text
        assert not response.json()["predictions"][0].get("error")
        end(signal.SIGINT, 0)
    assert not server.answers(port)
    assert_paths_fit(home, wine.PROFILE / ".cache/oarlock")


def test_the_readme_s_first_run():
    assert "Next: " in in_cmd(f"{FIRST_RUN} train=smoke").out


def test_ctrl_c_saves_and_a_resumed_run_has_the_same_weights(home, documents):
    words = tiny_recipe(documents).split(" ")  # as cmd splits it without quotes
    saved = interrupted(home, *words, "task.step_seconds=0.5")
    resumed = oarlock("resume", "last", "--json").json
    assert saved < max(logged_steps(home))
    assert resumed["weights_sha256"] == oarlock("finetune", *words, "--json").json["weights_sha256"]


def test_a_hang_shows_its_stack_and_ends_with_its_children(home, documents):
    child = (
        f"subprocess.Popen([sys.executable, '-c', 'import time; time.sleep(3600)', {home.name!r}])"
    )
    recipe = tiny_recipe(documents, f"{child}; time.sleep(3600)")
    limits = "guards.hang_seconds=30", "guards.max_restarts=0"
    findings = oarlock("finetune", recipe, *limits, "--json", expect=4).json["findings"]
    assert "in loss" in next(one["message"] for one in findings if one["code"] == "hang")
    wait_for(
        lambda: (
            not any(
                home.name in (one.info["cmdline"] or ()) for one in psutil.process_iter(["cmdline"])
            )
        )
    )


@pytest.mark.parametrize(("number", "status"), [(signal.SIGINT, 0), (signal.SIGKILL, -9)])
def test_the_ui_frees_its_port_however_it_ends(number, status):
    port = server.choose_port(0)
    with started("ui", "--port", str(port)) as (until, end):
        until(lambda: server.answers(port))
        end(number, status)
    wait_for(lambda: not server.answers(port))


def test_the_processor_and_the_memory_are_known():
    facts = in_launcher("""
        import json, psutil
        from oarlock.protocol import system
        one = system.processor()
        free = system.available_memory() / psutil.virtual_memory().available
        resident = system.resident_memory() / psutil.Process().memory_info().rss
        print(json.dumps([one.vendor, sorted(one.flags), free, resident]))
    """)
    vendor, flags, *ratios = facts.json
    assert vendor == system.processor().vendor
    assert {"avx"} <= set(flags) <= system.processor().flags
    assert ratios == pytest.approx([1, 1], rel=0.2)


def test_a_write_outlasts_a_reader_and_a_dead_child_is_no_error(documents):
    code = """
        import subprocess, sys, threading
        from pathlib import Path
        from oarlock.protocol import files, system
        file = Path(sys.argv[1])
        files.write_text(file, "old")
        threading.Timer(1, file.open().close).start()
        files.write_text(file, "new")
        child = system.start_child(["cmd", "/c", "exit"], stdin=subprocess.PIPE, bufsize=0)
        child.wait()
        with system.ignoring_closed_pipe():
            child.stdin.write(b"a request")
    """
    in_launcher(code, documents / "state.txt")
    assert (documents / "state.txt").read_text() == "new"


def test_quoted_words_pass_through_cmd():
    words = ["It's 张三", "R&D|x", "C:\\my data\\", '{"inputs": ["a b"]}', "50%", "a %PATH% b", ""]
    command = ["python", "-c", "import json, sys; print(json.dumps(sys.argv[1:]))", *words]
    assert in_cmd(" ".join(map(quoting.quote_for_cmd, command))).json == words


def test_the_doctor_misses_visual_cpp_only_if_it_is_gone(monkeypatch):
    assert oarlock("doctor", "fastspeech2", "--json").codes == []
    monkeypatch.setattr(wine, "DLL_OVERRIDES", (*wine.DLL_OVERRIDES, "vcomp140="))
    assert oarlock("doctor", "fastspeech2", "--json", expect=5).codes == ["no-openmp"]
