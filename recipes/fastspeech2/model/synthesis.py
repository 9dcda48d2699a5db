"""The networks that speak, as Paddle layers. `predict` runs the same ones that are exported."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import paddle

from oarlock.worker import Array, Tensors

from ..speech.speaker import SpeechModel
from .bundle import LOG_MEL_RANGE, Bundle
from .vocoder import Vocoder
from .world_net import WorldNet


class Acoustic(paddle.nn.Layer):  # type: ignore[misc]
    """From one sentence's phones to its log-mel spectrogram and each phone's frames."""

    def __init__(self, model: Any, statistics: Tensors) -> None:
        super().__init__()
        self.model = model
        self.register_buffer("mean", paddle.to_tensor(statistics["speech"][0]))
        self.register_buffer("scale", paddle.to_tensor(statistics["speech"][1]))
        # Not arguments of `forward`, because a caller of the export may leave them out.
        self.register_buffer("speed", paddle.ones([1]))
        self.register_buffer("pitch", paddle.ones([1]))
        self._pitch_scale = float(statistics["pitch"][1, 0])

    def forward(self, phone_ids: Any, speaker_id: Any = None) -> tuple[Any, Any]:
        mel, durations, _, _ = self.model.inference(phone_ids, spk_id=speaker_id)
        low, high = LOG_MEL_RANGE
        return paddle.clip(mel * self.scale + self.mean, low, high), durations.astype("int64")

    def run(self, given: Tensors) -> list[Array]:
        tensors = dict(given)
        for name in ("speed", "pitch"):
            setattr(self, name, paddle.to_tensor(tensors.pop(name, [1.0]), "float32"))
        with self.controlled():
            return run(self, tensors)

    @contextmanager
    def controlled(self) -> Iterator[None]:
        """Apply the speed and the pitch. The model may be in training, so this does not last."""
        hooks = (
            self.model.duration_predictor.linear.register_forward_post_hook(self._at_speed),
            self.model.pitch_predictor.register_forward_post_hook(self._at_pitch),
        )
        try:
            yield
        finally:
            for hook in hooks:
                hook.remove()

    def _at_speed(self, _layer: Any, _given: Any, log_frames: Any) -> Any:
        """Before they are rounded, which would swallow a small change. No phone is lost."""
        offset = self.model.duration_predictor.offset
        frames = (log_frames.exp() - offset).clip(min=0)
        return (paddle.maximum(frames / self.speed, frames.clip(max=1)) + offset).log()

    def _at_pitch(self, _layer: Any, _given: Any, normalised: Any) -> Any:
        return normalised + self.pitch.log() / self._pitch_scale


class Generator(paddle.nn.Layer):  # type: ignore[misc]
    def __init__(self, vocoder: Vocoder) -> None:
        super().__init__()
        self.generator = vocoder.generator
        self.register_buffer("mean", paddle.to_tensor(vocoder.statistics[0]))
        self.register_buffer("scale", paddle.to_tensor(vocoder.statistics[1]))


class HiFiGan(Generator):
    def forward(self, log_mel: Any) -> Any:
        return self.generator.inference((log_mel - self.mean) / self.scale).flatten()


class ParallelWaveGan(Generator):
    """Its noise is an input, because no two runtimes would draw the same."""

    def forward(self, log_mel: Any, noise: Any) -> Any:
        frames = ((log_mel - self.mean) / self.scale).transpose([1, 0]).unsqueeze(0)
        context = [self.generator.aux_context_window] * 2
        padded = paddle.nn.functional.pad(frames, context, "replicate", data_format="NCL")
        return self.generator(noise.reshape([1, 1, -1]), padded).flatten()


def generator(vocoder: Vocoder) -> Generator:
    return (ParallelWaveGan if vocoder.takes_noise else HiFiGan)(vocoder)


def speech_model(model: Any, tuned: Bundle, vocoder: Vocoder | WorldNet | None) -> SpeechModel:
    return SpeechModel(
        tuned.audio,
        tuned.phone_set,
        tuned.lexicon,
        tuned.voices,
        tuned.speakers,
        acoustic=Acoustic(model, tuned.statistics).run,
        world=partial(run, vocoder) if isinstance(vocoder, WorldNet) else None,
        vocoder=partial(run, generator(vocoder)) if isinstance(vocoder, Vocoder) else None,
        takes_noise=isinstance(vocoder, Vocoder) and vocoder.takes_noise,
    )


def run(layer: Any, given: Tensors) -> list[Array]:
    layer.eval()
    with paddle.no_grad():
        found = layer(**{name: paddle.to_tensor(values) for name, values in given.items()})
    return [one.numpy() for one in (found if isinstance(found, tuple) else [found])]
