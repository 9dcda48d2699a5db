"""Write a bundle with an official config's model, the starter's phones, and random weights."""

import zlib  # noqa: F401  # isort: skip (loaded after Paddle 2.6.2, it can crash the process)

import shutil
import sys
from pathlib import Path

import paddle
import yaml
from paddlespeech.t2s.models.fastspeech2 import FastSpeech2

STARTER = Path(__file__).resolve().parents[2] / "recipes/fastspeech2/bases/starter"


def main(official: Path, folder: Path) -> None:
    shutil.copytree(STARTER, folder, ignore=shutil.ignore_patterns("*.pdz"), dirs_exist_ok=True)
    config = yaml.safe_load((folder / "default.yaml").read_bytes())
    config["model"] = yaml.safe_load(official.read_bytes())["model"]
    (folder / "default.yaml").write_text(yaml.safe_dump(config), "utf-8")
    phones, speakers = (
        len((folder / f"{kind}_id_map.txt").read_bytes().splitlines())
        for kind in ("phone", "speaker")
    )
    paddle.seed(1)
    model = FastSpeech2(phones, config["n_mels"], spk_num=speakers, **config["model"])
    paddle.save({"main_params": model.state_dict()}, str(folder / "snapshot_iter_0.pdz"))


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
