import time
from pathlib import Path

import numpy as np

from oarlock.worker import (
    BadRecord,
    BatchSpec,
    Computed,
    Example,
    Field,
    Start,
    Task,
    json_sha256,
    load_weights,
    read_lines,
    weights_of,
)

BATCH = BatchSpec({"rows": Field("float32", ("points", 3))})


def scaled(values, factor):
    if values[0] > 1000:
        raise BadRecord("too-large", "x is over 1000", "Lower it.")
    return Computed({"values": [value * factor for value in values]})


class LineTask(Task):
    unit = "points"
    tuned = None

    def read(self, path):
        for number, line in read_lines(path, self.context.report):
            try:
                if values := [float(word) for word in line.split()]:
                    digest = json_sha256(values)
                    yield Example(f"point{number}", path, number, digest, digest, values)
            except ValueError:
                yield BadRecord("not-a-number", f"cannot read {line}", "Mend it.", path, number)

    def labels(self, items):
        return ["y"]

    def check_base(self, base):

        file = Path(base.path, "scale.txt")
        self.weight_scale = float(file.read_text())
        return [file], [name for name, _ in self.build([]).model.named_parameters()]

    def adopt(self, tuned, given):
        super().adopt(tuned, given)
        self.tuned = dict(np.load(Path(tuned.path, "weights.npz")))

    def scale(self, example):
        factor = self.context.config.task["factor"]
        return self.context.cache.compute(scaled, example.item, factor).facts["values"]

    def build(self, items):
        from paddle import nn

        noise = [nn.BatchNorm1D(6), nn.Dropout(0.1)] if self.context.config.task["noisy"] else []
        model = nn.Sequential(
            ("body", nn.Sequential(nn.Linear(2, 6), *noise)), ("head", nn.Linear(6, 1))
        )
        weights, generator = weights_of(model), np.random.default_rng(0)
        for name in ("body.0.weight", "head.weight"):
            values = generator.normal(0, self.weight_scale, weights[name].shape)
            weights[name] = values.astype("float32")
        load_weights(model, self.tuned or weights)
        return Start(model)

    def loss(self, model, items):
        import paddle

        if model.training:
            time.sleep(self.context.config.task["step_seconds"])
        rows = paddle.to_tensor(self.context.hold(BATCH, rows=np.float32(items))["rows"])
        return {"square": ((model(rows[:, :2]) - rows[:, 2:]) ** 2).mean()}

    def evaluate(self, model, items):
        return {"error": float(self.loss(model, items)["square"])}

    def package(self, model, best, folder):
        (folder / "scale.txt").write_text(str(self.weight_scale))
        np.savez(folder / "weights.npz", **best.weights)

    def predict(self, model_folder, inputs, output_folder):
        for text in inputs:
            yield {"input": text, "label": text.upper()}
