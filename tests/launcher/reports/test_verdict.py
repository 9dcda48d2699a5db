import pytest

from oarlock.protocol.findings import note, warning
from oarlock.reports.terminal import summary
from oarlock.serving import scoring
from tests.support.reports import amend, ended, finished, found, said
from tests.support.runs import having_read, new_run


def on_screen(lines):
    return " ".join(" ".join(line.plain for line in lines).split())


def evaluation(*findings):
    run = amend(new_run(), evaluates={"run_id": "abc", "run_dir": "there", "name": "first"})
    values = {"test/error": 0.25, "test/a/f1": 1.0, "test/a/count": 1.0}
    run.log_event({"type": "results", "values": values, "intervals": {"test/error": [0.1, 0.5]}})
    return ended(found(run, *findings))


@pytest.mark.parametrize(
    ("codes", "headline"),
    [
        (["small-dev"], "Done, but too little was held out to trust the scores"),
        (["few-held-out"], "Done, but too little was held out to trust the scores"),
        (["small-dev", "rarely-found"], "Done, but the model hardly ever finds some labels"),
    ],
)
def test_a_doubt_changes_the_verdict_and_says_what_to_do(codes, headline):
    run = found(finished(new_run()), *(warning(one, f"{one}!", f"Fix {one}.") for one in codes))
    for text in (said(run, "verdict"), on_screen(summary.of_run(run.result()))):
        assert text.startswith(headline)
        assert all(f"{one}!" in text and f"Fix {one}." in text for one in codes)


@pytest.mark.parametrize(
    ("findings", "headline"),
    [
        ([note("data-format", "m")], "Scored on new data"),
        ([warning("any", "m")] * 9, "Scored, with warnings"),
        ([warning("any", "m"), warning("leak", "m")], "Scored, but the data overlaps the run's"),
        ([note("own-test-data", "m")], "Scored, but the data overlaps the run's"),
    ],
)
def test_an_evaluation_is_green_only_on_new_data_without_warnings(findings, headline):
    run = evaluation(*findings)
    assert said(run, "verdict").startswith(headline)
    assert ('id="verdict" class="good"' in run.report.read_text("utf-8")) == ("new" in headline)
    assert on_screen(summary.of_run(run.result())).startswith(headline)
    assert on_screen(summary.of_evaluation(run.result())).startswith(
        "metric score 95% interval test/error 0.2500 0.1000 to 0.5000 "
        f"label in test count f1 a 1 1.0000 too few to tell {headline}"
    )


def test_each_record_that_the_run_had_is_counted_once():
    parts = {"data/train": "ab", "data/dev": "bc", "data/test": "d"}
    run = having_read(new_run(), {k: {one: one for one in v} for k, v in parts.items()})
    place = having_read(new_run(), {"data/test": {one: one for one in "abcde"}})
    assert [(one.code, one.headline) for one in scoring._overlap(place, run)] == [
        ("leak", "2 of the 5 test record(s) were in the run's data.path"),
        ("leak", "1 of the 5 test record(s) were in the run's dev set"),
        ("own-test-data", "1 of the 5 test record(s) were in the run's test set"),
    ]
