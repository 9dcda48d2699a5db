"""Take the README's picture: the top of a report, down to its first clip.

oarlock finetune recipe=fastspeech2
.venv/bin/python -m scripts.picture_report "$(oarlock report last)"
"""

import io
import sys
from pathlib import Path

from PIL import Image

from tests.support import ROOT, browser

PICTURE = ROOT / "docs" / "images" / "report.png"
WIDTH, SCALE, MARGIN = 1120, 1.5, 10


def main() -> None:
    with browser.started() as chromium:
        chromium.open(Path(sys.argv[1]).resolve(), width=WIDTH, scale=SCALE).durations()
        bottom = chromium.each(".clip", "one => one.getBoundingClientRect().bottom")[0]
        shot = Image.open(io.BytesIO(chromium.screenshot(int(bottom) + MARGIN))).convert("RGB")
    shot.quantize(256, Image.Quantize.MAXCOVERAGE, 2, dither=Image.Dither.NONE).save(
        PICTURE, optimize=True
    )


if __name__ == "__main__":
    main()
