"""How far other arithmetic moves each sample's run: two threads, and MKL's own kernel."""

import json
import os
import subprocess
import sys
import tempfile

from benchmarks.running import oarlock

RECIPES = ("fastspeech2", "ernie_ner", "ernie_cls", "hub_image")
ORIGINAL = ("compute.threads=1", "compute.mkl_kernel=avx2")
OTHER = ("compute.threads=2", "compute.mkl_kernel=default")


def main() -> None:
    with tempfile.TemporaryDirectory() as home:
        os.environ.update(OARLOCK_HOME=home, MLFLOW_TRACKING_URI="")
        for recipe in RECIPES:
            oarlock("finetune", f"recipe={recipe}", *ORIGINAL, "--json")
            # Whatever the verdict, the gaps are the result.
            command = [sys.executable, "-m", "oarlock", "reproduce", "last", *OTHER, "--json"]
            again = json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=False).stdout)
            gaps = again["reproduction"]["gaps"].items()
            print(recipe, *(f"{name} {gap:.3%}" for name, gap in gaps), sep=" | ", flush=True)


if __name__ == "__main__":
    main()
