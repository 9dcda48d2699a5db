"""Follow the manual as a new user does: from an installed wheel, away from the checkout."""

import base64
import json
import os
import shlex
import shutil
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import pytest

from oarlock.provisioning.environments import mirrors
from tests.support import ROOT, model_page, served_recipes
from tests.support.command import call
from tests.support.manual import blocks, command_lines
from tests.support.serving import served

pytestmark = pytest.mark.long

UV = Path(sys.executable).with_name("uv")
CONSTRAINTS = ("--build-constraints", "locks/build-constraints.txt")
FOLDERS = {"ernie_ner": "my_tags", "hub_image": "my_photos", "fastspeech2": "my_voice"}
FOLDERS["ernie_cls"] = "my_texts"
TEXT = "Send pea soup to Krakow."


def uv(*words):
    variables = mirrors.uv_variables(os.environ)
    subprocess.run([UV, "--quiet", *words], cwd=ROOT, env=variables, check=True)


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    uv("build", "--out-dir", folder, *CONSTRAINTS)  # the wheel is built from the sdist
    return next(folder.glob("*.whl"))


@pytest.fixture
def installed(wheel, tmp_path_factory):
    venv = tmp_path_factory.mktemp("installed") / "venv"
    uv("venv", "--python", sys.executable, venv)
    uv("pip", "install", "--python", venv, "-c", "locks/launcher.lock", *CONSTRAINTS, wheel)
    return venv


@pytest.fixture(autouse=True)
def user(installed, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", f"{installed / 'bin'}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    monkeypatch.setenv("MLFLOW_DISABLE_TELEMETRY", "true")
    for recipe, name in FOLDERS.items():
        shutil.copytree(ROOT / "recipes" / recipe / "sample", name)
    shutil.copy("my_photos/stripes/01.jpg", "photo.jpg")


def shell(line):
    answer = call("sh", "-c", line.replace("~/", f"{Path.cwd()}/"))
    assert answer.status == 0, f"{line}\n{answer.err}{answer.out}"
    return answer


def follow(lines, check_server=None):
    """What each line printed. A server gets a free port, and has started before the next line."""
    printed, port = [], "8000"
    with ExitStack() as stack:
        for line in lines:
            if line.endswith(" --port 8000 &"):
                client = stack.enter_context(served(*shlex.split(line)[:-3]))
                if model_page.IS_TESTED:
                    check_server(client)
                port = str(client.port)
            else:
                printed.append(shell(line.replace(":8000/", f":{port}/")).out)
    return printed


def first_steps(recipe, check_server, networks=("model",)):
    """Follow the steps on the recipe's page. Gives the run's folder, and the answer over HTTP."""
    printed = follow(command_lines(f"docs/{recipe}.md"), check_server)
    run = Path(json.loads(shell("oarlock show last --json").out)["run_dir"])
    assert str(ROOT) not in (run / "job.json").read_text("utf-8")
    assert Path(printed[1].strip()) == run / "report.html"
    assert "Done" in (run / "report.html").read_text("utf-8")
    export = json.loads((run / "export/export.json").read_bytes())
    print(recipe, json.dumps(export["networks"]))
    assert export["verification"]["inputs"] == "held out"
    formats = {name: sorted(one["formats"]) for name, one in export["networks"].items()}
    assert formats == {name: ["onnx", "paddle"] for name in networks}
    (answer,) = json.loads(printed[-1])["predictions"]
    return run, answer


def predicted(given):
    return json.loads(shell(f"oarlock predict last {shlex.quote(given)} --json").out)["predictions"]


def test_a_voice():
    _, answer = first_steps("fastspeech2", served_recipes.check_voice, ("fastspeech2", "world"))
    (spoken,) = predicted(answer["input"])
    assert base64.b64decode(answer["audio"].partition(",")[2]) == Path(spoken["audio"]).read_bytes()


def test_a_classifier():
    run, answer = first_steps("hub_image", served_recipes.check_classifier)
    (own,) = predicted("photo.jpg")
    assert (answer["label"], answer["scores"]) == ("stripes", own["scores"])
    assert answer["unfamiliar"] is own["unfamiliar"]

    Path("deploy").symlink_to(run / "export")
    code = blocks("docs/exports.md", "python")[0] + "print(answers[0]['scores']['stripes'])"
    score = shell(f"oarlock env shell paddlehub -- python -c {shlex.quote(code)}").out
    assert float(score) == pytest.approx(own["scores"]["stripes"], abs=1e-4)
    with served("oarlock", "serve", "last", OARLOCK_NO_PATHS="1") as post:
        answers = post({"inputs": [str(Path("photo.jpg").absolute())]})[1]["predictions"]
    assert ("error" in answers[0], "label" in answers[0]) == (True, False)


def test_a_sentence_classifier():
    _, answer = first_steps("ernie_cls", served_recipes.check_sentence_classifier)
    assert (answer["label"], next(iter(answer["scores"]))) == ("delivery", "delivery")


def test_a_tagger_and_all_that_follows_training(installed, home, tmp_path):
    _, answer = first_steps("ernie_ner", served_recipes.check_tagger)
    assert [answer] == predicted(TEXT)
    assert [one["text"] for one in answer["entities"]] == ["pea soup", "Krakow"]

    with served("oarlock", "serve", "last", "--onnx") as client:
        served_recipes.check_export(client, answer)

    Path("texts.txt").write_text(f"{TEXT}\nTwo bowls.\n")
    Path("orders.csv").write_text(f"id,note\n1,{TEXT}\n")
    shutil.copytree("my_tags", "new_data")
    follow(command_lines("docs/predicting.md"))
    first = json.loads(Path("entities.jsonl").read_text().splitlines()[0])
    assert first["entities"] == answer["entities"]
    follow(f"BROWSER=true {line}" for line in command_lines("docs/reports.md"))
    exporting, _, in_8_bits = blocks("docs/exports.md", "sh")  # test_exports.py installs
    follow([exporting, f"{in_8_bits.splitlines()[0]} --int8-tolerance 0.06"])  # as there
    assert Path("deploy/model.int8.onnx").is_file()
    assert (
        "pea soup" in shell(f"python -c {shlex.quote(blocks('docs/python.md', 'python')[0])}").out
    )

    follow(blocks("docs/serving.md", "sh")[1].splitlines())
    champion = json.loads(shell(f"oarlock predict models:/tagger@champion '{TEXT}' --json").out)
    shutil.rmtree(home / "runs")
    store = {"MLFLOW_TRACKING_URI": f"sqlite:///{home}/mlflow.db"}
    # From here on, the model's own copy of the launcher must do.
    uv("pip", "uninstall", "--python", installed, "oarlock")
    command = shlex.split(blocks("docs/serving.md", "console")[-1].splitlines()[-1])[:-2]
    with served(*command, **store) as post:
        assert post({"inputs": [TEXT]})[1]["predictions"] == champion["predictions"]
        entities = champion["predictions"][0]["entities"]
        best = max(one["score"] for one in entities)
        (sure,) = post({"inputs": [TEXT], "params": {"threshold": str(best)}})[1]["predictions"]
        assert sure["entities"] == [one for one in entities if one["score"] == best]
        assert post({"inputs": [TEXT], "params": {"threshold": "80"}})[0] == 400
