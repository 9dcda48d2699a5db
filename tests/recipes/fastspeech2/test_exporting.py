import json
import math
import runpy
import shutil
import subprocess
import sys

import numpy as np
import paddle
import pytest
import soundfile

from recipes.fastspeech2 import upstream
from recipes.fastspeech2.data.features import mel_extractor
from recipes.fastspeech2.exporting import distances, networks, script
from recipes.fastspeech2.prediction import PaddlePredictor
from recipes.fastspeech2.speech import exported as exported_voice
from recipes.fastspeech2.speech import griffin_lim
from recipes.fastspeech2.speech.speaker import Speaker
from tests.recipes.fastspeech2.test_vocoder import AUDIO, HIFIGAN, PWG, make
from tests.support import FASTSPEECH2, MANDARIN
from tests.support.exports import exported, measured, session

CLIP, OTHER_CLIP = (FASTSPEECH2 / f"sample/synthetic_0{n}.flac" for n in (1, 2))
CONFORMER = {
    "encoder_type": "conformer", "use_cnn_in_conformer": True, "conformer_enc_kernel_size": 3,
    "decoder_type": "cnndecoder", "cnn_postnet_resblock_kernel_sizes": [16, 16],
}  # fmt: skip


def predicted(run, text, folder):
    (answer,) = run.task.predict(run.context.run.model, [text], folder)
    return soundfile.read(answer["audio"], dtype="float32")[0]


def by_script(folder, *words, given=""):
    command = [sys.executable, "-B", folder / "predict.py", *words]
    done = subprocess.run(command, input=given.encode(), capture_output=True, check=True)
    assert b"onnxruntime" not in done.stderr
    return list(map(json.loads, done.stdout.splitlines()))


def requirements(folder):
    lines = (folder / "requirements.txt").read_text().splitlines()[1:]
    return {line.partition("==")[0] for line in lines}


@pytest.mark.long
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
    assert described["script"]["verified"]
    sizes = [(folder / f"fastspeech2.{one}").stat().st_size for one in ("pdiparams", "onnx")]
    assert sizes[0] == pytest.approx(sizes[1], rel=0.05)
    assert not requirements(folder) & {"jieba", "librosa", "pyworld"}

    # A program that was written for the first release gives no speed and no pitch.
    usage, acoustic = described["usage"], session(folder / "fastspeech2.onnx")
    assert [one.name for one in acoustic.get_inputs()] == ["phone_ids", "speaker_id"]
    example, generator = usage["preprocessing"]["examples"][0], session(folder / "vocoder.onnx")
    ours = []
    for ids in example["phone_ids"]:
        mel, _ = acoustic.run(None, {"phone_ids": ids, "speaker_id": [usage["voices"]["bob"]]})
        (sound,) = generator.run(None, {"log_mel": mel})
        ours += list(np.pad(sound, usage["postprocessing"]["margin_samples"]))
    run.context.options = {"voice": "bob"}
    theirs = predicted(run, example["text"], tmp_path)
    np.testing.assert_allclose(ours, theirs, atol=2**-14)  # the file has 16 bits
    assert theirs.std() > 2**-10


@pytest.mark.long
def test_a_mandarin_voice_speaks_through_griffin_lim(adapt, mandarin, tmp_path):
    data = mandarin("characters.txt", "mixed.txt", first=6)
    settings = {"task": {"vocoder": "griffin-lim"}, "train": {"max_steps": 1}}
    run, folder = adapt(MANDARIN / "base", {"train": data}, **settings).run(), tmp_path / "export"
    described = exported(run, folder, "onnx")
    cases = {one["name"]: one["difference"] for one in described["script"]["cases"]}
    assert {"Mandarin numbers", "English numbers", "both languages"} <= cases.keys()
    assert [name for name in cases if not cases[name]] == ["another script", "no words"]  # refused
    assert {"jieba", "librosa"} <= requirements(folder)
    copies = folder / "recipe_fastspeech2/text/copies"
    assert "Apache License" in (copies / "paddlespeech/LICENSE").read_text()


