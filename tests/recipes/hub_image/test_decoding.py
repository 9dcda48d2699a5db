import io
import struct
import time
import zlib

import cv2
import numpy as np
import pytest
from PIL import Image

from recipes.hub_image.pixels import decoding, images

RGB = np.random.default_rng(0).integers(0, 256, (40, 48, 3), "uint8")
GREY = RGB[:, :, 0]


def saved(values, kind, mode=None, **options):
    stream, picture = io.BytesIO(), Image.fromarray(values)
    (picture.convert(mode) if mode else picture).save(stream, kind, **options)
    return stream.getvalue()


def png(width, height, depth, kind, rows=b"", clear=None):
    chunks = [(b"IHDR", struct.pack(">IIBBBBB", width, height, depth, kind, 0, 0, 0))]
    chunks += [(b"tRNS", clear)] if clear else []
    chunks += [(b"IDAT", zlib.compress(rows)), (b"IEND", b"")]
    return b"\x89PNG\r\n\x1a\n" + b"".join(
        struct.pack(">I", len(body)) + name + body + struct.pack(">I", zlib.crc32(name + body))
        for name, body in chunks
    )


@pytest.fixture
def pixels(tmp_path):
    def decode(content, side=None):
        (tmp_path / "any.jpg").write_bytes(content)
        return np.asarray(decoding.read(tmp_path / "any.jpg", side))

    return decode


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        (saved(RGB, "BMP"), RGB),
        (saved(RGB, "WEBP", lossless=True), RGB),
        (saved(RGB, "TIFF", "CMYK"), RGB),
        (saved(RGB, "PNG", "RGBA"), RGB),
        (saved(RGB, "PNG", exif=b"Exif\0\0damaged tags"), RGB),
        (saved(GREY, "GIF"), GREY),
        (saved(GREY, "PNG", "P"), GREY),
        (saved(GREY, "PNG", "LA"), GREY),
        (saved(GREY.astype("uint16") * 257, "TIFF"), GREY),
        (saved(GREY.astype("uint16") * 257, "PPM"), GREY),
        (saved(GREY.astype("float32") / 255, "TIFF"), GREY),
        (saved(GREY.astype("float32"), "TIFF"), GREY),
        (png(2, 1, 4, 0, b"\0\x12", b"\0\1"), np.array([[255, 34]])),
        (png(2, 1, 16, 0, b"\0\1\2\1\3", b"\1\2"), np.array([[255, 1]])),
        (png(2, 1, 16, 2, b"\0" + b"\1\2" * 3 + b"\2\2" * 3, b"\1\2" * 3), np.array([[255, 2]])),
    ],
    ids=lambda _: "",
)
def test_each_way_of_storing_a_picture_gives_its_pixels(pixels, content, expected):
    assert (pixels(content) == np.atleast_3d(expected)).all()


@pytest.mark.parametrize("kind", ["PNG", "WEBP", "TIFF"])
def test_each_orientation_is_undone(pixels, kind):
    turned = RGB.swapaxes(0, 1)
    stored = [RGB, RGB[:, ::-1], RGB[::-1, ::-1], RGB[::-1]]
    stored += [turned, turned[::-1], turned[::-1, ::-1], turned[:, ::-1]]
    for orientation, values in enumerate(stored, start=1):
        exif = Image.Exif()
        exif[274] = orientation
        assert np.array_equal(pixels(saved(values.copy(), kind, exif=exif, lossless=True)), RGB)


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "TIFF"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_a_reduced_image_is_the_upright_one_scaled_down(tmp_path, kind, orientation):
    exif, file = Image.Exif(), tmp_path / "any"
    exif[274] = orientation
    Image.fromarray(RGB[:4, :6]).resize((481, 323)).save(file, kind, exif=exif)
    whole, small = decoding.read(file), decoding.read(file, 60)
    assert small.size == ((89, 60) if orientation < 5 else (60, 89))
    assert np.abs(np.float32(whole.resize(small.size)) - small).mean() < 3
    with decoding.decoded(file, 60) as found:
        assert (found.size, min(found.image.size)) == (whole.size, 81 if kind == "JPEG" else 323)
    assert decoding.read(file, 162) == whole


