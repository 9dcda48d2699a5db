"""PaddleHub's Trainer, set up as its image classification demo is, but scored after each epoch."""

from benchmarks.upstream import record  # isort: skip

import json
from typing import Any
from unittest import mock

import numpy as np
import paddle
import paddlehub
from paddlehub.finetune.trainer import Trainer
from paddlehub.server.server import CacheUpdater
from paddlehub.vision import transforms


class Photos(paddle.io.Dataset):  # type: ignore[misc]
    def __init__(self, split: str) -> None:
        self._rows = json.loads((record.FOLDER / f"{split}.json").read_bytes())
        normalise = transforms.Normalize(mean=[0.485, 0.456, 0.406], std=[0.229, 0.224, 0.225])
        steps = [transforms.Resize((256, 256)), transforms.CenterCrop(224), normalise]
        self._transform = transforms.Compose(steps, to_rgb=True)

    def __len__(self) -> int:
        return len(self._rows)

    def __getitem__(self, number: int) -> tuple[Any, int]:
        file, label = self._rows[number]
        return np.float32(self._transform(file)), label


class Clocked(Trainer):  # type: ignore[misc]
    def training_step(self, *given: Any) -> Any:
        record.begin()
        return super().training_step(*given)

    def optimizer_step(self, *given: Any) -> None:
        super().optimizer_step(*given)
        record.step_done()

    def evaluate(self, *given: Any, **named: Any) -> Any:
        result = super().evaluate(*given, **named)
        record.scored(result["metrics"]["acc"])
        return result


def main() -> None:
    settings = record.SETTINGS
    paddle.seed(0)
    labels = json.loads((record.FOLDER / "labels.json").read_bytes())
    with mock.patch.object(CacheUpdater, "start"):  # it would report to PaddleHub's server
        model = paddlehub.Module(directory=str(record.FOLDER / "model"), label_list=labels)
    for name, parameter in model.named_parameters():
        parameter.stop_gradient |= name.startswith(tuple(settings["frozen"]))
    optimizer = paddle.optimizer.Adam(learning_rate=settings["lr"], parameters=model.parameters())
    Clocked(model, optimizer, checkpoint_dir=str(record.WORK / "output")).train(
        Photos("train"),
        epochs=settings["epochs"],
        batch_size=settings["batch_size"],
        eval_dataset=Photos("dev"),
        save_interval=1,
    )
    record.finish()


if __name__ == "__main__":
    main()
