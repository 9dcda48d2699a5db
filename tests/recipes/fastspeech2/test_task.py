import shutil
import tracemalloc

import numpy as np
import paddle
import pytest
import soundfile
import yaml
from paddlespeech.t2s.datasets import am_batch_fn
from paddlespeech.t2s.models.fastspeech2 import FastSpeech2, FastSpeech2Updater
from paddlespeech.t2s.training.reporter import scope

from oarlock.worker import Refused, weights_of
from oarlock.worker.stages.preparation import Preparation
from oarlock.worker.training.randomness import BatchOrder, reseed
from recipes.fastspeech2.model import bundle, network, scoring, snapshots, synthesis
from recipes.fastspeech2.model.speakers import TABLE
from recipes.fastspeech2.speech import sound_files
from recipes.fastspeech2.speech.speaker import Speaker
from tests.support import FASTSPEECH2


def prepared_splits(run):
    preparation = Preparation(run.task)
    preparation.check()
    for stage in ("align", "features"):
        preparation.prepare(stage, stored_only=False)
    return preparation.splits()


def upstream_batch(run, clips):
    rows = [run.task.voices._row(clip) for clip in clips]
    if run.task.voices.bundle.speakers:
        return am_batch_fn.fastspeech2_multi_spk_batch_fn(rows)
    return am_batch_fn.fastspeech2_single_spk_batch_fn(rows)


def upstream_updater(model, folder, rate=0.001):
    adam = paddle.optimizer.Adam(rate, parameters=model.parameters())
    updater = FastSpeech2Updater(model, adam, [], use_masking=True, output_dir=folder)
    updater.logger.removeHandler(updater.filehandler)
    updater.filehandler.close()
    return updater


def upstream_model(folder):
    config = yaml.safe_load((folder / "default.yaml").read_text())
    speakers = len((folder / "speaker_id_map.txt").read_text().splitlines())
    return FastSpeech2(80, 80, spk_num=speakers, **config["model"])


@pytest.mark.parametrize("base", ["starter", "one voice"])
def test_a_step_matches_paddlespeech_s_own_updater(adapt, make_bundle, tmp_path, base):
    plain = {"max_steps": 1, "clip_norm": None, "phases": {"all": {"warmup": 0.0}}}
    folder = base if base == "starter" else make_bundle(speakers=())
    plain["precision"] = "float32"  # as upstream's updater has
    run = adapt(folder, train=plain, task={"vocoder": "griffin-lim"}).run(last="train")
    items = [example.item for example in prepared_splits(run).train]
    order = BatchOrder([run.task.length(item) for item in items], 3, seed=0)
    model = run.task.build(items).model
    batch = upstream_batch(run, [items[index] for index in order.at(0)])
    model.train()
    reseed(0, "all", 0, 0, 0)  # the same dropout
    with scope(reported := {}):
        upstream_updater(model, tmp_path).update_core(batch)

    assert len(reported) == 5
    for name, value in reported.items():
        assert run.series(name)[1] == pytest.approx(value, rel=1e-6), name
    ours = run.checkpoint("last").weights
    left_out = 0
    for name, tensor in model.state_dict().items():
        # Adam magnifies the rounding in a gradient that is near its epsilon of 1e-8.
        size = np.zeros(tensor.shape) if tensor.grad is None else np.abs(tensor.grad.numpy())
        is_rounding = name.endswith("linear_k.bias")  # softmax ignores it
        firm = ((size == 0) | (size > 1e-7)) & (not is_rounding)
        np.testing.assert_allclose(ours[name][firm], tensor.numpy()[firm], atol=1e-6, err_msg=name)
        left_out += (~firm).sum()
    assert left_out < 0.01 * sum(one.size for one in ours.values())


def test_the_new_voice_trains_a_row_of_its_own(adapt, make_bundle):
    base = make_bundle()
    run = adapt(base).run()
    before, _, _ = snapshots.read(base / "snapshot_iter_1.pdz")
    after, _, _ = snapshots.read(snapshots.newest_in(run.context.run.model))
    assert (after[TABLE][:3] == before[TABLE]).all()
    assert not any((after[TABLE][3] == row).all() for row in before[TABLE])
    assert all(
        (after[name] == before[name]).all() for name in before if name.startswith("encoder.")
    )
    speakers = (run.context.run.model / "speaker_id_map.txt").read_text()
    assert speakers == "a 0\nb 1\nc 2\nmy_voice 3\n"


def test_the_base_s_momentum_does_not_move_its_other_voices(adapt, paddle24):
    before, _, _ = snapshots.read(snapshots.newest_in(paddle24))
    after = adapt(paddle24).run(last="train").checkpoint("last").weights
    assert (after[TABLE][:2] == before[TABLE]).all()


