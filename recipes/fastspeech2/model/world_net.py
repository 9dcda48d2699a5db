"""A small vocoder: a network from a mel spectrogram to WORLD's parameters.

It is the layer `vocoder` of the model in training, and learns from the model's own spectrograms.
Those are smoother than recorded ones, and a vocoder that has not met them sounds muffled.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import paddle
from paddle import nn
from paddle.nn import functional

from oarlock.worker import Array, Tensors, load_weights

from ..data import world
from ..data.world import APERIODICITY, CEPSTRA, ENVELOPE, LOG_F0, VOICING
from ..speech.settings import AudioSettings
from ..speech.world import STEPS_A_FRAME
from . import batches

_CHANNELS, _SHORTCUT_TAPS, _RIDGE = 128, 3, 0.01
# Adam moves each weight at about the same pace, so these set how fast each part learns.
_SHORTCUT_PACE, _GAIN_PACE = 0.1, 4.0
_WEIGHTS = {LOG_F0: 6.0, VOICING: 3.0}  # in the loss, where a usual cepstrum has 1
_APERIODICITY_WEIGHT = 2.0
_HIGHEST_GAIN, _POSTFILTER = 1.6, 1.15
_SMOOTHING = (1, 4, 6, 4, 1)  # over the steps of pitch and voicing
_NOISIEST_DB = -0.6  # above -0.5, WORLD takes a step for unvoiced


class Convolution(nn.Conv1D):  # type: ignore[misc]
    """On [sequences, time, channels]. Paddle's own option for that does not export."""

    def __init__(self, inputs: int, outputs: int, taps: int) -> None:
        initial = nn.initializer.Normal(std=(3 * inputs * taps) ** -0.5)
        super().__init__(inputs, outputs, taps, padding=taps // 2, weight_attr=initial)

    def forward(self, values: Any) -> Any:
        found = functional.conv1d(
            values.transpose([0, 2, 1]), self.weight, self.bias, padding=self._padding
        )
        return found.transpose([0, 2, 1])


class WorldNet(nn.Layer):  # type: ignore[misc]
    def __init__(self, settings: AudioSettings) -> None:
        super().__init__()
        self.settings, self.columns = settings, world.columns(settings)
        outputs = STEPS_A_FRAME * self.columns
        self.shortcut = Convolution(settings.n_mels, outputs, _SHORTCUT_TAPS)
        self.first = Convolution(settings.n_mels, _CHANNELS, 5)
        self.blocks = nn.LayerList(Convolution(_CHANNELS, _CHANNELS, 3) for _ in range(2))
        self.last = nn.Linear(_CHANNELS, outputs, weight_attr=nn.initializer.Constant(0))
        # Regression shrinks each cepstrum towards its mean, and this learns by how much.
        self.log_gain = self.create_parameter([CEPSTRA], is_bias=True)
        # Rows of mean and scale.
        self.register_buffer("mel_statistics", paddle.ones([2, settings.n_mels]))
        self.register_buffer("step_statistics", paddle.ones([2, self.columns]))
        self._host_statistics: Array = np.ones((2, self.columns), np.float32)  # a copy, for `loss`

    def start(self, mel_statistics: Array, mels: Sequence[Array], steps: Sequence[Array]) -> None:
        """Fit the shortcut by least squares, so that even a short run ends with a voice."""
        wanted = np.concatenate(steps).astype(np.float64)
        mean, scale = wanted.mean(axis=0), wanted.std(axis=0) + 1e-3
        mean[VOICING], scale[VOICING] = 0, 1
        normalised = ((one - mel_statistics[0]) / mel_statistics[1] for one in mels)
        given = np.concatenate([_with_neighbours(one) for one in normalised])
        products = given.T @ given + _RIDGE * len(given) * np.eye(given.shape[1])
        targets = ((wanted - mean) / scale).reshape(len(given), -1)
        fitted = (np.linalg.solve(products, given.T @ targets) / _SHORTCUT_PACE).astype(np.float32)
        self.shortcut.weight.set_value(fitted[:-1].T.reshape(self.shortcut.weight.shape).copy())
        self.shortcut.bias.set_value(fitted[-1])
        self.mel_statistics.set_value(mel_statistics)
        self._host_statistics = np.array([mean, scale], np.float32)
        self.step_statistics.set_value(self._host_statistics)

    def load(self, weights: Tensors) -> None:
        load_weights(self, weights)
        self._host_statistics = weights["step_statistics"]

    def loss(self, mel: Any, steps: Sequence[Array]) -> Any:
        """`mel` is a normalised and padded batch, and `steps` are those of each of its clips."""
        mean, scale = self._host_statistics
        wanted = paddle.to_tensor(batches.padded([(one - mean) / scale for one in steps]))
        lengths = [len(one) for one in steps]
        real = batches.is_real(lengths)[:, :, None].astype(np.float32)
        mask, counts = paddle.to_tensor(real), paddle.to_tensor(real.sum(axis=1))
        found = self._normalised_steps(mel * paddle.to_tensor(real[:, ::STEPS_A_FRAME].copy()))
        found = batches.in_float32(found) * mask
        errors = (found - wanted).abs().sum(axis=[0, 1])
        # A gain g is right where g * predicted^2 + recorded^2 / g is least.
        ours, theirs = (_spread(one, counts)[ENVELOPE] for one in (found.detach(), wanted))
        gain = (_GAIN_PACE * self.log_gain).exp()
        misfit = gain * ours + theirs / gain - 2 * (ours * theirs).sqrt()
        return ((errors * paddle.to_tensor(_shares(scale))).sum() + misfit.mean()) / sum(lengths)

    def forward(self, log_mel: Any) -> tuple[Any, Any, Any, Any]:
        """The arguments of `speech.world.synthesise`, for one sentence."""
        mel = (log_mel - self.mel_statistics[0]) / self.mel_statistics[1]
        steps = self._normalised_steps(mel.unsqueeze(0))[0]
        steps = steps * self.step_statistics[1] + self.step_statistics[0]
        envelope, usual = steps[:, ENVELOPE], steps[:, ENVELOPE].mean(axis=0)
        gain = (_GAIN_PACE * self.log_gain).exp().clip(1, _HIGHEST_GAIN)
        # The first cepstrum is the loudness, and the second the tilt.
        gain = paddle.concat([paddle.ones([1]), gain[1:]])
        deepening = paddle.concat([paddle.ones([2]), paddle.full([CEPSTRA - 2], _POSTFILTER)])
        limits = np.log([self.settings.f0min, self.settings.f0max]).tolist()
        return (
            _smoothed(steps[:, LOG_F0]).clip(*limits).exp(),
            _smoothed(steps[:, VOICING]),
            (usual + gain * (envelope - usual)) * deepening,
            steps[:, APERIODICITY].clip(max=_NOISIEST_DB),
        )

    def _normalised_steps(self, mel: Any) -> Any:
        hidden = functional.relu(self.first(mel))
        for block in self.blocks:
            hidden = hidden + functional.relu(block(hidden))
        frames = _SHORTCUT_PACE * self.shortcut(mel) + self.last(hidden)
        return frames.reshape([mel.shape[0], -1, self.columns])


def _with_neighbours(mel: Array) -> Array:
    """Each frame as the shortcut's weights lie, and a 1 for its bias."""
    padded = np.pad(mel.astype(np.float64), ((_SHORTCUT_TAPS // 2,) * 2, (0, 0)))
    windows = np.lib.stride_tricks.sliding_window_view(padded, _SHORTCUT_TAPS, axis=0)
    return np.column_stack([windows.reshape(len(mel), -1), np.ones(len(mel))])


def _shares(scale: Array) -> Array:
    """Of each column in the loss. The cepstra that vary most are heard most."""
    weights = np.full(len(scale), _APERIODICITY_WEIGHT, np.float32)
    weights[list(_WEIGHTS)] = list(_WEIGHTS.values())
    weights[ENVELOPE] = np.sqrt(scale[ENVELOPE] / scale[ENVELOPE].mean())
    return np.asarray(weights / weights.sum())


def _spread(values: Any, counts: Any) -> Any:
    """Each column's sum of squares about the mean of each clip. The padding must be zero."""
    squares = values.square().sum(axis=1) - values.sum(axis=1).square() / counts
    return functional.relu(squares).sum(axis=0)  # rounding may take a flat column below zero


def _smoothed(values: Any) -> Any:
    half = len(_SMOOTHING) // 2
    padded = paddle.concat([values[:1]] * half + [values] + [values[-1:]] * half)
    window = paddle.assign(np.array([[_SMOOTHING]], np.float32) / sum(_SMOOTHING))
    return functional.conv1d(padded.reshape([1, 1, -1]), window).flatten()
