"""A model's sampling rate, frames and bands."""

from dataclasses import dataclass
from typing import Any

from numpy.typing import NDArray

Array = NDArray[Any]


@dataclass(frozen=True)
class AudioSettings:
    """Named as in a bundle's default.yaml."""

    fs: int
    n_fft: int
    n_shift: int
    win_length: int | None
    window: str
    n_mels: int
    fmin: float | None
    fmax: float | None
    f0min: float
    f0max: float
