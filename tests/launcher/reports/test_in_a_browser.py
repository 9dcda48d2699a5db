import shutil
import wave
from itertools import pairwise

import pytest

from oarlock.protocol.findings import error, note, warning
from oarlock.protocol.views import (
    AudioView,
    ConfusionView,
    GalleryView,
    Mark,
    Passage,
    Picture,
    Sound,
    Sounds,
    SpansView,
    TableView,
    Tally,
)
from tests.support import FASTSPEECH2, ROOT
from tests.support.reports import amend, finished, found, having_views, source
from tests.support.runs import new_run

IMAGES = "one => one.decode().then(() => one.naturalWidth)"


def write_sound(file, seconds):
    file.parent.mkdir(exist_ok=True)
    with wave.open(str(file), "wb") as sound:
        sound.setparams((1, 2, 8000, 0, "NONE", ""))
        sound.writeframes(bytes(round(2 * 8000 * seconds)))


def page_saying(text):
    """A run that has `text` wherever a user's words can go."""
    run = amend(new_run(), name=text, overrides=[text])
    entity = {"start": 0, "end": len(text), "label": text, "text": text}
    record = {"file": text, "line": 1, "text": text, "label": text, "entities": [entity]}
    understood = {"counts": {"train": {text: 1}}, "preview": [record]}
    run.log_event({"type": "data", "examples": {"train": 1}, "labels": [text], **understood})
    run.log_event({"type": "stage", "name": text, "status": "ran", "detail": text})
    run.log_event({"type": "phase", "name": text, "step": 0, "steps": 1})
    run.log_event({"type": "guard", "step": 1, "code": text, "message": text})
    finished(run, {f"dev/{text}/f1": 0.5, **{f"dev/{n}{text}": 1.0 for n in range(4)}})
    found(run, error(text, f"{text}\n{text}", text, text, 1), note("n", text))
    write_sound(run.samples / "a #1.wav", 1.25)
    shutil.copy(ROOT / "recipes/hub_image/sample/dots/01.jpg", run.samples / "点.jpg")
    whole = Mark(0, len(text), text)
    having_views(
        run,
        AudioView(text, [Sounds(text, [Sound(text, "a #1.wav", "点.jpg"), Sound("", text)], text)]),
        SpansView(text, [Passage(text, [whole], [], text)], text),
        ConfusionView.of(text, [text, "b"], ["b", "b"]),
        GalleryView(text, [Picture("点.jpg", text, [text])]),
        TableView(text, [text], [[text]]),
    )
    source(run)
    return run.report


def test_the_page_needs_nothing_beside_it_and_its_media_load(browser, tmp_path):
    page = shutil.move(page_saying("https://127.0.0.1:9/x.png"), tmp_path / "alone.html")
    browser.open(page)
    assert browser.each("img", IMAGES) == [96, 96]
    assert browser.durations() == [1.25]
    assert [one for one in browser.requests() if not one.startswith("data:")] == [page.as_uri()]
    assert browser.each("script, a, form, iframe") == browser.complaints() == []
    assert browser.each("main", "one => getComputedStyle(one).maxWidth") == ["1120px"]


def test_the_policy_blocks_what_is_not_in_the_page(browser):
    browser.open(page_saying("x"))
    blocked = """new Promise(done => {
        document.onsecuritypolicyviolation = event => done(event.effectiveDirective);
        document.body.append(Object.assign(new Image(), {src: "samples/点.jpg"}));
    })"""
    assert browser.evaluate(blocked) == "img-src"


def test_markup_in_a_user_s_text_stays_text(browser):
    text = "\"'><u id=mine>{{7}}&lt;"  # short enough for any label
    browser.open(page_saying(text))
    assert browser.each("u, #mine") == []
    assert browser.evaluate("document.title").startswith(text)
    for place in ("h1", ".view h2", ".entry p", ".place", ".fix", ".labels td", ".matrix th"):
        assert browser.each(place)[0].startswith(text), place
    assert browser.each(".view mark", "one => one.firstChild.data") == [text]
    assert browser.each("#preview mark", "one => one.firstChild.textContent") == [text, text]
    assert browser.each(".gallery img", "one => one.alt") == [text]


def test_text_that_is_not_unicode_or_not_visible_is_spelt_out(browser):
    browser.open(page_saying("a\udcff\x1b\u202eb"))
    assert browser.each("h1") == [r"a\udcff\x1b\u202eb"]


