"""Headless Chromium, driven through its DevTools pipe."""

import base64
import itertools
import json
import os
import select
import shutil
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import IO, Any

_NAMES = ("chromium", "chromium-browser", "google-chrome")
_FLAGS = (
    "--headless",
    "--remote-debugging-pipe",
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--hide-scrollbars",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
)
_PATIENCE_SECONDS = 60


def find() -> str | None:
    return next(filter(None, map(shutil.which, _NAMES)), None)


@contextmanager
def started() -> Iterator["Browser"]:
    # Chromium does not start as root with its sandbox on.
    flags = [*_FLAGS, *(["--no-sandbox"] if os.geteuid() == 0 else [])]
    with TemporaryDirectory(ignore_cleanup_errors=True) as profile:
        # It reads its orders from descriptor 3, and answers on 4.
        shell = ["sh", "-c", 'exec "$@" 3<&0 4>&1 </dev/null >/dev/null 2>&1', "sh"]
        words = [*shell, find() or _NAMES[0], *flags, f"--user-data-dir={profile}", "about:blank"]
        with subprocess.Popen(words, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
            try:
                assert process.stdin
                assert process.stdout
                yield Browser(process.stdin, process.stdout)
            finally:
                process.terminate()


class Browser:
    def __init__(self, orders: IO[bytes], answers: IO[bytes]) -> None:
        self._orders, self._answers = orders, answers
        self._ids, self._unread = itertools.count(1), b""
        self._session: dict[str, str] = {}
        self.events: list[Any] = []
        target = self.call("Target.createTarget", url="about:blank")
        self._session = self.call("Target.attachToTarget", **target, flatten=True)
        for domain in ("Page", "Network", "Log", "DOM", "CSS"):
            self.call(f"{domain}.enable")

    def open(
        self,
        address: str | Path,
        *,
        width: int = 1120,
        scale: float = 1,
        scheme: str = "light",
        media: str = "screen",
    ) -> "Browser":
        size = {"width": width, "height": 800, "deviceScaleFactor": scale, "mobile": False}
        self.call("Emulation.setDeviceMetricsOverride", **size)
        features = [{"name": "prefers-color-scheme", "value": scheme}]
        self.call("Emulation.setEmulatedMedia", media=media, features=features)
        self.events.clear()
        self.call("Page.navigate", url=address if isinstance(address, str) else address.as_uri())
        while not self.seen("Page.loadEventFired"):
            self.events.append(self._next())
        return self

    def evaluate(self, script: str) -> Any:
        answer = self.call(
            "Runtime.evaluate", expression=script, awaitPromise=True, returnByValue=True
        )
        assert "exceptionDetails" not in answer, answer
        return answer["result"].get("value")

    def each(self, selector: str, function: str = "one => one.textContent") -> Any:
        """What a JavaScript function makes of each element."""
        found = f"[...document.querySelectorAll({json.dumps(selector)})]"
        return self.evaluate(f"Promise.all({found}.map({function}))")

    def durations(self) -> Any:
        """Of each player's sound, once it has loaded."""
        return self.each(
            "audio",
            """one => new Promise((loaded, failed) => {
                one.onloadedmetadata = () => loaded(one.duration);
                one.onerror = failed;
                one.load();
            })""",
        )

    def fonts(self, selector: str) -> list[str]:
        """The families that draw the first such element's text."""
        root = self.call("DOM.getDocument")["root"]["nodeId"]
        node = self.call("DOM.querySelector", nodeId=root, selector=selector)
        return [
            one["familyName"] for one in self.call("CSS.getPlatformFontsForNode", **node)["fonts"]
        ]

    def requests(self) -> list[str]:
        return [one["request"]["url"] for one in self.seen("Network.requestWillBeSent")]

    def complaints(self) -> list[str]:
        """Such as of what the page's own policy has blocked."""
        return [one["entry"]["text"] for one in self.seen("Log.entryAdded")]

    def screenshot(self, height: int | None = None) -> bytes:
        width, whole = self.evaluate("[innerWidth, document.documentElement.scrollHeight]")
        clip = {"x": 0, "y": 0, "width": width, "height": height or whole, "scale": 1}
        picture = self.call("Page.captureScreenshot", clip=clip, captureBeyondViewport=True)
        return base64.b64decode(picture["data"])

    def seen(self, method: str) -> list[Any]:
        return [event["params"] for event in self.events if event.get("method") == method]

    def call(self, method: str, **params: Any) -> Any:
        order = {"id": next(self._ids), "method": method, "params": params, **self._session}
        self._orders.write(json.dumps(order).encode() + b"\0")
        self._orders.flush()
        while (message := self._next()).get("id") != order["id"]:
            self.events.append(message)
        assert "error" not in message, message
        return message["result"]

    def _next(self) -> Any:
        pipe = self._answers
        while b"\0" not in self._unread:
            assert select.select([pipe], [], [], _PATIENCE_SECONDS)[0], "Chromium does not answer"
            more = os.read(pipe.fileno(), 1 << 20)
            assert more, "Chromium has ended"
            self._unread += more
        message, _, self._unread = self._unread.partition(b"\0")
        return json.loads(message)
