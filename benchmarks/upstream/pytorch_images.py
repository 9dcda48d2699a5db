"""Tune all layers of timm's ResNet-18, channels last, on tensors that are ready beforehand."""

from benchmarks.upstream import pytorch_loop, record  # isort: skip

from collections import OrderedDict
from pathlib import Path
from typing import Any

import numpy as np
import torch
from PIL import Image, ImageOps
from safetensors.torch import load_file
from torch import nn

SIDE, WIDTHS = 224, (64, 128, 256, 512)
MEAN, STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)


class Block(nn.Module):  # type: ignore[misc]
    def __init__(self, inputs: int, width: int) -> None:
        super().__init__()
        stride = width // inputs
        self.conv1, self.bn1 = convolution(inputs, width, 3, stride), nn.BatchNorm2d(width)
        self.conv2, self.bn2 = convolution(width, width, 3, 1), nn.BatchNorm2d(width)
        shortcut = (convolution(inputs, width, 1, stride), nn.BatchNorm2d(width))
        self.downsample = nn.Sequential(*shortcut) if stride > 1 else nn.Identity()

    def forward(self, x: Any) -> Any:
        inner = self.bn1(self.conv1(x)).relu_()
        return self.bn2(self.conv2(inner)).add_(self.downsample(x)).relu_()


def convolution(inputs: int, width: int, kernel: int, stride: int) -> Any:
    return nn.Conv2d(inputs, width, kernel, stride, kernel // 2, bias=False)


def resnet18(weights: Path, classes: int) -> Any:
    layers = OrderedDict(
        conv1=convolution(3, 64, 7, 2),
        bn1=nn.BatchNorm2d(64),
        relu=nn.ReLU(inplace=True),
        pool=nn.MaxPool2d(3, 2, 1),
    )
    for number, (inputs, width) in enumerate(zip((64, *WIDTHS), WIDTHS, strict=False), 1):
        layers[f"layer{number}"] = nn.Sequential(Block(inputs, width), Block(width, width))
    layers.update(mean=nn.AdaptiveAvgPool2d(1), flat=nn.Flatten(), fc=nn.Linear(512, 1000))
    model = nn.Sequential(layers)
    model.load_state_dict(load_file(weights))
    model.fc = nn.Linear(512, classes)
    return model.to(memory_format=torch.channels_last)


def pixels(file: Path) -> Any:
    with Image.open(file) as picture:
        return (np.asarray(ImageOps.fit(picture.convert("RGB"), (SIDE, SIDE))) / 255 - MEAN) / STD


def main() -> None:
    settings, files = record.SETTINGS, sorted(record.FOLDER.glob("*/*.jpg"), key=lambda f: f.name)
    classes, size = sorted({file.parent for file in files}), settings["batch_size"]
    inputs = torch.tensor(np.stack(list(map(pixels, files)))).permute(0, 3, 1, 2)
    inputs = inputs.to(getattr(torch, settings["precision"]))
    labels = torch.tensor([classes.index(file.parent) for file in files])
    model = resnet18(Path(settings["base"], "model.safetensors"), len(classes))
    model.train(not settings["frozen_statistics"])  # batch norm is its only layer with modes
    loss = nn.CrossEntropyLoss(label_smoothing=0.1)
    batches = list(zip(inputs.split(size), labels.split(size), strict=True))
    pytorch_loop.train(model, batches, lambda batch: loss(model(batch[0]), batch[1]))


if __name__ == "__main__":
    main()
