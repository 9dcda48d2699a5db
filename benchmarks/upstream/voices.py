"""PaddleSpeech's Trainer with FastSpeech2Updater, set up as the tts_finetune tutorial's is."""

from benchmarks.upstream import record  # isort: skip

import json
import time
from typing import Any

import numpy as np
import paddle
from paddle.io import DataLoader, DistributedBatchSampler
from paddlespeech.t2s.datasets.am_batch_fn import fastspeech2_multi_spk_batch_fn as collate
from paddlespeech.t2s.datasets.data_table import DataTable
from paddlespeech.t2s.models.fastspeech2 import (
    FastSpeech2,
    FastSpeech2Evaluator,
    FastSpeech2Updater,
)
from paddlespeech.t2s.training.extensions.snapshot import Snapshot
from paddlespeech.t2s.training.extensions.visualizer import VisualDL
from paddlespeech.t2s.training.optimizer import build_optimizers
from paddlespeech.t2s.training.seeding import seed_everything
from paddlespeech.t2s.training.trainer import Trainer

LOADERS = 0  # the official configs have 2, whose processes crash now and then


class Clocked(FastSpeech2Updater):  # type: ignore[misc]
    """Its rate leaves out the first step, and the loading that other processes could do."""

    frames, seconds = 0, 0.0

    def update_core(self, batch: dict[str, Any]) -> None:
        record.begin()
        started = time.time()
        super().update_core(batch)
        if self.state.iteration:
            self.frames += int(batch["speech_lengths"].sum())
            self.seconds += time.time() - started
            record.note(rate=self.frames / self.seconds)
        record.step_done()


def split(name: str) -> Any:
    rows = json.loads((record.FOLDER / f"{name}.json").read_bytes())
    return DataTable(rows, list(rows[0]), dict.fromkeys(("speech", "pitch", "energy"), np.load))


def mel_l1(model: Any, clips: Any) -> float:
    """As Oarlock's dev/mel_l1."""
    model.eval()
    with paddle.no_grad():
        batches = (collate([clips[number]]) for number in range(len(clips)))
        errors = [(model(**one)[1] - one["speech"]).abs().numpy()[0] for one in batches]
    return float(np.concatenate(errors).mean())


def main() -> None:
    settings, config = record.SETTINGS, json.loads((record.FOLDER / "model.json").read_bytes())
    paddle.set_device("cpu")
    seed_everything(0)
    train, dev, size = split("train"), split("dev"), settings["batch_size"]
    sampler = DistributedBatchSampler(train, batch_size=size, shuffle=True, drop_last=True)
    loading = {"collate_fn": collate, "num_workers": LOADERS}
    model = FastSpeech2(**config["model"])
    model.set_state_dict(paddle.load(str(record.FOLDER / "model.pdparams")))
    for name, parameter in model.named_parameters():
        if name.startswith(tuple(settings["frozen"])):
            parameter.trainable = False
    optimizer = build_optimizers(model, optim="adam", learning_rate=settings["lr"])
    shared = {"output_dir": record.WORK, **config["updater"]}
    updater = Clocked(
        model, optimizer, DataLoader(train, batch_sampler=sampler, **loading), **shared
    )
    trainer = Trainer(updater, (settings["epochs"], "epoch"), record.WORK)
    evaluator = FastSpeech2Evaluator(model, DataLoader(dev, batch_size=size, **loading), **shared)
    trainer.extend(evaluator, trigger=(1, "epoch"))
    trainer.extend(VisualDL(record.WORK), trigger=(1, "iteration"))
    trainer.extend(Snapshot(max_size=5), trigger=(1, "epoch"))
    trainer.extend(lambda _: record.scored(mel_l1(model, dev)), "mel_l1", (1, "epoch"))
    trainer.run()
    record.finish()


if __name__ == "__main__":
    main()
