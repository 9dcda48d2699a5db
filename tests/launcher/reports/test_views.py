import pytest

from oarlock.protocol.views import (
    INDEX,
    ConfusionView,
    GalleryView,
    Mark,
    Passage,
    Picture,
    TableView,
    Tally,
)
from oarlock.reports import confusion, media, spans
from tests.support.reports import finished, having_views, said, source
from tests.support.runs import new_run

PNG = b"\x89PNG" + bytes(60)


def marked(passage):
    return [
        "".join(f"[{p.text} {p.verdict} {p.label}]" if p.verdict else p.text for p in line)
        for line in spans.lines(passage)
    ]


def test_hits_misses_and_false_hits_share_a_line_unless_they_overlap():
    expected = [Mark(0, 2, "PER"), Mark(3, 7, "ORG"), Mark(8, 10, "LOC")]
    found = [Mark(0, 2, "PER"), Mark(3, 5, "LOC"), Mark(7, 8, "X"), Mark(9, 99, "past the end")]
    assert marked(Passage("小明在北京大学看长城", expected, found)) == [
        "[小明 right PER]在[北京大学 missed ORG][看 false X][长城 missed LOC]",
        "小明在[北京 false LOC]大学看长城",
    ]


def test_a_long_passage_is_cut_around_its_first_mistake():
    early = Mark(0, 1, "A")
    (line,) = marked(
        Passage("a" * 5000 + "Oslo" + "z" * 5000, [early, Mark(5000, 5004, "B")], [early])
    )
    assert line == f"… {'a' * 100}[Oslo missed B]{'z' * 296} …"


def test_a_large_matrix_keeps_the_most_confused_classes_and_each_row_s_total():
    right = [Tally(f"c{n:02}", f"c{n:02}", 10) for n in range(60)]
    wrong = [Tally("c59", f"c{n:02}", n) for n in range(1, 21)]
    shown = confusion.matrix(ConfusionView("", right + wrong))
    assert shown.labels == [*(f"c{n:02}" for n in range(6, 21)), "c59"]
    assert [cell.count for cell in shown.rows[-1]] == [*range(6, 21), 10, 1 + 2 + 3 + 4 + 5]
    assert [cell.is_right for cell in shown.rows[-1]].index(True) == 15
    assert shown.commonest[0] == Tally("c59", "c20", 20)


def test_only_pictures_inside_the_samples_folder_are_embedded(tmp_path):
    run, outside = having_views(finished(new_run())), tmp_path / "private.png"
    for file in (outside, run.root / "beside.png", run.samples / "inside.png"):
        file.write_bytes(PNG)
    (run.samples / "link.png").symlink_to(outside)
    (run.samples / "loop.png").symlink_to("loop.png")
    (run.samples / "drawing.png").write_text("<svg/>")
    names = [str(outside), "../beside.png", "link.png", "loop.png", "views", "", "\0", "x" * 5000]
    names += ["http://127.0.0.1/a.png", "drawing.png", "inside.png"]
    having_views(run, GalleryView("g", [Picture(name, "t") for name in names]))
    assert source(run).count("<img") == 1
    assert said(run).count("is not in the samples folder") == 8  # and the long name is cut

    linked = finished(new_run())
    linked.samples.symlink_to(run.samples)
    assert "<img" not in source(linked)


def test_files_past_the_page_s_room_are_named_instead(monkeypatch):
    monkeypatch.setattr(media, "_MOST_BYTES", 2 * len(PNG))
    run = having_views(finished(new_run()), GalleryView("g", [Picture("a.png", "t")] * 3))
    (run.samples / "a.png").write_bytes(PNG)
    assert source(run).count("<img") == 2
    assert "no room for samples/a.png" in said(run)


def test_an_odd_view_costs_only_itself():
    odd = [
        None,
        {"kind": "../page"},
        {"kind": "table", "title": "no rows"},
        {
            "kind": "confusion",
            "title": "c",
            "tallies": [dict.fromkeys(vars(Tally("", "", 0)), "x")],
        },
        {"kind": "audio", "title": "a", "rows": 3},
    ]
    table = TableView("Last", ["name", "n", "share"], [["a", 3, 0.25]])
    text = said(having_views(finished(new_run()), *odd, table))
    assert text.count("cannot be shown") == len(odd)
    assert "Last name n share a 3 0.2500" in text


@pytest.mark.parametrize("content", [b"", b"[]", b'{"views": 3}', b"\xff"])
def test_a_damaged_index_costs_only_the_views(content):
    run = having_views(finished(new_run()))
    (run.samples / INDEX).write_bytes(content)
    assert "The views in samples/views/views.json cannot be shown" in said(run)
