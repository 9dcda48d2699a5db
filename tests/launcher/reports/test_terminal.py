import io

from rich.console import Console

from oarlock.protocol.findings import error
from oarlock.reports.terminal import text
from oarlock.reports.terminal.progress import Display, TimeLeft


def lines(findings):
    return [line.plain for line in text.findings(findings)]


def progress(time, done):
    return {
        "type": "progress",
        "time": time,
        "done": done,
        "total": 100,
        "unit": "steps",
        "detail": "loss 1",
    }


def test_a_finding_says_where_what_why_and_how(tmp_path):
    finding = error(
        "label-count", "18 tokens\nEach needs a label.", "Fix it.", tmp_path / "a.tsv", 7
    )
    assert lines([finding]) == [
        "error[label-count] a.tsv:7  18 tokens",
        "  Each needs a label.",
        "  Fix it.",
    ]


def test_repeats_are_counted_not_listed():
    shown = lines([error("bad", f"record {number}", "Fix it.") for number in range(500)])
    assert len(shown) == 12
    assert "490 more" in shown[-1]


def test_users_text_stays_text():
    assert lines([error("bad", "[bold]a\x1b[2J:smile:", "")]) == [
        "error[bad]  [bold]a\\x1b[2J:smile:"
    ]


def test_time_left_ignores_the_slow_first_item():
    left = TimeLeft()
    assert [left.seconds(progress(*one)) for one in ((0, 0), (30, 1), (39, 10))] == [None, None, 90]


def test_a_terminal_gets_a_live_line_with_the_time_left():
    screen = io.StringIO()
    display = Display(
        Console(file=screen, force_terminal=True, force_interactive=True, width=90, _environ={})
    )
    display({"type": "stage", "name": "train", "status": "running"})
    display(progress(0, 10))
    display(progress(10, 20))
    display({"type": "stage", "name": "train", "status": "ran", "seconds": 3, "detail": "20 steps"})
    assert "20/100 steps, 1 min 20 s left, loss 1" in screen.getvalue()
    assert screen.getvalue().endswith("3.0 s  20 steps\n")


def test_a_terminal_is_told_why_the_steps_pause():
    screen = io.StringIO()
    display = Display(
        Console(file=screen, force_terminal=True, force_interactive=True, width=90, _environ={})
    )
    display(progress(0, 10))
    display({"type": "scoring"})
    display.clear()
    assert "10/100 steps, scoring the dev set" in screen.getvalue()


def test_the_time_left_starts_again_with_a_second_pass():
    time_left = TimeLeft()
    for now, done in ((0, 1), (90, 10), (100, 1), (102, 2)):
        left = time_left.seconds({"time": now, "done": done, "total": 10, "unit": "inputs"})
    assert left == 16
