from collections import Counter

import numpy as np
import paddle
import pytest
from paddlespeech.t2s.datasets.am_batch_fn import fastspeech2_multi_spk_batch_fn
from paddlespeech.t2s.models.fastspeech2 import FastSpeech2, FastSpeech2Loss

from oarlock.worker import load_weights, weights_of
from recipes.fastspeech2 import upstream
from recipes.fastspeech2.data.world import ENVELOPE, STEPS_A_FRAME
from recipes.fastspeech2.model import batches, bundle, teacher_forcing, world_net
from tests.recipes.fastspeech2.conftest import SMALL
from tests.recipes.fastspeech2.test_task import prepared_splits
from tests.support import FASTSPEECH2
from tests.support.gradients import assert_alike, randomise, with_gradients

MELS = 6
MASKED = {"use_masking": True, "use_weighted_masking": False}
WEIGHTED = {"use_masking": False, "use_weighted_masking": True}
UNMASKED = {"use_masking": False, "use_weighted_masking": False}
SPEAKERS = {"spk_num": 3, "spk_embed_dim": 4}
CONFORMER = {"encoder_type": "conformer", "decoder_type": "conformer"}
CASES = [
    (MASKED, SPEAKERS | {"spk_embed_integration_type": "concat"}),
    (
        WEIGHTED,
        SPEAKERS | {"use_scaled_pos_enc": False, "stop_gradient_from_pitch_predictor": True},
    ),
    (UNMASKED, {"postnet_layers": 0, "stop_gradient_from_energy_predictor": True}),
    (MASKED, CONFORMER | {"encoder_concat_after": True}),
    (MASKED, {"decoder_type": "cnndecoder", "cnn_postnet_resblock_kernel_sizes": [8]}),
]
# Each of these waits for a GPU: it gives values or sizes to Python, or its size depends on values.
READING_METHODS = (
    "numpy", "item", "tolist", "cpu", "__array__", "__bool__", "__float__", "__index__", "__int__",
)  # fmt: skip
READING_OPERATORS = (
    "shape", "masked_select", "nonzero", "unique", "repeat_interleave_with_tensor_index",
)  # fmt: skip


def make_rows():
    generator, rows = np.random.default_rng(0), []
    for speaker, durations in enumerate([[2, 0, 3], [1, 4, 2, 6, 1], [5, 5, 5, 2]]):
        phones, frames = len(durations), sum(durations)
        shapes = {"speech": (frames, MELS), "pitch": (phones, 1), "energy": (phones, 1)}
        row = {name: generator.normal(size=shape).astype("f") for name, shape in shapes.items()}
        row |= {"text": generator.integers(1, 9, phones), "durations": np.array(durations)}
        rows.append(row | {"spk_id": speaker, "text_lengths": phones, "speech_lengths": frames})
    return rows


def ours(model, masking):
    batch = batches.collate(make_rows())
    terms = teacher_forcing.loss(teacher_forcing.forward(model, batch), batch, **masking)
    return paddle.stack(list(terms.values()))


def theirs(model, masking):
    batch = fastspeech2_multi_spk_batch_fn(make_rows())
    before, after, *predicted, target, frames, _ = model(**batch)
    wanted = [batch[name] for name in ("durations", "pitch", "energy", "text_lengths")]
    return paddle.stack(
        FastSpeech2Loss(**masking)(after, before, *predicted, target, *wanted, frames)[:4]
    )


def make_model(settings):
    paddle.seed(0)
    return FastSpeech2(9, MELS, **(SMALL | settings))


@pytest.fixture
def reads(monkeypatch):
    counts = Counter()

    def count(owner, name):
        original = getattr(owner, name)

        def counted(*args, **kwargs):
            counts[name] += 1
            return original(*args, **kwargs)

        monkeypatch.setattr(owner, name, counted)

    for name in READING_METHODS:
        count(paddle.Tensor, name)
    for name in READING_OPERATORS:
        count(paddle._C_ops, name)
    return counts


@pytest.mark.parametrize(("masking", "settings"), CASES)
def test_the_loss_and_gradients_are_upstream_s_without_its_reads(reads, masking, settings):
    model, results, counts = make_model(settings), [], []
    randomise(model)
    start = weights_of(model)
    for compute in (ours, theirs):
        load_weights(model, start)
        paddle.seed(1)  # the same dropout
        reads.clear()
        terms = compute(model, masking)
        counts.append(dict(reads))
        results.append([*with_gradients(terms, model.parameters()), *weights_of(model).values()])
    assert_alike(*results)
    np.testing.assert_allclose(results[0][0], results[1][0], rtol=1e-5)
    assert counts[0] == {}
    assert sum(counts[1].values()) > 20


def test_a_step_of_the_starter_reads_nothing_back(adapt, reads):
    run = adapt("starter", compute={"fast_operators": False})
    clips = [one.item for one in prepared_splits(run).train[:3]]
    model = run.task.build(clips).model
    reads.clear()
    terms = run.task.loss(model, clips)
    sum(terms.values()).backward()
    assert "vocoder_loss" in terms
    assert reads == {}


def test_speaking_keeps_upstream_s_own_methods():
    layer = make_model({}).encoder.encoders[0].self_attn
    before = layer.forward
    with upstream.without_host_reads():
        assert layer.forward != before
    assert layer.forward == before


def test_the_vocoder_s_loss_counts_real_steps_only():
    net = world_net.WorldNet(bundle.read(FASTSPEECH2 / "bases/starter", print).audio)
    generator, lengths = np.random.default_rng(0), (9, 5)
    randomise(net)
    mean, scale = statistics = generator.uniform(0.5, 2, (2, net.columns)).astype("f")
    net.load(weights_of(net) | {"step_statistics": statistics})
    mel = generator.normal(size=(2, 9, 80)).astype("f")
    steps = [generator.normal(size=(STEPS_A_FRAME * n, net.columns)).astype("f") for n in lengths]
    loss = float(net.loss(paddle.to_tensor(mel), steps))

    mel[1, 5:] = 0
    padded = net._normalised_steps(paddle.to_tensor(mel)).numpy()
    found = [row[: len(one)] for row, one in zip(padded, steps, strict=True)]
    wanted = [(one - mean) / scale for one in steps]
    errors = np.abs(np.concatenate(found) - np.concatenate(wanted)) @ world_net._shares(scale)
    a, b = (sum(len(one) * one[:, ENVELOPE].var(0) for one in side) for side in (found, wanted))
    gain = np.exp(4 * net.log_gain.numpy())
    misfit = ((np.sqrt(gain * a) - np.sqrt(b / gain)) ** 2).mean()
    assert loss == pytest.approx((errors.sum() + misfit) / len(errors), rel=1e-5)
