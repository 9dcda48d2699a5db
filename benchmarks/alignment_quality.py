"""How well each aligner places phones, and how well it notices a wrong transcript."""

import json
import random
import statistics
from difflib import SequenceMatcher
from pathlib import Path
from typing import Any

from benchmarks.running import DATA, oarlock, scratch_home

SPEECH = DATA / "speech"
COMPARED_CLIPS, SWAPPED_CLIPS = 50, 20
REPORTS = ("misaligned", "doubtful-alignment")

Spans = list[tuple[str, float, float]]


def rows_of(speaker: str) -> list[list[str]]:
    rows = (SPEECH / speaker / "labels.txt").read_text("utf-8").splitlines()
    return [[str(SPEECH / speaker / row.split("|")[0]), row.split("|")[1]] for row in rows]


def align(rows: list[list[str]], aligner: str, scratch: str) -> Any:
    labels = Path(scratch, "data", "labels.txt")
    labels.parent.mkdir(exist_ok=True)
    labels.write_text("".join(f"{name}|{text}\n" for name, text in rows), "utf-8")
    settings = (f"data.path={labels}", f"task.aligner={aligner}", "data.on_bad=skip")
    words = ("recipe=fastspeech2", "model.base=starter", *settings, "--stop-stage", "align")
    return oarlock("finetune", *words, "--json")


def spans_of(run: Any) -> dict[str, Spans]:
    clips = json.loads(Path(run["run_dir"], "alignments.json").read_text("utf-8"))["clips"]
    return {
        Path(one["clip"]).stem: [
            (phone.rstrip("012"), start, end)
            for phone, start, end in zip(
                one["phones"], one["bounds"], one["bounds"][1:], strict=False
            )
            if phone != "sil"
        ]
        for one in clips
    }


def festival_spans(name: str) -> Spans:
    text = (SPEECH / "arctic_slt_phone_times" / f"{name}.lab").read_text("utf-8")
    rows = [row.split() for row in text.partition("#")[2].strip().splitlines()]
    ends = [float(row[0]) for row in rows]
    named = zip(
        (row[2].upper().replace("AX", "AH") for row in rows), [0.0, *ends], ends, strict=False
    )
    return [span for span in named if span[0] != "PAU"]


def boundary_error(found: dict[str, Spans], reference: dict[str, Spans]) -> str:
    """Over the start and the end of each phone that has a counterpart in the other."""
    errors = []
    for name, theirs in reference.items():
        ours = found[name]
        matcher = SequenceMatcher(None, [s[0] for s in ours], [s[0] for s in theirs], False)
        for _, a, b, c, d in matcher.get_opcodes():
            pairs = zip(ours[a:b], theirs[c:d], strict=True) if b - a == d - c else ()
            errors += [abs(e) for x, y in pairs for e in (x[1] - y[1], x[2] - y[2])]
    share = len(errors) / 2 / sum(map(len, reference.values()))
    return f"{1000 * statistics.mean(errors):.1f} ms, {len(reference)} clips, {share:.1%} of phones"


def swaps_noticed(aligner: str, scratch: str) -> str:
    rows = rows_of("arctic_bdl")
    swapped = random.Random(0).sample(range(len(rows)), SWAPPED_CLIPS)
    for one, other in zip(swapped[::2], swapped[1::2], strict=True):
        rows[one][1], rows[other][1] = rows[other][1], rows[one][1]
    findings = align(rows, aligner, scratch)["findings"]
    reported = {one["line"] - 1 for one in findings if one["code"] in REPORTS}
    wrong, right = len(reported & set(swapped)), len(reported - set(swapped))
    return f"{wrong} of {len(swapped)} swapped, {right} of {len(rows) - len(swapped)} right"


def main() -> None:
    with scratch_home() as scratch:
        unheard = rows_of("arctic_bdl")[:COMPARED_CLIPS]
        dtw, sphinx = (spans_of(align(unheard, one, scratch)) for one in ("dtw", "pocketsphinx"))
        lines = [f"DTW against pocketsphinx, bdl: {boundary_error(dtw, sphinx)}"]
        found = spans_of(align(rows_of("arctic_slt"), "pocketsphinx", scratch))
        labelled = {name: festival_spans(name) for name in found}
        lines.append(
            f"pocketsphinx against ARCTIC's labels, slt: {boundary_error(found, labelled)}"
        )
        lines += [f"{one} reports {swaps_noticed(one, scratch)}" for one in ("dtw", "pocketsphinx")]
    print(*lines, sep="\n")


if __name__ == "__main__":
    main()
