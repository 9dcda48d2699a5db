"""The vocoder that a run fits itself, the score of its sound, and the speed and pitch of speech."""

import shutil

import numpy as np
import pytest
import pyworld
import soundfile
import yaml

from oarlock.worker import Refused, read_safetensors
from recipes.fastspeech2.data import world
from recipes.fastspeech2.data.features import AudioSettings, extract
from recipes.fastspeech2.model import listening, snapshots
from recipes.fastspeech2.model.own_vocoder import FILE
from recipes.fastspeech2.speech.world import synthesise
from tests.recipes.fastspeech2.aligning import aligner
from tests.recipes.fastspeech2.test_exporting import predicted
from tests.support import FASTSPEECH2, MANDARIN, STARTER

CLIP = FASTSPEECH2 / "sample/synthetic_01.flac"
TEXT = "The little boat drifted past the old stone bridge."
# The median pitch of one sentence, spoken fast, moves by 5% with the seed.
SENTENCES = (
    TEXT,
    "We will all meet in the morning and learn a new song.",
    "Nobody knew where the yellow wagon had gone.",
    "A warm wind was blowing over the long green valley.",
)


def hertz(samples, rate=16000):
    found, _ = pyworld.harvest(samples.astype(np.float64), rate, frame_period=20.0)
    return np.median(found[found > 0])


@pytest.mark.parametrize(("rate", "hop"), [(16000, 200), (22050, 256), (24000, 300)])
def test_the_steps_cover_the_frames_and_give_the_sound_back(rate, hop):
    settings = AudioSettings(rate, 1024, hop, None, "hann", 80, 80, 7600, 60, 500)
    alignment = type("Entry", (), {"facts": aligner("sphinx", STARTER)(CLIP, TEXT)})
    steps = world.analyse(CLIP, alignment, settings).arrays["steps"]
    frames = extract(CLIP, alignment, settings).facts["frames"]
    assert steps.shape == (2 * frames, world.columns(settings))
    parts = (steps[:, one] for one in (world.VOICING, world.ENVELOPE, world.APERIODICITY))
    sound = synthesise(np.exp(steps[:, world.LOG_F0]), *parts, settings)
    assert len(sound) == pytest.approx(frames * hop, abs=2)
    assert hertz(sound, rate) == pytest.approx(hertz(soundfile.read(CLIP)[0]), rel=0.05)


def test_a_base_without_one_gets_a_vocoder_that_learns_and_travels(adapt, mandarin):
    folder = mandarin("pinyin.txt", first=6)
    run = adapt(MANDARIN / "base", {"train": folder}, train={"max_steps": 20}).run()
    model, results = run.context.run.model, run.results()
    assert results["dev/vocoder_loss"] < 0.9 * results["before/dev/vocoder_loss"]
    best, packaged = run.checkpoint("best").weights, read_safetensors(model / FILE)
    acoustic = snapshots.read(snapshots.newest_in(model))[0]
    assert best.keys() == {*acoustic, *(f"vocoder.{name}" for name in packaged)}
    later = adapt(model, {"train": folder}, train={"max_steps": 1}).run().results()
    # The later run aligns against the tuned voice, so a few boundaries move.
    assert later["before/dev/vocoder_loss"] == pytest.approx(results["dev/vocoder_loss"], rel=0.01)
    assert run.evaluated(folder).results()["test/vocoder_loss"] > 0


def test_the_vocoder_has_no_say_in_what_the_acoustic_model_learns(adapt):
    train = {"max_steps": 2, "clip_norm": None}
    own, plain = (
        adapt("starter", train=train, task={"vocoder": one}).run(last="train").checkpoint("last")
        for one in ("world", "griffin-lim")
    )
    assert all((own.weights[name] == values).all() for name, values in plain.weights.items())


def test_a_damaged_vocoder_is_refused(adapt, tmp_path):
    base = shutil.copytree(adapt("starter").run().context.run.model, tmp_path / "copy")
    assert (base / FILE).stat().st_mode == (base / "default.yaml").stat().st_mode
    (base / FILE).write_bytes((base / FILE).read_bytes()[:5000])
    run = adapt(base)
    with pytest.raises(Refused):
        run.run()
    assert run.finding("damaged-checkpoint").file.endswith(FILE)


def test_a_base_below_16_khz_keeps_griffin_lim(adapt, make_bundle):
    config = (base := make_bundle()) / "default.yaml"
    config.write_text(yaml.safe_dump(yaml.safe_load(config.read_text()) | {"fs": 8000}))
    assert "griffin-lim" in adapt(base).run(last="check").codes
    run = adapt(base, task={"vocoder": "world"})
    with pytest.raises(Refused):
        run.run(last="check")
    assert "16000 Hz" in run.finding("vocoder-mismatch").message


@pytest.mark.parametrize(("vocoder", "tolerance"), [("world", 0.03), ("griffin-lim", 0.1)])
def test_speed_and_pitch_change_only_themselves(adapt, tmp_path, vocoder, tolerance):
    run = adapt("starter", task={"vocoder": vocoder}).run()

    def length_and_pitch(**options):
        run.context.options = options
        sound = np.concatenate([predicted(run, one, tmp_path) for one in SENTENCES])
        return np.array([len(sound) - 0.3 * 16000 * len(SENTENCES), hertz(sound)])

    own = length_and_pitch()
    for options, factors in (
        ({"speed": "2"}, (0.5, 1)),
        ({"speed": "0.9"}, (1 / 0.9, 1)),
        ({"pitch": "1.25"}, (1, 1.25)),
    ):
        length, pitch = length_and_pitch(**options) / own
        assert length == pytest.approx(factors[0], rel=0.05)
        assert pitch == pytest.approx(factors[1], rel=tolerance)
    assert (length_and_pitch() == own).all()


def test_the_scores_fall_as_noise_grows(tmp_path):
    samples, rate = soundfile.read(CLIP)
    clip, scores = type("Clip", (), {"text": TEXT, "languages": {"en"}}), []
    for level in (0, 0.1, 1):
        noisy = np.random.default_rng(0).normal(samples, level * samples.std())
        soundfile.write(tmp_path / "a.wav", noisy / 4, rate)
        scores.append(listening.scores([(clip, tmp_path / "a.wav")], int))
    clean, faint, loud = scores
    assert clean["clarity_db"] > faint["clarity_db"] > loud["clarity_db"]
    assert clean["word_error_rate"] < 0.3 < 0.6 < loud["word_error_rate"]
    clip.languages = {"zh"}
    assert list(listening.scores([(clip, CLIP)], int)) == ["clarity_db"]


@pytest.mark.long
def test_features_are_the_same_on_several_threads(adapt, tmp_path):
    """WORLD adds noise, and its older versions draw that from one generator for all threads."""
    stored = []
    for threads in (1, 3):
        cache = tmp_path / f"cache{threads}"
        adapt("starter", cache=cache, threads=threads).run(last="features")
        stored.append({file.name: file.read_bytes() for file in cache.rglob("*.safetensors")})
    assert stored[0] == stored[1] != {}