def test_chinese_is_drawn_with_its_own_glyphs(browser, lacking):
    browser.open(page_saying("北京大学"))
    marks = browser.each("mark", "one => [one.firstChild.textContent, one.closest('[lang]').lang]")
    assert marks == [["北京大学", "zh"]] * 3
    # Characters that no font has are all drawn as the same box.
    shapes = """one => new Set([..."北京大学"].map(character => {
        const pen = document.createElement("canvas").getContext("2d");
        pen.font = `40px ${getComputedStyle(one).fontFamily}`;
        pen.fillText(character, 0, 50);
        return pen.canvas.toDataURL();
    })).size"""
    if browser.each("html", shapes) == [1]:
        lacking("no font for Chinese is installed")
    assert set(browser.each("h1, mark, .place, .matrix th, svg text", shapes)) == {4}
    assert not any(one.endswith(("JP", "KR", "TC", "HK")) for one in browser.fonts("h1"))


def test_it_fits_a_phone_and_follows_the_theme_except_on_paper(browser):
    page, looks = page_saying("long" * 60), "one => getComputedStyle(one).backgroundColor"
    browser.open(page, width=360, scheme="dark")
    assert browser.evaluate("document.documentElement.scrollWidth") == 360
    assert browser.each("body", looks) == ["rgb(16, 19, 25)"]
    browser.open(page, scheme="dark", media="print")
    assert browser.each("body", looks) == ["rgb(255, 255, 255)"]


def test_sounds_of_a_run_without_views_get_players(browser):
    run = finished(new_run())
    for seconds, version in enumerate(("recording", "before", "after"), 1):
        write_sound(run.samples / f"01-a.b.{version}.wav", seconds)
    shutil.copy(FASTSPEECH2 / "sample/synthetic_30.flac", run.samples / "other.flac")
    source(run)
    browser.open(run.report)
    assert browser.each(".clip bdi") == ["01-a.b", "other"]
    assert browser.each(".clip figcaption") == ["recording", "before", "after", ""]
    assert browser.durations() == [1, 2, 3, pytest.approx(2.5, abs=0.5)]


@pytest.mark.parametrize("width", [360, 1120])
def test_a_doubtful_score_is_seen_with_its_interval_its_count_and_what_to_do(browser, width):
    labels = {"dev/rare/f1": 1.0, "dev/rare/count": 1.0, "dev/a/f1": 0.9, "dev/a/count": 1200.0}
    labels |= {
        f"dev/{one}/{name}": 0.5 for one in ("rare", "a") for name in ("precision", "recall")
    }
    run = finished(new_run(), labels | {f"dev/macro_f{n}": 0.5 for n in range(4)})
    run.log_event({"type": "results", "values": {}, "intervals": {"dev/error": [0.25, 0.75]}})
    found(run, warning("few-held-out", "too few of rare", "Collect <b>more</b>."))
    source(having_views(run, TableView("Mistakes", ["n"], [[n] for n in range(1500)])))
    browser.open(run.report, width=width)
    assert browser.each("#verdict h2", "one => getComputedStyle(one).color") == ["rgb(154, 91, 0)"]
    assert browser.each(".advice li") == ["Collect <b>more</b>."]
    assert browser.each("#headlines .interval") == ["95% interval 0.2500 to 0.7500"]
    assert browser.each(".labels tr", "one => one.innerText.trim().split(/\\n?\\t/, 3)") == [
        ["Label in dev", "count", "f1"],
        ["a", "1,200", "0.9000"],
        ["rare", "too few 1", "1.0000"],
    ]
    assert browser.each("#scores .card", "one => one.scrollWidth - one.clientWidth") == [0, 0]
    assert browser.each(".view > .caption") == [
        "The page shows 100 of 1,500 rows. All are in samples/views/views.json."
    ]
    assert browser.evaluate("document.documentElement.scrollWidth") == width


@pytest.mark.parametrize(
    ("classes", "count", "columns"),
    [
        (5, 12, 5),
        (77, 400, 9),
        *(pytest.param(*one, marks=pytest.mark.long) for one in [(10, 9, 10), (6, 12_345, 4)]),
    ],
)
def test_a_phone_shows_each_column_of_the_confusion_matrix(browser, classes, count, columns):
    names = [f"card_payment_not_recognised_{n}" for n in range(classes)]
    tallies = [Tally(one, one, count) for one in names]
    tallies += [Tally(*pair, 1) for pair in pairwise(names)]
    run = having_views(finished(new_run()), ConfusionView("Confusion", tallies))
    source(run)
    seen = "one => one.offsetParent && one.getBoundingClientRect().right"
    for width, expected in ((360, columns), (1120, min(classes, 17))):
        browser.open(run.report, width=width)
        edges = [one for one in browser.each(".matrix th[scope=col]", seen) if one]
        assert len(edges) == expected
        assert max(edges) < width
        assert not any(browser.each(".confusion .card", "one => one.scrollWidth - one.clientWidth"))