@pytest.mark.parametrize("kind", ["JPEG", "PNG"])
def test_fine_stripes_are_reduced_to_grey(pixels, kind):
    stripes = np.tile(np.uint8([0, 255]), (400, 256))
    assert np.abs(pixels(saved(stripes, kind), 45) - 127.5).max() < 8


JPEG, PNG = saved(RGB, "JPEG"), saved(RGB, "PNG")
FAULTS = {
    "empty": (b"", "is empty"),
    "cut JPEG": (JPEG[:-300], "cut short"),
    "cut PNG": (PNG[:-300], "cut short"),
    "cut WebP": (saved(RGB, "WEBP")[:-300], "cut short"),
    "cut BMP": (saved(RGB, "BMP")[:-300], "cut short"),
    "JPEG ending in zeros": (JPEG[:-300] + bytes(9000), "filled up with zeros"),
    "PNG ending in zeros": (PNG[:-300] + bytes(9000), "damaged"),
    "page": (b"<!DOCTYPE html>", "web page"),
    "pointer": (b"version https://git-lfs.github.com/spec/v1", "Git LFS"),
    "HEIC": (b"\0\0\0\x18ftypheic\0\0\0\0mif1heic", "HEIC"),
    "PostScript": (saved(RGB, "EPS"), "cannot be decoded as an image"),
    "NaN": (saved(np.full((2, 2), np.nan, "float32"), "TIFF"), "not a known scale"),
}


@pytest.mark.parametrize("side", [None, 5])
@pytest.mark.parametrize("fault", FAULTS)
def test_a_bad_file_is_named_for_what_it_is(pixels, fault, side):
    content, cause = FAULTS[fault]
    with pytest.raises(decoding.BadImage, match=cause) as raised:
        pixels(content, side)
    assert raised.value.code == "unreadable-image"


def test_data_after_a_whole_jpeg_is_no_fault(pixels):
    assert np.array_equal(pixels(JPEG + b"a phone's video" + bytes(99)), pixels(JPEG))


@pytest.mark.parametrize(("side", "said"), [(16000, "16000 x 16000"), (30000, "over the limit")])
def test_too_many_pixels_are_refused_from_the_header(pixels, side, said):
    started = time.process_time()
    with pytest.raises(decoding.BadImage, match=said) as raised:
        pixels(png(side, side, 8, 2))
    assert (raised.value.code, time.process_time() - started < 0.5) == ("image-too-large", True)


def by_opencv(file):
    """What another decoder makes of it: RGB on white."""
    flags = cv2.IMREAD_UNCHANGED if file.suffix == ".png" else cv2.IMREAD_COLOR
    values = np.atleast_3d(cv2.imread(str(file), flags))
    values = values / np.iinfo(values.dtype).max
    alpha = values[:, :, 3:] if values.shape[2] == 4 else 1
    return 255 * (values[:, :, 2::-1] * alpha + 1 - alpha)


def test_every_valid_image_has_the_pixels_that_opencv_finds(shared_data):
    folder = shared_data / "images"
    patterns = ("pngsuite/*.png", "formats/*.[jp][pn]g", "exif_orientation/*.jpg")
    files = [file for pattern in patterns for file in folder.glob(pattern)]
    assert len(files) > 170
    for file in files:
        assert np.abs(np.asarray(decoding.read(file)) - by_opencv(file)).max() <= 2, file


def test_every_kind_of_image_is_read_upright_in_rgb(shared_data):
    def small(file):
        return np.asarray(images.read(file).resize((24, 16), Image.Resampling.BOX), float)

    folder = shared_data / "images"
    upright = small(folder / "exif_orientation/Landscape_1.jpg")
    for file in [*folder.glob("exif_orientation/*.jpg"), folder / "formats/cmyk.jpg"]:
        assert np.abs(small(file) - upright).mean() < 5, file
    assert (
        np.abs(small(folder / "formats/grey16.png") - small(folder / "formats/grey.jpg")).mean() < 3
    )
    assert {images.read(file).mode for file in folder.glob("pngsuite/*.png")} == {"RGB"}
