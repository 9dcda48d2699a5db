import pickle
import random

import numpy as np
import pytest
from PIL import Image

from oarlock.worker import read_parameters
from recipes.hub_image.pixels import augmentation, images

HEAD_ONLY = {"max_steps": 20, "phases": {"head": {"frozen": ["backbone"]}}}
UNVARIED = {"mirror": False, "crop": 0, "rotation": 0, "colour_jitter": 0}


@pytest.fixture
def few_blue(photos):
    for number in range(3, 10):
        (photos / f"blue/photo {number}.png").unlink()
    return photos


def test_the_head_learns_alike_from_features_of_any_scale(tune, module):
    tensors, losses = read_parameters(module / "small.pdparams"), []
    for scale in (1, 1e-6, 1e6):
        scaled = {
            name: tensors[name] * np.float32(scale) for name in ("body.1.weight", "body.1.bias")
        }
        (module / "small.pdparams").write_bytes(pickle.dumps(tensors | scaled))
        losses.append(list(tune(train=HEAD_ONLY).run(last="train").series("train/loss").values()))
    assert losses[0][-1] < losses[0][0] / 2
    np.testing.assert_allclose(losses[1:], [losses[0]] * 2, rtol=1e-3)


def test_a_rare_class_is_named_by_the_check_with_the_training_counts(check, few_blue):
    finding = check(few_blue).finding("class-imbalance")
    assert finding.message.splitlines()[:2] == [
        "some classes have few training images: blue 2",
        "The others have: red 9, 绿色 [2] 9.",
    ]


def test_a_rare_class_is_made_up_for_unless_that_is_switched_off(tune, few_blue, tmp_path):
    for file in few_blue.rglob("*.png"):  # nothing tells the classes apart but their sizes
        noise = np.random.default_rng(list(file.read_bytes()[-99:])).integers(0, 2, (24, 30, 3))
        Image.fromarray(np.uint8(noise + 100)).save(file)
    blue = {}
    for is_on in (True, False):
        train = HEAD_ONLY | {"batch_size": 20, "max_steps": 40, "eval_every": 40, "lr": 0.02}
        run = tune(train=train, task={"balance_classes": is_on, "label_smoothing": 0}).run()
        (answer,) = run.task.predict(run.context.run.model, [str(file)], tmp_path)
        blue[is_on] = answer["scores"]["blue"]
    assert blue == pytest.approx({True: 1 / 3, False: 2 / 20}, abs=0.03)


def test_micro_batches_add_up_with_a_rare_class(tune, few_blue):
    whole, parts = (
        tune(train=HEAD_ONLY | {"max_steps": 4, "micro_batch_size": size}).run(last="train")
        for size in (None, 3)
    )
    for name in ("train/loss", "train/grad_norm"):
        assert parts.series(name) == pytest.approx(whole.series(name), rel=1e-4)


@pytest.mark.parametrize(
    ("augment", "frozen", "is_varied"),
    [("auto", ["backbone"], False), ("always", ["backbone"], True), ("never", [], False)],
)
def test_images_are_varied_when_the_setting_says(tune, monkeypatch, augment, frozen, is_varied):
    varied = []
    monkeypatch.setattr(augmentation, "augmented", lambda picture, *_: varied.append(1) or picture)
    train = {"max_steps": 1, "phases": {"only": {"frozen": frozen}}}
    run = tune(train=train, task={"augment": augment, "rotation": 5}).run(last="train")
    assert (bool(varied), "augmentation-unused" not in run.codes) == (is_varied, is_varied)


@pytest.mark.parametrize(
    "setting", [{}, {"mirror": True}, {"crop": 0.1}, {"rotation": 20}, {"colour_jitter": 0.3}]
)
def test_each_augmentation_acts_alone_and_within_its_limit(setting):
    picture = Image.fromarray(images.patterns()[1])
    draws = random.Random(0)
    results = [augmentation.augmented(picture, UNVARIED | setting, draws) for _ in range(30)]
    assert any(one != picture for one in results) == bool(setting)
    least = min(one.width * one.height for one in results) / (picture.width * picture.height)
    assert least == pytest.approx(1 - setting.get("crop", 0), abs=0.02)
    kept = augmentation.least_side_kept(UNVARIED | setting | {"augment": "auto"})
    assert all(one.width >= round(kept * picture.width) for one in results)
