import json
from pathlib import Path

import pytest

from tests.support import TINY
from tests.support.command import OARLOCK, finish, oarlock, start
from tests.support.sweeps import (
    FOUR_TRIALS,
    SWEEP,
    assert_ranked_and_nested,
    children,
    files_holding,
)

SECRET = "Sw0rdfish42"


@pytest.mark.long
def test_a_sweep_survives_bad_trials_and_shares_a_new_store_and_cache(mlflow, home, tmp_path):
    (home / "mlflow.db").unlink()
    beside = start(OARLOCK, "finetune", f"recipe={TINY}", "--json")
    words = ("train.lr=1e30,-1,0.05", "output=out", "run.name=扫 1")
    answer = oarlock(*SWEEP, *words).json
    alone = finish(beside).json
    assert mlflow().get_run(alone["run_id"]).info.status == "FINISHED"
    stopped, wrong, best = answer["runs"]
    assert [one["status"] for one in answer["runs"]] == ["stopped", "failed", "ok"]
    assert [one["code"] for one in wrong["findings"]] == ["bad-value"]
    assert [row["trial"] for row in answer["ranking"]] == [3, 1, 2]
    assert (answer["best"]["run_id"], best["values"]) == (best["run_id"], {"train.lr": "0.05"})
    assert best["weights_sha256"] == alone["weights_sha256"]
    assert [one["status"] for one in best["stages"] if one["name"] == "scale"] == ["cached"]
    assert (tmp_path / "out/3/weights.npz").is_file()

    parent = mlflow().get_run(answer["run_id"])
    assert (parent.info.status, parent.info.run_name) == ("FINISHED", "扫 1-sweep")
    assert parent.data.tags["oarlock.best_run_id"] == best["run_id"]
    assert parent.data.metrics["best/dev/error"] == best["metrics"]["dev/error"]
    nested = children(mlflow(), answer["run_id"]).values()
    assert [(one.info.run_id, one.info.run_name, one.info.status) for one in nested] == [
        (stopped["run_id"], "扫 1-1 train.lr=1e+30", "FAILED"),
        (best["run_id"], "扫 1-3 train.lr=0.05", "FINISHED"),
    ]


@pytest.mark.long
def test_four_trials_go_through_submitit_and_leave_no_credential(mlflow, home):
    words = ("hydra/launcher=submitit_local", f"hydra.job.env_set.SOME_TOKEN={SECRET}")
    remark = f"task.remark=https://me:{SECRET}@example.com/notes"
    answer = oarlock(*SWEEP, *FOUR_TRIALS, *words, remark)
    assert_ranked_and_nested(answer.json, mlflow())
    assert len(list(home.glob("sweeps/*/.submitit/*/*_log.err"))) == 4
    job = json.loads(Path(answer.json["best"]["run_dir"], "job.json").read_text())
    assert job["config"]["task"]["remark"] == "https://example.com/notes"
    assert SECRET not in answer.out + answer.err
    assert files_holding(SECRET, home) == []
