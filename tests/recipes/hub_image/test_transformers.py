"""The references are made by scripts/store_vit_references.py, with transformers and timm."""

import json
import tarfile

import numpy as np
import paddle
import pytest
from safetensors.numpy import load_file, save_file

from oarlock.provisioning.bases import supported
from oarlock.worker import Refused, read_parameters
from recipes.hub_image import upstream
from recipes.hub_image.model import configs, from_base, hub_module, preprocessing
from recipes.hub_image.pixels import images
from tests.support import ROOT
from tests.support.exports import exported, measured
from tests.support.shards import write_shards
from tests.support.worker import config_of


@pytest.fixture
def bases(tmp_path):
    with tarfile.open(ROOT / "tests/support/vit_references.tar.xz") as archive:
        archive.extractall(tmp_path / "bases", filter="data")
    return tmp_path / "bases"


def change(file, **changes):
    file.write_text(json.dumps(json.loads(file.read_bytes()) | changes))


def outputs(classifier, name, pixels):
    if name.startswith("bare"):
        return np.stack([classifier.features_of(one) for one in pixels])
    return classifier.logits_of(pixels).numpy()


@pytest.mark.parametrize(
    "name", ["vit", "bare_vit", "dinov2", "bare_dinov2", "timm_vit", "bare_timm_dinov2"]
)
def test_the_outputs_are_those_of_the_library_that_saved_it(tune, bases, name):
    expected = dict(np.load(bases / name / "expected.npz"))
    picture = images.read(bases / "picture.png")
    for given in (one for one in expected if not one.startswith("outputs")):
        size = 0 if given == "picture" else int(given)
        classifier = from_base.from_base(bases / name, [], tune().context, size).classifier
        ours = outputs(classifier, name, expected[given])
        np.testing.assert_allclose(ours, expected[f"outputs of {given}"], atol=2e-5)
        if not size:  # the libraries scale and crop in two steps, so a pixel may be a level off
            assert np.abs(classifier.pixels([picture]) - expected[given]).max() < 1.5 / 255 / 0.2
            assert preprocessing.steps_of(classifier, [picture])


def test_what_is_not_used_is_named_and_a_blank_head_is_not(tune, bases):
    run = tune(base=bases / "bare_vit").run(last="check")
    unused = [one.message for one in run.context.findings if one.code == "base-unused"]
    assert [one.splitlines()[-1] for one in unused] == ["pooler.dense.bias, pooler.dense.weight"]
    assert hub_module.read(bases / "vit", run.context).labels == ["cat", "dog", "hen"]


def test_only_the_head_trains_by_default(tune, bases):
    run = tune(base=bases / "bare_dinov2", task={"rotation": 10}).run(last="train")
    assert [(one["name"], one["steps"]) for one in run.events("phase")] == [("head", 42)]
    assert "backbone.share is 0" in run.finding("default-share").message
    assert "task.rotation" in run.finding("augmentation-unused").message


@pytest.mark.long
def test_all_layers_train_at_another_size_and_the_result_is_a_module(tune, bases, photos, tmp_path):
    train = {"max_steps": 12, "phases": {"all": {}}}
    run = tune(base=bases / "dinov2", train=train, task={"image_size": 24}).run()
    folder, red = run.context.run.model, str(photos / "red/photo 0.png")
    delivered = read_parameters(folder / "model.pdparams")
    same = [name for name, one in run.task.weights.items() if (one == delivered[name]).all()]
    assert [name for name in same if not name.endswith("key.bias")] == []  # softmax ignores that
    assert run.results()["dev/accuracy"] == 1
    real_load = paddle.load
    module = upstream.construct(folder, lambda file: real_load(str(file)))
    (ours,) = run.task.predict(folder, [red], tmp_path)
    assert module.transforms(red).shape == (3, 24, 24)
    assert module.predict([red], top_k=3)[0] == pytest.approx(ours["scores"], abs=1e-4)
    assert run.evaluated(photos).results()["test/accuracy"] == 1
    described = exported(run, tmp_path / "export")
    assert list(measured(described)) == ["paddle", "onnx"]
    assert described["networks"]["model"]["inputs"][0]["shape"] == ["images", 3, 24, 24]


