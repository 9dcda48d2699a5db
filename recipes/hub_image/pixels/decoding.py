"""Decode an image file by its content, in the same way for training and for prediction.

Several threads may decode at once. An export gets a copy, so this does not import Oarlock.
"""

import math
import mmap
import re
import threading
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import BinaryIO, NamedTuple

import numpy as np
from PIL import ExifTags, Image, ImageFile, UnidentifiedImageError

MOST_PIXELS = 250_000_000  # phones reach 200 million

# These hold for the whole process, so they are set once. Pillow's own limit is below some phones'
# photos, and its warnings are of metadata that isn't used.
Image.MAX_IMAGE_PIXELS = MOST_PIXELS
warnings.filterwarnings("ignore", module=r"PIL\.")
Image.init()

_FORMATS = [one for one in Image.ID if one != "EPS"]  # Pillow runs Ghostscript on EPS
_COMMON_FORMATS = ("JPEG", "PNG", "WEBP", "BMP", "GIF")
_HUGE = 25_000_000  # pixels in memory; a progressive JPEG needs all of them at any size
_holding_huge = threading.Lock()

_UPRIGHT = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}
_SIDEWAYS = [_UPRIGHT[orientation] for orientation in (5, 6, 7, 8)]
_SAVE_AGAIN = "Save it again as JPEG or PNG."
_COPY_AGAIN = "Download or copy it again."
# By how the file starts.
_IMPOSTORS = {
    rb"\Z": ("is empty", _COPY_AGAIN),
    rb"....ftyp(hei[cxms]|hev[cx]|m[is]f1)": ("is HEIC, which cannot be decoded here", _SAVE_AGAIN),
    rb"version https://git-lfs": ("is a Git LFS pointer, not the image", "Run `git lfs pull`."),
    rb"(\xef\xbb\xbf)?\s*<": ("is a web page or a drawing in SVG, not a bitmap", _COPY_AGAIN),
}
_GREY_STEPS = {"L;2": 85, "L;4": 17}


class BadImage(Exception):
    """A file gives no picture. It has a finding's code, message and fix."""

    def __init__(self, code: str, message: str, fix: str) -> None:
        super().__init__(message)
        self.code, self.message, self.fix = code, message, fix


class Decoded(NamedTuple):
    image: Image.Image  # upright 8-bit RGB, with anything transparent on white
    size: tuple[int, int]  # upright, in the file; the image may be smaller


def read(file: Path, side: int | None = None) -> Image.Image:
    """Decode a file, and scale it down to this shorter side if it has twice that or more."""
    with decoded(file, side) as found:
        return reduced(found, side)


@contextmanager
def decoded(file: Path, side: int | None) -> Iterator[Decoded]:
    """Decode a JPEG at a half, a quarter or an eighth of its size, if that leaves `side` pixels.

    Only one thread at a time holds a huge image.
    """
    if not is_file(file):
        raise BadImage("missing-image", "there is no such file", "Correct the path.")
    with ExitStack() as turn:
        stream = _opened(file)  # the worker's own errors from this must pass
        try:
            with stream, _open_within_limit(stream) as stored:
                _verify(stream, stored)
                size = stored.size
                if side and min(size) >= 2 * side:
                    stored.draft(None, (side, side))
                is_whole = stored.size == size
                if math.prod(size if "progressive" in stored.info else stored.size) > _HUGE:
                    turn.enter_context(_holding_huge)
                image = _plain(stored)
                is_sideways = not is_whole and _turn(stored) in _SIDEWAYS
        except (BadImage, MemoryError):
            raise
        except Exception as problem:  # decoders raise nearly any type on damaged data
            raise _unreadable(file, problem) from None
        yield Decoded(image, image.size if is_whole else size[::-1] if is_sideways else size)


def reduced(found: Decoded, side: int | None) -> Image.Image:
    if not side or min(found.size) < 2 * side:
        return found.image
    width, height = (round(one * side / min(found.size)) for one in found.size)
    return found.image.resize((width, height), Image.Resampling.BICUBIC, reducing_gap=2)


def is_file(path: Path) -> bool:
    try:
        return path.is_file()
    except OSError:  # a name that is too long, or a folder that may not be entered
        return False


