import shutil

import pytest

from oarlock.protocol.files import write_json
from oarlock.protocol.findings import error, warning
from oarlock.reports import suspects
from tests.launcher.reports.test_in_a_browser import IMAGES, write_sound
from tests.support import ROOT
from tests.support.reports import amend, ended, found, said, source
from tests.support.runs import new_run


def entity(text, part, label):
    start = text.index(part)
    return {"start": start, "end": start + len(part), "label": label, "text": part}


def suspect(given, suggested, text="", score=0.9, **more):
    labels = {"given": given, "suggested": suggested}
    return {"file": "a.txt", "line": 3, "score": score, "text": text, **labels, **more}


def audit_of(ranked, media, name="mine"):
    run = amend(new_run(), audits={"run_id": None, "run_dir": "", "name": name})
    ranking = {"version": 1, "unit": "records", "suspects": ranked, "media": media}
    write_json(run.samples / "suspects.json", ranking)
    return ended(run)


def page_saying(text, kind):
    """An audit that has `text` wherever a user's words can go."""
    typed = [entity(text, text, text)], [entity(text, text, "B")]
    one, media = {
        "entities": (suspect(*typed, text, kind=text, file=text, record=text), ""),
        "image": (suspect(text, "b", file=text, listed_in=text), "点.jpg"),
        "sound": (suspect(text, None, text, reason=text, file=text), "a #1.wav"),
    }[kind]
    run = found(audit_of([one] * 3, [media] * 2, text), warning("leak", text, text, text))
    write_sound(run.samples / "a #1.wav", 1.25)
    shutil.copy(ROOT / "recipes/hub_image/sample/dots/01.jpg", run.samples / "点.jpg")
    source(run)
    return run.report


@pytest.mark.parametrize(
    ("kind", "widths", "seconds"),
    [("entities", [], []), ("image", [96, 96], []), ("sound", [], [1.25, 1.25])],
)
def test_the_page_stands_alone_fits_a_phone_and_keeps_text_as_text(
    browser, tmp_path, kind, widths, seconds
):
    text = "\"'><u id=mine>{{7}}&lt;"
    page = shutil.move(page_saying(text + "long" * 40, kind), tmp_path / "alone.html")
    browser.open(page, width=360)
    browser.each("details", "one => one.open = true")
    assert browser.evaluate("document.documentElement.scrollWidth") == 360
    assert (browser.each("img", IMAGES), browser.durations()) == (widths, seconds)
    assert [one for one in browser.requests() if not one.startswith("data:")] == [page.as_uri()]
    assert browser.each("u, #mine, script, a") == browser.complaints() == []
    for place in ("title", "h1", "#suspects .advice", "#suspects .place", ".entry p"):
        assert text in browser.each(place)[0], place


def test_a_long_list_says_of_how_many_and_shows_more_of_each_kind():
    text = "Ada left Oslo"
    ada, oslo = entity(text, "Ada", "PER"), entity(text, "Oslo", "LOC")
    retyped = suspect([{**ada, "label": "LOC"}], [ada], text, kind="type")
    missing = suspect([ada], [ada, oslo], text, score=0.2, kind="missing")
    words = said(audit_of([*[retyped] * 30, missing], [""] * 2))
    assert "30 of 31 records look wrongly labelled" in words
    assert "The first 2 of 31. All are in samples/suspects.json." in words
    assert words.count("Ada given LOC → PER left Oslo") == 22
    assert 'kind "missing" 31 0.20 Ada PER left Oslo suggested LOC' in words


def test_a_failed_audit_shows_why():
    run = amend(new_run(), audits={"run_id": None, "run_dir": "", "name": "mine"})
    words = said(ended(found(run, error("no-audit", "the cause", "Fix it.")), "failed", 2))
    assert "The audit has no result error no-audit the cause" in words


def test_a_suggestion_is_put_in_words():
    text = "New York Times"
    city, paper = entity(text, "New York", "LOC"), entity(text, text, "LOC")
    changes = [([city], []), ([], [city]), ([city], [paper]), ([city], [city]), ("a", "b")]
    assert [suspects.advice(suspect(*one)) for one in changes] == [
        '"New York" is marked LOC, but may not be an entity.',
        '"New York" is not marked, but may be LOC.',
        '"New York" is marked LOC, but the entity may be "New York Times".',
        "No change is suggested.",
        "Labelled a, but may be b.",
    ]
