"""What a run's page in MLflow says: its description and its parameters."""

import os
import re

from oarlock.protocol.findings import error, warning
from oarlock.tracking import note, timeouts
from oarlock.tracking.delivery import Delivery
from tests.support import reports
from tests.support.runs import new_run


def test_a_finished_run_has_its_verdict_and_the_command_that_reproduces_it(finished, mlflow):
    run = mlflow().get_run(finished["run_id"])
    said = run.data.tags[note.TAG]
    assert said.startswith("**Done")
    assert "dev/error went from" in said
    assert f"```\noarlock reproduce {finished['run_id']}\n```" in said
    model = mlflow().get_logged_model(run.outputs.model_outputs[0].model_id)
    assert [(one.key, one.value) for one in model.metrics] == [
        ("dev/error", finished["metrics"]["dev/error"])
    ]


def test_a_description_follows_the_run_until_a_user_edits_it(mlflow):
    run = new_run()

    def after(status, exit_status, *findings):
        run.log_event({"type": "started"})
        Delivery(reports.ended(reports.found(run, *findings), status, exit_status)).finish()
        return mlflow().get_run(run.run_id).data.tags[note.TAG]

    assert "oarlock resume " in after("interrupted", 130)
    said = after("stopped", 4, error("diverged", "the loss\n```\n# grew", "Lower it.", "a.txt", 7))
    assert said.startswith("**Training was stopped**")
    assert "\n````\nerror[diverged] a.txt:7\nthe loss\n```\n# grew\nLower it.\n````\n" in said
    mlflow().set_tag(run.run_id, note.TAG, "my own words")
    assert after("ok", 0) == "my own words"


def test_a_long_description_fits_and_leaves_no_block_open():
    findings = [warning(f"code-{n}", "`" * 999, "x" * 999, "y" * 999) for n in range(9)]
    run = reports.ended(reports.found(new_run(f"task.remark={'z' * 6000}"), *findings))
    said = note.of(run)
    assert len(said) <= 5000
    assert "report.html has 6 more." in said
    assert "zzz" not in said, "a command is whole or absent"
    fences = re.findall("(?m)^`+$", said.replace("`" * 299 + "…", ""))
    assert fences[::2] == fences[1::2]


def test_a_rate_that_the_run_chooses_becomes_its_parameter(mlflow):
    run = new_run("train.lr=null")
    delivery = Delivery(run)
    delivery.catch_up()
    assert "train.lr" not in mlflow().get_run(run.run_id).data.params
    for name, value in (("lr", 2e-4), ("batch_size", 99), ("nearest_speaker", 1)):
        run.log_event({"type": "decision", "name": name, "value": value})
    delivery.catch_up()
    params = mlflow().get_run(run.run_id).data.params
    assert (params["train.lr"], params["train.batch_size"]) == ("0.0002", "8")
    assert "train.nearest_speaker" not in params


def test_the_time_limit_is_that_of_the_largest_transfer_under_way(monkeypatch):
    monkeypatch.setenv(timeouts.VARIABLE, "20")
    large, small = timeouts.for_transfer(400_000_000), timeouts.for_transfer(0)
    seen = []
    for step in (large.__enter__, small.__enter__):
        step()
        seen.append(os.environ[timeouts.VARIABLE])
    for transfer in (large, small):  # not nested, as in two threads
        transfer.__exit__(None, None, None)
        seen.append(os.environ[timeouts.VARIABLE])
    assert seen == ["4120", "4120", "120", "20"]