@pytest.mark.long
def test_a_conformer_of_one_voice_with_parallel_wavegan_speaks_an_article(
    adapt, make_bundle, clips, tmp_path
):
    (clips / "lexicon.txt").write_text("blorp B L UW1 P\n")
    task = {"vocoder": str(make(tmp_path / "pwg", PWG)), "spoken_clips": 0}
    run = adapt(make_bundle((), **CONFORMER), task=task, train={"max_steps": 1}).run()
    described = exported(run, folder := tmp_path / "export")
    each = described["networks"]
    inputs = {name: [one["name"] for one in each[name]["inputs"]] for name in each}
    assert inputs == {"fastspeech2": ["phone_ids"], "vocoder": ["log_mel", "noise"]}
    assert [list(one["formats"]) for one in each.values()] == [["paddle", "onnx"]] * 2
    assert described["script"]["verified"]

    (tmp_path / "words.txt").write_text("zib Z AY1 B\r\n", "utf-16")
    words = ["--set", f"lexicon={tmp_path}/words.txt", "--output", tmp_path / "new/a.mp3"]
    (answer,) = by_script(folder, "Blorp, zib.", "-", *words, given="It cost\n$5.\n\nNightglow")
    assert answer["spoken"] == "blorp zib\nit cost five dollars\nnightglow"
    assert list(answer["guessed"]) == ["Nightglow"]
    assert soundfile.info(answer["audio"]).format == "MP3"

    model = runpy.run_path(str(folder / "predict.py"))["load"](threads=1)
    for options, output, said in (
        ({"speed": "1,5"}, None, "Write speed=1.5"),
        ({"voice": "nobody"}, None, "It was tuned on: my_voice"),
        ({}, answer["audio"], "a.mp3 cannot be written: File exists"),
    ):
        with pytest.raises(ValueError, match=said):
            list(model.predict(["Go."], options, output))


@pytest.fixture
def starter(adapt):
    run = adapt("starter", task={"vocoder": "griffin-lim"}, train={"max_steps": 1}).run()
    return run, PaddlePredictor(run.context.run.model, run.context)


def test_stand_ins_serve_if_no_input_can_be_said_and_the_hard_texts_can(starter):
    run, predictor = starter
    export = run.task.export(run.context.run.model, ["今天"])
    assert "can say none" in run.finding("stand-in-inputs").message
    speaker = Speaker(predictor.speech_model, None)
    lengths = [len(one) for one in speaker.sentences(export.script.cases["English paragraphs"])]
    assert max(lengths) >= 200  # so that it has to be cut


def test_griffin_lim_inverts_paddlespeech_s_filters():
    np.testing.assert_array_equal(griffin_lim.filters(AUDIO), mel_extractor(AUDIO).mel_filter)


def test_sounds_differ_by_their_loudness_and_length_but_not_by_one_rounded_frame(tmp_path):
    samples, rate = soundfile.read(CLIP)
    middle, hop = len(samples) // 2, AUDIO.n_shift

    def distance(changed):
        soundfile.write(tmp_path / "a.wav", changed, rate)
        return distances.between_sounds(CLIP, tmp_path / "a.wav", AUDIO)

    longer = np.concatenate([samples[:middle], samples[middle - hop :]])
    assert distance(samples) == 0 < distance(longer) < script.TOLERANCE_DB
    for wrong in (samples * 0.9, longer * 0.9, np.roll(samples, hop), samples[::-1]):
        assert distance(wrong) > script.TOLERANCE_DB
    assert distance(samples[: -3 * hop]) == math.inf


def test_the_distance_to_a_recording_grows_with_noise_and_not_with_pauses(tmp_path):
    samples, rate = soundfile.read(CLIP)

    def distance(changed):
        soundfile.write(tmp_path / "a.wav", changed, rate)
        return distances.to_recording(tmp_path / "a.wav", CLIP, AUDIO).mean()

    noisy = np.random.default_rng(0).normal(samples, 0.03 * samples.std())
    late, other = np.pad(samples, 12 * AUDIO.n_shift), soundfile.read(OTHER_CLIP)[0]
    assert distance(samples) == 0 <= 3 * distance(late) < distance(noisy) < distance(other)


@pytest.mark.parametrize(
    ("content", "said"),
    [
        ("boat B OW1 T\nship SH IX P".encode("utf-8-sig"), r'words.txt:2: ship: "IX" is no'),
        ("重庆 chong2 qing4".encode("gbk"), "Save it as UTF-8"),
        (None, "cannot be read: No such file"),
    ],
)
def test_an_export_says_what_is_wrong_with_a_lexicon(tmp_path, content, said):
    if content:
        (tmp_path / "words.txt").write_bytes(content)
    with pytest.raises(ValueError, match=said):
        exported_voice.read_lexicon(str(tmp_path / "words.txt"))


def test_a_duration_of_half_a_frame_is_not_verified_on(starter):
    narrator = starter[1]
    speaker = Speaker(narrator.speech_model, *narrator.bundle.voices.values())
    ids, last = [5, 6, 7], narrator.model.duration_predictor.linear
    last.weight.set_value(last.weight * 0)
    for frames, kept in ((4.4, ids), (4.5, ids[:1])):
        last.bias.set_value(np.log(np.float32([frames + 1])))
        assert networks._clear_of_halves(narrator.model, speaker, ids) == kept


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
