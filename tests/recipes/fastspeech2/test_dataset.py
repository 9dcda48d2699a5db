import csv
import random
import shutil
import subprocess
import sys

import av
import numpy as np
import pytest
import soundfile
import soxr

from oarlock.worker import BadRecord, Refused
from recipes.fastspeech2 import audio
from tests.support import FASTSPEECH2, ROOT


@pytest.fixture
def read(adapt, clips):
    def records(path=clips):
        run = adapt("starter")
        found = list(run.task.read(path))
        run.task.review({})
        bad = [(one.code, one.line) for one in found if isinstance(one, BadRecord)]
        digests = sorted(one.digest for one in found if not isinstance(one, BadRecord))
        return digests, bad, [code for code in run.codes if code != "data-format"]

    return records


def complaints(run):
    return [one.code for one in run.context.findings if one.severity != "note"]


def write_m4a(file, samples, rate):
    """Stereo AAC, with its index first, as phones write it."""
    with av.open(str(file), "w", options={"movflags": "faststart"}) as container:
        track = container.add_stream("aac", rate)
        frame = av.AudioFrame.from_ndarray(np.float32([samples, samples]), "fltp", "stereo")
        frame.rate, frame.pts = rate, 0
        container.mux([*track.encode(frame), *track.encode(None)])


def rows_of(folder):
    return [row.split("|") for row in (folder / "labels.txt").read_text().splitlines()]


@pytest.mark.parametrize(
    ("header", "row"),
    [
        ("", "{} | {}  \r\n\r\n"),
        ("", "{}.flac|{}|\n"),
        ("", "{}\t{}\n"),
        ("", "{}｜{}\n"),
        ("", "{},{}\n"),
        ("", "{} {}\n"),
        ("", '"{}"|"{}"\n'),
        ("", "D:\\voice\\{}.WAV|{}\n"),
        ("", "{}|The 1 written form|{}\n"),
        ("", "{}|{}|Remarks\n"),
        ("", "me\t{1}\t{0}\n"),
        ("My recordings\n", "{}|{}\n"),
        ("Take two,,\ntext,length,id\n", '"{1}",2.5,{0}\n'),
        ("\ufeffID|Text\n||\n", "{}|{}\n"),
        ("# my recordings\nfile|text|speaker\n", "{}|{}|me\n"),
    ],
)
def test_labels_as_people_write_them_give_the_same_data(read, clips, header, row):
    clean, rows = read()[0], rows_of(clips)
    (clips / "labels.txt").write_bytes(
        (header + "".join(row.format(*one) for one in rows)).encode()
    )
    assert read()[:2] == (clean, [])


def test_a_spreadsheet_s_export_gives_the_same_data(read, clips):
    clean, rows = read()[0], rows_of(clips)
    with (clips / "labels.txt").open("w", encoding="utf-16", newline="") as stream:
        csv.writer(stream).writerows([["id", "text"], *reversed(rows)])
    assert read()[:2] == (clean, [])


def test_other_names_formats_and_clutter_give_the_same_data(read, clips):
    clean, rows = read()[0], rows_of(clips)
    (clips / "wavs").mkdir()
    for number, (name, _) in enumerate(rows):
        samples, rate = soundfile.read(clips / f"{name}.flac", dtype="int16")
        soundfile.write(
            clips / f"wavs/录音 [{number}].WAV", np.c_[samples, samples], rate, "PCM_24"
        )
        (clips / f"{name}.flac").rename(clips / f"._{name}.flac")
    (clips / "labels.txt").unlink()
    (clips / "Labels.txt.txt").write_text(
        "".join(f"录音 [{n}]|{row[1]}\n" for n, row in enumerate(rows))
    )
    shutil.copytree(FASTSPEECH2 / "sample", clips / "dev")
    assert read() == (clean, [], [])


@pytest.mark.parametrize("name", ["a.mp3", "a.ogg", "a.wav", "a.m4a"])
def test_other_rates_and_codecs_are_prepared(adapt, clips, name):
    samples, rate = soundfile.read(clips / "synthetic_01.flac")
    write = write_m4a if name.endswith("m4a") else soundfile.write
    write(clips / name, soxr.resample(samples, rate, 44100), 44100)
    (clips / "synthetic_01.flac").unlink()
    (clips / "labels.txt").write_text(
        (clips / "labels.txt").read_text().replace("synthetic_01", "a")
    )
    run = adapt("starter").run(last="features")
    assert complaints(run) == ["little-speech"]
    seconds = len(audio.read(clips / name)[0]) / 44100
    assert seconds == pytest.approx(len(samples) / rate, abs=0.05)