@pytest.mark.long
def test_it_starts_from_the_nearest_of_many_voices(adapt, make_bundle):
    # At this rate, the recipe's late decay leaves another voice nearer than the trained one.
    phase = {"frozen": ["encoder"], "rates": {"spk_embedding_table": 10}, "decay": "linear"}
    train = {"max_steps": 40, "lr": 0.01, "phases": {"adapt": phase}}
    trained = adapt(make_bundle(speakers="abcdefg"), train=train).run()
    again = adapt(trained.context.run.model, task={"speaker": "a"}).run()
    assert {one["name"]: one["value"] for one in again.events("decision")}["nearest_speaker"] == 7
    assert again.results()["before/dev/mel_l1"] == trained.results()["dev/mel_l1"]
    assert (again.context.run.model / "speaker_id_map.txt").read_text().endswith("a_2 8\n")


@pytest.mark.long
@pytest.mark.parametrize("stored", [None, '{"version": 1, "speaker_id": 3}'])
def test_an_earlier_run_s_voice_trains_on_in_its_own_row(adapt, make_bundle, stored):
    first = adapt(make_bundle()).run()
    if stored:  # as the first release wrote it
        (first.context.run.model / "oarlock.json").write_text(stored)
    again = adapt(first.context.run.model).run()
    assert again.results()["before/dev/mel_l1"] == first.results()["dev/mel_l1"]
    assert (again.context.run.model / "speaker_id_map.txt").read_text().endswith("2\nmy_voice 3\n")
    assert (
        again.checkpoint("best").weights[TABLE][3] != first.checkpoint("best").weights[TABLE][3]
    ).all()


@pytest.mark.long
def test_overfitting_ends_the_training_and_the_best_model_is_kept(adapt, make_bundle):
    train = {"max_steps": 400, "lr": 0.02, "patience": 4, "eval_every": 5}
    run = adapt(make_bundle(), train=train).run(last="train")
    held_out = run.series("dev/mel_l1")
    assert "early-stop" in run.codes
    assert (
        run.checkpoint("best").progress.step
        == min(held_out, key=held_out.get)
        == max(held_out) - 20
    )


def test_distortion_is_the_spectral_distance_in_decibels_without_the_loudness():
    flat = np.zeros((1, 80))
    ripple = 0.3 * np.cos(np.pi * 3 * (np.arange(80) + 0.5) / 80)[None]  # 6 dB at its peaks
    assert scoring.distortion_db(flat + 1, flat) == pytest.approx(0, abs=1e-9)
    assert scoring.distortion_db(ripple, flat) == pytest.approx(6 / np.sqrt(2))


def test_pitch_and_duration_errors_are_in_cents_and_milliseconds(adapt, make_bundle):
    run = adapt(make_bundle())
    splits = prepared_splits(run)
    model, clip = run.task.build([one.item for one in splits.train]).model, splits.dev[0].item
    model.eval()
    for predictor, value in ((model.pitch_predictor, 0.0), (model.duration_predictor, np.log(6))):
        predictor.linear.weight.set_value(paddle.zeros_like(predictor.linear.weight))
        predictor.linear.bias.set_value(paddle.to_tensor([value], "float32"))
    arrays, scores = clip.entry.arrays(), run.task.evaluate(model, [clip])
    spoken = [not phone.startswith("sp") for phone in clip.entry.facts["phones"]]
    octaves = np.log2(np.exp(arrays["pitch"][spoken]) / np.exp(5))
    assert scores["pitch_error_cents"] == pytest.approx(1200 * np.abs(octaves).mean(), rel=1e-4)
    frames = np.abs(arrays["durations"][spoken] - 5).mean()
    assert scores["duration_error_ms"] == pytest.approx(12.5 * frames)


def test_a_voice_in_the_padding_row_can_be_the_start(adapt, make_bundle):
    run = adapt(make_bundle(speakers=["only"])).run(last="train")
    start = weights_of(run.task.build([one.item for one in prepared_splits(run).train]).model)
    assert np.linalg.norm(start[TABLE][1]) > 0
    assert (run.checkpoint("best").weights[TABLE][1] != start[TABLE][1]).all()


def test_a_single_speaker_base_is_tuned_whole_and_speaks(adapt, make_bundle, tmp_path):
    run = adapt(make_bundle(speakers=())).run()
    assert "single-speaker" in run.codes
    (spoken,) = run.task.predict(run.context.run.model, ["Hello there."], tmp_path)
    assert soundfile.info(spoken["audio"]).frames > 0


