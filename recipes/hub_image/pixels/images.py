"""An image on its way to a module: decoded, and as an array."""

import numpy as np
from PIL import Image

from oarlock.worker import Array

from .decoding import read

__all__ = ["USUAL_SIDE", "for_module", "patterns", "read", "small_copy"]

# The shorter side that large images are scaled down to, unless a model needs more. It is enough
# for the default crop and an input of 224 pixels. The digests of large JPEGs depend on it.
USUAL_SIDE = 448
_SMALL_SIDE = 224


def small_copy(image: Image.Image) -> Array:
    image = image.copy()
    image.thumbnail((_SMALL_SIDE, _SMALL_SIDE))
    return np.asarray(image)


def patterns() -> list[Array]:
    """Made-up images, wide and tall, whose colours all differ."""
    generator, sizes = np.random.default_rng(0), ((401, 300), (90, 161))
    patches = (generator.integers(0, 256, (24, 24, 3), np.uint8) for _ in sizes)
    return [np.asarray(Image.fromarray(a).resize(b)) for a, b in zip(patches, sizes, strict=True)]


def for_module(image: Image.Image) -> Array:
    """What a module's `transforms` expects: OpenCV's BGR order, as float32 from 0 to 255."""
    return np.asarray(image)[:, :, ::-1].astype(np.float32, order="C")
