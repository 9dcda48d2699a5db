import pickle
import shutil
from dataclasses import replace

import numpy as np
import paddle
import pytest
import yaml

from oarlock.worker import Refused, load_weights, read_pickle
from recipes.fastspeech2.data import features
from recipes.fastspeech2.model import bundle, network
from tests.support import FASTSPEECH2

ALPHAS = ("encoder.embed.1.alpha", "decoder.embed.0.alpha")


def load(folder, prepare=None):
    findings = []
    base = bundle.read(folder, findings.append)
    model = network.create(base)
    if prepare:
        prepare(model)
    weights, moments = network.read_tensors(base, model, findings.append)
    load_weights(model, weights)
    return model, moments, {finding.code: finding.message for finding in findings}


def rewrite(folder, change):
    (file,) = folder.glob("*.pdz")
    content = read_pickle(file)
    change(content)
    file.write_bytes(pickle.dumps(content, protocol=4))


def refusal(folder):
    with pytest.raises(Refused) as refused:
        load(folder)
    return {finding.code: finding.message for finding in refused.value.findings}


def reference_error(model, folder):
    model.eval()
    zeros, tensor = paddle.zeros([1, 10, 1]), paddle.to_tensor
    phones, durations = tensor([list(range(2, 12))]), tensor([[4] * 10])
    mel = model._forward(
        phones, tensor([10]), tensor([40]), durations, zeros, zeros, spk_id=tensor([1])
    )[1]
    reference = np.load(folder / "reference_mel.npy")
    return np.abs(mel.numpy().reshape(reference.shape) - reference).max()


def to_zero_dimensions(content):
    for part in (content["main_params"], content["main_optimizer"]):
        for key, (name, values) in part.items():
            if (
                values.shape == (1,)
                and (key in ALPHAS or not key.endswith("bias"))
                and "linear" not in name
            ):
                part[key] = (name, values.reshape(()))


def test_a_paddle_2_4_bundle_gives_its_reference_output(paddle24):
    model, moments, notes = load(paddle24)
    assert reference_error(model, paddle24) < 1e-5
    assert set(notes) == {"base-loaded"}
    assert all(moments[f"{name}/moment2"] > 0 for name in ALPHAS)


def test_zero_dimensional_scalars_load_into_this_model(paddle24):
    _, original, _ = load(paddle24)
    rewrite(paddle24, to_zero_dimensions)
    model, moments, notes = load(paddle24)
    assert reference_error(model, paddle24) < 1e-5
    assert all(np.array_equal(moments[key], values) for key, values in original.items())
    for name in (*ALPHAS, f"{ALPHAS[0]}/moment1", f"{ALPHAS[1]}/moment2"):
        assert f"{name} from [] to [1]" in notes["base-migrated"]


def test_old_scalars_load_into_a_model_with_zero_dimensional_ones(paddle24):
    def as_paddlespeech_1_4_builds_it(model):
        for layer in (model.encoder.embed[1], model.decoder.embed[0]):
            layer.alpha = paddle.create_parameter([], "float32")

    model, moments, notes = load(paddle24, as_paddlespeech_1_4_builds_it)
    assert reference_error(model, paddle24) < 1e-5
    assert moments[f"{ALPHAS[0]}/moment1"].shape == ()
    assert f"{ALPHAS[0]}/moment2 from [1] to []" in notes["base-migrated"]


def test_a_bundle_with_migrated_moments_trains(adapt, paddle24):
    expected = adapt(paddle24).run(last="train").weights_sha256
    rewrite(paddle24, to_zero_dimensions)
    assert adapt(paddle24).run(last="train").weights_sha256 == expected


def test_each_tensor_that_does_not_fit_is_listed(make_bundle):
    def damage(content):
        parameters = content["main_params"]
        parameters["feat_out.bias_old"] = parameters.pop("feat_out.bias")
        parameters["feat_out.weight"][1][0, 0] = np.nan

    folder = make_bundle()
    rewrite(folder, damage)
    with (folder / "phone_id_map.txt").open("a") as phones:
        phones.write("extra 80\n")
    assert {code: message.splitlines()[1:] for code, message in refusal(folder).items()} == {
        "missing-tensor": ["feat_out.bias"],
        "unused-tensor": ["feat_out.bias_old"],
        "non-finite-tensor": ["feat_out.weight"],
        "tensor-shape": ["encoder.embed.0.weight is [80, 16], not [81, 16]"],
    }


def test_all_missing_files_are_named(make_bundle):
    folder = make_bundle()
    names = ["speaker_id_map.txt", "speech_stats.npy", "snapshot_iter_1.pdz"]
    for name in names:
        (folder / name).unlink()
    with pytest.raises(Refused, match=".*".join(name[:12] for name in names)):
        load(folder)