def test_paddlespeech_loads_the_result_and_trains_on_from_it(adapt, make_bundle, tmp_path):
    run = adapt(make_bundle(), train={"phases": {"all": {}}}).run()
    folder = run.context.run.model
    with paddle.utils.unique_name.guard():
        model = upstream_model(folder)
        updater = upstream_updater(model, tmp_path)
        updater.load(snapshots.newest_in(folder))
        best = run.checkpoint("best")
        assert all(
            (values == best.weights[name]).all() for name, values in weights_of(model).items()
        )
        model.train()
        updater.update_core(upstream_batch(run, [one.item for one in prepared_splits(run).dev]))
    power = updater.optimizer.state_dict()[f"{model.feat_out.weight.name}_beta1_pow_acc_0"]
    assert float(power) == pytest.approx(0.9 ** (best.progress.step + 2))


@pytest.mark.long
def test_held_out_clips_are_spoken_before_and_after(adapt):
    run = adapt("starter", task={"spoken_clips": 1}).run()
    samples = run.context.run.samples
    assert {"dev/word_error_rate", "before/dev/clarity_db"} <= run.results().keys()
    sounds = {file.suffixes[0]: soundfile.read(file)[0] for file in samples.glob("*.wav")}
    assert set(sounds) == {".before", ".after", ".recording"}
    assert all(len(sound) > 16000 and sound.std() > 0.005 for sound in sounds.values())
    assert not np.array_equal(sounds[".before"], sounds[".after"])


def test_a_new_clip_is_the_only_one_prepared(adapt, clips, tmp_path):
    def computed(**changes):
        run = adapt("starter", cache=tmp_path / "own cache", **changes).run(last="features")
        return [event["computed"] for event in run.events("prepared")]

    assert computed() == [6, 6]
    assert computed(train={"lr": 0.5}) == [0, 0]
    shutil.copy(FASTSPEECH2 / "sample/synthetic_07.flac", clips)
    with (clips / "labels.txt").open("a") as labels:
        labels.write((FASTSPEECH2 / "sample/labels.txt").read_text().splitlines()[6])
    assert computed() == [1, 1]


def test_the_wrong_text_for_a_clip_is_reported_at_its_line(adapt, clips):
    rows = (clips / "labels.txt").read_text().splitlines()
    rows[2] = (
        "synthetic_03|" + "Seventeen extraordinary hippopotamuses investigated the laboratory. " * 3
    )
    (clips / "labels.txt").write_text("\n".join(rows))
    run = adapt("starter")
    with pytest.raises(Refused):
        run.run()
    assert [(one.code, one.line) for one in run.context.findings if one.severity == "error"] == [
        ("misaligned", 3)
    ]


def test_an_old_bundle_at_another_rate_is_tuned_with_its_statistics(adapt, paddle24):
    folder = adapt(paddle24, task={"spoken_clips": 1}).run().context.run.model
    assert (np.load(folder / "speech_stats.npy") == np.load(paddle24 / "speech_stats.npy")).all()
    assert soundfile.info(next((folder.parent / "samples").glob("*.wav"))).samplerate == 24000


def test_new_clips_of_the_voice_score_as_in_the_run_under_any_name(adapt, make_bundle, clips):
    run = adapt(make_bundle(), {"dev": clips}).run()
    scored = run.evaluated(
        shutil.copytree(clips, clips.with_name("later")), task={"spoken_clips": 1}
    )
    assert scored.results()["test/mel_l1"] == run.results()["dev/mel_l1"]
    assert len(list(scored.context.run.samples.glob("*.wav"))) == 2


def test_predict_answers_each_input_and_replaces_no_file(adapt, make_bundle, tmp_path):
    run = adapt(make_bundle()).run()
    (tmp_path / "speech-001.wav").write_text("mine")
    results = list(
        run.task.predict(run.context.run.model, ["One.", "你好", "...", "Two."], tmp_path)
    )
    assert [one.get("audio") for one in results] == [
        str(tmp_path / "speech-002.wav"),
        None,
        None,
        str(tmp_path / "speech-003.wav"),
    ]
    assert (tmp_path / "speech-001.wav").read_text() == "mine"


@pytest.mark.long
def test_a_long_text_is_spoken_in_the_memory_of_one_sentence(tmp_path):
    base = network.load(bundle.read(FASTSPEECH2 / "bases/starter", print), print)
    speaker = Speaker(synthesis.speech_model(base.model, base.bundle, None), 1)

    def peak_and_length(sentences):
        tracemalloc.start()
        file = tmp_path / f"{sentences}.wav"
        sound_files.write(file, speaker.say(speaker.sentences("Go home now. " * sentences)), 16000)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return peak, soundfile.info(file).frames

    peak_and_length(1)
    (short, few), (long, many) = peak_and_length(2), peak_and_length(12)
    assert many == 6 * few
    assert long - short < 0.25 * 4 * (many - few)  # the sound takes four bytes a sample
