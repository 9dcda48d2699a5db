"""Install a variant of each environment, train each sample on it, and move models to and fro.

python -m benchmarks.variants gpu
python -m benchmarks.variants cpu-paddle3 [RECIPE...]

Everything trains on the CPU. The exit status is 1 if a check fails.
"""

import argparse
import os
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from .running import ROOT, oarlock

# The metric, whether it should rise, and the overrides that the tests use for the sample.
SAMPLES = {
    "fastspeech2": ("dev/mel_l1", False, []),
    "ernie_ner": ("dev/f1", True, ["train.epochs=2"]),
    "hub_image": ("dev/accuracy", True, ["train.max_steps=42"]),
}
INPUTS = {"hub_image": str(ROOT / "recipes/hub_image/sample/dots/01.jpg")}
TOLERANCE = 1e-3

Run = dict[str, Any]
Check = tuple[bool, str]


def finetune(recipe: str, variant: str, *overrides: str) -> Run:
    settings = (f"recipe={recipe}", "device=cpu", f"compute.variant={variant}", *overrides)
    run: Run = oarlock("finetune", *settings, "--json")
    return run


def libraries(recipe: str) -> Iterator[Check]:
    root = Path(
        oarlock("env", "build", recipe, "--variant", "gpu", "--json")["environments"][0]["path"]
    )
    script = str(ROOT / "benchmarks/cuda_libraries.py")
    loaded = oarlock("env", "shell", recipe, "--variant", "gpu", "--", "python", script)
    for name, file in loaded["files"].items():
        yield Path(file).is_relative_to(root.resolve()), f"Paddle opens {name} as {Path(file).name}"
    yield loaded["cudnn"] // 1000 == 8, f"Paddle reports cuDNN {loaded['cudnn']}"


def moves(recipe: str, run: Run, source: str, target: str) -> Check:
    """The model scores on the other variant what it scored where it was tuned, and trains on."""
    metric = SAMPLES[recipe][0]
    onward = finetune(recipe, target, f"model.base={run['run_dir']}", "train.max_steps=4")
    then, now = run["metrics"][metric], onward["metrics"][f"before/{metric}"]
    text = f"{source} to {target}: {metric} was {then:.4f}, and starts at {now:.4f}"
    return abs(then - now) <= TOLERANCE, text


def checks(recipe: str, variant: str) -> Iterator[Check]:
    if variant == "gpu":
        yield from libraries(recipe)
    metric, rises, overrides = SAMPLES[recipe]
    run = finetune(recipe, variant, *overrides)
    before, after = run["metrics"][f"before/{metric}"], run["metrics"][metric]
    yield (after > before if rises else after < before), f"{metric} {before:.4f} to {after:.4f}"
    given = INPUTS.get(recipe, "Send the soup on Tuesday.")
    with tempfile.TemporaryDirectory() as folder:
        answer = oarlock("predict", run["run_dir"], given, "--output", folder, "--json")
    yield "error" not in answer["predictions"][0], "predicts"
    yield moves(recipe, run, variant, "cpu")
    if variant != "gpu":  # whose Paddle is the cpu variant's release
        yield moves(recipe, finetune(recipe, "cpu", *overrides), "cpu", variant)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("variant")
    parser.add_argument("recipes", nargs="*", default=list(SAMPLES))
    arguments, failures = parser.parse_args(), 0
    with tempfile.TemporaryDirectory() as os.environ["OARLOCK_HOME"]:
        os.environ.pop("MLFLOW_TRACKING_URI", None)
        for recipe in arguments.recipes:
            for passed, text in checks(recipe, arguments.variant):
                failures += not passed
                print(f"{'ok' if passed else 'FAILED':<7}{recipe:<13}{text}", flush=True)
    return int(failures > 0)


if __name__ == "__main__":
    sys.exit(main())
