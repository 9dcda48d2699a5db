import gc
import itertools

import numpy as np
import paddle
import pytest
from paddle import nn

from oarlock.worker import operators
from oarlock.worker.operators import Span, arrays, kernels, onednn
from oarlock.worker.operators import dropout as dropping
from oarlock.worker.operators.dropout import dropout
from oarlock.worker.operators.layers import has_fast_layers
from oarlock.worker.runtime import device
from oarlock.worker.training.randomness import reseed
from tests.support.gradients import (
    assert_alike,
    assert_near,
    needs_bfloat16,
    randomise,
    tensor,
    with_gradients,
)


@pytest.fixture(params=["oneDNN", "Paddle alone"])
def either_library(request, monkeypatch):
    """What the release offered must also work on a Paddle that ships no oneDNN."""
    if request.param == "Paddle alone":
        monkeypatch.setattr(onednn, "_FILES", ())
        for name in ("_library", "is_available"):
            getattr(onednn, name).cache_clear()
    assert onednn.is_available() == (request.param == "oneDNN")
    yield
    for name in ("_library", "is_available"):
        getattr(onednn, name).cache_clear()


@pytest.mark.parametrize("frozen", ["", "0.weight", "0.bias", "1.weight", "1.bias", "input"])
@pytest.mark.parametrize("shape", [(3, 5, 6), (1, 6), (531, 6)])
def test_basic_layers(shape, frozen):
    model = nn.Sequential(nn.Linear(6, 9), nn.LayerNorm(9), nn.Linear(9, 2, bias_attr=False))
    randomise(model)
    tensors = {"input": tensor(*shape), **dict(model.named_parameters())}
    # With nothing frozen: Paddle's layer norm leaves a frozen scale out of its input's gradient.
    theirs = with_gradients(model(tensors["input"]), tensors.values())
    if frozen:
        tensors[frozen].stop_gradient = True
        theirs[1 + list(tensors).index(frozen)] = None
    operators.replace_basic_layers(model)
    assert all("forward" in vars(layer) for layer in model)
    assert_alike(with_gradients(model(tensors["input"]), tensors.values()), theirs)


def test_a_forward_that_a_recipe_has_set_is_no_fast_operator():
    model = nn.Sequential(nn.Linear(2, 2), nn.ReLU())
    model[1].forward = paddle.tanh
    assert not has_fast_layers(model)
    operators.replace_basic_layers(model)
    assert has_fast_layers(model)


def test_layers_that_do_more_are_left_alone():
    others = nn.LayerNorm([2, 3]), nn.LayerNorm(3, bias_attr=False), nn.Dropout(axis=0)
    operators.replace_basic_layers(nn.Sequential(*others, type("Own", (nn.Linear,), {})(2, 2)))
    assert not any("forward" in vars(layer) for layer in others)
    settings = ({"padding": 0}, {"stride": 2}, {"dilation": 2}, {"groups": 2})
    settings += ({"padding_mode": "reflect"}, {"kernel_size": 4}, {"padding": "same"})
    usual = {"kernel_size": 3, "padding": 1}
    assert not any(operators.keeps_length(nn.Conv1D(2, 2, **usual | one)) for one in settings)