def test_an_m4a_with_tags_in_gbk_is_read(clips):
    file = clips / "a.m4a"
    write_m4a(file, *soundfile.read(clips / "synthetic_01.flac"))
    clean, content = audio.read(file)[0], file.read_bytes()
    assert b"SoundHandler" in content
    file.write_bytes(content.replace(b"SoundHandler", "我的录音文件".encode("gbk")))
    np.testing.assert_array_equal(audio.read(file)[0], clean)


def test_each_bad_record_has_its_code_and_line(read, clips):
    speech = soundfile.read(clips / "synthetic_01.flac")[0]
    sounds = {"quiet": np.zeros(16000), "blip": speech[:100], "long": np.tile(speech, 20)}
    sounds |= dict.fromkeys(("cut", "mute", "zh", "pinyin", "twice"), speech)
    for name, samples in sounds.items():
        soundfile.write(clips / f"{name}.wav", samples, 16000)
    soundfile.write(clips / "nan.wav", np.r_[speech, np.nan], 16000, "FLOAT")
    shutil.copy(clips / "synthetic_01.flac", clips / "twice.flac")
    (clips / "cut.wav").write_bytes((clips / "cut.wav").read_bytes()[:30000])
    (clips / "empty.wav").touch()
    write_m4a(clips / "phone.m4a", speech, 16000)
    with av.open(str(clips / "phone.m4a")) as container:
        middle = list(container.demux())[20].pos
    (clips / "phone.m4a").write_bytes((clips / "phone.m4a").read_bytes()[:middle])
    (clips / "list.m4a").write_text("ffconcat version 1.0\nfile synthetic_01.flac\n")
    expected = {
        "absent|Hi": "missing-audio",
        "just some words": "bad-line",
        "synthetic_01|Again": "duplicate-id",
        "quiet|Hi": "silent-audio",
        "blip|Hi": "clip-too-short",
        "long|Hi": "clip-too-long",
        "nan|Hi": "non-finite-audio",
        "cut|Hi": "truncated-audio",
        "empty|Hi": "unreadable-audio",
        "mute|": "no-text",
        "zh|Привет": "not-english",
        "pinyin|ni3 hoa3": "invalid-pinyin",
        "phone|Hi": "truncated-audio",
        "list|Hi": "unreadable-audio",
        "twice|Hi": "ambiguous-audio",
    }
    with (clips / "labels.txt").open("a") as labels:
        labels.write("\n".join(expected))
    good, bad, _ = read()
    assert (len(good), bad) == (6, [(code, n) for n, code in enumerate(expected.values(), start=7)])


def test_a_clip_without_a_line_is_reported(read, clips):
    shutil.copy(clips / "synthetic_01.flac", clips / "forgotten.flac")
    assert read()[1:] == ([], ["no-transcript"])


def test_splits_that_share_a_folder_use_all_its_clips(adapt, clips):
    rows = (clips / "labels.txt").read_text().splitlines()
    for name, part in (("train.txt", rows[:4]), ("dev.txt", rows[4:])):
        (clips / name).write_text("\n".join(part))
    run = adapt("starter", {"train": clips / "train.txt", "dev": clips / "dev.txt"})
    assert complaints(run.run(last="check")) == ["little-speech"]


def test_a_folder_in_an_id_is_binding_at_any_depth(read, clips):
    for folder in ("a/b/c", "other"):
        (clips / folder).mkdir(parents=True)
    (clips / "synthetic_01.flac").rename(clips / "a/b/c/synthetic_01.flac")
    (clips / "labels.txt").write_text("a/b/c/synthetic_01|Hi\nother/synthetic_02|Hi")
    good, bad, _ = read()
    assert (len(good), bad) == (1, [("missing-audio", 2)])


@pytest.mark.parametrize(("old", "new", "line"), [("01|", "01 ", 1), ("kettle", "kettle |", 2)])
def test_a_slip_in_one_line_is_not_taken_for_a_title_or_a_column(read, clips, old, new, line):
    (clips / "labels.txt").write_text((clips / "labels.txt").read_text().replace(old, new))
    assert read()[1] == [("bad-line", line)]


def test_the_tutorial_s_input_folder_gives_the_same_data(read, clips, tmp_path):
    clean, own = read()[0], shutil.move(clips, tmp_path / "input/my voice")
    (own / "newdir").mkdir()
    for name, text in rows_of(own):
        shutil.copy(own / f"{name}.flac", own / "newdir")
        (own / f"newdir/{name}.txt").write_text(text)
    assert read(own.parent) == (clean, [], [])


