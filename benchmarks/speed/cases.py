"""The data, bases and settings that both sides get."""

import json
import shutil
import statistics
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property
from pathlib import Path
from tempfile import mkdtemp
from typing import Any

from PIL import Image, ImageOps

from benchmarks.running import DATA, ROOT
from oarlock.common import locations

from . import sides
from .sides import Timeline

WNUT, SPEECH, FLOWERS = DATA / "ner/wnut17", DATA / "speech", DATA / "images/flowers"
BERT_BASE = "google-bert/bert-base-uncased"

_STARTER = ROOT / "recipes/fastspeech2/bases/starter"  # by its path, which the release takes too


@dataclass(frozen=True)
class Case:
    recipe: str
    script: str  # in benchmarks/upstream
    overrides: Sequence[str]
    settings: dict[str, Any]  # the recipe's batch size, rate and frozen layers, for the baseline

    @cached_property
    def handed_over(self) -> tuple[Path, dict[str, Any]]:
        return sides.in_a_copy(self.recipe, f"hand_over_{self.script}", self.given())

    def given(self, *overrides: str) -> list[str]:
        return [*self.overrides, "device=cpu", f"compute.threads={sides.THREADS}", *overrides]

    def ours(self, *overrides: str, until: sides.Ending | None = None) -> Timeline:
        return sides.ours(self.recipe, self.given(*overrides), until)

    def at_its_defaults(self, *overrides: str, **options: Any) -> Timeline:
        """Oarlock chooses its own threads. `options` are those of `sides.ours`."""
        return sides.ours(self.recipe, [*self.overrides, "device=cpu", *overrides], **options)

    def theirs(self, *, with_kernel: bool, **changes: Any) -> Timeline:
        settings = {**self.settings, **changes, "folder": self.handed_over[0]}
        return sides.theirs(self.recipe, self.script, with_kernel=with_kernel, **settings)


def entities(every: int = 1) -> Case:
    """With `every`, that share of the training and dev sentences, and no test set."""
    folder = WNUT if every == 1 else scratch()
    for split, name in () if every == 1 else (("train", "wnut17train"), ("dev", "emerging.dev")):
        lines = (WNUT / f"{name}.conll").read_text("utf-8").split("\n")
        sentences = "\n".join(line if line.strip() else "" for line in lines).split("\n\n")
        (folder / f"{split}.conll").write_text("\n\n".join(sentences[::every]), "utf-8")
    frozen = ["ernie.embeddings.word_embeddings", "ernie.pooler"]
    settings = {"batch_size": 16, "lr": 2e-4, "frozen": frozen}
    return Case("ernie_ner", "entities", [f"data.path={folder}", "model.base=minilm"], settings)


@cache
def batches_of_like_length(base: str, count: int) -> tuple[Case, dict[str, Any]]:
    """Sort WNUT-17 into batches by length, and take some at even intervals.

    A sample of sentences would differ more within a batch, and cost PyTorch more padding than the
    whole set does. The facts are PyTorch's base and folder, and the mean FLOP of a sentence.
    """
    whole, folder = entities(), scratch()
    size = whole.settings["batch_size"]
    given = whole.given(f"model.base={base}", f"data.path={WNUT / 'wnut17train.conll'}")
    facts = sides.in_a_copy(whole.recipe, "hand_over_pieces", given)[1]
    rows = sorted(facts["rows"], key=lambda row: len(row["ids"]))
    starts = [(2 * number + 1) * (len(rows) - size) // (2 * count) for number in range(count)]
    batches = [rows[start : start + size] for start in starts]
    (handed := scratch()).joinpath("batches.json").write_text(json.dumps(batches), "utf-8")
    train = [row for batch in batches for row in batch]
    tags = {tag for row in train for tag in row["tags"]}
    others = [row for row in facts["rows"] if row not in train and {"O"} < {*row["tags"]} <= tags]
    for split, some in (("train", train), ("dev", others[:size])):
        lines = (map("\t".join, zip(row["tokens"], row["tags"], strict=True)) for row in some)
        (folder / f"{split}.conll").write_text("\n\n".join(map("\n".join, lines)), "utf-8")
    case = replace(whole, overrides=[f"data.path={folder}", f"model.base={base}"])
    flop = statistics.fmean(row["flop"] for row in train)
    return case, {"base": facts["base"], "folder": handed, "flop": flop}


def voices(every: int = 1, *, full_size: bool = False, most: int | None = None) -> Case:
    train, dev = (_clips(SPEECH / name, every, most) for name in ("arctic_bdl", "arctic_bdl_dev"))
    base, lr = (_full_size_base(), 1.1e-4) if full_size else (_STARTER, 1e-3)
    overrides = [f"data.path={train}", f"data.dev={dev}", f"model.base={base}", f"train.lr={lr}"]
    overrides += ["task.speaker=bdl", "task.spoken_clips=0"]
    overrides.append("task.vocoder=griffin-lim")  # upstream's trainer fits no vocoder
    settings = {"batch_size": 8, "lr": lr, "frozen": ["encoder."]}
    return Case("fastspeech2", "voices", overrides, settings)


def images(every: int = 1, *, mirrored: bool = False) -> Case:
    """`mirrored` adds each photo's mirror image."""
    folder = copied(flowers()[::every])
    for photo in list(folder.glob("*/*.jpg")) if mirrored else ():
        with Image.open(photo) as picture:
            ImageOps.mirror(picture).save(photo.with_name(f"mirrored_{photo.name}"))
    return images_in(folder)


def images_in(folder: Path, *overrides: str) -> Case:
    given = [f"data.path={folder}", "model.base=resnet18", *overrides]
    return Case("hub_image", "images", given, {"batch_size": 16, "lr": 1e-3, "frozen": []})


def flowers() -> list[Path]:
    return sorted(FLOWERS.glob("*/*.jpg"))


def copied(photos: Sequence[Path]) -> Path:
    folder = scratch()
    for photo in photos:
        (folder / photo.parent.name).mkdir(exist_ok=True)
        shutil.copyfile(photo, folder / photo.parent.name / photo.name)
    return folder


def _clips(source: Path, every: int, most: int | None) -> Path:
    if every == 1:
        return source
    folder = scratch()
    rows = (source / "labels.txt").read_text("utf-8").splitlines()[::every][:most]
    (folder / "labels.txt").write_text("\n".join(rows), "utf-8")
    for name in (f"{row.partition('|')[0]}.flac" for row in rows):
        shutil.copyfile(source / name, folder / name)
    return folder


@cache
def _full_size_base() -> Path:
    python, variables = sides.inside("fastspeech2", with_kernel=True)
    official, folder = DATA / "checkpoints/official_metadata/vctk_tts3.yaml", scratch()
    command = [python, "-m", "benchmarks.speed.full_size", str(official), str(folder)]
    subprocess.run(command, cwd=ROOT, env=variables, check=True, capture_output=True)
    return folder


def scratch() -> Path:
    return Path(mkdtemp(dir=locations.home()))
