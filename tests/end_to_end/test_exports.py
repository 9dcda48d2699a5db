"""Each recipe's export, used in a new virtual environment that has only its requirements."""

import json
import os
import shutil
import subprocess
import sys
import wave
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from oarlock.provisioning.environments import mirrors
from tests.support import ROOT
from tests.support.command import call, invoke

pytestmark = pytest.mark.long

TEXTS = (
    "Please send two boxes of pea soup to Krakow on Tuesday.",
    "Zoë👍 wants 1,250 bowls (№20240317) in 北京 on 03/12!",
    "We will bring onion bread to Lisbon on Friday, and then go home. " * 40,
)
SENTENCES = ("Zorbury paid $1,250 on 03/12 🎉.", "# Today\n\nWe read it. Go!", "在北京")
IMAGES = ("turned 图.jpg", "clear.png", "photos", "absent.jpg")


@dataclass
class Case:
    recipe: str
    settings: str  # for training
    inputs: tuple[str, ...]
    key: str  # that each good answer has, with a value
    option: str = ""
    int8_share: float = 0.3  # of the float model's bytes, at most
    # These dev sets are so small that one other answer costs more than the default of 0.01.
    tolerance: tuple[str, ...] = ("--int8-tolerance", "0.06")


CASES = [
    Case("ernie_ner", "train.epochs=2", TEXTS, "entities", "threshold=0.3"),
    Case("ernie_cls", "train.epochs=2", TEXTS, "label", "top=2"),
    Case("hub_image", "train.max_steps=42", IMAGES, "label"),
    Case(
        "fastspeech2",
        "data.path=voice model.base=starter train.max_steps=1 task.spoken_clips=0",
        SENTENCES,
        "guessed",
        "speed=1.2",
        int8_share=0.5,
        tolerance=(),
    ),
]


def uv(*words):
    command = [Path(sys.executable).with_name("uv"), "--quiet", *words]
    subprocess.run(command, env=mirrors.uv_variables(os.environ), check=True)


@pytest.fixture(autouse=True)
def images():
    sample, exif = ROOT / "recipes/hub_image/sample", Image.Exif()
    Path("photos").mkdir()
    shutil.copy(sample / "dots/01.jpg", "photos")
    with Image.open(sample / "stripes/01.jpg") as picture:
        exif[274] = 6
        picture.resize((2400, 1800)).save(IMAGES[0], exif=exif)
        picture.putalpha(Image.linear_gradient("L").resize(picture.size))
        picture.save(IMAGES[1])


@pytest.fixture(autouse=True)
def voice():
    """The sample's first clips."""
    sample = ROOT / "recipes/fastspeech2/sample"
    rows = (sample / "labels.txt").read_text().splitlines(keepends=True)[:6]
    Path("voice").mkdir()
    Path("voice/labels.txt").write_text("".join(rows))
    for row in rows:
        shutil.copy(sample / f"{row.partition('|')[0]}.flac", "voice")


def answers_in(out):
    return [json.loads(line) for line in out.splitlines()]


def assert_alike(actual, expected):
    if isinstance(expected, dict):
        assert actual.keys() == expected.keys()
        for key in expected:
            (assert_same_sound if key == "audio" else assert_alike)(actual[key], expected[key])
    elif isinstance(expected, list):
        for pair in zip(actual, expected, strict=True):
            assert_alike(*pair)
    else:
        assert actual == pytest.approx(expected, abs=2e-4)  # scores have four decimals


def assert_same_sound(*files):
    """By their spectra: a last bit of difference in the pitch moves a voice's pulses."""

    def spectra(file):
        with wave.open(file) as sound:
            samples = np.frombuffer(sound.readframes(sound.getnframes()), np.int16)
        frames = np.lib.stride_tricks.sliding_window_view(samples, 1024)[::256]
        return np.abs(np.fft.rfft(frames * np.hanning(1024)))

    actual, expected = map(spectra, files)
    assert np.linalg.norm(actual - expected) < 0.01 * np.linalg.norm(expected)


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.recipe)
def test_predict_py_answers_as_oarlock_predict_does(case):
    invoke("finetune", f"recipe={case.recipe}", "compute.threads=1", *case.settings.split())
    words = ("--output", "made", "--format", "onnx", "--int8", *case.tolerance)
    printed = invoke("export", "last", *words).out
    print(printed)
    assert "python predict.py INPUT" in printed
    export = Path("made").rename("my 导出").absolute()
    described = json.loads((export / "export.json").read_bytes())
    assert described["script"]["verified"] is True

    requirements = export / "requirements.txt"
    version = requirements.read_text().partition("\n")[0].split()[-1].rstrip(".")
    uv("venv", "--python", version, "venv")
    uv("pip", "install", "--python", "venv", "--requirements", requirements)
    python = Path("venv/bin/python").absolute()
    for name in ("paddle", "oarlock"):
        assert f"No module named '{name}'" in call(python, "-c", f"import {name}").err

    words = [*case.inputs, *(["--set", case.option] if case.option else [])]
    ours = call(python, export / "predict.py", *words, "--output", "ours")
    assert ours.err == ""
    theirs = invoke("predict", "last", *words, "--jsonl", "--output", "theirs", expect=ours.status)
    expected = answers_in(theirs.out)
    assert_alike(answers_in(ours.out), expected)
    assert (len(expected), bool(expected[0][case.key])) == (len(case.inputs), True)
    figures = described["int8"]
    assert figures["int8"]["bytes"] < case.int8_share * figures["float"]["bytes"]
    (small,) = answers_in(call(python, export / "predict.py", words[0], "--int8").out)
    assert small.keys() == expected[0].keys()
