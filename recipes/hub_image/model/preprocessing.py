"""Read a module's `transforms` as plain steps, which need no PaddleHub."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from paddlehub.vision import transforms
from PIL import Image

from .. import upstream
from ..pixels import images
from ..pixels.steps import Step, apply
from .classifier import Classifier

TOLERANCE = 1e-5

# What each step does to x, an array of [height, width, 3] that starts as 8-bit RGB.
MEANINGS = {
    "bgr": "x[:, :, ::-1]",
    "pillow_resize_centre": (
        "Image.fromarray(x).resize((size, size), Image.Resampling.BICUBIC, box), where box is the "
        "square in the centre whose side is share times the shorter side, not rounded"
    ),
    "pillow_resize": "Image.fromarray(x).resize((size, size), Image.Resampling.<resample>)",
    "opencv_resize": (
        "cv2.resize(float32(x), (width, height), interpolation=cv2.INTER_<interpolation>)"
    ),
    "opencv_resize_longer": (
        "cv2.resize(float32(x), ..., interpolation=cv2.INTER_LINEAR), to each side times "
        "size / the longer side, rounded"
    ),
    "crop_centre": "size by size pixels, from (height - size) // 2 and (width - size) // 2",
    "normalise": "(x / 255 - mean) / std",
    "channels_first": "x.transpose(2, 0, 1)",
}


def steps_of(classifier: Classifier, pictures: Sequence[Image.Image]) -> list[Step] | None:
    """The module's steps, or None unless they give its results on each of these pictures."""
    try:
        steps = _of_repository(classifier.settings) or _of_paddlehub(classifier, pictures[0])
        ours = [apply(steps, picture) for picture in pictures]
        pairs = zip(ours, classifier.pixels(pictures), strict=True)
    except MemoryError:
        raise
    except Exception:  # a module is anyone's code
        return None
    is_same = all(a.shape == b.shape and np.abs(a - b).max() <= TOLERANCE for a, b in pairs)
    return [{**step, "means": MEANINGS[step["step"]]} for step in steps] if is_same else None


def side_needed(steps: Sequence[Step]) -> float | None:
    """The shorter side above which a picture gains nothing, or None unless it is scaled first."""
    match next((step for step in steps if step["step"] != "bgr"), None):
        case {"step": "pillow_resize_centre", "size": size, "share": share}:
            return float(size / share)
        case {"step": "pillow_resize" | "opencv_resize_longer", "size": size}:
            return float(size)
        case {"step": "opencv_resize", "width": width, "height": height}:
            return float(max(width, height))
    return None


def _of_repository(settings: dict[str, Any]) -> list[Step]:
    if not settings:
        return []
    return [
        {"step": "pillow_resize_centre", "size": settings["size"], "share": settings["crop"]}
        if settings["crop"]
        else {"step": "pillow_resize", "size": settings["size"], "resample": settings["resample"]},
        {"step": "normalise", "mean": settings["mean"], "std": settings["std"]},
        {"step": "channels_first"},
    ]


def _of_paddlehub(classifier: Classifier, picture: Image.Image) -> list[Step]:
    composed = upstream.composed_transforms(classifier.model, images.for_module(picture))
    return [
        *([] if composed.to_rgb else [{"step": "bgr"}]),
        *map(_step, composed.transforms),
        *([{"step": "channels_first"}] if composed.channel_first else []),
    ]


def _step(operation: Any) -> Step:
    match operation:
        case transforms.Resize():
            width, height = np.broadcast_to(operation.target_size, 2).tolist()
            size = {"width": width, "height": height}
            return {"step": "opencv_resize", **size, "interpolation": operation.interpolation}
        case transforms.ResizeByLong():
            return {"step": "opencv_resize_longer", "size": operation.long_size}
        case transforms.CenterCrop():
            return {"step": "crop_centre", "size": operation.crop_size}
        case transforms.Normalize():
            mean, std = (list(map(float, one)) for one in (operation.mean, operation.std))
            return {"step": "normalise", "mean": mean, "std": std}
        case transforms.Permute():
            return {"step": "channels_first"}
    raise LookupError(operation)
