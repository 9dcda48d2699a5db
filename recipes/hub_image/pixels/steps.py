"""Resize, crop and normalise a picture as a module does, without PaddleHub or Oarlock."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

Array = NDArray[Any]
Step = dict[str, Any]


def apply(steps: Sequence[Step], picture: Image.Image) -> Array:
    """Follow the steps. Threads may do so at once."""
    first, *rest = steps
    is_pillow = first["step"].startswith("pillow")  # no later step is
    values = np.asarray(_resized(first, picture) if is_pillow else picture)
    for step in rest if is_pillow else steps:
        values = _apply(step, values)
    return np.ascontiguousarray(values, np.float32)


def _resized(step: Step, picture: Image.Image) -> Image.Image:
    (width, height), size = picture.size, (step["size"],) * 2
    if step["step"] == "pillow_resize":
        return picture.resize(size, Image.Resampling[step["resample"]])
    half = min(width, height) * step["share"] / 2
    box = (width / 2 - half, height / 2 - half, width / 2 + half, height / 2 + half)
    return picture.resize(size, Image.Resampling.BICUBIC, box)


def _opencv_resized(x: Array, size: tuple[int, int], way: str) -> Array:
    import cv2  # only the exports of PaddleHub's own modules require it

    return np.asarray(cv2.resize(np.float32(x), size, interpolation=vars(cv2)[f"INTER_{way}"]))


def _normalised(step: Step, x: Array) -> Array:
    planes = x.transpose(2, 0, 1).astype(np.float32, order="C")  # NumPy is slow on rows of three
    planes /= 255
    planes -= np.array(step["mean"], np.float32)[:, None, None]
    planes /= np.array(step["std"], np.float32)[:, None, None]
    return planes.transpose(1, 2, 0)


def _apply(step: Step, x: Array) -> Array:
    height, width = x.shape[:2]
    match step["step"]:
        case "bgr":
            return x[:, :, ::-1]
        case "opencv_resize":
            return _opencv_resized(x, (step["width"], step["height"]), step["interpolation"])
        case "opencv_resize_longer":
            scale = step["size"] / max(width, height)
            return _opencv_resized(x, (round(width * scale), round(height * scale)), "LINEAR")
        case "crop_centre":
            top, left = (height - step["size"]) // 2, (width - step["size"]) // 2
            return x[top : top + step["size"], left : left + step["size"]]
        case "normalise":
            return _normalised(step, x)
        case _:
            return x.transpose(2, 0, 1)
