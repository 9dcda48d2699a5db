"""With 5% of the records spoilt, how many of those `oarlock audit` has in its first tenth."""

import argparse
import csv
import random
import resource
import shutil
from pathlib import Path
from typing import Any

from benchmarks.running import DATA, oarlock, scratch_home, transcripts

SPOILT, LOOKED_AT = 0.05, 0.1
_CLIPS = 100


def swap_classes(source: Path, target: Path, chance: random.Random) -> set[str]:
    """Copy the photos, some of them into another class's folder, and return where those are."""
    photos = sorted(source.glob("*/*.jpg"))
    classes, swapped = sorted({photo.parent.name for photo in photos}), set()
    chosen = chance.sample(photos, round(SPOILT * len(photos)))
    for number, photo in enumerate(photos):
        others = [one for one in classes if one != photo.parent.name]
        label = chance.choice(others) if photo in chosen else photo.parent.name
        (target / label).mkdir(parents=True, exist_ok=True)
        copy = shutil.copyfile(photo, target / label / f"{number}.jpg")
        if photo in chosen:
            swapped.add(str(copy))
    return swapped


def spoil_entities(source: Path, target: Path, chance: random.Random, *, remove: bool) -> set[int]:
    """Change the type of one entity in some sentences, or remove it. Return their first lines."""
    rows = source.read_text("utf-8").split("\n")
    entities: dict[int, list[list[int]]] = {}  # the rows of each, by the sentence's first line
    for at, row in enumerate(rows):
        if row.strip() and not (at and rows[at - 1].strip()):
            own = entities[at + 1] = []
        if "\tB-" in row:
            own.append([at])
        elif "\tI-" in row:
            own[-1].append(at)
    types = sorted({row.split("\tB-")[1] for row in rows if "\tB-" in row})
    lines = chance.sample([n for n in entities if entities[n]], round(SPOILT * len(entities)))
    for line in lines:
        places = chance.choice(entities[line])
        new = chance.choice([one for one in types if not rows[places[0]].endswith(f"\tB-{one}")])
        for at in places:
            token, tag = rows[at].split("\t")
            rows[at] = f"{token}\t{'O' if remove else tag[:2] + new}"
    target.write_text("\n".join(rows), "utf-8")
    return set(lines)


def swap_labels(source: Path, target: Path, chance: random.Random) -> set[int]:
    """Copy a table of texts, some of them with another label. Return those lines."""
    with source.open(encoding="utf-8", newline="") as stream:
        _, *rows = csv.reader(stream)
    labels = sorted({label for _, label in rows})
    lines = set(chance.sample(range(1, len(rows) + 1), round(SPOILT * len(rows))))
    with target.open("w", encoding="utf-8") as stream:
        for line, (text, label) in enumerate(rows, 1):
            others = [one for one in labels if one != label]
            given = chance.choice(others) if line in lines else label
            print(" ".join(text.split()), given, sep="\t", file=stream)
    return lines


def swap_texts(source: Path, target: Path, chance: random.Random) -> set[int]:
    """Copy clips, some of them with the text of one that is left out. Return those lines."""
    pairs, rows = transcripts(source), []
    lines = chance.sample(range(1, _CLIPS + 1), round(SPOILT * _CLIPS))
    target.mkdir()
    for line, (file, text) in enumerate(pairs[:_CLIPS], 1):
        shutil.copy(file, target)
        rows.append(f"{file.stem}|{pairs[_CLIPS + line][1] if line in lines else text}\n")
    (target / "labels.txt").write_text("".join(rows), "utf-8")
    return set(lines)


def measure(recipe: str, base: str, data: Path, spoilt: set[Any], key: str) -> None:
    """An audit uses the base and not the tuned model, so the run stops before its training."""
    settings = f"recipe={recipe}", f"model.base={base}", f"data.path={data}", "data.on_bad=skip"
    oarlock("finetune", *settings, "--stop-stage", "check", "--json", quietly=True)
    before = cpu_seconds()
    result = oarlock("audit", "last", "--json", quietly=True)
    # A clip that cannot be aligned at all is named in a warning, above the list.
    unaligned = [one for one in result["findings"] if one["code"] == "misaligned"]
    ranked = [one[key] for one in (*unaligned, *result["suspects"])]
    found = len(spoilt.intersection(ranked[: round(LOOKED_AT * len(ranked))]))
    share = f"{found} of {len(spoilt)}, {found / len(spoilt):.0%}"
    print(f"| {data.stem} | {base} | {share} | {cpu_seconds() - before:.0f} s |", flush=True)


def cpu_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def flowers(data: Path, chance: random.Random) -> None:
    swapped = swap_classes(DATA / "images/flowers", data, chance)
    for base in ("resnet18", "dinov2-small"):
        measure("hub_image", base, data, swapped, "file")


def wnut_types(data: Path, chance: random.Random) -> None:
    lines = spoil_entities(DATA / "ner/wnut17/wnut17train.conll", data, chance, remove=False)
    measure("ernie_ner", "minilm", data, lines, "line")


def wnut_missing(data: Path, chance: random.Random) -> None:
    lines = spoil_entities(DATA / "ner/wnut17/wnut17train.conll", data, chance, remove=True)
    measure("ernie_ner", "minilm", data, lines, "line")


def banking(data: Path, chance: random.Random) -> None:
    lines = swap_labels(DATA / "sentences/banking77/test.csv", data, chance)
    measure("ernie_cls", "minilm", data, lines, "line")


def voice(data: Path, chance: random.Random) -> None:
    lines = swap_texts(DATA / "speech/arctic_bdl", data, chance)
    measure("fastspeech2", "starter", data, lines, "line")


def main() -> None:
    cases = (flowers, wnut_types, wnut_missing, banking, voice)
    parts = {case.__name__: case for case in cases}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=parts)
    parser.add_argument("--seeds", type=int, default=3, help="how many random choices of records")
    arguments = parser.parse_args()
    print("| Data and seed | Base | Among the first tenth | CPU time |")
    with scratch_home() as scratch:
        for name in [arguments.only] if arguments.only else parts:
            for seed in range(arguments.seeds):
                parts[name](Path(scratch, f"{name}-{seed}"), random.Random(seed))


if __name__ == "__main__":
    main()
