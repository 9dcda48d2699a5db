from types import SimpleNamespace

import paddle
import pytest
from paddle import nn

from oarlock.worker import weights_of
from oarlock.worker.stages.preparation import Preparation
from recipes.fastspeech2.model import world_net
from tests.support.gradients import assert_alike, randomise, with_gradients


@pytest.fixture
def smooth_vocoder(monkeypatch):
    """Both sides use Paddle's ReLU here. Of its many inputs, rounding may take one across zero."""
    smooth = {**vars(nn.functional), "relu": nn.functional.softplus}
    monkeypatch.setattr(world_net, "functional", SimpleNamespace(**smooth))


@pytest.mark.usefixtures("smooth_vocoder")
@pytest.mark.parametrize(
    "settings",
    [
        {"dunits": 24},
        {"positionwise_layer_type": "conv1d-linear", "decoder_normalize_before": False},
        {"decoder_type": "conformer", "use_cnn_in_conformer": True, "use_batch_norm": False},
    ],
)
def test_the_loss_gradients_and_statistics_are_upstream_s(adapt, make_bundle, settings):
    base, results = make_bundle(**settings), []
    for is_fast in (True, False):
        task = adapt(base, compute={"fast_operators": is_fast}).task
        preparation = Preparation(task)
        preparation.check()
        for stage in ("align", "features"):
            preparation.prepare(stage, stored_only=False)
        clips = [one.item for one in preparation.splits().train[:3]]
        paddle.seed(0)  # for the new vocoder
        model = task.build(clips).model
        assert ("forward" in vars(model.postnet.postnet[0][0])) == is_fast
        randomise(model)
        for layer in model.sublayers():
            layer.training = not isinstance(layer, nn.Dropout)
        terms = paddle.stack(list(task.loss(model, clips).values()))
        results.append([*with_gradients(terms, model.parameters()), *weights_of(model).values()])
    assert_alike(*results)
