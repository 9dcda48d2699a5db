"""A ResNet with timm's weights, as a PaddleHub module. A model folder holds this as module.py."""

import json
from pathlib import Path
from typing import Any

import numpy as np
import paddle
from paddlehub.module.cv_module import ImageClassifierModule
from paddlehub.module.module import moduleinfo
from PIL import Image


@moduleinfo(
    name="timm_resnet", version="1.0.0", type="CV/classification", meta=ImageClassifierModule
)
class TimmResNet(paddle.nn.Layer):  # type: ignore[misc]
    def __init__(self, label_list: list[str] | None = None) -> None:
        paddle.nn.Layer.__init__(self)  # moduleinfo rebuilds the class, which breaks super()
        folder = Path(self.directory)
        self.settings = json.loads((folder / "preprocessing.json").read_bytes())
        self.labels = label_list or (folder / "label_list.txt").read_text("utf-8").splitlines()
        create = getattr(paddle.vision.models, self.settings["architecture"])
        self.network = create(num_classes=0)
        width = 512 * self.network.layer4[0].expansion
        self.fc = paddle.nn.Linear(width, len(self.labels))
        self.set_state_dict(paddle.load(str(folder / "model.pdparams")))

    def transforms(self, image: Any) -> Any:
        """From a path, or from a BGR array as OpenCV reads it."""
        if isinstance(image, str):
            import cv2

            # On Windows, cv2.imread opens only paths in ASCII.
            image = cv2.imdecode(np.fromfile(image, np.uint8), cv2.IMREAD_COLOR)
        picture = Image.fromarray(np.asarray(image)[:, :, ::-1].astype(np.uint8))
        size, half = self.settings["size"], min(picture.size) * self.settings["crop"] / 2
        x, y = picture.width / 2, picture.height / 2
        centre = (x - half, y - half, x + half, y + half)
        values = np.asarray(picture.resize((size, size), Image.Resampling.BICUBIC, centre)) / 255
        normalised = (values - self.settings["mean"]) / self.settings["std"]
        return normalised.transpose(2, 0, 1).astype(np.float32)

    def forward(self, images: Any) -> tuple[Any, Any]:
        features = self.network(images)
        return self.fc(paddle.flatten(features, 1)), features
