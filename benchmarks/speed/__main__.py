"""Measure Oarlock against PyTorch, its release and upstream. Nothing else should run meanwhile."""

import argparse
import json
import os
import time
from pathlib import Path
from typing import Any

from benchmarks.running import oarlock, scratch_home
from oarlock.common import locations
from oarlock.protocol import system
from oarlock.provisioning import compute

from . import against_pytorch, against_release, overheads, peak, photos, training
from .figures import Figures, lines

DEFAULT = (
    *(peak.peak, against_pytorch.pytorch_minilm, against_pytorch.pytorch_bert_base),
    *(against_pytorch.pytorch_resnet18, against_pytorch.pytorch_resnet18_batch_statistics),
    *(against_release.release_starter_voice, against_release.release_full_size_voice),
    *(training.upstream, against_release.footprint, photos.large_photos),
)
WHEN_NAMED = (
    *(training.entities, training.starter_voice, training.images, training.full_size_voice),
    *(overheads.commands, overheads.guards, overheads.start, overheads.growth),
    *(training.images_head_only, training.entities_at_length, training.voice_at_length),
)
PARTS = {part.__name__: part for part in (*DEFAULT, *WHEN_NAMED)}
SPEEDUPS = {"ernie_ner": "entities", "fastspeech2": "starter_voice", "hub_image": "images"}
AGAINST_PYTORCH = {
    "ernie_ner": ("pytorch_minilm", "pytorch_bert_base"),
    "hub_image": ("pytorch_resnet18", "pytorch_resnet18_batch_statistics"),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=locations.user_path, help="also write the figures as JSON")
    parser.add_argument("--only", help=f"some of: {','.join(PARTS)}")
    parser.add_argument("--rounds", type=int, help="1, or 3 with a part that runs only when named")
    given = parser.parse_args()
    wanted = given.only.split(",") if given.only else [part.__name__ for part in DEFAULT]
    if given.rounds is None:
        given.rounds = 3 if any(part.__name__ in wanted for part in WHEN_NAMED) else 1
    if given.rounds < 1 or not set(wanted) <= set(PARTS):
        parser.error(f"--rounds is 1 or more, and the parts are {', '.join(PARTS)}")
    results: Figures = {"machine": _machine(), "rounds": given.rounds, "seconds": {}}
    _write(results, given.out)
    with scratch_home() as scratch:
        _use_own_cache(Path(scratch, "cache"))
        for name in wanted:
            started = time.monotonic()
            results[name] = PARTS[name](given.rounds)
            results["seconds"][name] = round(time.monotonic() - started)
            print(*lines({name: results[name]}), sep="\n", flush=True)
            _write(results, given.out)
    print(*lines({**headlines(results), "seconds": results["seconds"]}), sep="\n")


def headlines(results: Figures) -> Figures:
    """A speedup is the full part's if that ran. Against PyTorch, a recipe's worst row counts."""
    full = {recipe: results[part] for recipe, part in SPEEDUPS.items() if part in results}
    rows = {
        recipe: [results[part]["vs_pytorch"] for part in parts if part in results]
        for recipe, parts in AGAINST_PYTORCH.items()
    }
    measured = results.get("upstream", {}) | full
    return {
        "speedup": {recipe: one["speedup"]["as_shipped"] for recipe, one in measured.items()},
        "vs_pytorch": {recipe: min(ratios) for recipe, ratios in rows.items() if ratios},
    }


def _machine() -> dict[str, Any]:
    processor = system.processor()
    kernel = compute.mkl_kernel("auto", processor)
    return {"processor": processor.name, "cores": system.usable_cores(), "mkl_kernel": kernel}


def _write(results: dict[str, Any], file: Path | None) -> None:
    """After each part, so that an interruption loses only one."""
    if file:
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(json.dumps(results | headlines(results), indent=1), "utf-8")


def _use_own_cache(folder: Path) -> None:
    """It shares the user's environments and bases. Prepared data is deleted from it at will."""
    folder.mkdir()
    for name in ("envs", "bases"):
        (locations.cache() / name).mkdir(parents=True, exist_ok=True)
        (folder / name).symlink_to(locations.cache() / name)
    os.environ["OARLOCK_CACHE"] = str(folder)
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # as for users, whose modules are compiled once
    oarlock("runs", "--json")


if __name__ == "__main__":
    main()
