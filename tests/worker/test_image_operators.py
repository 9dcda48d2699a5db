from copy import deepcopy

import numpy as np
import paddle
import pytest
from paddle import nn
from paddle.vision.models import resnet

from oarlock.worker import blank_weights, operators, weights_of
from oarlock.worker.operators import arrays
from tests.support.gradients import (
    assert_alike,
    assert_near,
    needs_bfloat16,
    randomise,
    tensor,
    with_gradients,
)


def outcome(model, pixels):
    trained = [one for one in (pixels, *model.parameters()) if not one.stop_gradient]
    return with_gradients(model(pixels), trained)


def both(model, mode):
    """The model with Paddle's layers, and a copy with ours."""
    generator = np.random.default_rng(0)
    for name, one in model.state_dict().items():
        if name.endswith(("._mean", "._variance")):
            one.set_value(generator.uniform(0.5, 1.5, one.shape).astype("float32"))
    getattr(model, mode)()
    operators.replace_image_layers(fast := deepcopy(model))
    return model, fast


def small_resnet(block):
    with blank_weights():
        network = resnet.ResNet(block, 18, num_classes=0)
    first = block(64, 64 // block.expansion)
    shortcut = nn.Sequential(
        nn.Conv2D(64, 8 * block.expansion, 1, 2, bias_attr=False),
        nn.BatchNorm2D(8 * block.expansion),
    )
    network.layer1, network.layer2 = nn.Sequential(first), nn.Sequential(block(64, 8, 2, shortcut))
    network.layer3, network.layer4 = nn.Sequential(), nn.Sequential()
    randomise(network)
    return nn.Sequential(network)


@pytest.mark.parametrize(
    "settings",
    [
        {"kernel_size": 1},
        {"kernel_size": 3, "padding": 1, "bias_attr": False},
        {"kernel_size": (3, 5), "padding": (0, 2), "stride": (2, 1)},
        {"kernel_size": 3, "padding": 2, "dilation": 2, "stride": 2},
        {"kernel_size": 3, "padding": 1, "groups": 2},
        {"kernel_size": 3, "padding": 1, "groups": 6},
        {"kernel_size": (9, 8)},
    ],
)
@pytest.mark.parametrize("width", [8, 19])
def test_convolutions(settings, width):
    model, fast = both(nn.Sequential(nn.Conv2D(6, 12, **settings)), "train")
    assert "forward" in vars(fast[0])
    assert_alike(outcome(fast, tensor(2, 6, 9, width)), outcome(model, tensor(2, 6, 9, width)))


def test_convolutions_that_do_more_are_left_alone():
    settings = ({"padding": "same"}, {"padding": [0, 1, 0, 1]}, {"data_format": "NHWC"})
    others = [nn.Conv2D(2, 2, 3, **one) for one in (*settings, {"padding_mode": "reflect"})]
    operators.replace_image_layers(nn.Sequential(*others))
    assert not any("forward" in vars(layer) for layer in others)


@pytest.mark.parametrize(
    ("name", "make"),
    [
        ("maxpool", lambda: nn.MaxPool2D(2, ceil_mode=True)),
        ("maxpool", lambda: nn.MaxPool2D(16)),
        ("bn1", lambda: nn.BatchNorm2D(64, use_global_stats=False)),
        ("relu", nn.Swish),
    ],
)
def test_a_resnet_with_other_layers_gets_only_its_convolutions_replaced(name, make):
    (network,) = model = small_resnet(resnet.BasicBlock)
    setattr(network, name, make())
    operators.replace_image_layers(model)
    assert ["forward" in vars(one) for one in (network, network.conv1)] == [False, True]


@pytest.mark.parametrize("mode", ["train", "eval"])
@pytest.mark.parametrize("block", [resnet.BasicBlock, resnet.BottleneckBlock])
def test_a_whole_resnet(block, mode):
    paddle.seed(0)
    model, fast = both(small_resnet(block), mode)
    assert "forward" in vars(fast[0])
    ours, theirs = (
        [*outcome(one, tensor(2, 3, 21, 18)), *weights_of(one).values()] for one in (fast, model)
    )
    assert_alike(ours, theirs)


@needs_bfloat16
def test_a_resnet_in_bfloat16_is_near_float32():
    paddle.seed(0)
    model, fast = both(small_resnet(resnet.BasicBlock), "eval")
    with arrays.bfloat16():
        ours = outcome(fast, tensor(4, 3, 40, 40))
    # A ReLU near zero may switch, so gradients differ more than values do.
    assert_near(ours, outcome(model, tensor(4, 3, 40, 40)), 0.2)
