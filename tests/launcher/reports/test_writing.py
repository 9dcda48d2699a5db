import errno
import html
import json
import re
import shlex
import shutil
import subprocess
import sys
import tarfile
from argparse import Namespace
from itertools import pairwise
from pathlib import Path

import pytest

from oarlock.cli import report as command
from oarlock.common.observer import ignore
from oarlock.protocol.errors import UsageError
from oarlock.protocol.files import write_json
from oarlock.protocol.findings import LEARNT_NOTHING, error, warning
from oarlock.protocol.views import ConfusionView, Mark, Passage, SpansView, TableView, Tally
from oarlock.reports import writing
from oarlock.runs import lookup
from oarlock.runs.folder import Run
from tests.support import ROOT, TINY
from tests.support.reports import (
    amend,
    ended,
    finished,
    found,
    having_views,
    log,
    said,
    source,
    steps,
)
from tests.support.runs import having_read, new_run


def commands(run):
    text = re.search('id="commands".*?</section>', source(run), re.DOTALL)[0]
    lines = re.findall("<code>(.*?)</code>", text, re.DOTALL)
    return [shlex.split(html.unescape(line))[1:] for line in lines]


def ask(run, output=None, **options):
    arguments = Namespace(run=str(run.root), output=output, **{"open": False, **options})
    return command.run(arguments, ignore)


def test_a_finished_run_says_what_training_did():
    run = finished(new_run(), {"dev/a/b/f1": 0.9, "dev/c/f1": 0.1})
    assert said(run, "verdict") == (
        "Done dev/error went from 2.0000 to 0.5000. The model is that of step 3 of 3."
    )
    assert said(run, "headlines") == "dev/error 0.5000 −75.0% 2.0000 before training"
    assert said(run, "scores").endswith("Label in dev f1 c 0.1000 a/b 0.9000")


@pytest.mark.parametrize("code", LEARNT_NOTHING)
def test_a_doubt_is_in_the_verdict(code):
    run = found(finished(new_run()), warning(code, "nothing moved\nBecause."))
    assert re.fullmatch("Done, but the model may not .* nothing moved", said(run, "verdict"))


@pytest.mark.parametrize(
    ("status", "exit_status", "headline", "can_resume"),
    [
        ("ok", 0, "The selected stages are done", True),
        ("refused", 3, "Refused before training", False),
        ("stopped", 4, "Training was stopped", False),
        ("failed", 1, "The run failed", True),
        ("interrupted", 130, "Interrupted", True),
    ],
)
def test_a_run_without_a_model_says_how_it_ended(status, exit_status, headline, can_resume):
    run = ended(new_run(), status, exit_status)
    assert said(run, "verdict").startswith(headline)
    assert [one[0] for one in commands(run)] == ["resume"] * can_resume + ["finetune"]


def test_errors_have_their_place_and_fix():
    faults = [error("bad-point", "no number\nIt is x.", "Mend it.", "点.txt", n) for n in (7, 9)]
    run = ended(found(new_run(), *faults), "refused", 3)
    assert said(run, "verdict").endswith("See 2 errors below. no number (and 1 more like it)")
    assert said(run, "errors").endswith("点.txt:7 no number It is x. 点.txt:9 Mend it.")


def test_a_run_is_running_only_while_a_launcher_holds_it():
    run = new_run()
    run.log_event({"type": "started"})
    steps(run, [1.0, 0.5])
    with run.exclusive():
        assert said(run, "verdict") == "Still running It got to step 2."
    assert said(run, "verdict") == "Interrupted It got to step 2."
    with ended(run, "stopped", 4).exclusive():
        assert said(run, "verdict").startswith("Training was stopped")