def holds_image(file: Path) -> bool:
    """Tell by its header whether a file is an image, whatever its name."""
    if not is_file(file):
        return False
    try:
        with file.open("rb") as stream, Image.open(stream, formats=_COMMON_FORMATS):
            return True
    except Image.DecompressionBombError:
        return True
    except Exception:  # as in decoded
        return False


def _opened(file: Path) -> BinaryIO:
    try:
        return file.open("rb")
    except OSError as denial:
        raise _denied(denial) from None


def _open_within_limit(stream: BinaryIO) -> ImageFile.ImageFile:
    try:
        stored = Image.open(stream, formats=_FORMATS)
    except Image.DecompressionBombError:  # at twice the limit
        size = "too large"
    else:
        if stored.width * stored.height <= MOST_PIXELS:
            return stored
        size = f"{stored.width} x {stored.height}"
    message = f"the image is {size}, over the limit of {MOST_PIXELS:,} pixels"
    raise BadImage("image-too-large", message, "Scale it down.")


def _verify(stream: BinaryIO, stored: ImageFile.ImageFile) -> None:
    """Find the damage that decodes without an error, to wrong pixels."""
    start = stream.tell()
    if stored.format == "PNG":
        Image.open(stream, formats=["PNG"]).verify()
    elif stored.format == "JPEG":
        # A download that was given its full size beforehand ends in zeros, with no end marker.
        with mmap.mmap(stream.fileno(), 0, access=mmap.ACCESS_READ) as content:
            if not any(content[-16:]) and content.find(b"\xff\xd9", start) < 0:
                raise EOFError("it is truncated, and filled up with zeros")


def _plain(stored: ImageFile.ImageFile) -> Image.Image:
    packing = str(stored.tile[0].args) if stored.format == "PNG" else ""
    stored.load()
    image: Image.Image = stored
    clear = stored.info.get("transparency")
    if image.mode.startswith(("I", "F")):
        image = _narrowed(image)
    # Pillow scales the pixels to 8 bits, but not the colour that stands for transparent.
    elif clear is not None and packing in _GREY_STEPS and clear * _GREY_STEPS[packing] <= 255:
        image.info["transparency"] = clear * _GREY_STEPS[packing]
    elif clear is not None and packing == "RGB;16B":
        image.info["transparency"] = tuple(one >> 8 for one in clear)
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    image, turn = image.convert("RGB"), _turn(stored)
    return image if turn is None else image.transpose(turn)


def _narrowed(image: Image.Image) -> Image.Image:
    """Grey of more than 8 bits, which Pillow would clip to white or round to black."""
    values, top = np.asarray(image), 1 if image.mode == "F" else 65535
    if image.mode == "F" and values.max() > 1:
        top = 255
    if not (values.min() >= 0 and values.max() <= top):  # NaN too
        message = (
            f"its values run from {values.min()} to {values.max()}, which is not a known scale"
        )
        raise BadImage("unreadable-image", message, "Scale it to 8 or 16 bits.")
    grey = np.rint(values * (255 / top)) if image.mode == "F" else values >> 8
    if "transparency" in image.info:
        grey[values == image.info["transparency"]] = 255
    return Image.fromarray(grey.astype(np.uint8))


def _turn(stored: Image.Image) -> Image.Transpose | None:
    """`ImageOps.exif_transpose` also writes the tags back, which fails on some cameras' own."""
    try:
        return _UPRIGHT.get(stored.getexif().get(ExifTags.Base.Orientation, 1))
    except Exception:  # viewers show a picture with damaged tags as it is stored
        return None


def _denied(denial: OSError) -> BadImage:
    message = f"the file cannot be read: {denial.strerror}"
    return BadImage("unreadable-image", message, "Check its permissions.")


def _unreadable(file: Path, problem: Exception) -> BadImage:
    try:
        with file.open("rb") as stream:
            head = stream.read(64)
    except OSError as denial:
        return _denied(denial)
    for start, (what, fix) in _IMPOSTORS.items():
        if re.match(start, head, re.DOTALL):
            return BadImage("unreadable-image", f"the file {what}", fix)
    if isinstance(problem, UnidentifiedImageError):
        return BadImage("unreadable-image", "the file cannot be decoded as an image", _SAVE_AGAIN)
    message = f"the image is cut short or damaged\n{problem}"
    return BadImage("unreadable-image", message, _COPY_AGAIN)
