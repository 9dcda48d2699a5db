"""What no shipped recipe shows. end_to_end/test_manual.py has the page with each of those."""

import pytest

from oarlock.serving.server.access import Access
from tests.support import model_page
from tests.support.model_page import MARKUP

pytestmark = [pytest.mark.long, pytest.mark.skipif(not model_page.IS_TESTED, reason="no Chromium")]


def test_the_page_asks_for_the_token_and_shows_any_recipe_s_result_as_text(serve, world):
    client = serve(Access("s3cret"), predict_options={"mood": MARKUP, "lexicon": "a file"})
    with model_page.opened(client) as page:
        assert page.texts("#ask:not([hidden])") == []
        page.log_in("wrong")
        assert "The token is not" in page.problem()
        page.log_in("s3cret")
        world.more = {"scores": {"2": 0.25, MARKUP: 0.75}, "own": {"a": [MARKUP]}, "count": 0}
        page.fill("[name=mood]", "calm")
        page.run(f"{MARKUP.replace(' ', '/')}{'x' * 200}")
        assert page.texts(".label")[0].startswith("<IMG/SRC")
        assert page.texts("#result td:first-child") == [MARKUP, "2"]
        assert page.texts("#result dd") == [f'{{"a":["{MARKUP}"]}}', "0"]
        assert world.options == {"mood": "calm"}
        page.assert_is_sound()

        page.fill("#text", "hold")
        page.browser.each("#run", "one => one.click()")
        assert world.holding.wait(60)
        page.browser.each("#cancel", "one => one.click()")
        page.run("bad")
        assert page.problem() == "a bad word"
