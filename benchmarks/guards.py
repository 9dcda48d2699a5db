"""Each recipe on the test data: healthy, without guards, with a fault, and at an absurd rate."""

import argparse
import json
import shutil
import subprocess
import sys
from pathlib import Path
from typing import Any

from benchmarks.running import DATA, ROOT, scratch_home

SETTINGS = {
    "fastspeech2": ("model.base=starter", f"data.path={DATA}/speech/arctic_bdl", "train.epochs=3"),
    "ernie_ner": (
        "model.base=minilm",
        f"data.path={DATA}/ner/wnut17/wnut17train.conll",
        f"data.dev={DATA}/ner/wnut17/emerging.dev.conll",
        "train.epochs=0.5",
    ),
    "ernie_cls": (
        "model.base=minilm",
        f"data.path={DATA}/sentences/banking77/train.csv",
        "train.epochs=0.25",
    ),
    "hub_image": ("model.base=resnet18", f"data.path={DATA}/images/flowers"),
}
# A copy of the recipe gets one of these faults, at one step in the middle of its training.
FAULTY_TASK = """

class Faulty({task}):
    has_struck = False

    def loss(self, model, items):
        strikes = model.training and self.context.step == {step} and not self.has_struck
        self.has_struck |= strikes
        if strikes and {diverges}:
            for weight in model.parameters():
                if not weight.stop_gradient:
                    weight.set_value(weight.numpy() * -30)
        terms = super().loss(model, items)
        is_poisoned = strikes and not {diverges}
        return {{name: one * float("nan") if is_poisoned else one for name, one in terms.items()}}
"""


def finetune(recipe: str, *overrides: str) -> Any:
    words = [sys.executable, "-m", "oarlock", "finetune", f"recipe={recipe}", *overrides, "--json"]
    return json.loads(subprocess.run(words, stdout=subprocess.PIPE, text=True, check=False).stdout)


def row(recipe: str, case: str, run: Any) -> None:
    folder = Path(run["run_dir"])
    metric = json.loads((folder / "job.json").read_bytes())["config"]["recipe"]["metric"]["name"]
    logged = map(json.loads, (folder / "events.jsonl").read_text("utf-8").splitlines())
    guards = [f"{one['code']} at {one['step']}" for one in logged if one["type"] == "guard"]
    score = f"{run['metrics'][metric]:.4f}" if metric in run.get("metrics", {}) else ""
    cells = (
        recipe,
        case,
        run["status"],
        score,
        run.get("weights_sha256", "")[:12],
        ", ".join(guards),
    )
    print(f"| {' | '.join(cells)} |", flush=True)


def measure(recipe: str, scratch: Path) -> None:
    healthy = finetune(recipe, *SETTINGS[recipe])
    row(recipe, "healthy", healthy)
    row(recipe, "guards off", finetune(recipe, *SETTINGS[recipe], "guards.enabled=false"))
    task = json.loads(Path(healthy["run_dir"], "job.json").read_bytes())["config"]["recipe"]["task"]
    for case, diverges in (("poisoned batch", False), ("divergence", True)):
        copy = shutil.copytree(ROOT / "recipes" / recipe, scratch / case / recipe)
        fault = {"task": task.partition(":")[2], "step": healthy["trial"]["steps"] // 2}
        with (copy / "task.py").open("a", encoding="utf-8") as source:
            source.write(FAULTY_TASK.format(**fault, diverges=diverges))
        row(recipe, case, finetune(str(copy), *SETTINGS[recipe], "recipe.task=task:Faulty"))
    row(recipe, "train.lr=1000", finetune(recipe, *SETTINGS[recipe], "train.lr=1000"))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=SETTINGS)
    only = parser.parse_args().only
    print("| Recipe | Case | Status | Metric | Weights | Guards |")
    with scratch_home() as scratch:
        for recipe in [only] if only else SETTINGS:
            measure(recipe, Path(scratch))


if __name__ == "__main__":
    main()
