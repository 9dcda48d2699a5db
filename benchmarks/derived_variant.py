"""Derive a variant from an index on loopback, and train a sample in it.

The index serves Paddle 3's CPU wheel under the GPU wheel's name, with no hashes, as Paddle's does.
"""

import os
import sys
import tempfile
import threading
import zipfile
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from packaging.tags import sys_tags

from .running import oarlock
from .variants import SAMPLES, finetune

RECIPE = "hub_image"


def repack(environment: Path, project: Path) -> None:
    (info,) = environment.glob("lib/*/site-packages/paddlepaddle-*.dist-info")
    renamed = info.name.replace("paddlepaddle", "paddlepaddle_gpu")
    described = (info / "METADATA").read_text(encoding="utf-8")
    project.mkdir(parents=True)
    name = f"{renamed.removesuffix('.dist-info')}-{next(sys_tags())}.whl"
    with zipfile.ZipFile(project / name, "w") as wheel:
        for file in (info.parent / "paddle").rglob("*"):
            if file.is_file() and file.suffix != ".pyc":
                wheel.write(file, file.relative_to(info.parent))
        wheel.write(info / "WHEEL", f"{renamed}/WHEEL")
        wheel.writestr(f"{renamed}/RECORD", "")
        described = described.replace("Name: paddlepaddle", "Name: paddlepaddle-gpu", 1)
        wheel.writestr(f"{renamed}/METADATA", described)


def main() -> int:
    built = oarlock("env", "build", RECIPE, "--variant", "cpu-paddle3", "--json")
    with tempfile.TemporaryDirectory() as name:
        repack(Path(built["environments"][0]["path"]), Path(name, "cu129", "paddlepaddle-gpu"))
        os.environ.update(OARLOCK_HOME=f"{name}/home", OARLOCK_CACHE=f"{name}/cache")
        os.environ.update(UV_CACHE_DIR=f"{name}/uv", MLFLOW_TRACKING_URI="")
        handler = partial(SimpleHTTPRequestHandler, directory=name)
        with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
            threading.Thread(target=server.serve_forever, daemon=True).start()
            index = f"http://127.0.0.1:{server.server_port}/cu129/"
            variant = oarlock("env", "lock", RECIPE, "--index", index, "--json")["variant"]
            metric, _, overrides = SAMPLES[RECIPE]
            metrics = finetune(RECIPE, variant, *overrides)["metrics"]
            server.shutdown()
    before, after = metrics[f"before/{metric}"], metrics[metric]
    print(f"{RECIPE} on {variant}: {metric} {before:.4f} to {after:.4f}")
    return int(after <= before)


if __name__ == "__main__":
    sys.exit(main())
