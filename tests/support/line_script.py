"""What the tiny recipe's predict.py runs. An input is two numbers, such as "1 2"."""

from dataclasses import dataclass

import numpy as np


@dataclass
class LinePredictor:
    network: object

    def predict(self, inputs, options, output):
        shift = float(options.get("shift", 0))
        for text in inputs:
            try:
                points = np.float32([text.split()])
            except ValueError:
                yield {"input": text, "error": "it is not two numbers"}
            else:
                yield {"input": text, "y": self.network({"points": points})["y"].item() + shift}


def load(folder, usage, networks):
    return LinePredictor(networks["model"])
