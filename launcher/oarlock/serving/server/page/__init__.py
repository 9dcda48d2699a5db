"""The page at /: one document that loads nothing else, and asks /model what to show."""

import base64
import hashlib
from functools import cache
from pathlib import Path
from string import Template

from oarlock.common import locations

_HERE = Path(__file__).parent
_REPORT_STYLE = locations.PACKAGE / "reports" / "templates" / "style.css"


@cache
def render() -> tuple[str, str]:
    """The HTML, and a Content-Security-Policy that allows only its own style and script."""
    style = _joined(_REPORT_STYLE, _HERE / "page.css")
    script = _joined(_HERE / "results.js", _HERE / "form.js")
    html = Template(_joined(_HERE / "page.html")).substitute(style=style, script=script)
    policy = (
        f"default-src 'none'; style-src {_digest(style)}; script-src {_digest(script)}; "
        "connect-src 'self'; img-src data: blob:; media-src blob:; "
        "base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
    )
    return html, policy


def _joined(*files: Path) -> str:
    return "\n".join(file.read_text("utf-8") for file in files)


def _digest(text: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()}'"