@pytest.mark.parametrize(
    ("name", "content", "said"),
    [
        ("default.yaml", "fs: [", "not YAML"),
        ("default.yaml", "generator_params: {}", "no model section"),
        ("default.yaml", "model: {}\nfs: fast", "fs, n_fft"),
        ("phone_id_map.txt", "a1 0\nb 1\nsp 2", "does not speak English"),
        ("speaker_id_map.txt", "a 0\nb 2", "without a gap"),
        ("oarlock.json", '{"speaker_id": 9}', "does not agree"),
        ("speech_stats.npy", "<html>", "not a NumPy array"),
    ],
)
def test_a_wrong_file_is_explained(make_bundle, name, content, said):
    folder = make_bundle()
    (folder / name).write_text(content)
    assert said in "".join(refusal(folder).values())


def test_both_kinds_of_masking_at_once_are_refused(make_bundle):
    file = make_bundle() / "default.yaml"
    file.write_text(file.read_text().replace("updater:", "updater:\n  use_weighted_masking: true"))
    assert "both true" in refusal(file.parent)["bad-bundle"]


@pytest.mark.parametrize("updater", [{"use_masking": True}, None])
def test_an_older_config_s_masking_is_used_and_delivered_in_today_s_place(
    make_bundle, tmp_path, updater
):
    file = make_bundle() / "default.yaml"
    config = yaml.safe_load(file.read_text()) | {"updater": updater}
    file.write_text(yaml.safe_dump(config | {"model": config["model"] | {"use_masking": True}}))
    load(file.parent)
    bundle.write(replace(bundle.read(file.parent, print), voices={"a": 1}), tmp_path)
    delivered = yaml.safe_load((tmp_path / "default.yaml").read_text())
    assert delivered == config | {"updater": {"use_masking": True}}


@pytest.mark.parametrize("speakers", [(), pytest.param("abc", marks=pytest.mark.long)])
def test_missing_statistics_are_computed_delivered_and_replayed(
    make_bundle, adapt, monkeypatch, speakers
):
    folder = make_bundle(speakers)
    for kind in ("pitch", "energy"):
        (folder / f"{kind}_stats.npy").unlink()
    settings = {"task": {"vocoder": "griffin-lim"}, "train": {"max_steps": 2}}
    run = adapt(folder, **settings).run()
    assert run.finding("statistics-from-data").severity == "warning"
    said = []
    delivered = bundle.read(run.context.run.model, said.append).statistics
    assert said == []
    assert np.array_equal(delivered["speech"], np.load(folder / "speech_stats.npy"))
    assert 80 < np.exp(delivered["pitch"][0, 0]) < 300

    monkeypatch.setattr(features, "statistics", lambda _: pytest.fail("the log must be enough"))
    again = adapt(folder, **settings)
    again.context.decisions |= {one["name"]: one["value"] for one in run.events("decision")}
    assert again.run(last="train").weights_sha256 == run.weights_sha256
    for kind, values in again.task.voices.bundle.statistics.items():
        assert np.array_equal(values, delivered[kind])


def test_the_newest_snapshot_is_used_unless_one_is_named(make_bundle, tmp_path):
    folder = shutil.move(make_bundle(), tmp_path / "unzipped" / "bundle")
    for number in (9, 10):
        shutil.copy(folder / "snapshot_iter_1.pdz", folder / f"snapshot_iter_{number}.pdz")
    assert bundle.read(folder.parent, print).snapshot.name == "snapshot_iter_10.pdz"
    assert bundle.read(folder / "snapshot_iter_9.pdz", print).snapshot.name == "snapshot_iter_9.pdz"


@pytest.mark.parametrize("name", ["vctk_tts3", "ljspeech_tts3", "ljspeech_2021_default"])
def test_bundles_with_the_official_configs_are_accepted(shared_data, make_bundle, adapt, name):
    folder = make_bundle()
    shutil.copyfile(
        shared_data / f"checkpoints/official_metadata/{name}.yaml", folder / "default.yaml"
    )
    official = yaml.safe_load((folder / "default.yaml").read_text())
    model = network.create(bundle.read(folder, print))
    paddle.save({"main_params": model.state_dict()}, str(folder / "snapshot_iter_1.pdz"))
    run = adapt(folder).run(last="features")
    assert run.task.base.bundle.audio.n_shift == official["n_shift"]
    assert sum(values.size for values in run.task.base.weights.values()) > 37e6
    assert run.task.default_lr() == pytest.approx(1.1e-4, rel=0.02)


@pytest.mark.parametrize(("name", "synthetic"), [("starter", 0), ("starter-2", 6)])
def test_each_starter_is_small_and_carries_its_notice(name, synthetic):
    folder = FASTSPEECH2 / "bases" / name
    assert sum(file.stat().st_size for file in folder.iterdir()) <= 10e6
    assert "Carnegie Mellon University" in (folder / "NOTICE").read_text()
    speakers = bundle.read(folder, print).speakers
    assert speakers[:2] == ["<pad>", "slt"]
    assert [one.startswith("synthetic_") for one in speakers[2:]] == [True] * synthetic
