"""The voice as a network from phones to a spectrogram, and its vocoder from that to sound."""

from collections.abc import Iterator
from contextlib import contextmanager
from itertools import chain, cycle, islice
from typing import Any

import numpy as np

from oarlock.worker import Array, Field, Network, Tensors

from .. import upstream
from ..data import world
from ..model.synthesis import Acoustic, generator
from ..model.vocoder import Vocoder
from ..model.world_net import WorldNet
from ..prediction import PaddlePredictor
from ..speech.speaker import ACOUSTIC, VOCODER, WORLD, Speaker, noise
from ..text import script
from ..text.phones import SHORT_PAUSE
from . import products

_NEAR_A_HALF = 2e-4  # frames
_VOCODER_FRAMES = (1, 23, 120)  # a full-size one takes seconds for each hundred


def declare(
    predictor: PaddlePredictor, first: Speaker, sentences: list[list[int]]
) -> list[Network]:
    networks, vocoder = [_acoustic(predictor, sentences)], predictor.vocoder
    if isinstance(vocoder, WorldNet):
        networks.append(_world(vocoder, first.mel(sentences[0])))
    elif vocoder:
        networks.append(_vocoder(vocoder, first.mel(sentences[0]), first.model.audio.n_shift))
    return networks


def _acoustic(predictor: PaddlePredictor, sentences: list[list[int]]) -> Network:
    tuned = predictor.bundle
    layer = Acoustic(predictor.model, tuned.statistics)
    inputs = {"phone_ids": Field("int64", ("phones",), 0, len(tuned.phones))}
    if tuned.speakers:
        inputs["speaker_id"] = Field("int64", (1,), 0, len(tuned.speakers))

    @contextmanager
    def tracing() -> Iterator[None]:
        # The predictors and the postnet are small, and stay convolutions, so they stay exact.
        large = products.in_place_of_convolutions(layer.model.encoder, layer.model.decoder)
        with upstream.traceable(layer.model), layer.controlled(), large:
            yield

    return Network(
        layer,
        inputs,
        outputs={
            "log_mel": Field("float32", ("frames", tuned.audio.n_mels)),
            "durations": Field("int64", ("phones",)),
        },
        cases=dict(_cases(predictor, sentences)),
        name=ACOUSTIC,
        reference=predictor.speech_model.acoustic,
        tracing=tracing,
        optional_inputs=("speed", "pitch"),
    )


def _cases(predictor: PaddlePredictor, sentences: list[list[int]]) -> Iterator[tuple[str, Any]]:
    """Each voice speaks at least once."""
    model = predictor.speech_model
    pause = model.phone_set.ids([SHORT_PAUSE])
    endless = cycle(chain.from_iterable([*one, *pause] for one in sentences))
    named = [(f"sentence {number}", one) for number, one in enumerate(sentences, 1)]
    named += [("one phone", sentences[0][:1])]
    named += [("the longest sentence", list(islice(endless, script.LONGEST_PHONES)))]
    pairs = zip(cycle(named), cycle(model.voices.items()))
    for (name, ids), (voice, row) in islice(pairs, max(len(named), len(model.voices))):
        case = {"phone_ids": _clear_of_halves(predictor.model, Speaker(model, row), ids)}
        yield f"{name}, by {voice}", case if row is None else case | {"speaker_id": [row]}


def _clear_of_halves(network: Any, speaker: Speaker, ids: list[int]) -> list[int]:
    """Shortened while a duration is so near half a frame that runtimes may round it either way."""
    predictor, seen = network.duration_predictor, []
    hook = predictor.linear.register_forward_post_hook(lambda *call: seen.append(call[2].numpy()))
    try:
        while len(ids) > 1:
            speaker.mel(ids)
            frames = np.minimum(np.exp(seen[-1]) - predictor.offset, upstream.LONGEST_PHONE_FRAMES)
            if not (np.abs(frames % 1 - 0.5) < _NEAR_A_HALF).any():
                break
            ids = ids[:-1]
    finally:
        hook.remove()
    return ids


def _mel_cases(spoken: Array) -> dict[str, Tensors]:
    return {
        f"{frames} frame(s) of sentence 1": {
            "log_mel": np.resize(spoken, (frames, spoken.shape[1]))
        }
        for frames in _VOCODER_FRAMES
    }


def _world(net: WorldNet, spoken: Array) -> Network:
    return Network(
        net,
        {"log_mel": Field("float32", ("frames", spoken.shape[1]))},
        outputs={
            "f0": Field("float32", ("steps",)),
            "voicing": Field("float32", ("steps",)),
            "envelope": Field("float32", ("steps", world.CEPSTRA)),
            "aperiodicity": Field("float32", ("steps", net.columns - world.APERIODICITY.start)),
        },
        cases=_mel_cases(spoken),
        name=WORLD,
        quantisation=None,
    )


def _vocoder(vocoder: Vocoder, spoken: Array, hop: int) -> Network:
    inputs, cases = {"log_mel": Field("float32", ("frames", spoken.shape[1]))}, _mel_cases(spoken)
    if vocoder.takes_noise:
        inputs["noise"] = Field("float32", ("samples",))
        for case in cases.values():
            case["noise"] = noise(len(case["log_mel"]) * hop)
    return Network(
        generator(vocoder),
        inputs,
        outputs={"sound": Field("float32", ("samples",))},
        cases=cases,
        name=VOCODER,
        quantisation=None,
    )
