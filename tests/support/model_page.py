"""Use the page of `oarlock serve` in Chromium, as a person does."""

import json
import os
from contextlib import contextmanager
from pathlib import Path

from tests.support import browser
from tests.support.command import wait_for

IS_TESTED = bool(browser.find()) or os.environ.get("OARLOCK_TEST_BROWSER") == "required"
PHONE = 360
MARKUP = "<img src=x onerror=alert(1)></p><script>alert(1)</script>"


class Page:
    def __init__(self, chromium, url):
        self.browser, self._url = chromium, url
        chromium.open(f"{url}/", width=PHONE)
        self._wait_for("form:not([hidden])")

    def fill(self, selector, value):
        self.browser.evaluate(
            f"{{const field = document.querySelector({json.dumps(selector)});"
            f"field.value = {json.dumps(value)}; field.dispatchEvent(new Event('input'));}}"
        )

    def log_in(self, token):
        self.fill("#token", token)
        self.browser.evaluate("document.querySelector('#problem').hidden = true")
        self.browser.each("#login button", "one => one.click()")
        self._wait_for("#ask:not([hidden]), #problem:not([hidden])")

    def run(self, text=None):
        if text is not None:
            self.fill("#text", text)
        self.browser.each("#run", "one => one.click()")
        self._wait_for("#cancel[hidden]")

    def drop(self, file, name=None):
        content, name = list(Path(file).read_bytes()), json.dumps(name or file)
        self.browser.evaluate(
            "{const dataTransfer = new DataTransfer();"
            f"dataTransfer.items.add(new File([new Uint8Array({content})], {name}));"
            "document.querySelector('#drop')"
            ".dispatchEvent(new DragEvent('drop', {dataTransfer, bubbles: true}));}"
        )
        self._wait_for("#cancel[hidden]")

    def texts(self, selector):
        """Of each such element, without the labels inside it."""
        return self.browser.each(
            selector,
            """one => {
                const copy = one.cloneNode(true);
                copy.querySelectorAll("small").forEach(label => label.remove());
                return copy.textContent;
            }""",
        )

    def problem(self):
        return "".join(self.texts("#problem:not([hidden])"))

    def assert_is_sound(self):
        """It fits the phone, has asked only its own server, and has no element from a text."""
        assert self.browser.evaluate("document.documentElement.scrollWidth") <= PHONE
        own = (f"{self._url}/", "data:", "blob:")
        assert [one for one in self.browser.requests() if not one.startswith(own)] == []
        assert [one for one in self.browser.complaints() if "status of 4" not in one] == []
        assert self.browser.each("main script, img[onerror]") == []

    def _wait_for(self, selector):
        wait_for(lambda: self.browser.each(selector, "one => 1"), 300)


@contextmanager
def opened(client):
    with browser.started() as chromium:
        page = Page(chromium, client.url)
        yield page
        page.assert_is_sound()
