"""Make the synthetic Mandarin of the tests, as tests/recipes/fastspeech2/mandarin describes."""

import argparse
import random
import re
import sys
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[1]
sys.path[:0] = [str(ROOT), str(ROOT / "launcher")]

import numpy as np  # noqa: E402
import pypinyin  # noqa: E402
import soundfile  # noqa: E402
import soxr  # noqa: E402
import yaml  # noqa: E402

from recipes.fastspeech2.text import pinyin  # noqa: E402
from scripts import espeak  # noqa: E402

RECIPE, FIXTURES = ROOT / "recipes/fastspeech2", ROOT / "tests/recipes/fastspeech2/mandarin"
RATE, HOP = 16000, 200
MANDARIN, ENGLISH = "cmn-latn-pinyin", "en-us"  # plain cmn misreads pinyin
BASE_VOICES, TEST_VOICE = ("f3", "m3"), "f2"
SMALLER = {
    "adim": 80, "eunits": 160, "dunits": 160, "elayers": 1, "postnet_layers": 2,
    "postnet_chans": 48,
    "duration_predictor_chans": 48, "pitch_predictor_chans": 48, "energy_predictor_chans": 48,
}  # fmt: skip


def save(file: Path, samples: Any) -> None:
    """With a faint noise, as no microphone gives digital silence."""
    sound = soxr.resample(samples, espeak.RATE, RATE) * 0.7
    noise = np.random.default_rng(len(sound)).normal(0, 1e-4, len(sound))
    soundfile.write(file, sound + noise, RATE, subtype="PCM_16")


def say_pinyin(file: Path, text: str, voice: str, pace: int) -> str:
    """Returns the clip's line of durations.txt, from espeak-ng's own timing."""
    speech = espeak.speak(text, f"{MANDARIN}+{voice}", pace)
    save(file, speech.samples)
    starts = [("sil", 0.0)]
    for syllable, sounds in zip(text.split(), speech.words, strict=True):
        phones = pinyin.phones_of(syllable.rstrip(",")) or []
        starts += [(phone, start) for phone, (_, start) in zip(phones, sounds, strict=False)]
        starts += [("sp", start) for name, start in sounds if name == "_:"][:1]
    bounds = [*(start for _, start in starts), len(speech.samples) / espeak.RATE]
    frames = np.diff(np.round(np.array(bounds) * RATE / HOP)).astype(int)
    cells = " ".join(f"{phone} {count}" for (phone, _), count in zip(starts, frames, strict=True))
    return f"{file.stem}|{voice}|{cells}\n"


def pinyin_of(text: str) -> str:
    syllables = pypinyin.lazy_pinyin(
        text.rstrip("。"), pypinyin.Style.TONE3, neutral_tone_with_five=True, tone_sandhi=True
    )
    return " ".join(syllables).replace(" ，", ",")


def test_clips() -> None:
    folder, labels, durations = FIXTURES / "clips", "", ""
    folder.mkdir(exist_ok=True)
    for row in (FIXTURES / "characters.txt").read_text("utf-8").splitlines():
        name, text = row.split("|")
        labels += f"{name}|{pinyin_of(text)}\n"
        durations += say_pinyin(folder / f"{name}.flac", pinyin_of(text), TEST_VOICE, 185)
    (FIXTURES / "pinyin.txt").write_text(labels, "utf-8")
    (FIXTURES / "durations.txt").write_text(durations, "utf-8")
    for row in (FIXTURES / "mixed.txt").read_text("utf-8").splitlines():
        name, text = row.split("|")
        pieces = [
            espeak.speak(part, f"{ENGLISH}+{TEST_VOICE}", 170)
            if part.isascii()
            else espeak.speak(pinyin_of(part), f"{MANDARIN}+{TEST_VOICE}", 185)
            for part in re.findall(r"[A-Za-z ]+|[^A-Za-z ]+", text.rstrip("。"))
        ]
        save(folder / f"{name}.flac", np.concatenate([one.samples for one in pieces]))


def corpus(folder: Path) -> None:
    """Random syllables and random English words in two voices, and an untrained bundle for them."""
    generator = random.Random(0)
    common = (chr(code) for code in range(0x4E00, 0x9FA6))
    readings = {one for character in common for one in pypinyin.lazy_pinyin(character)}
    syllables = sorted(one for one in readings if pinyin.phones_of(one) and one not in "mng")
    sample = (RECIPE / "sample/labels.txt").read_text("utf-8").lower()
    words = sorted(set(re.findall(r"(?<=[ |])[a-z]+(?=[ ,.])", sample)))
    for voice in BASE_VOICES:
        own, labels, durations = folder / "data" / voice, "", ""
        own.mkdir(parents=True)
        for number in range(300):
            file, pace = own / f"{number:03}.flac", generator.randint(160, 200)
            if number % 3:
                toned = (
                    f"{one}{generator.choice('1122334445')}"
                    for one in generator.sample(syllables, 9)
                )
                text = " ".join(one + "," * (generator.random() < 0.07) for one in toned)
                durations += say_pinyin(file, text, voice, pace)
            else:
                text = " ".join(generator.sample(words, 6))
                save(file, espeak.speak(text, f"{ENGLISH}+{voice}", pace - 15).samples)
            labels += f"{file.stem}|{text}\n"
        (own / "labels.txt").write_text(labels, "utf-8")
        (own / "durations.txt").write_text(durations, "utf-8")
    untrained(folder / "untrained", syllables)


def untrained(folder: Path, syllables: list[str]) -> None:
    scratch = RECIPE / "bases/scratch"
    folder.mkdir()
    config = yaml.safe_load((scratch / "default.yaml").read_text("utf-8"))
    config["model"] |= SMALLER
    (folder / "default.yaml").write_text(yaml.safe_dump(config, sort_keys=False), "utf-8")
    (folder / "speaker_id_map.txt").write_text("<pad> 0\n", "utf-8")
    toned = (pinyin.phones_of(f"{one}{tone}") or [] for one in syllables for tone in "12345")
    *english, end = (scratch / "phone_id_map.txt").read_text("utf-8").split()[::2]
    phones = [*english, *sorted({phone for one in toned for phone in one}), end]
    rows = "".join(f"{phone} {number}\n" for number, phone in enumerate(phones))
    (folder / "phone_id_map.txt").write_text(rows, "utf-8")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--corpus", type=Path, help="write the base's training data here instead")
    if target := parser.parse_args().corpus:
        corpus(target)
    else:
        test_clips()