@pytest.mark.parametrize(
    ("values", "words"),
    [
        ({"verdict": "identical"}, "bit for bit"),
        ({"verdict": "same-steps", "steps": 3}, "3 steps came out the same"),
        ({"verdict": "variation", "variation": ["seed=1"]}, "not a reproduction.*seed=1"),
        (
            {"verdict": "within-tolerance", "tolerance": 0.02, "other_arithmetic": ["a GPU"]},
            "within 2.0%.*with a GPU",
        ),
        ({"verdict": "different", "diverged": {"step": 2, "metric": "x"}}, "not repro.*step 2"),
    ],
)
def test_a_reproduction_has_its_verdict(values, words):
    run = amend(finished(new_run()), reproduces={"run_id": "abc"}, overrides=[])
    run.log_event({"type": "verdict", "values": values})
    assert re.search(words, said(run, "verdict"))
    assert ["reproduce", "abc"] in commands(run)


def test_a_check_and_an_evaluation_have_pages_of_their_own():
    check = ended(new_run(parent=lookup.checks_folder()))
    assert said(check, "verdict") == "The checks passed"
    assert [one[0] for one in commands(check)] == ["check", "finetune"]
    origin = {"run_id": "abc", "run_dir": "there", "name": "first"}
    scored = amend(new_run(), evaluates=origin, overrides=["data.path=new"])
    scored.log_event({"type": "data", "examples": {"test": 1200}, "labels": []})
    scored.log_event({"type": "results", "values": {"test/error": 0.25}})
    assert said(ended(scored), "verdict").endswith("The model of first, on 1,200 test examples.")
    assert said(scored, "headlines") == "test/error 0.2500"
    assert commands(scored) == [["evaluate", "abc", "data.path=new"], ["report", "abc"]]


def test_commands_are_quoted_and_name_the_run_as_mlflow_does_once_it_can(tmp_path):
    odd = "task.remark=it's $(x); 声"
    run = amend(finished(new_run(parent=tmp_path / "my `runs`")), overrides=[odd])
    having_read(run, {"data/train": {"a": "1"}})
    name = str(run.root)
    assert commands(run)[:3] == [["reproduce", name], ["finetune", odd], ["predict", name, "1 2"]]
    write_json(run.tracking, {"run_id": "ab" * 16})
    assert commands(run)[0] == ["reproduce", "ab" * 16]


def test_the_page_is_written_again_only_if_the_run_has_changed():
    run = finished(new_run())
    source(run)
    first = run.report.stat().st_ino
    assert (writing.write(run), run.report.stat().st_ino) == ([], first)
    assert "late news" in said(found(run, warning("late", "late news")))


def test_a_page_that_cannot_be_written_is_a_warning():
    blocked, damaged = finished(new_run()), finished(new_run())
    blocked.report.mkdir()
    damaged.job.write_text("{")
    for run in (blocked, damaged):
        assert [(f.code, f.severity) for f in writing.write(run)] == [("report-failed", "warning")]
        assert not list(run.root.glob(".partial*"))


def test_credentials_are_masked_even_where_text_is_cut_or_marked(monkeypatch):
    secret = "hunter2&<2025>"
    monkeypatch.setenv("HF_TOKEN", secret)
    address = "https://me:pa55word@127.0.0.1/x?a=1&token=t0ken"
    run = amend(finished(new_run()), name=f"{'x' * 190} {secret}", overrides=[f"a={address}"])
    passage = Passage(f"key {secret}", [Mark(4, 11, "KEY")], [])
    having_views(run, SpansView("s", [passage]), TableView("t", [secret], [[address]]))
    page = source(found(run, warning("w", f"{secret} at {address}", secret, address)))
    assert re.findall("hunter|pa55word|t0ken", page) == []
    assert "https://127.0.0.1/x?a=1&amp;token=***" in page


def test_a_huge_run_has_a_small_page_that_says_what_it_left_out():
    labels = [f"class {n}" for n in range(1000)]
    run = new_run()
    run.log_event({"type": "data", "examples": {"train": 10**6}, "labels": labels})
    finished(run, {f"dev/{one}/f1": n / 1000 for n, one in enumerate(labels)})
    steps(run, (1 + step % 7 for step in range(20_000)), first=4)
    log(run, "guard", ({"step": n * 9, "code": "skip", "message": "m"} for n in range(2000)))
    found(run, *(warning("bad", "m", "f", "file", line) for line in range(1, 3001)))
    pairs = pairwise(labels)
    having_views(run, ConfusionView("c", [Tally(*pair, 2) for pair in pairs]))
    assert len(source(run)) < 200_000
    for words in ("30 of 1,000", "16 most confused of 1,000", "2,995 more", "1,988 more"):
        assert words in said(run)


