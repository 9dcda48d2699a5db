"""`runs`, `show` and `diff`."""

import re

import pytest

from oarlock.protocol.files import read_json, write_json
from oarlock.runs.listing import ListedRun
from tests.support.command import invoke
from tests.support.reports import amend, ended, finished, steps
from tests.support.runs import new_run


def named(name, results=None, **train):
    run = amend(new_run(), name=name)
    job = read_json(run.job)
    job["config"]["train"] |= train
    write_json(run.job, job)
    return finished(run, results) if results else run


@pytest.fixture
def four():
    named("lr-slow", {"dev/error": 0.3, "dev/f1": 0.1}, lr=1e-4)
    named("lr-fast", {"dev/error": 0.1, "dev/f1": 0.7}, lr=1e-2)
    ended(named("broken", lr=1.0), "stopped", 4)
    named("long", {"dev/error": 0.2, "dev/f1": 0.9}, lr=1e-2, epochs=40)


@pytest.mark.usefixtures("four")
def test_runs_are_filtered_and_sorted():
    expected = {
        "": "long broken lr-fast lr-slow",
        "--limit 1": "long",
        "--reverse --limit 1": "lr-slow",
        "status!=ok": "broken",
        "name=lr-* recipe=tiny,other": "lr-fast lr-slow",
        "train.lr=0.0001": "lr-slow",
        "train.lr=1e-2 train.max_steps=null score<=0.1": "lr-fast",
        "dev/f1>0.5 started>2020": "long lr-fast",
        "recipe=other": "",
        "--sort score": "lr-fast long lr-slow broken",
        "--sort dev/f1 --reverse": "lr-slow lr-fast long broken",
        "--sort train.lr --limit 1": "lr-slow",
    }
    found = {words: invoke("runs", *words.split(), "--json").json["runs"] for words in expected}
    assert {words: " ".join(it["name"] for it in runs) for words, runs in found.items()} == expected


@pytest.mark.usefixtures("four")
def test_the_settings_that_differ_are_columns():
    header, first, *_ = invoke("runs").out.splitlines()
    assert header.split()[-3:] == ["result", "train.lr", "train.epochs"]
    assert first.split()[-4:] == ["dev/error", "0.2000", "0.01", "40"]
    newest = invoke("runs", "--json").json["runs"][0]
    assert list(newest) == ["run_dir", "name", "recipe", "created", "status", "metrics", "settings"]
    assert newest["metrics"] == {"dev/error": 0.2}
    assert newest["settings"] == {"train.lr": 0.01, "train.epochs": 40}
    assert invoke("runs", "name=lr-*").out.splitlines()[0].endswith("train.lr")
    chosen = invoke("runs", "--columns", "seed,dev/f1").out.splitlines()
    assert [line.split()[-2:] for line in chosen[:2]] == [["seed", "dev/f1"], ["0", "0.9000"]]


@pytest.mark.usefixtures("four")
def test_a_wrong_filter_is_explained():
    said = {"lr=1": "train.lr?", "f1>0": "dev/f1?", "tiny": "recipe=tiny", "score>x": "a number"}
    for word, words in said.items():
        assert words in invoke("runs", word, expect=2).err


def test_a_listing_agrees_with_the_whole_log_but_reads_only_its_end():
    killed, resumed = named("killed"), named("resumed", {"dev/error": 0.3})
    ended(killed, "failed", 1).log_event({"type": "started"})
    steps(killed, [1.0] * 500)
    resumed.log_event({"type": "started"})
    for run in (killed, resumed, named("new")):
        listed, result = ListedRun.read(run).values, run.result()
        assert (listed["status"], listed["score"]) == (
            result.status,
            result.metrics.get("dev/error"),
        )
    killed.events.write_bytes(b"0\n" + killed.events.read_bytes())  # this line is no event
    assert ListedRun.read(killed).values["status"] == "interrupted"


def test_show_has_each_score_once_beside_the_one_before_training():
    run = named("one", {"dev/a/f1": 0.25, "before/dev/a/f1": 0.0, "dev/loss": 1 / 3})
    run.log_event({"type": "results", "values": {}, "intervals": {"dev/error": [0.25, 0.75]}})
    rows = [line.split() for line in invoke("show", "one").out.splitlines()]
    assert [row for row in rows if row[:1] in (["dev/error"], ["dev/loss"], ["a"])] == [
        ["dev/error", "2.0000", "0.5000", "−75.0%", "0.2500", "to", "0.7500"],
        ["dev/loss", "0.3333"],
        ["a", "0.2500"],
    ]


def test_diff_rounds_for_people_and_not_in_json():
    for name, n in (("one", 3), ("two", 7)):
        labels = {f"dev/{k}/{it}": k / n / 30 for k in range(1, 31) for it in ("f1", "recall")}
        named(name, {"dev/error": 1 / n, "dev/loss": 0.5 + n * 1e-9, **labels}, lr=1 / n)
    shown = invoke("diff", "one", "two").out
    rows = [line.split() for line in shown.splitlines()]
    assert ["train.lr", "0.3333", "0.1429"] in rows
    assert ["dev/error", "0.3333", "0.1429", "-0.1905"] in rows
    assert ["dev/loss", "0.5000", "0.5000", "+4.0e-09"] in rows
    assert re.findall(r"dev/(\d+)/(\w+)", shown) == [(str(k), "f1") for k in range(30, 20, -1)]
    assert "and 50 more, in --json" in shown
    differences = invoke("diff", "one", "two", "--json").json["differences"]
    assert {one["key"]: one["first"] for one in differences}["dev/error"] == 1 / 3
