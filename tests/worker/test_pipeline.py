import pytest

from oarlock.protocol.errors import Refused, UsageError
from tests.support import TINY


def statuses(run):
    return {one["name"]: one["status"] for one in run.events("stage")}


@pytest.fixture
def points(tmp_path):
    def write(extra=""):
        file = tmp_path / "points.txt"
        file.write_text((TINY / "points.txt").read_text() + extra)
        return {"train": file}

    return write


def test_another_rate_reuses_prepared_data_and_another_setting_does_not(tiny):
    runs = [tiny().run(), tiny(train={"lr": 0.01}).run(), tiny(task={"factor": 2.0}).run()]
    assert [statuses(run)["scale"] for run in runs] == ["ran", "cached", "ran"]
    assert statuses(runs[1])["train"] == "ran"


def test_a_new_record_is_the_only_one_prepared(tiny, points):
    tiny().run(last="scale")
    (event,) = tiny(paths=points("5 5 6\n")).run(last="scale").events("prepared")
    assert (event["computed"], event["reused"]) == (1, 44)


def test_stages_can_be_run_a_few_at_a_time(tiny, tmp_path):
    assert list(statuses(tiny().run(last="scale")).values()) == ["ran", "ran", *["skipped"] * 3]
    trained = tiny(tmp_path / "run").run("train", "train")
    assert list(statuses(trained).values()) == ["ran", "cached", "ran", "ran", "skipped", "skipped"]
    packaged = tiny(tmp_path / "run").run("package")
    assert list(statuses(packaged).values()) == ["ran", "cached", "skipped", "skipped", "ran"]
    assert (tmp_path / "run/model/weights.npz").is_file()


def test_starting_after_a_stage_that_never_ran_is_refused(tiny):
    with pytest.raises(UsageError, match="scale has not been run"):
        tiny().run(first="train")


def test_all_bad_records_are_reported_with_their_lines(tiny, points):
    run = tiny(paths=points("one 2 3\n1 2 3\nx y z\n"))
    with pytest.raises(Refused):
        run.run()
    found = [(one.code, one.severity, one.line) for one in run.context.findings]
    assert found == [("not-a-number", "error", 45), ("not-a-number", "error", 47)]
    assert all("data.on_bad=skip" in one.fix for one in run.context.findings)
    assert statuses(run) == {"check": "failed"}


def test_skipping_lists_them_and_gives_the_clean_data_s_weights(tiny, points):
    run = tiny(paths=points("one 2 3\n5000 1 1\n"), data={"on_bad": "skip"}).run()
    found = [(one.code, one.severity, one.line) for one in run.context.findings]
    assert found == [("not-a-number", "warning", 45), ("too-large", "warning", 46)]
    assert run.events("data")[-1]["examples"] == {"train": 40, "dev": 4}
    assert run.weights_sha256 == tiny().run().weights_sha256


def test_a_test_set_is_scored(tiny, points):
    results = tiny(paths={"test": points()["train"]}).run().results()
    assert results["test/error"] < results["before/test/error"]


def test_a_run_does_not_go_on_with_changed_data(tiny, points, tmp_path):
    tiny(tmp_path / "run", paths=points()).run(last="train")
    with pytest.raises(Refused, match=r"(?s)data/train has changed.*point45"):
        tiny(tmp_path / "run", paths=points("5 5 6\n")).run()


def test_a_decision_is_made_once_and_replayed(tiny, tmp_path):
    assert tiny(tmp_path / "run").context.decide("choice", lambda: 3) == 3
    assert tiny(tmp_path / "run").context.decide("choice", lambda: 4) == 3
