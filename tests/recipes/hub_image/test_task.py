import json
import shutil

import numpy as np
import paddle
import pytest
from PIL import Image
from safetensors.numpy import save_file

from oarlock.worker import read_parameters, weights_of
from oarlock.worker.training.randomness import BatchOrder
from recipes.hub_image import upstream
from recipes.hub_image.model.backbone import stored_features
from recipes.hub_image.pixels import augmentation, images


def test_the_head_then_the_backbone_train_with_fixed_statistics(tune, module):
    base, run = read_parameters(module / "small.pdparams"), tune().run()
    last = run.checkpoint("last").weights
    same = {name for name in base if np.array_equal(base[name], last[name])}
    assert same == {"body.1._mean", "body.1._variance"}
    assert [(one["name"], one["steps"]) for one in run.events("phase")] == [
        ("head", 40),
        ("backbone", 2),
    ]
    assert run.results()["dev/accuracy"] == run.results()["dev/blue/f1"] == 1
    report = json.loads((run.context.run.samples / "dev.json").read_text())
    assert report["confusion"] == np.eye(3).tolist()  # one of each class is held out


def test_new_data_is_scored_with_all_the_model_s_classes(tune, photos, tmp_path):
    run = tune().run()
    for label, source in (("red", "red"), ("blue", "绿色 [2]"), ("Red", "blue")):
        shutil.copytree(photos / source, tmp_path / "new" / label)
    refused = run.evaluated(tmp_path / "new")
    assert (refused.results(), refused.finding("unseen-label").fix[:13]) == ({}, "Spell it red,")
    scores = run.evaluated(tmp_path / "new", data={"on_bad": "skip"}).results()
    assert [scores[f"test/{name}"] for name in ("accuracy", "red/f1", "绿色 [2]/f1")] == [0.5, 1, 0]

    files = [str(one) for one in sorted(photos.rglob("*.png"))[5:16]]
    together = list(run.task.predict(run.context.run.model, [*files, "absent", *files], tmp_path))
    alone = [next(run.task.predict(run.context.run.model, [file], tmp_path)) for file in files]
    assert together[:11] == together[12:] == alone


def test_stored_features_give_the_whole_model_s_logits_and_the_same_weights(tune, photos):
    first, second = (tune(train={"max_steps": 21}).run(last="train") for _ in range(2))
    assert [run.events("prepared")[0]["computed"] for run in (first, second)] == [30, 0]
    assert first.weights_sha256 == second.weights_sha256
    classifier, picture = first.task.classifier.value, images.read(photos / "red/photo 0.png")
    from_features = classifier.head_logits([classifier.features(picture)]).numpy()
    np.testing.assert_allclose(from_features, classifier.logits([picture]).numpy(), atol=1e-6)


def test_stored_features_are_not_used_once_the_backbone_has_changed(tune, monkeypatch):
    reads = []
    monkeypatch.setattr(augmentation, "augmented", lambda picture, *_: reads.append(1) or picture)
    phases = {"whole": {}, "head": {"frozen": ["backbone"]}}
    run = tune(train={"max_steps": 4, "phases": phases}, guards={"enabled": False})
    run.run(last="train").context.thread_pool.shutdown()
    # The trial takes one image, two, and then a batch. Each phase loads one batch too many.
    ahead = sum(len(BatchOrder([1] * 27, 16, run.context.config.seed).at(n)) for n in (2, 4))
    assert len(reads) == 2 * 27 + (1 + 2 + 16) + ahead


def test_paddlehub_loads_the_result_and_answers_as_predict_does(tune, photos, tmp_path):
    run = tune().run()
    files = [
        str(photos / "blue/photo 0.png"),
        str(tmp_path / "absent.png"),
        str(photos / "red/photo 0.png"),
    ]
    results = list(run.task.predict(run.context.run.model, files, tmp_path))
    assert [(one["input"], one.get("label")) for one in results] == list(
        zip(files, ["blue", None, "red"], strict=True)
    )
    real_load = paddle.load
    module = upstream.construct(run.context.run.model, lambda file: real_load(str(file)))
    assert module.predict([files[0]], top_k=3)[0] == pytest.approx(results[0]["scores"], abs=1e-4)
    assert tune(base=run.context.run.model).run(last="train").results()["before/dev/accuracy"] == 1


def test_a_timm_resnet_is_wrapped_with_every_tensor_in_its_place(tune, tmp_path, photos):
    resnet, tensors = paddle.vision.models.resnet18(num_classes=7), {}
    for name, values in weights_of(resnet).items():
        theirs = name.replace("_mean", "running_mean").replace("_variance", "running_var")
        tensors[theirs] = np.ascontiguousarray(values.T) if name == "fc.weight" else values
    (tmp_path / "timm").mkdir()
    save_file(
        {**tensors, "bn1.num_batches_tracked": np.array(3)}, tmp_path / "timm/model.safetensors"
    )
    inputs = {"input_size": [3, 32, 32], "crop_pct": 0.9, "mean": [0.5] * 3, "std": [0.25] * 3}
    config = {"architecture": "resnet18", "num_classes": 7, "pretrained_cfg": inputs}
    (tmp_path / "timm/config.json").write_text(json.dumps(config))
    run = tune(base=tmp_path / "timm", train={"max_steps": 5}).run()
    assert "bn1.num_batches_tracked" in str(run.context.findings)
    assert (run.task.module.weights["fc.weight"] == resnet.fc.weight.numpy()).all()
    real_load, red = paddle.load, str(photos / "red/photo 0.png")
    module = upstream.construct(run.context.run.model, lambda file: real_load(str(file)))
    assert module.transforms(red).mean(axis=(1, 2)) == pytest.approx([1.14, -1.53, -1.53], abs=0.05)
    (ours,) = run.task.predict(run.context.run.model, [red], tmp_path)
    assert module.predict([red], top_k=3)[0] == pytest.approx(ours["scores"], abs=1e-4)


def test_four_images_train_and_a_turned_one_is_predicted_as_it_was_learnt(tune, tmp_path):
    exif = Image.Exif()
    exif[274] = 6
    for number in range(4):
        values = np.random.default_rng(number).integers(0, 256, (20, 30, 3), "uint8")
        (folder := tmp_path / "few" / "ab"[number % 2]).mkdir(parents=True, exist_ok=True)
        Image.fromarray(np.rot90(values).copy()).save(folder / f"{number}.png", exif=exif)
    Image.fromarray(values).save(tmp_path / "upright.png")
    run, files = tune(tmp_path / "few").run(), [folder / "3.png", tmp_path / "upright.png"]
    assert run.events("data")[0]["examples"] == {"train": 2, "dev": 2}
    turned, upright = run.task.predict(run.context.run.model, list(map(str, files)), tmp_path)
    assert turned["scores"] == upright["scores"]
    classifier = run.task.classifier
    learnt = stored_features(files[0], run.task.frozen, run.context).arrays()["features"]
    run.task.build([])
    assert np.array_equal(learnt, classifier.value.features(Image.fromarray(values)))