def test_features_of_another_size_are_not_reused(tune, bases):
    sizes = (0, 16, 16)
    runs = [tune(base=bases / "vit", task={"image_size": n}).run(last="features") for n in sizes]
    assert [run.events("prepared")[0]["computed"] for run in runs] == [30, 30, 0]


def test_a_size_that_the_base_cannot_take_is_refused(tune, bases, module):
    for base, fix in ((bases / "vit", "task.image_size=32."), (module, "resnet18.")):
        run = tune(base=base, task={"image_size": 30})
        with pytest.raises(Refused):
            run.run(last="check")
        assert run.finding("bad-image-size").fix.endswith(fix)


@pytest.mark.parametrize(
    ("name", "changes", "is_supported"),
    [
        ("vit", {}, True),
        ("dinov2", {}, True),
        ("timm_vit", {"architecture": "vit_large_patch14_dinov2"}, True),
        ("timm_vit", {"architecture": "resnet34", "global_pool": None}, True),
        ("vit", {"model_type": "swin"}, False),
        ("vit", {"hidden_act": "relu"}, False),
        ("vit", {"num_channels": 1}, False),
        ("dinov2", {"use_swiglu_ffn": True}, False),
        ("timm_vit", {"architecture": "vit_base_patch16_clip_224"}, False),
        ("timm_vit", {"global_pool": "avg"}, False),
        ("timm_vit", {"model_args": {"num_heads": 4}}, False),
    ],
)
def test_the_launcher_and_the_recipe_refuse_the_same_configs(bases, name, changes, is_supported):
    recipe = config_of(ROOT / "recipes/hub_image").recipe
    change(file := bases / name / "config.json", **changes)
    codes = []
    for check in (lambda: supported.check(file, name, recipe), lambda: configs.read(file)):
        try:
            check()
        except Refused as refusal:
            codes.append(refusal.findings[0].code)
    assert codes == ([] if is_supported else ["unsupported-base"] * 2)


@pytest.mark.parametrize(
    ("file", "changes", "code"),
    [
        ("config.json", {"num_attention_heads": 5}, "bad-base"),
        ("config.json", {"id2label": {"cat": 0}}, "bad-base"),
        ("config.json", {"num_hidden_layers": 10**9}, "wrong-architecture"),
        ("config.json", {"num_hidden_layers": 1}, "wrong-architecture"),
        ("preprocessor_config.json", {"size": {"height": 32, "width": 64}}, "bad-base"),
        ("preprocessor_config.json", {"size": 4}, "bad-base"),
        ("preprocessor_config.json", {"image_std": [0, 1, 1]}, "bad-base"),
        ("preprocessor_config.json", {"do_rescale": False}, "unsupported-base"),
        ("preprocessor_config.json", None, "bad-base"),
    ],
)
def test_a_config_that_does_not_fit_is_refused(tune, bases, file, changes, code):
    if changes:
        change(bases / "vit" / file, **changes)
    else:
        (bases / "vit" / file).unlink()
    with pytest.raises(Refused) as raised:
        hub_module.read(bases / "vit", tune().context)
    assert raised.value.findings[0].code == code


def test_a_tensor_with_no_place_is_refused(tune, bases):
    file = bases / "dinov2/model.safetensors"
    save_file({**load_file(file), "dinov2.embeddings.register_tokens": np.ones(4, "f4")}, file)
    with pytest.raises(Refused) as raised:
        hub_module.read(file.parent, tune().context)
    assert [one.code for one in raised.value.findings] == ["unused-tensor"]


def test_shards_give_the_same_weights_as_one_file(tune, bases):
    file = bases / "vit/model.safetensors"
    whole = hub_module.read(file.parent, tune().context).weights
    shards = write_shards(file.parent, file.name, load_file(file), save_file)
    file.unlink()
    module = hub_module.read(file.parent, tune().context)
    np.testing.assert_equal(module.weights, whole)
    assert set(shards) < set(module.files)