@pytest.mark.parametrize("length", [1, 2, 11])
@pytest.mark.parametrize(("taps", "bias"), [(1, True), (3, True), (5, False), (9, True)])
@pytest.mark.parametrize(("inputs", "outputs"), [(3, 7), (7, 3)])
def test_convolution(either_library, inputs, outputs, taps, bias, length):
    layer = nn.Conv1D(inputs, outputs, taps, padding=taps // 2, bias_attr=bias or False)
    randomise(layer)
    values = tensor(2, length, inputs)
    tensors = [values, *layer.parameters()]
    assert operators.keeps_length(layer)
    theirs = with_gradients(layer(values.transpose([0, 2, 1])).transpose([0, 2, 1]), tensors)
    assert_alike(with_gradients(operators.convolve(layer, values), tensors), theirs)


def test_attention_ignores_padding_as_a_mask_does(either_library):
    tensors, lengths = [tensor(3, 5, 8, seed=seed) for seed in range(3)], [5, 1, 3]
    query, key, value = (one.reshape([3, 5, 2, 4]).transpose([0, 2, 1, 3]) for one in tensors)
    mask = np.float32(np.arange(5) >= np.array(lengths)[:, None])[:, None, None] * -1e9
    scores = paddle.matmul(query, key, transpose_y=True) / 2 + paddle.to_tensor(mask)
    theirs = (nn.functional.softmax(scores) @ value).transpose([0, 2, 1, 3]).reshape([3, 5, 8])
    spans = [Span(5 * row, length, 5) for row, length in enumerate(lengths)]
    ours = operators.attention(*tensors, 2, spans, 0)
    assert_alike(with_gradients(ours, tensors), with_gradients(theirs, tensors))


def test_attention_with_dropout_has_the_gradients_of_its_own_mask(either_library):
    query, key = tensor(6, 6), tensor(6, 6, seed=1)
    value = paddle.to_tensor(np.eye(6, dtype="float32"), stop_gradient=False)
    reseed(0)
    ours = operators.attention(query, key, value, 1, [Span(0, 6, 6)], 0.5)
    kept = (ours.detach() != 0).astype("float32")
    assert 10 < kept.sum() < 26
    theirs = (nn.functional.softmax(query @ key.T / 6**0.5) * kept * 2) @ value
    tensors = [query, key, value]
    assert_alike(with_gradients(ours, tensors), with_gradients(theirs, tensors))


@pytest.mark.parametrize("rate", [0.1, 0.5])
def test_dropout_drops_its_share_keeps_the_mean_and_follows_the_seed(rate):
    ones = paddle.to_tensor(np.ones((401, 499), "float32"), stop_gradient=False)
    reseed(0, "step", 1)
    first, second = dropout(ones, rate), dropout(ones, rate).numpy()
    first.sum().backward()
    assert (first.numpy() == 0).mean() == pytest.approx(rate, abs=0.005)
    assert first.numpy().mean() == pytest.approx(1, abs=0.01)
    assert np.array_equal(ones.grad.numpy(), first.numpy())
    assert abs(np.corrcoef(first.numpy().ravel(), second.ravel())[0, 1]) < 0.01
    reseed(0, "step", 1)
    assert np.array_equal(dropout(ones, rate).numpy(), first.numpy())


def test_nan_reaches_the_guards_without_a_warning():
    values = paddle.to_tensor([[np.inf, 1.0], [2.0, 1.0]])
    assert np.isnan(operators.normalise(nn.LayerNorm(2), values).numpy()).sum(1).tolist() == [2, 0]


def test_what_a_forward_pass_keeps_is_counted_and_let_go():
    values, before = tensor(300, 8), device.allocated_bytes("cpu")
    output = operators.attention(values, values, values, 2, [Span(0, 300, 300)], 0.1)
    assert device.allocated_bytes("cpu") - before > 2 * 2 * 300 * 300 * 4
    del output
    assert device.allocated_bytes("cpu") == before


def test_a_view_keeps_its_tensor_and_refuses_other_types():
    values = arrays.view(paddle.full([1000], 7.0))
    gc.collect()
    others = [paddle.zeros([1000]) for _ in range(10)]
    assert (values.sum(), len(others)) == (7000, 10)
    with pytest.raises(TypeError, match="float32"):
        arrays.view(paddle.zeros([2], "float64"))


def test_an_array_s_address_is_read_rightly():
    values = np.zeros((5, 7), "float32")
    for one in (values, values[2:, 3:].T, arrays.empty([3])):
        assert onednn.address(one) == one.ctypes.data


@pytest.mark.parametrize(
    "dtype", [onednn.FLOAT32, pytest.param(onednn.BFLOAT16, marks=needs_bfloat16)]
)
def test_products_of_every_thin_shape_and_order(dtype):
    generator = np.random.default_rng(0)
    for rows, inner, columns, *orders in itertools.product(*[(1, 2, 37)] * 3, "CF", "CF"):
        shapes = (rows, inner), (inner, columns)
        left, right = (generator.integers(-8, 8, shape).astype("float32") for shape in shapes)
        ours = (
            np.array(kernels.converted(one, dtype), order=order)
            for one, order in zip((left, right), orders, strict=True)
        )
        bias = np.arange(columns, dtype="float32")
        found = kernels.multiply(*ours, arrays.empty((rows, columns)), bias)
        assert np.array_equal(found, left @ right + bias)


def test_elementwise_work_covers_each_size_with_few_kernels():
    compiled = onednn._compile.cache_info().misses
    for size in (1, 7, 9, 1023, 1025, 9001, *range(100_000, 200_000, 997)):
        values = np.arange(size, dtype="float32")
        assert np.array_equal(kernels.added(values, values), 2 * values)
    assert onednn._compile.cache_info().misses - compiled < 25


@pytest.mark.parametrize("name", operators.ACTIVATIONS)
def test_activations(name):
    values = tensor(9, 131)
    theirs = with_gradients(getattr(nn.functional, name)(values), [values])
    assert_alike(with_gradients(operators.activate(values, name), [values]), theirs)


@pytest.mark.parametrize("kept", [None, np.array([0, 3, 4, 33])])
@pytest.mark.parametrize("rate", [0, 0.3])
def test_an_encoder_layer_is_its_parts(rate, kept):
    layer = nn.TransformerEncoderLayer(12, 3, 20, 0 if kept is not None else rate, "gelu", rate, 0)
    randomise(layer)
    layer.linear1.weight.stop_gradient = True
    values, spans, parts = tensor(1, 35, 12), [Span(0, 30, 30), Span(30, 5, 5)], layer.self_attn
    tensors = [values, *layer.parameters()]
    reseed(0)
    projected = parts.q_proj(values), parts.k_proj(values), parts.v_proj(values)
    attended = parts.out_proj(operators.attention(*projected, 3, spans, rate))
    middle = layer.norm1(values + dropout(attended, layer.dropout1.p))
    change = layer.linear2(nn.functional.gelu(layer.linear1(middle)))
    theirs = layer.norm2(middle + dropout(change, layer.dropout2.p))
    if kept is not None:
        theirs = paddle.gather(theirs, paddle.to_tensor(kept), axis=1)
    reseed(0)
    ours = operators.encode(layer, values, "gelu", spans, kept)
    assert_alike(with_gradients(ours, tensors), with_gradients(theirs, tensors))


def test_layer_norm_passes_back_a_frozen_scale(either_library):
    layer, values = nn.LayerNorm(10), tensor(3, 10)
    randomise(layer)
    theirs = with_gradients(layer(values), [values])
    layer.weight.stop_gradient = True
    assert_alike(with_gradients(operators.normalise(layer, values), [values]), theirs)


def test_a_mask_does_not_depend_on_the_masks_before_it(monkeypatch):
    monkeypatch.setattr(dropping, "_DRAWN", {})
    monkeypatch.setattr(dropping, "_PLACES", 64)
    found = []
    for _ in range(2):
        reseed(0)
        found.append(dropout(paddle.ones([100]), 0.2).numpy())
        dropout(paddle.ones([5000]), 0.2)
    assert np.array_equal(*found)


def test_a_nan_in_one_sequence_stays_there():
    values = tensor(8, 4).numpy()
    values[0, 0] = np.nan
    given = [paddle.to_tensor(values)] * 3
    found = operators.attention(*given, 1, [Span(0, 5, 5), Span(5, 3, 3)], 0).numpy()
    assert np.isnan(found).any(axis=1).tolist() == [True] * 5 + [False] * 3


@needs_bfloat16
def test_a_block_in_bfloat16_is_near_float32_and_gives_float32():
    paddle.seed(0)
    projections = [nn.Linear(32, 32) for _ in range(3)]
    widen, narrow, norm = (
        nn.Conv1D(32, 48, 3, padding=1),
        nn.Conv1D(48, 32, 3, padding=1),
        nn.LayerNorm(32),
    )
    model, values = nn.LayerList([*projections, widen, narrow, norm]), tensor(2, 19, 32)
    randomise(model)

    def block():
        projected = operators.linears(projections, values * 0.2, narrow=True)
        attended = operators.attention(*projected, 4, [Span(0, 19, 19), Span(19, 7, 19)], 0)
        inner = operators.activate(operators.convolve(widen, attended, narrow=True), "gelu")
        return operators.normalise(norm, operators.convolve(narrow, inner) + values)

    tensors = [values, *model.parameters()]
    exact = with_gradients(block(), tensors)
    with arrays.bfloat16():
        output = block()
    assert_near(with_gradients(output, tensors), exact, 0.02)


@pytest.mark.parametrize("make", [lambda: nn.Linear(6, 2), lambda: nn.LayerNorm(6)])
def test_an_input_of_another_width_is_refused(make):
    operators.replace_basic_layers(model := nn.Sequential(make()))
    with pytest.raises(ValueError, match="takes 6 values in a row, and got 9"):
        model(tensor(4, 9))
