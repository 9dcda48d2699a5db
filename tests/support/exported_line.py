"""The tiny recipe with an export. A test also copies this file into a recipe's folder."""

import numpy as np

from oarlock.worker import Export, Field, Network, load_weights
from tests.tiny.task import LineTask


class ExportedLine(LineTask):
    weight_scale = 1.0

    def probe(self, example):
        return np.float32(example.item[:2])

    def export(self, model_folder, probes):
        model = self.build([]).model
        load_weights(model, dict(np.load(model_folder / "weights.npz")))
        network = Network(
            model,
            inputs={"points": Field("float32", ("rows", 2))},
            outputs={"y": Field("float32", ("rows", 1))},
            cases={"all": {"points": np.stack(probes)}, "one": {"points": probes[0][None]}},
        )
        return Export(model, [network], files={"README": "y of x"}, usage={"unit": "metres"})
