import json
import shutil
import sys
from pathlib import Path

import pytest

from oarlock.cli import env, main
from oarlock.cli.new import copying
from oarlock.common.observer import ignore
from oarlock.config import recipes
from oarlock.protocol.errors import OarlockError, SetupError
from oarlock.provisioning.environments import builds, interpreters, locks
from oarlock.runs import consent, snapshot
from tests.support import ROOT, TINY
from tests.support.index import wheel
from tests.support.runs import new_run


def copy(name, source=TINY):
    return copying.create(Path(name).absolute(), recipes.find(str(source)))


def built_at(recipe):
    return builds.locate(recipe.environment(), "cpu", interpreters.describe(sys.executable)).root


@pytest.mark.parametrize("name", recipes.available())
def test_a_copy_has_all_of_a_shipped_recipe_and_its_own_lock(name):
    source, made = recipes.find(name), copy("我的 recipe", name)
    shipped = snapshot.stored_files(source.path)
    for file in (one for one in shipped if "__pycache__" not in one and one != recipes.FILE):
        assert (made.path / file).read_bytes() == shipped[file].read_bytes()
    assert (made.path / "LICENSE").read_bytes() == (ROOT / "LICENSE").read_bytes()
    lines = zip(*(one.file.read_text().splitlines() for one in (source, made)), strict=True)
    assert [new for old, new in lines if new != old] == ["  environment: environment"]
    declared = made.environment()
    assert declared.folder == made.path / "environment"
    assert declared.variants == source.environment().variants
    for variant in declared.variants:
        locks.verify(declared, variant)
    assert built_at(made) == built_at(source)
    assert recipes.find("我的 recipe") == made
    assert env.named("我的 recipe") == [declared]


def test_a_copy_takes_what_the_recipe_declares_and_no_data_beside_it():
    first = copy("first")
    text = first.file.read_text().replace("recipe:\n", "recipe:\n  name: a\n  files: [words]\n")
    first.file.write_text(text)
    for name in ("words/a.txt", "private/data.txt", "venv/pyvenv.cfg", "venv/site.py", "NOTICE"):
        (first.path / name).parent.mkdir(exist_ok=True)
        (first.path / name).touch()
    second = copy("deep/er/second", first.path)
    names = {name for name in snapshot.stored_files(second.path) if "environment/" not in name}
    assert names == {
        *("recipe.yaml", "task.py", "points.txt", "base/scale.txt", "words/a.txt", "NOTICE"),
        *("README.md", ".gitattributes"),
    }
    assert second.document()["recipe"]["name"] == "second"
    assert (new_run(recipe=second.path).code / "recipe/words/a.txt").is_file()


@pytest.mark.parametrize(
    ("name", "code"),
    [
        *(
            (name, "bad-output")
            for name in ("taken", "taken/notes.txt", "taken/notes.txt/x", "gone")
        ),
        *((name, "usage") for name in ("ernie_ner", "paddlenlp", "a${b}", "a:b", "-x", ".x")),
        (TINY / "inner", "bad-output"),
    ],
)
def test_nothing_is_replaced_and_nothing_is_left(name, code, tmp_path):
    Path("taken").mkdir()
    Path("taken/notes.txt").write_text("mine")
    Path("gone").symlink_to("nowhere")
    before = sorted(tmp_path.rglob("*"))
    with pytest.raises(OarlockError) as refusal:
        copy(name)
    assert refusal.value.findings[0].code == code
    assert sorted(tmp_path.rglob("*")) == before
    assert Path("taken/notes.txt").read_text() == "mine"


def test_the_command_fills_an_empty_folder_from_inside_and_says_what_next(monkeypatch, capsys):
    Path("mine/.git").mkdir(parents=True)
    monkeypatch.chdir("mine")
    monkeypatch.setattr(sys.modules["oarlock.cli.main"], "_prepare_process", lambda: None)
    assert main(["new", ".", "--from", ""]) == 2
    assert main(["new", ".", "--from", str(TINY)]) == 0
    assert "finetune recipe=. train=smoke" in capsys.readouterr().out
    assert recipes.find("mine").path == Path.cwd()
    Path("half").mkdir()
    Path("half/recipe.yaml").write_text("recipe: [")
    assert main(["recipes", "--json"]) == 0
    listed = json.loads(capsys.readouterr().out)
    assert [one["name"] for one in listed["recipes"]] == [*recipes.available(), "mine"]
    assert [one["code"] for one in listed["findings"]] == ["bad-recipe"]
    assert main(["recipes", "."]) == 0
    assert capsys.readouterr().out.startswith("mine: Fit a line\n")
    assert main(["recipes", "half"]) == 2


def test_without_a_source_the_new_recipe_is_short(monkeypatch, capsys):
    monkeypatch.setattr(sys.modules["oarlock.cli.main"], "_prepare_process", lambda: None)
    assert main(["new", "mine"]) == 0
    lines = sum(len(file.read_text().splitlines()) for file in Path("mine").rglob("*.py"))
    assert 100 < lines <= 300
    assert f"{lines} lines" in capsys.readouterr().out
    assert "minilm" in recipes.find("mine").document()["recipe"]["bases"]


def test_a_new_dependency_changes_the_copy_s_lock_alone(small, index):
    source = Path(shutil.copytree(TINY, "source")).absolute()
    text = (source / "recipe.yaml").read_text()
    (source / "recipe.yaml").write_text(text.replace("paddlespeech", json.dumps(str(small))))
    original = builds.ensure(recipes.find("source").environment(), "cpu", ignore)
    made = copy("mine", source)
    file = made.environment().pyproject
    file.write_text(file.read_text().replace('"small"', '"renamed"'))
    assert built_at(made) == original.root

    index.add(wheel("extra", "1.0", ""))
    file.write_text(file.read_text().replace('"built"]', '"built", "extra"]'))
    with pytest.raises(SetupError, match="No locked version satisfies extra"):
        builds.ensure(made.environment(), "cpu", ignore)
    locks.write(*env.named("mine"), "cpu")
    assert "extra" in locks.pins(made.environment().lock("cpu"))
    assert "extra" not in locks.pins(small / "cpu.lock")
    assert built_at(made) != original.root


def test_stored_code_is_noted_only_once_the_recipe_has_changed(tmp_path):
    made = copy("mine")
    run = new_run(recipe=made.path, parent=tmp_path / "received")
    assert consent.notice(run) == []
    with pytest.raises(OarlockError, match="made elsewhere"):  # it names that folder itself
        consent.require(run, consent.never)
    (made.path / "task.py").write_text("")
    assert [one.code for one in consent.notice(run)] == ["stored-code"]
    shutil.rmtree(made.path)
    assert [one.code for one in consent.notice(run)] == ["stored-code"]
