"""A vision transformer, as a PaddleHub module. A model folder holds this as module.py."""

import json
from pathlib import Path
from typing import Any

import numpy as np
import paddle
from paddle import nn
from paddlehub.module.cv_module import ImageClassifierModule
from paddlehub.module.module import moduleinfo
from PIL import Image

BLANK = nn.initializer.Constant(0)  # random values take seconds, and are replaced at once


class Block(nn.Layer):  # type: ignore[misc]
    def __init__(self, sizes: dict[str, Any]) -> None:
        super().__init__()
        width, inner, self.heads = sizes["width"], sizes["inner_width"], sizes["heads"]
        self.head_width, self.is_scaled = width // self.heads, sizes["layer_scale"]
        self.norm1, self.norm2 = (nn.LayerNorm(width, sizes["epsilon"]) for _ in range(2))
        self.query, self.key, self.value = (
            nn.Linear(width, width, BLANK, None if sizes["qkv_bias"] else False) for _ in range(3)
        )
        self.proj = nn.Linear(width, width, BLANK)
        self.fc1, self.fc2 = nn.Linear(width, inner, BLANK), nn.Linear(inner, width, BLANK)
        if self.is_scaled:
            self.scale1, self.scale2 = (self.create_parameter([width], BLANK) for _ in range(2))

    def attend(self, query: Any, key: Any, value: Any) -> Any:
        by_head = [0, 0, self.heads, self.head_width]  # 0 keeps a size
        query = query.reshape(by_head).transpose([0, 2, 1, 3]) * self.head_width**-0.5
        weights = nn.functional.softmax(query @ key.reshape(by_head).transpose([0, 2, 3, 1]))
        attended = weights @ value.reshape(by_head).transpose([0, 2, 1, 3])
        return attended.transpose([0, 2, 1, 3]).flatten(2)

    def forward(self, tokens: Any) -> Any:
        normal = self.norm1(tokens)
        change = self.proj(self.attend(self.query(normal), self.key(normal), self.value(normal)))
        tokens = tokens + (change * self.scale1 if self.is_scaled else change)
        change = self.fc2(nn.functional.gelu(self.fc1(self.norm2(tokens))))
        return tokens + (change * self.scale2 if self.is_scaled else change)


class Encoder(nn.Layer):  # type: ignore[misc]
    def __init__(self, sizes: dict[str, Any], image_size: int) -> None:
        super().__init__()
        width, patch, grid = sizes["width"], sizes["patch"], sizes["grid"]
        self.patches = nn.Conv2D(3, width, patch, patch, weight_attr=BLANK)
        self.class_token = self.create_parameter([1, 1, width], BLANK)
        self.positions = self.create_parameter([1, 1 + grid * grid, width], BLANK)
        self.blocks = nn.Sequential(*(Block(sizes) for _ in range(sizes["depth"])))
        self.norm = nn.LayerNorm(width, sizes["epsilon"])
        # The positions stay as they were learnt. This matrix resizes one side of their grid.
        self.grid, identity = grid, paddle.eye(grid).reshape([1, 1, grid, grid])
        resized = nn.functional.interpolate(identity, [image_size // patch, grid], mode="bicubic")
        self.register_buffer("resizing", resized[0, 0], persistable=False)

    def forward(self, images: Any) -> Any:
        patches = self.patches(images).flatten(2).transpose([0, 2, 1])
        grid = self.positions[0, 1:].t().reshape([-1, self.grid, self.grid])
        positions = (self.resizing @ grid @ self.resizing.t()).flatten(1).t()
        first = paddle.zeros_like(patches[:, :1]) + self.class_token + self.positions[:, :1]
        return self.norm(self.blocks(paddle.concat([first, patches + positions], 1)))


@moduleinfo(
    name="vision_transformer", version="1.0.0", type="CV/classification", meta=ImageClassifierModule
)
class VisionTransformer(nn.Layer):  # type: ignore[misc]
    def __init__(self, label_list: list[str] | None = None) -> None:
        nn.Layer.__init__(self)  # moduleinfo rebuilds the class, which breaks super()
        folder = Path(self.directory)
        self.settings = json.loads((folder / "preprocessing.json").read_bytes())
        self.labels = label_list or (folder / "label_list.txt").read_text("utf-8").splitlines()
        sizes = self.settings["transformer"]
        self.network, self.adds_mean = Encoder(sizes, self.settings["size"]), sizes["adds_mean"]
        self.fc = nn.Linear(sizes["width"] * (1 + self.adds_mean), len(self.labels))
        self.set_state_dict(paddle.load(str(folder / "model.pdparams")))

    def transforms(self, image: Any) -> Any:
        """From a path, or from a BGR array as OpenCV reads it."""
        if isinstance(image, str):
            import cv2

            # On Windows, cv2.imread opens only paths in ASCII.
            image = cv2.imdecode(np.fromfile(image, np.uint8), cv2.IMREAD_COLOR)
        picture = Image.fromarray(np.asarray(image)[:, :, ::-1].astype(np.uint8))
        size, share = (self.settings["size"],) * 2, self.settings["crop"]
        if share:
            x, y, half = picture.width / 2, picture.height / 2, min(picture.size) * share / 2
            centre = (x - half, y - half, x + half, y + half)
            picture = picture.resize(size, Image.Resampling.BICUBIC, centre)
        else:
            picture = picture.resize(size, Image.Resampling[self.settings["resample"]])
        normalised = (np.asarray(picture) / 255 - self.settings["mean"]) / self.settings["std"]
        return normalised.transpose(2, 0, 1).astype(np.float32)

    def forward(self, images: Any) -> tuple[Any, Any]:
        tokens = self.network(images)
        features = tokens[:, 0]
        if self.adds_mean:  # as DINOv2's own classifier does
            features = paddle.concat([features, tokens[:, 1:].mean(1)], 1)
        return self.fc(features), features
