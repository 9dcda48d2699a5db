"""A finished run whose model, store or output is damaged."""

import os
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

import oarlock as api
from oarlock.protocol.errors import OarlockError
from oarlock.tracking import note, store
from tests.support import TINY
from tests.support.command import OARLOCK, call, invoke, oarlock
from tests.support.runs import shift_weights
from tests.support.sweeps import SWEEP, children

WHOLE = "MLflow has every run.\n"


def holdings(client, run_id):
    """All that a store has of a run, without its ids."""
    run = client.get_run(run_id)
    history = {
        name: sorted((one.step, one.value) for one in client.get_metric_history(run_id, name))
        for name in run.data.metrics
    }
    (output,) = run.outputs.model_outputs
    folders = store.artifacts_of(run_id), store.artifacts_folder() / "models" / output.model_id
    files = [sorted(one.relative_to(top) for one in top.rglob("*")) for top in folders]
    assert all(files)
    run.data.tags.pop("oarlock.run_dir")  # the fixture has moved the folder
    run.data.tags[note.TAG] = run.data.tags[note.TAG].replace(run_id, "ID")
    times = run.info.start_time, run.info.end_time
    return run.info.status, times, run.data.params, run.data.tags, history, files


def replace_database(home, source):
    """In place, since this process keeps the database open."""
    with (
        closing(sqlite3.connect(source)) as new,
        closing(sqlite3.connect(home / "mlflow.db")) as old,
    ):
        new.backup(old)


@pytest.mark.long
@pytest.mark.parametrize("form", ["", "--json", "--jsonl"])
def test_predictions_that_cannot_be_written_are_an_error(finished, form):
    answer = call("sh", "-c", f'"$0" predict last a b {form} >/dev/full', OARLOCK)
    assert (answer.status, answer.err.count("error[")) == (1, 1)
    assert "error[output-lost]" in answer.err


def test_a_damaged_model_is_refused_for_each_use_and_mlflow_s_copy_restores_it(finished):
    weights = Path(finished["model_dir"], "weights.npz")
    with api.load("last", progress=False) as model:
        shift_weights(weights)
        with pytest.raises(OarlockError, match=r"weights\.npz"):
            model.predict("a")
    for words in (
        ["predict", "last", "a"],
        ["serve", "last"],
        ["export", "last"],
        ["evaluate", "last", f"data.path={TINY}/points.txt"],
        ["check", f"recipe={TINY}", "model.base=last"],
    ):
        assert invoke(*words, "--json", expect=2).codes == ["other-weights"]
    invoke("resume", "last")  # it delivers what has changed
    shutil.copy(store.artifacts_of(finished["run_id"]) / "model/weights.npz", weights)
    weights.with_name("notes.txt").touch()
    api.load("last", progress=False).close()


def test_a_damaged_logged_model_is_refused(finished, mlflow):
    mlflow()
    from mlflow import pyfunc
    from mlflow.exceptions import MlflowException

    (weights,) = store.artifacts_folder().glob("models/**/weights.npz")
    shift_weights(weights)
    with pytest.raises(MlflowException, match="other-weights"):
        pyfunc.load_model(str(weights.parents[2]))


def test_sync_makes_up_for_each_part_of_the_store_that_is_lost(finished, home, mlflow, empty_store):
    client, run_id = mlflow(), finished["run_id"]
    whole = holdings(client, run_id)
    assert invoke("sync").out == WHOLE

    os.truncate(store.artifacts_of(run_id) / "model/weights.npz", 10)
    next(store.artifacts_folder().glob("models/**/weights.npz")).unlink()
    with closing(sqlite3.connect(home / "mlflow.db")) as database, database:  # as in a backup
        database.execute("DELETE FROM metrics WHERE step > 5")
        database.execute("UPDATE runs SET status = 'RUNNING'")
    assert len(invoke("sync", "--json").json["runs"]) == 1
    assert holdings(client, run_id) == whole
    copy, own = (
        Path(top, "model/weights.npz") for top in (store.artifacts_of(run_id), finished["run_dir"])
    )
    assert copy.read_bytes() == own.read_bytes()

    shutil.rmtree(store.artifacts_folder())
    invoke("sync")
    assert holdings(client, run_id) == whole

    replace_database(home, empty_store)
    (delivered,) = invoke("sync", "--json").json["runs"]
    assert holdings(client, delivered["run_id"]) == whole
    assert invoke("show", run_id, "--json").json["run_id"] == delivered["run_id"] != run_id
    assert invoke("sync").out == WHOLE


def test_a_run_that_was_removed_for_good_comes_back_only_by_name(
    finished, home, mlflow, empty_store
):
    client, run_id = mlflow(), finished["run_id"]
    client.delete_run(run_id)
    client._tracking_client.store._hard_delete_run(run_id)  # what `mlflow gc` does
    shutil.rmtree(store.artifacts_of(run_id))
    assert invoke("sync", "--json").codes == ["run-deleted"]
    replace_database(home, empty_store)
    assert invoke("sync").out == "MLflow has every run, except 1 deleted there.\n"
    (delivered,) = invoke("sync", run_id[:8], "--json").json["runs"]
    assert client.get_run(delivered["run_id"]).info.status == "FINISHED"


def test_a_deleted_experiment_s_runs_stay_deleted_when_its_name_is_used_again(finished, mlflow):
    client = mlflow()
    experiment = client.get_run(finished["run_id"]).info.experiment_id
    client.delete_experiment(experiment)
    assert store.embedded().experiment_id(client, "tiny") == experiment
    assert invoke("sync", "--json").codes == ["run-deleted"]
    assert client.search_runs([experiment]) == []


@pytest.mark.long
def test_a_lost_store_gets_its_sweep_back_and_a_later_run_keeps_the_alias(home):
    quick, name = ("train=smoke", "tracking.register=line@best"), "cost ${oc.env:HOME}"
    oarlock("finetune", f"recipe={TINY}", *quick)
    oarlock(*SWEEP, "train=smoke", "seed=1,2", f"run.name={name}")
    (home / "mlflow.db").unlink()
    shutil.rmtree(home / "artifacts")
    latest = oarlock("finetune", f"recipe={TINY}", *quick, "--json").json["run_id"]
    answer = oarlock("sync", "--json")
    assert (len(answer.json["runs"]), answer.codes) == (3, ["sweep-delivered"])

    client = store.embedded().connect()
    trials = [client.get_run(one["run_id"]) for one in answer.json["runs"][1:]]
    assert [one.info.run_name for one in trials] == [f"{name}-{n} seed={n}" for n in (1, 2)]
    parent = client.get_run(trials[0].data.tags["mlflow.parentRunId"])
    assert list(children(client, parent.info.run_id)) == [1, 2]
    assert parent.data.tags["oarlock.best_run_id"] in [one.info.run_id for one in trials]
    assert len(client.search_model_versions("name = 'line'")) == 2
    assert client.get_model_version_by_alias("line", "best").run_id == latest
    assert invoke("sync").out == WHOLE
