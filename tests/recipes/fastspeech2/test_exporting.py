import shutil

import librosa
import numpy as np
import paddle
import pytest
import soundfile

from recipes.fastspeech2 import exporting, upstream
from recipes.fastspeech2.prediction import PaddlePredictor
from recipes.fastspeech2.speech.speaker import Speaker
from tests.recipes.fastspeech2.test_vocoder import HIFIGAN, PWG, make
from tests.support.exports import exported, measured, session

CONFORMER = {
    "encoder_type": "conformer", "use_cnn_in_conformer": True, "conformer_enc_kernel_size": 3,
    "decoder_type": "cnndecoder", "cnn_postnet_resblock_kernel_sizes": [16, 16],
}  # fmt: skip


def predicted(run, text, folder):
    (answer,) = run.task.predict(run.context.run.model, [text], folder)
    return soundfile.read(answer["audio"], dtype="float32")[0]


def spoken(folder, usage, voice, sound_of):
    """The example's text, from the export alone."""
    acoustic, row = session(folder / "fastspeech2.onnx"), usage["voices"][voice]
    speaker = {} if row is None else {"speaker_id": [row]}
    sentences = usage["preprocessing"]["examples"][0]["phone_ids"]
    mels = [acoustic.run(["log_mel"], {"phone_ids": ids, **speaker})[0] for ids in sentences]
    margin = usage["postprocessing"]["margin_samples"]
    return np.concatenate([np.pad(sound_of(mel), margin) for mel in mels])


def test_two_voices_and_hifigan_sound_as_in_predict(adapt, clips, tmp_path):
    for voice in ("ann", "bob"):
        shutil.copytree(clips, tmp_path / "voices" / voice)
    vocoder = str(make(tmp_path / "hifigan", HIFIGAN))
    settings = {"task": {"vocoder": vocoder, "spoken_clips": 0}, "train": {"max_steps": 1}}
    run, folder = adapt("starter", {"train": tmp_path / "voices"}, **settings).run(), tmp_path / "e"
    described = exported(run, folder)
    for network in ("fastspeech2", "vocoder"):
        assert list(measured(described, network)) == ["paddle", "onnx"]
    cases = described["networks"]["fastspeech2"]["formats"]["onnx"]["cases"]
    assert {case["name"].rpartition(" ")[2] for case in cases} == {"ann", "bob"}
    lengths = [case["shapes"]["phone_ids"][0] for case in cases]
    assert (min(lengths), max(lengths) > 190) == (1, True)
    assert {"NOTICE", "phone_id_map.txt", "speech_stats.npy"} <= described["files"].keys()
    usage, generator = described["usage"], session(folder / "vocoder.onnx")
    ours = spoken(folder, usage, "bob", lambda mel: generator.run(None, {"log_mel": mel})[0])
    run.context.options = {"voice": "bob"}
    theirs = predicted(run, usage["preprocessing"]["examples"][0]["text"], tmp_path)
    np.testing.assert_allclose(ours, theirs, atol=2**-14)  # the file has 16 bits
    assert theirs.std() > 2**-10


@pytest.mark.long
def test_a_conformer_of_one_voice_with_parallel_wavegan(adapt, make_bundle, tmp_path):
    task = {"vocoder": str(make(tmp_path / "pwg", PWG)), "spoken_clips": 0}
    run = adapt(make_bundle((), **CONFORMER), task=task, train={"max_steps": 1}).run()
    networks = exported(run, tmp_path / "export")["networks"]
    inputs = {name: [one["name"] for one in each["inputs"]] for name, each in networks.items()}
    assert inputs == {"fastspeech2": ["phone_ids"], "vocoder": ["log_mel", "noise"]}
    assert [list(each["formats"]) for each in networks.values()] == [["paddle", "onnx"]] * 2


@pytest.fixture
def starter(adapt):
    run = adapt("starter", task={"vocoder": "griffin-lim"}, train={"max_steps": 1}).run()
    return run, PaddlePredictor(run.context.run.model, run.context)


def test_griffin_lim_as_the_export_describes_it_sounds_as_in_predict(starter, tmp_path):
    run, narrator = starter
    export = run.task.export(run.context.run.model, ["今天"])
    assert "can say none" in run.finding("stand-in-inputs").message
    audio, after = export.usage["audio"], export.usage["postprocessing"]
    filters = librosa.filters.mel(
        sr=audio["fs"], **{name: audio[name] for name in ("n_fft", "n_mels", "fmin", "fmax")}
    )
    speaker = Speaker(narrator.speech_model, *narrator.bundle.voices.values())
    (phones,) = speaker.sentences("Fine.")
    sound = librosa.griffinlim(
        np.maximum(
            np.linalg.pinv(filters) @ 10 ** speaker.mel(speaker.model.phone_set.ids(phones)).T, 0
        ),
        n_iter=after["iterations"],
        hop_length=audio["n_shift"],
        random_state=0,
        **{name: audio[name] for name in ("win_length", "n_fft", "window")},
    )
    theirs = predicted(run, "Fine.", tmp_path)
    np.testing.assert_allclose(np.pad(sound, after["margin_samples"]), theirs, atol=2**-14)


def test_a_duration_of_half_a_frame_is_not_verified_on(starter):
    narrator = starter[1]
    speaker = Speaker(narrator.speech_model, *narrator.bundle.voices.values())
    ids, last = [5, 6, 7], narrator.model.duration_predictor.linear
    last.weight.set_value(last.weight * 0)
    for frames, kept in ((4.4, ids), (4.5, ids[:1])):
        last.bias.set_value(np.log(np.float32([frames + 1])))
        assert exporting._clear_of_halves(narrator.model, speaker, ids) == kept


def test_paddlespeech_s_own_code_makes_no_graph_and_is_put_back(starter, tmp_path, monkeypatch):
    from paddlespeech.t2s.modules import masked_fill
    from paddlespeech.t2s.modules.predictor import variance_predictor

    monkeypatch.setenv("HOME", str(tmp_path))
    model = starter[1].model
    with upstream.traceable(model):
        assert variance_predictor.masked_fill is not masked_fill.masked_fill
    assert variance_predictor.masked_fill is masked_fill.masked_fill
    specs = [
        paddle.static.InputSpec([1, None, 128]),
        paddle.static.InputSpec([None, None, 1], "bool"),
    ]
    with pytest.raises(Exception, match="masked_fill"):
        paddle.jit.save(model.pitch_predictor, str(tmp_path / "model"), specs)
