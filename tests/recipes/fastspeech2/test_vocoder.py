import numpy as np
import paddle
import pytest
import soundfile
from paddlespeech.t2s.models.parallel_wavegan import PWGGenerator, PWGInference
from paddlespeech.t2s.modules.normalizer import ZScore

from oarlock.worker import Refused, read_pickle
from recipes.fastspeech2.model import bundle, synthesis, vocoder
from tests.support import FASTSPEECH2, speech_bundles

AUDIO = bundle.read(FASTSPEECH2 / "bases/starter", print).audio
HIFIGAN = {
    "channels": 8, "upsample_scales": [20, 10], "upsample_kernel_sizes": [40, 20],
    "resblock_kernel_sizes": [3], "resblock_dilations": [[1]],
}  # fmt: skip
PWG = {
    "layers": 2, "stacks": 1, "residual_channels": 4, "gate_channels": 4, "skip_channels": 4,
    "upsample_scales": [20, 10],
}  # fmt: skip


def make(folder, generator=HIFIGAN, prefix="", **changes):
    config = {**vars(AUDIO), "generator_params": generator, **changes}
    return speech_bundles.vocoder(folder, config, prefix)


def sound(parallel_wavegan, mel):
    paddle.seed(0)
    given = {"log_mel": mel, "noise": paddle.randn([len(mel) * 200]).numpy()}
    return synthesis.run(synthesis.generator(parallel_wavegan), given)[0]


def test_parallel_wavegan_in_the_oldest_layout_sounds_as_in_paddlespeech(tmp_path):
    folder = make(tmp_path / "around/pwg_baker_ckpt_0.4", PWG, "pwg_")
    mel = np.random.default_rng(0).normal(-2, 1, (9, 80)).astype("float32")
    ours = sound(vocoder.read(folder.parent, AUDIO, print), mel)
    generator = PWGGenerator(**PWG)
    generator.set_state_dict(paddle.load(str(next(folder.glob("*.pdz"))))["generator_params"])
    generator.remove_weight_norm()
    theirs = PWGInference(
        ZScore(*map(paddle.to_tensor, np.load(folder / "pwg_stats.npy"))), generator
    )
    theirs.eval()
    paddle.seed(0)
    np.testing.assert_allclose(ours, theirs(paddle.to_tensor(mel)).numpy().ravel(), atol=1e-6)
    assert (len(ours), ours.std() > 1e-4) == (9 * 200, True)


@pytest.mark.parametrize(
    ("changes", "said"),
    [
        ({"fs": 24000}, "fs is 24000, and the model's 16000"),
        ({"n_shift": 256}, "n_shift is 256"),
        ({"fmin": None}, "fmin is 0"),
        ({"fmax": None}, "fmax is 8000"),
        ({"generator": {**HIFIGAN, "upsample_scales": [20, 5]}}, "do not multiply"),
    ],
)
def test_a_vocoder_for_other_audio_settings_is_refused(tmp_path, changes, said):
    if "generator" in changes:
        changes["generator"]["upsample_kernel_sizes"] = [40, 10]
    with pytest.raises(Refused, match=said) as refusal:
        vocoder.read(make(tmp_path / "v", **changes), AUDIO, print)
    assert refusal.value.findings[0].code == "vocoder-mismatch"


def test_the_first_configs_names_for_rate_and_hop_are_understood(tmp_path):
    config = make(tmp_path / "v", PWG, "pwg_") / "pwg_default.yaml"
    config.write_text(config.read_text().replace("fs:", "sr:").replace("n_shift:", "hop_length:"))
    assert len(sound(vocoder.read(config.parent, AUDIO, print), np.zeros((9, 80), "f"))) == 9 * 200
    config.write_text(config.read_text().replace("sr: 16000", "sr: 24000"))
    with pytest.raises(Refused, match="fs is 24000"):
        vocoder.read(config.parent, AUDIO, print)


def test_what_is_no_vocoder_is_refused(tmp_path):
    for folder in (FASTSPEECH2 / "bases/starter", tmp_path):
        with pytest.raises(Refused) as refusal:
            vocoder.read(folder, AUDIO, print)
        assert refusal.value.findings[0].code == "not-a-vocoder"


@pytest.mark.long
def test_the_vocoder_travels_with_the_model_and_to_later_runs(adapt, make_bundle, tmp_path):
    first = adapt(make_bundle(), task={"vocoder": str(make(tmp_path / "v"))}).run()
    model = first.context.run.model
    assert list(read_pickle(model / "vocoder/snapshot_iter_2500000.pdz")) == ["generator_params"]
    assert "vocoder" in adapt(model).run(last="check").codes
    plain = adapt(model, task={"vocoder": "griffin-lim"}).run()
    assert ("griffin-lim" in plain.codes, (plain.context.run.model / "vocoder").exists()) == (
        True,
        False,
    )
    (spoken,) = first.task.predict(model, ["Hello."], tmp_path)
    (model / "vocoder").rename(tmp_path / "gone")
    first.context._loaded.clear()
    (rough,) = first.task.predict(model, ["Hello."], tmp_path)
    assert not np.array_equal(*(soundfile.read(one["audio"])[0] for one in (spoken, rough)))
