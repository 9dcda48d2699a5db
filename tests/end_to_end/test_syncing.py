import os
import time
from pathlib import Path

import pytest

from oarlock.tracking import store
from oarlock.tracking.mirror import Mirror
from tests.end_to_end.test_reproduction import codes, finetune
from tests.support import ROOT, TINY
from tests.support.command import OARLOCK, call, invoke, logged, oarlock
from tests.support.runs import new_run, trained


def assert_whole_and_once(run_id, folder):
    client, steps = store.current().connect(), logged(folder, "metrics")
    for name in ("train/loss", "train/lr"):
        history = client.get_metric_history(run_id, name)
        assert sorted((one.step, one.value) for one in history) == [
            (one["step"], one["values"][name]) for one in steps[1:]
        ]
    found = client.get_run(run_id)
    wanted = f"tags.`oarlock.folder_sha256` = '{found.data.tags['oarlock.folder_sha256']}'"
    assert len(client.search_runs([found.info.experiment_id], wanted)) == 1
    assert found.info.status == "FINISHED"
    assert found.info.end_time == pytest.approx(1000 * steps[-1]["time"], abs=10_000)
    assert client.list_artifacts(run_id, "model")
    model = client.get_logged_model(found.outputs.model_outputs[0].model_id)
    assert {one.key: one.value for one in model.metrics} == {
        "dev/error": found.data.metrics["dev/error"]
    }
    scores = client.get_metric_history(run_id, "dev/error")
    assert len({one.step for one in scores}) == len(scores)


@pytest.mark.long
def test_a_slow_server_holds_up_nothing_and_sync_delivers_the_rest_once(server):
    server.delay, seen = 15.0, []
    result = finetune(f"recipe={TINY}", "tracking.wait_seconds=0.2", progress=seen.append)
    assert time.time() - seen[-1]["time"] < 5
    assert (result.status, codes(result)) == ("ok", ["tracking-failed"])
    assert Path(result.run_dir, "checkpoints/best.safetensors").exists()

    server.delay, server.is_down = 0.0, True
    failed = oarlock("sync", "--json", expect=5, MLFLOW_TRACKING_URI="")
    assert server.url in failed.json["findings"][0]["message"]  # not the embedded store instead

    server.is_down, server.loses_answer_to = False, [b"runs/create", b"train/loss"]
    (delivered,) = oarlock("sync", "--json").json["runs"]
    assert server.loses_answer_to == []
    assert not Path(result.run_dir, "checkpoints").exists()
    assert_whole_and_once(delivered["run_id"], delivered["run_dir"])
    assert invoke("sync").out == "MLflow has every run.\n"
    assert invoke("sync", "--json", MLFLOW_TRACKING_URI="").codes == ["other-store"]
    server.is_down = True
    assert invoke("sync", "--json", expect=5).codes == ["tracking-failed"]


def test_an_upload_may_take_longer_than_a_small_call(server, monkeypatch):
    run = trained(new_run(), [1.0])
    run.samples.mkdir(exist_ok=True)
    (run.samples / "large.bin").write_bytes(b"weights")
    monkeypatch.setenv("MLFLOW_HTTP_REQUEST_TIMEOUT", "3")
    server.delay_of = {b"/large.bin": 4}
    assert Mirror(run).finish(120) == []
    assert os.environ["MLFLOW_HTTP_REQUEST_TIMEOUT"] == "3"
    experiment = store.current().connect().get_run(run.run_id).info.experiment_id
    assert f"{server.url}/#/experiments/{experiment}/runs" in invoke("ui").out


def test_no_credential_reaches_the_folder_or_the_store(recipe, home, monkeypatch):
    monkeypatch.setenv("ACME_API_KEY", "k3y-fr0m-the-shell")
    recipe("import time", "import os, time")
    leak = "print(os.environ['ACME_API_KEY'], 'http://me:printed-%s@127.0.0.1/' % 'pw')"
    recipe('return ["y"]', f"{leak}; raise KeyError(os.environ['ACME_API_KEY'])")
    declaration = Path("mine/recipe.yaml")
    signed = "  extras: {x: {description: x, urls: ['http://me:yaml-pw@127.0.0.1/x?token=s1gned']}}"
    declaration.write_text(declaration.read_text().replace("  stages:", f"{signed}\n  stages:"))
    result = finetune("recipe=mine", "task.remark=k3y-fr0m-the-shell")
    assert codes(result) == ["credential-withheld", "bug"]
    stored = b"".join(file.read_bytes() for file in home.rglob("*") if file.is_file())
    assert b"http://**" in stored
    for secret in (b"k3y-fr0m", b"printed-pw", b"yaml-pw", b"s1gned"):
        assert secret not in stored + str(result.findings).encode()


@pytest.mark.long
def test_mlflow_run_fills_the_run_that_it_creates(server):
    program = Path(OARLOCK).with_name("mlflow")
    words = ["run", ROOT, "--env-manager", "local", "--experiment-name", "by project"]
    words += ["-P", f"recipe={TINY}", "-P", "args=train=smoke run.name='$HOME; it'"]
    answer = call(program, *words, **store.OFFLINE)
    assert answer.status == 0, answer.err
    client = store.current().connect()
    (run,) = client.search_runs([client.get_experiment_by_name("by project").experiment_id])
    assert (run.info.status, run.info.run_name) == ("FINISHED", "$HOME; it")
    assert {"dev/error", "train/loss"} <= run.data.metrics.keys()
    assert run.data.params["train.lr"] == "0.05"
