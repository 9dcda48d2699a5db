"""Vary a training image at random."""

import math
from collections.abc import Mapping
from random import Random
from typing import Any

from PIL import Image, ImageEnhance, ImageOps

_MOST_STRETCH = 4 / 3
_GREY = (128, 128, 128)


def augmented(image: Image.Image, settings: Mapping[str, Any], random: Random) -> Image.Image:
    """`settings` are the recipe's, under `task`."""
    if degrees := settings["rotation"]:
        angle = random.uniform(-degrees, degrees)
        image = image.rotate(angle, Image.Resampling.BILINEAR, fillcolor=_GREY)
    if settings["crop"]:
        image = _cropped(image, settings["crop"], random)
    if settings["mirror"] and random.random() < 0.5:
        image = ImageOps.mirror(image)
    if jitter := settings["colour_jitter"]:
        for quality in (ImageEnhance.Brightness, ImageEnhance.Contrast, ImageEnhance.Color):
            image = quality(image).enhance(random.uniform(1 - jitter, 1 + jitter))
    return image


def least_side_kept(settings: Mapping[str, Any]) -> float:
    """The smallest share of an image's side that a crop leaves."""
    most_cut = 0 if settings["augment"] == "never" else settings["crop"]
    return math.sqrt((1 - most_cut) / _most_stretch(most_cut))


def _most_stretch(most_cut: float) -> float:
    """A side cannot grow past the image, so a wider stretch would cut more than is allowed."""
    return min(_MOST_STRETCH, 1 / (1 - most_cut))


def _cropped(image: Image.Image, most_cut: float, random: Random) -> Image.Image:
    area = random.uniform(1 - most_cut, 1)
    stretch = _most_stretch(most_cut) ** random.uniform(-1, 1)
    width = max(1, round(image.width * min(1, math.sqrt(area * stretch))))
    height = max(1, round(image.height * min(1, math.sqrt(area / stretch))))
    left, top = random.randint(0, image.width - width), random.randint(0, image.height - height)
    return image.crop((left, top, left + width, top + height))
