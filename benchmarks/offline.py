"""Fetch each recipe into a folder, and train its sample from that folder alone.

python -m benchmarks.offline [RECIPE...]

The run has a network namespace of its own, and an empty home: no cache, no uv and no Oarlock.
"""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from .running import oarlock
from .variants import SAMPLES

NO_NETWORK = ("unshare", "--net", "--map-root-user")


def train(folder: Path, home: Path, recipe: str) -> bool:
    metric, _, overrides = SAMPLES[recipe]
    python = Path(getattr(sys, "_base_executable", sys.executable)).resolve()
    variables = {"HOME": str(home), "PATH": f"{python.parent}{os.pathsep}{os.defpath}"}
    words = ["finetune", f"recipe={recipe}", *overrides, "--json"]
    command = [*NO_NETWORK, "sh", str(folder / "oarlock"), *words]
    done = subprocess.run(command, env=variables, cwd=home, stdout=subprocess.PIPE, check=False)
    if done.returncode:
        print(f"FAILED {recipe}: exit status {done.returncode}")
        return False
    metrics = json.loads(done.stdout)["metrics"]
    print(f"ok     {recipe}: {metric} {metrics[f'before/{metric}']:.4f} to {metrics[metric]:.4f}")
    return True


def main() -> int:
    failures = 0
    for recipe in sys.argv[1:] or SAMPLES:
        with tempfile.TemporaryDirectory() as name:
            fetched, moved, home = (Path(name, one) for one in ("fetched", "my 盘 #1", "home"))
            answer = oarlock("fetch", f"recipe={recipe}", "--output", str(fetched), "--json")
            print(f"       {recipe}: the folder holds {answer['bytes'] / 1e9:.2f} GB", flush=True)
            shutil.move(fetched, moved)
            home.mkdir()
            failures += not train(moved, home, recipe)
    return int(failures > 0)


if __name__ == "__main__":
    sys.exit(main())