def test_runs_of_the_first_release_have_pages(tmp_path):
    with tarfile.open(ROOT / "tests/stored/format-1.tar.xz") as archive:
        archive.extraction_filter = getattr(tarfile, "data_filter", None)
        archive.extractall(tmp_path / "old")
    done, interrupted = map(Run, sorted(tmp_path.glob("old/home/runs/*")))
    assert "to 0.3164" in said(done, "verdict")
    assert commands(interrupted)[0] == ["resume", "d087ad23c7da4fcf9a20426175aeafcf"]


def test_output_replaces_a_report_and_no_other_file(tmp_path):
    run, page, mine = finished(new_run()), tmp_path / "a/page.html", tmp_path / "report.html"
    for one in (ended(new_run()), run):
        assert ask(one, page).content["report"] == str(page)
    assert page.read_text("utf-8") == source(run)
    mine.write_text("<p>mine")
    for output in (mine, tmp_path):
        with pytest.raises(UsageError, match="not a report"):
            ask(run, output)
    assert mine.read_text() == "<p>mine"


def test_a_read_only_run_has_its_page_in_the_cache(tmp_path, monkeypatch):
    run, write_text = finished(new_run()), writing.write_text

    def unless_in_the_run(file, text):  # permissions do not bind root
        if file.is_relative_to(run.root):
            raise OSError(errno.EROFS, "Read-only file system")
        write_text(file, text)

    monkeypatch.setattr(writing, "write_text", unless_in_the_run)
    page = Path(ask(run).content["report"])
    assert (page.parent, writing.is_report(page)) == (tmp_path / "oarlock_cache/reports", True)


def test_open_gives_the_page_to_a_browser_or_says_that_there_is_none(monkeypatch):
    run, opened = finished(new_run()), []
    monkeypatch.setattr(command.webbrowser, "open", opened.append)
    assert [one.code for one in ask(run, open=True).findings] == ["no-browser"]
    assert opened == [run.report.as_uri()]


def test_the_command_imports_nothing_heavy():
    run = finished(new_run())
    program = (
        "import sys; from oarlock.cli import main; main(sys.argv[1:]);"
        "assert not {'numpy', 'matplotlib', 'mlflow', 'PIL'} & set(sys.modules)"
    )
    out = subprocess.check_output([sys.executable, "-c", program, "report", "last", "--json"])
    assert json.loads(out) == {"status": "ok", "report": str(run.report), "findings": []}


def test_commands_have_absolute_paths(tmp_path):
    shutil.copytree(TINY, "mine")
    run = new_run("data.path=mine/points.txt", "model.base=mine/base", "seed=1", recipe="./mine")
    assert commands(finished(run))[0] == [
        "finetune",
        f"recipe={tmp_path}/mine",
        f"data.path={tmp_path}/mine/points.txt",
        f"model.base={tmp_path}/mine/base",
        "seed=1",
    ]


def test_the_page_explains_its_metrics_and_marks_also_for_an_older_run():
    run = finished(new_run(recipe="fastspeech2"), {"dev/mcd_db": 5.0, "test/a/recall": 1.0})
    job = json.loads(run.job.read_bytes())
    declared = job["config"]["recipe"].pop("metric_help")
    assert {one.removeprefix("dev/") for one in job["config"]["recipe"]["metric"]["also"]} < set(
        declared
    )
    write_json(run.job, job)
    words = said(having_views(run, SpansView("Entities", [Passage("a", [Mark(0, 1, "X")], [])])))
    assert f"mcd_db {declared['mcd_db']} recall Of all that really has a label" in words
    assert declared["clarity_db"] not in words
    assert "missed The data has this entity, and the model did not find it." in words
