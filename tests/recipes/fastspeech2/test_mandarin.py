"""From recordings to speech, on a small base that was trained on espeak-ng's voices."""

import json
import shutil

import pytest
import soundfile

from oarlock.worker import Refused
from tests.recipes.fastspeech2.aligning import aligner
from tests.support import MANDARIN

BASE = MANDARIN / "base"


def fit(file, text):
    """How well the untuned base's aligner finds a text in a sound."""
    return aligner("dtw", BASE)(file, text)["confidence"]


def errors_of(run):
    with pytest.raises(Refused):
        run.run()
    return [(one.code, one.line) for one in run.context.findings if one.severity == "error"]


@pytest.mark.parametrize(
    ("lists", "language", "text"),
    [
        (["pinyin.txt"], "zh", "ming2 tian1 xia4 wu3 qu4 shang1 dian4 mai3 shui3 guo3"),
        (["characters.txt"], "zh", "明天下午去商店买水果。"),
        (["mixed.txt", "characters.txt"], "mix", "明天下午去market买水果。"),
    ],
)
def test_a_folder_becomes_a_voice_that_says_new_text(
    adapt, mandarin, tmp_path, lists, language, text
):
    folder = mandarin(*lists)
    run = adapt(BASE, {"train": folder}, train={"max_steps": 40}, data={"dev_share": 0.2}).run()
    assert run.task.language([one.item for one in run.task.read(folder)]) == language
    assert "doubtful-alignment" not in run.codes
    results = run.results()
    assert results["dev/mel_l1"] < 0.8 * results["before/dev/mel_l1"]
    assert results["dev/mcd_db"] < results["before/dev/mcd_db"]
    (spoken,) = run.task.predict(run.context.run.model, [text], tmp_path)
    assert fit(spoken["audio"], "码头旁边停着许多渔船") < 0.5 < fit(spoken["audio"], text)


@pytest.mark.long
def test_the_lexicon_serves_training_and_travels_with_the_model(adapt, mandarin, tmp_path):
    folder = mandarin("characters.txt", first=4)
    (folder / "lexicon.txt").write_text("大雾 dai4 wu4\n𠮷 ji2 xiang2 ru2 yi4\n")
    run = adapt(BASE, {"train": folder}).run()
    rows = json.loads((run.context.run.root / "alignments.json").read_text())["clips"]
    assert ["d", "ai4", "u4"] in [row["phones"][-3:] for row in rows]
    (folder / "lexicon.txt").unlink()
    later = adapt(run.context.run.model, {"train": folder}).run()
    own, plain = later.task.predict(later.context.run.model, ["𠮷", "ji2 xiang2 ru2 yi4"], tmp_path)
    assert (soundfile.read(own["audio"])[0] == soundfile.read(plain["audio"])[0]).all()


def test_a_base_that_does_not_speak_the_language_is_refused(adapt, mandarin, clips):
    folder = mandarin("characters.txt", first=3)
    assert errors_of(adapt("starter", {"train": folder})) == [("wrong-language", None)]
    shutil.copy(folder / "000001.flac", clips)
    with (clips / "labels.txt").open("a") as labels:
        labels.write("000001|今天早上")
    assert errors_of(adapt("starter")) == [("not-english", 7)]


def test_several_voices_are_tuned_together_and_predict_picks_one(adapt, mandarin, clips, tmp_path):
    mandarin("pinyin.txt", name="all/小 声", first=6)
    shutil.move(clips, tmp_path / "all")
    run = adapt(BASE, {"train": tmp_path / "all"}, train={"max_steps": 30}).run()
    model, results = run.context.run.model, run.results()
    assert json.loads((model / "oarlock.json").read_text())["voices"] == {"my_voice": 3, "小_声": 4}
    for name in ("dev/mel_l1/my_voice", "dev/mel_l1/小_声"):
        assert results[name] < results[f"before/{name}"]
    held_out = sum(results[f"dev/{voice}/count"] for voice in ("my_voice", "小_声"))
    assert held_out == run.events("data")[-1]["examples"]["dev"]

    def speak(**options):
        run.context.options = options
        (spoken,) = run.task.predict(model, ["你好"], tmp_path)
        return soundfile.read(spoken["audio"])[0].tobytes()

    assert speak() == speak(voice="my_voice") != speak(voice="小 声")
    assert "default-voice" in run.codes
    with pytest.raises(Refused, match="no voice"):
        speak(voice="other")
    stranger = run.evaluated(mandarin("pinyin.txt", name="other", first=1))
    assert "only my_voice, 小_声" in stranger.finding("unknown-voice").message


def test_a_speaker_column_makes_voices_too_and_a_single_speaker_base_refuses_them(
    adapt, clips, make_bundle
):
    rows = (clips / "labels.txt").read_text().splitlines()
    named = "".join(f"{row}|{'ab'[number % 2]}\n" for number, row in enumerate(rows))
    (clips / "labels.txt").write_text(f"id|text|speaker\n{named}")
    assert adapt("starter").run(last="check").events("data")[0]["labels"] == ["a", "b"]
    assert errors_of(adapt(make_bundle(speakers=()))) == [("several-voices", None)]