@pytest.mark.parametrize("seed", range(24))
def test_every_layout_and_way_of_saving_gives_the_same_data(read, mandarin, clips, seed):
    chance = random.Random(seed)
    folder = mandarin(chance.choice(["characters.txt", "mixed.txt", "pinyin.txt"]), first=4)
    clean, rows = read(folder)[0], rows_of(folder)
    (folder / "labels.txt").unlink()
    inner = folder / chance.choice(["", "wavs"])
    inner.mkdir(exist_ok=True)
    names = [chance.choice(["{}", "录音 ({})", "Take [{}]"]).format(name) for name, _ in rows]
    for (old, _), name in zip(rows, names, strict=True):
        samples, rate = soundfile.read(folder / f"{old}.flac", dtype="int16")
        (folder / f"{old}.flac").unlink()
        depth = chance.choice(["PCM_16", "PCM_24", "PCM_32"])
        channels = np.tile(samples[:, None], chance.choice([1, 2]))
        soundfile.write(inner / f"{name}.{chance.choice(['wav', 'WAV'])}", channels, rate, depth)
    (folder / "README.txt").write_text("My recordings, made at home.")
    (inner / ".DS_Store").write_bytes(b"\0\1")
    saved = {"encoding": chance.choice(["utf-8", "utf-8-sig", "utf-16", "gb18030"]), "newline": ""}
    ending, layout = chance.choice(["\n", "\r\n"]), seed % 6
    if layout < 2:
        for name, (_, text) in zip(names, rows, strict=True):
            (inner / f"{name}.{('txt', 'lab')[layout]}").write_text(text + ending, **saved)
    else:
        file, separator = [
            ("labels.txt", "|"),
            ("metadata.csv", "|"),
            ("文本.csv", ","),
            ("a.tsv", "\t"),
        ][layout - 2]
        table = [[name, text] for name, (_, text) in zip(names, rows, strict=True)]
        header = chance.choice([[], [["File", "Text"]], [["文件名", "文本"]]])
        with (folder / file).open("w", **saved) as stream:
            csv.writer(stream, delimiter=separator, lineterminator=ending).writerows(
                [*header, *table, []]
            )
    assert read(folder)[:2] == (clean, [])


def test_two_tables_are_not_guessed_between(read, clips):
    shutil.copy(clips / "labels.txt", clips / "new.txt")
    (clips / "labels.txt").rename(clips / "old.csv")
    with pytest.raises(Refused, match=r"new\.txt, old\.csv") as refusal:
        read()
    assert refusal.value.findings[0].code == "ambiguous-labels"


def test_splits_are_found_by_their_names(adapt, clips, tmp_path):
    for split in ("train", "valid"):
        shutil.copytree(clips, tmp_path / "sets" / split)
    run = adapt("starter", {"train": tmp_path / "sets"}).run(last="check")
    assert run.events("data")[0]["examples"] == {"train": 6, "dev": 6}
    assert (run.events("data")[0]["labels"], "leak" in run.codes) == (["sets"], True)


def test_the_shared_recordings_raise_no_finding(read, shared_data):
    digests, bad, findings = read(shared_data / "speech/arctic_bdl")
    assert (len(digests), bad, findings) == (260, [], [])


def test_reading_imports_no_paddle(tmp_path):
    program = f"""
import sys
from pathlib import Path
from recipes.fastspeech2.task import FastSpeech2Task
from tests.support import FASTSPEECH2
from tests.support.worker import InProcess
task = InProcess(FastSpeech2Task, FASTSPEECH2, Path({str(tmp_path)!r})).task
print(len(list(task.read(FASTSPEECH2 / "sample"))), "paddle" in sys.modules)
"""
    variables = {"PYTHONPATH": f"{ROOT}:{ROOT / 'launcher'}"}
    assert (
        subprocess.check_output([sys.executable, "-B", "-c", program], env=variables)
        == b"40 False\n"
    )


def test_a_voice_keeps_its_name_in_a_replay_although_its_folder_has_another(adapt, clips):
    first = adapt("starter").run(last="check")
    moved = clips.rename(clips.with_name("moved"))
    replay = adapt("starter", {"train": moved}, folder=first.context.run.root).run(last="check")
    assert replay.events("data")[-1]["labels"] == ["my_voice"]
