"""Bundles of random weights in the official layouts. As a program, it zips two of full size."""

import shutil
import sys
from pathlib import Path

import numpy as np
import yaml


def write_statistics(file, mean, scale, width):
    np.save(file, np.float32([[mean] * width, [scale] * width]))


def vocoder(folder, config, prefix=""):
    import paddle
    from paddlespeech.t2s.models.hifigan import HiFiGANGenerator
    from paddlespeech.t2s.models.parallel_wavegan import PWGGenerator

    folder.mkdir(parents=True)
    (folder / f"{prefix}default.yaml").write_text(yaml.safe_dump(config))
    write_statistics(folder / ("pwg_stats.npy" if prefix else "feats_stats.npy"), -2.2, 0.7, 80)
    settings = config["generator_params"]
    paddle.seed(2)
    generator = (HiFiGANGenerator if "channels" in settings else PWGGenerator)(**settings)
    content = {
        "generator_params": generator.state_dict(),
        "discriminator_params": paddle.nn.Linear(2, 2).state_dict(),
        "generator_optimizer": {"LR_Scheduler": {"last_epoch": 1, "last_lr": 0.1}},
    }
    paddle.save(content, str(folder / f"{prefix}snapshot_iter_2500000.pdz"))
    return folder


def full_size(metadata, target):
    import paddle
    from paddlespeech.t2s.models.fastspeech2 import FastSpeech2

    folder = target / "fastspeech2_aishell3_ckpt_1.1.0"
    folder.mkdir()
    shutil.copyfile(metadata / "aishell3_tts3.yaml", folder / "default.yaml")
    shutil.copyfile(metadata / "csmsc_phone_id_map.txt", folder / "phone_id_map.txt")
    (folder / "speaker_id_map.txt").write_text("".join(f"SSB{n:04} {n}\n" for n in range(4)))
    for kind, *rest in (("speech", -2, 0.8, 80), ("pitch", 5.2, 0.3, 1), ("energy", 20, 20, 1)):
        write_statistics(folder / f"{kind}_stats.npy", *rest)
    phones = len((folder / "phone_id_map.txt").read_text().splitlines())
    paddle.seed(1)
    settings = yaml.safe_load((folder / "default.yaml").read_text())["model"]
    model = FastSpeech2(phones, 80, spk_num=4, **settings)
    last = model.duration_predictor.linear  # four frames a phone; PaddleSpeech crashes on none
    last.weight.set_value(last.weight * 0.01)
    last.bias.set_value(np.log(np.float32([5])))
    content = {"epoch": 200, "iteration": 96400, "main_params": model.state_dict()}
    paddle.save(content, str(folder / "snapshot_iter_96400.pdz"))
    config = yaml.safe_load((metadata / "aishell3_voc5.yaml").read_text())
    return folder, vocoder(target / "hifigan_aishell3_ckpt_0.2.0", config)


if __name__ == "__main__":
    import zipfile
    import zlib  # noqa: F401 (before Paddle)

    for made in full_size(Path(sys.argv[1]), Path(sys.argv[2])):
        with zipfile.ZipFile(f"{made}.zip", "w") as archive:
            for file in made.iterdir():
                archive.write(file, f"{made.name}/{file.name}")
        shutil.rmtree(made)
