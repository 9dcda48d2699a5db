"""A padded batch of clips. All that follows from lengths and durations is found on the host."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import paddle

from oarlock.worker import Array


@dataclass(frozen=True)
class Batch:
    # On the host
    durations: Array  # [clips, phones]
    is_phone: Array  # [clips, phones], False in the padding
    is_frame: Array  # [clips, frames]
    # On the device
    text: Any
    speakers: Any
    speech: Any
    pitch: Any
    energy: Any
    phone_mask: Any  # [clips, 1, phones], as the encoder takes it
    frame_mask: Any
    frame_sources: Any  # each frame's phone, counted from 1 through the batch, or 0 in the padding


def collate(rows: Sequence[Mapping[str, Any]]) -> Batch:
    durations = padded([row["durations"] for row in rows])
    is_phone = is_real([len(row["text"]) for row in rows])
    is_frame = is_real([len(row["speech"]) for row in rows])
    sources = np.zeros(is_frame.shape, np.int64)
    sources[is_frame] = np.repeat(np.arange(1, durations.size + 1), durations.ravel())
    arrays = {
        **{
            key: padded([row[key] for row in rows]) for key in ("text", "speech", "pitch", "energy")
        },
        "speakers": np.array([row["spk_id"] for row in rows]),
        "phone_mask": is_phone[:, None],
        "frame_mask": is_frame[:, None],
        "frame_sources": sources,
    }
    tensors = {name: paddle.to_tensor(values) for name, values in arrays.items()}
    return Batch(durations, is_phone, is_frame, **tensors)


def padded(arrays: Sequence[Array]) -> Array:
    """Stack arrays of different lengths, with zeros after the shorter ones."""
    first = arrays[0]
    stacked = np.zeros((len(arrays), max(map(len, arrays)), *first.shape[1:]), first.dtype)
    for row, values in zip(stacked, arrays, strict=True):
        row[: len(values)] = values
    return stacked


def in_float32(values: Any) -> Any:
    """Paddle's own cast copies a tensor, and its gradient, even if it has that type already."""
    return values if values.dtype == paddle.float32 else values.astype("float32")


def is_real(lengths: Sequence[int]) -> Array:
    """The mask of `padded`, which is False in the padding."""
    return np.asarray(np.arange(max(lengths)) < np.array(lengths)[:, None])
