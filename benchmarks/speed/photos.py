"""A whole run on a phone's photos, against the same photos in small."""

import shutil
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
from PIL import Image, ImageChops, ImageOps

from oarlock.protocol.system import usable_cores

from . import cases, sides
from .figures import Figures

_SIZES = {"500_pixels": (500, 375), "12_megapixels": (4000, 3000)}
# A sensor's noise is what makes a phone's file large, and slow to decode.
_NOISE, _QUALITY = 5.0, 92


def large_photos(_: int) -> Figures:
    figures = Figures()
    for name, folder in zip(_SIZES, _both_sizes(cases.flowers()), strict=True):
        sides.forget_prepared_data()
        sizes = [file.stat().st_size for file in folder.glob("*/*")]
        run = cases.images_in(folder).at_its_defaults()
        figures[name] = {
            "mb_a_photo": round(sum(sizes) / len(sizes) / 1e6, 2),
            "seconds": round(run.ended, 1),
            "peak_mb": round(run.peak_mb),
            "dev_score": round(max(score for _, score in run.scores), 3),
        }
        shutil.rmtree(folder)
    small, large = (one["seconds"] for one in figures.values())
    return {**figures, "time_ratio": round(large / small, 2)}


def _both_sizes(photos: list[Path]) -> tuple[Path, Path]:
    folders, (width, height) = (cases.scratch(), cases.scratch()), _SIZES["12_megapixels"]
    grain = np.random.default_rng(0).normal(128, _NOISE, (height, width))
    noise = Image.fromarray(grain.round().astype(np.uint8)).convert("RGB")
    with ThreadPoolExecutor(usable_cores()) as pool:
        list(pool.map(partial(_write, folders, noise), photos))
    return folders


def _write(folders: tuple[Path, Path], noise: Image.Image, photo: Path) -> None:
    with Image.open(photo) as picture:
        small = ImageOps.fit(picture.convert("RGB"), _SIZES["500_pixels"])
    large = ImageChops.add(small.resize(noise.size, Image.Resampling.BILINEAR), noise, offset=-128)
    for folder, image in zip(folders, (small, large), strict=True):
        (folder / photo.parent.name).mkdir(exist_ok=True)
        image.save(folder / photo.parent.name / photo.name, quality=_QUALITY)
