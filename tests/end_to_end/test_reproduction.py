import shutil
from pathlib import Path

import pytest

import oarlock as api
from oarlock import launch
from oarlock.tracking import store
from tests.support import TINY
from tests.support.command import invoke, oarlock

NAN_ONCE = """        if model.training and self.context.step == 6 and Path(GLITCH).exists():
            Path(GLITCH).unlink()
            items = [[float("nan")] * 3 for _ in items]
        rows = paddle"""


def finetune(*words, progress=False, **options):
    return api.finetune(None, words, progress=progress, **options)


def reproduce(name, *words):
    return api.reproduce(name, words, progress=False)


def codes(result):
    return [one.code for one in result.findings]


@pytest.fixture
def move_to_another_machine(tmp_path, monkeypatch):
    def move():
        for folder in ("mine", "cache/prepared"):
            shutil.rmtree(tmp_path / folder)
        monkeypatch.setenv("OARLOCK_HOME", str(tmp_path / "elsewhere"))

    return move


def test_a_server_and_an_id_are_enough(server, recipe, move_to_another_machine, tmp_path, unbroken):
    (glitch := tmp_path / "glitch").touch()
    recipe("        rows = paddle", NAN_ONCE.replace("GLITCH", repr(str(glitch))))
    begun = finetune("recipe=mine", "tracking.store_data=true", "output=out", stop_stage="train")
    original = launch.resume(begun.run_id)
    assert "batch-skipped" in codes(original)
    assert original.weights_sha256 != unbroken["weights_sha256"]
    move_to_another_machine()

    refused = reproduce(original.run_id[:8])
    assert (refused.exit_status, codes(refused)) == (3, ["foreign-code"])
    assert codes(launch.predict(original.run_id, ["a"], tmp_path)) == ["foreign-code"]
    assert not (tmp_path / "elsewhere/runs").exists()

    again = oarlock("reproduce", original.run_id, "--yes", "--json").json
    assert again["weights_sha256"] == original.weights_sha256
    assert (again["reproduction"]["verdict"], "output" in again) == ("identical", False)
    assert again["findings"][0]["code"] == "stored-code"
    run = store.current().connect().get_run(again["run_id"])
    assert (run.data.tags["oarlock.reproduces"], run.data.tags["oarlock.verdict"]) == (
        original.run_id,
        "identical",
    )
    (used,) = run.inputs.dataset_inputs
    assert (used.dataset.name, used.tags[0].value) == ("points.txt", "training")
    assert run.data.tags["oarlock.data/train"].startswith(used.dataset.digest)
    assert run.data.metrics["system/system_memory_usage_megabytes"] > 0

    predicted = launch.predict(original.run_id, ["a"], tmp_path, ask=lambda question: True)
    assert predicted.predictions == [{"input": "a", "label": "A"}]
    assert codes(launch.resume(original.run_id))[-1] == "already-done"
    server.is_down = True
    assert launch.resume(original.run_id).weights_sha256 == original.weights_sha256
    assert codes(reproduce("f" * 32)) == ["store-unreachable"]


@pytest.mark.long
def test_moved_data_is_taken_changed_data_is_named_and_a_variation_is_labelled(mlflow, tmp_path):
    rows = (TINY / "points.txt").read_text().splitlines(keepends=True)
    (tmp_path / "old").mkdir()
    (tmp_path / "old/train.txt").write_text("".join(rows[:36]))
    (tmp_path / "old/dev.txt").write_text("".join(rows[36:]))
    data = ("data.path=old/train.txt", "data.dev=old/dev.txt", "model.base=half")
    original = finetune(f"recipe={TINY}", *data)
    shutil.rmtree(original.run_dir)  # the embedded store is the user's own, so nothing is asked
    (tmp_path / "old").rename(tmp_path / "新 place")
    assert codes(reproduce(original.run_id)) == ["inputs-missing"]

    (tmp_path / "新 place/dev.txt").write_text("".join(["9 9 9\n", *rows[37:]]))
    refused = reproduce(original.run_id, "data.path=新 place/train.txt")
    assert (refused.exit_status, codes(refused)) == (3, ["inputs-changed"])
    assert refused.findings[0].message.splitlines()[1:] == [
        "dev.txt has changed",
        "in dev, point1 has changed",
    ]

    (tmp_path / "新 place/dev.txt").write_text("".join(rows[36:]))
    varied = reproduce(original.run_id, "data.path=新 place/train.txt", "train.lr=0.01")
    assert (varied.exit_status, varied.reproduction["verdict"]) == (0, "variation")
    assert mlflow().get_run(varied.run_id).data.tags["oarlock.variation"] == "train.lr=0.01"
    compared = invoke("diff", original.run_id[:6], "last", "--json").json
    by_key = {one["key"]: (one["first"], one["second"]) for one in compared["differences"]}
    assert by_key["train.lr"] == (0.05, 0.01)
    assert by_key["dev/error"] == (original.metrics["dev/error"], varied.metrics["dev/error"])
    assert {one["section"] for one in compared["differences"]} == {"config", "metrics"}
    assert (compared["diverged"]["step"], compared["diverged"]["metric"]) == (1, "train/lr")


def test_a_run_that_comes_out_otherwise_is_different_from_the_step_where_it_parts(recipe):
    recipe("import time", "import os, time")
    recipe("rows[:, 2:])", "rows[:, 2:] + (self.context.step > 6) * len(os.getenv('X', '')))")
    original = finetune("recipe=mine")
    answer = invoke("reproduce", "last", expect=4, X="1")
    assert "Different: the run was not reproduced." in answer.out
    assert "They part at step 8, where train/loss is" in answer.out
    assert "dev/error" in answer.out
    again = launch.resume("last")
    assert (again.exit_status, codes(again)[-2:]) == (4, ["not-reproduced", "already-done"])

    Path(original.run_dir, "code/recipe/task.py").write_text("# edited")
    assert codes(reproduce(original.run_id)) == ["damaged-run"]
