import tracemalloc

import numpy as np
import pytest
import soundfile

from oarlock.worker import Refused
from recipes.fastspeech2 import prediction
from recipes.fastspeech2.speech import sound_files
from recipes.fastspeech2.speech.prediction import PARAGRAPH_SECONDS
from recipes.fastspeech2.speech.speaker import Speaker
from tests.support import FASTSPEECH2

RATE = 16000


def tone(rate=RATE):
    return np.sin(np.arange(rate, dtype=np.float32) * 2 * np.pi * 220 / rate) / 2


@pytest.fixture
def said(monkeypatch):
    """Each sentence becomes a second of a tone. This lists its speaker and its phones."""
    sentences = []

    def say(speaker, given):
        for phones in given:
            sentences.append((speaker, " ".join(phones)))
            yield tone()

    monkeypatch.setattr(Speaker, "say", say)
    return sentences


@pytest.fixture
def predict(adapt, tmp_path):
    run = adapt("starter")
    run.context.working_dir = tmp_path

    def answer(text, output="out", **options):
        run.context.options = options
        (one,) = run.task.predict(FASTSPEECH2 / "bases/starter", [text], tmp_path / output)
        return one

    answer.findings = run.context.findings
    return answer


def test_a_result_has_the_spoken_words_and_the_guesses(predict):
    result = predict("Nightglow at 5.")
    assert result["spoken"] == "nightglow at five"
    assert result["guessed"] == {"Nightglow": "N AY1 T G L OW2"}
    assert soundfile.read(result["audio"])[0].std() > 0.005
    assert "N AY1 T G L OW2" in list(predict.findings)[-1].message


def test_every_result_has_its_guesses_but_the_notes_are_limited(predict, said, monkeypatch):
    monkeypatch.setattr(prediction, "_MOST_NOTES", 1)
    words = ["blorp", "blorp", "nightglow"]
    assert [list(predict(one)["guessed"]) for one in words] == [[one] for one in words]
    assert [one.code for one in predict.findings].count("guessed-pronunciation") == 1


def test_the_options_reach_the_speaker_for_one_call(predict, said, tmp_path):
    (tmp_path / "words.txt").write_text("blorp B L UW1 P\n")
    assert predict("Blorp", speed="2", pitch=".5", lexicon="words.txt")["guessed"] == {}
    assert list(predict("Blorp")["guessed"]) == ["Blorp"]
    assert [(one.speed, one.pitch) for one, _ in said] == [(2, 0.5), (1, 1)]
    assert said[0][1] == "B L UW1 P" != said[1][1]
    (tmp_path / "words.txt").write_text("# nothing yet\n")
    predict("Go.", lexicon="words.txt")
    assert "empty-lexicon" in [one.code for one in predict.findings]


def test_wrong_options_are_refused_with_a_fix(predict, tmp_path):
    (tmp_path / "words.txt").write_text("boat B OW1 T\nship SH IX P\n")
    for name, value, code, fix in (
        *(("speed", one, "bad-option", "speed=1.2 is") for one in ("0.4", "2.1", "nan", "", "x")),
        ("pitch", "+2", "bad-option", "semitones"),
        ("speed", "1,5", "bad-option", "Write speed=1.5"),
        ("pitch", "-10%", "bad-option", "Write pitch=0.9"),
        ("lexicon", "absent.txt", "unreadable-file", "path"),
        ("lexicon", "words.txt", "bad-lexicon", "Write a word"),
    ):
        with pytest.raises(Refused) as refusal:
            predict("Go.", **{name: value})
        (finding,) = refusal.value.findings
        assert (finding.code, fix in finding.fix) == (code, True), value


@pytest.mark.parametrize("name", ["a.wav", "a.MP3"])
def test_an_article_is_one_file_with_a_pause_between_its_paragraphs(predict, said, name):
    result = predict("It cost\n$5. Go.\n\n* * *\n\nThe end.", name)
    assert result["spoken"] == "it cost five dollars go\nthe end"
    assert "sp" not in said[0][1]
    assert soundfile.info(result["audio"]).format == name[2:].upper()
    samples, rate = soundfile.read(result["audio"])
    assert len(samples) / rate == pytest.approx(3 + PARAGRAPH_SECONDS, abs=0.15)
    assert np.abs(samples[int(2.2 * rate) : int(2.6 * rate)]).max() < 0.01


def test_a_fault_in_an_article_names_its_line_before_anything_is_spoken(predict, said, tmp_path):
    assert "error" in predict("One.\n\nTwo and\nтри and\nfour.", "a.wav")
    assert ("not-english", 4) in [(one.code, one.line) for one in predict.findings]
    assert (said, (tmp_path / "a.wav").exists()) == ([], False)


def test_an_article_s_sound_is_never_held_whole(predict, said):
    predict("Go.", "first.mp3")
    tracemalloc.start()
    result = predict("Go.\n\n" * 60, "a.mp3")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert soundfile.info(result["audio"]).duration > 100
    assert peak < 15 * tone().nbytes


def test_a_rate_that_mp3_lacks_is_resampled(tmp_path):
    sound_files.write(tmp_path / "a.mp3", [tone(20000)], 20000)
    samples, rate = soundfile.read(tmp_path / "a.mp3")
    pitch = np.abs(np.fft.rfft(samples)).argmax() * rate / len(samples)
    assert (rate, pitch) == (22050, pytest.approx(220, abs=2))
