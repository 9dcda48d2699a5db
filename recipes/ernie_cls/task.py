"""Sort texts into classes with an ERNIE.

The base class reads the data, checks the labels, scores the model and fills the report. This one
adds the model and its loss. Paddle is imported late, so that checking the data does not need it.
"""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from oarlock.worker import (
    Array,
    Base,
    Example,
    Export,
    Refused,
    Snapshot,
    Start,
    Suspect,
    class_suspects,
    ernie,
    error,
    read_json,
    write_json,
)
from oarlock.worker.classification import LabelledText, TextClassificationTask

from . import exporting
from .prediction import Predictor, top_in

SETTINGS_FILE = "oarlock.json"


class ErnieClsTask(TextClassificationTask):
    network: ernie.SentenceModel

    def check_base(self, base: Base) -> tuple[Sequence[Path], Sequence[str]]:
        settings = self.context.config.task
        checkpoint = ernie.read_checkpoint(base.name, Path(base.path), self.context.report)
        self.network = ernie.SentenceModel(
            checkpoint, self.classes, self.context, settings["max_length"]
        )
        texts, file = [one.item.text for one in self.examples], self.examples[0].file
        self.context.report(*self.network.findings(texts, file, settings["max_unknown"]))
        return checkpoint.files, list(self.network.weights)

    def build(self, items: Sequence[LabelledText]) -> Start:
        self.balance = self.balance_of(items)
        return Start(self.network.reset())

    def default_lr(self) -> float:
        return ernie.default_lr(self.network.model)

    def length(self, item: LabelledText) -> int:
        return len(self.network.encode(item.text))

    def loss(self, model: Any, items: Sequence[LabelledText]) -> Mapping[str, Any]:
        logits = self.network.forward([item.text for item in items])
        smoothing = self.context.config.task["label_smoothing"]
        ids = np.array(self.class_ids(items))
        return {"cross_entropy": self.balance.cross_entropy(logits, ids, smoothing)}

    def logits(self, model: Any, items: Sequence[LabelledText]) -> Array:
        return self.network.outputs([item.text for item in items])

    def package(self, model: Any, best: Snapshot, folder: Path) -> None:
        self.network.save(folder)
        settings = {"max_length": self.network.max_length, "temperature": self.temperature}
        write_json(folder / SETTINGS_FILE, {"version": 1, **settings})

    def audit(self, examples: Sequence[Example[LabelledText]]) -> Iterator[Suspect]:
        features = self.network.features([one.item.text for one in examples])
        return class_suspects(
            examples, [one.item.label for one in examples], features, self.context
        )

    # Using the delivered model

    def adopt(self, tuned: Base, given: Mapping[str, Sequence[Example[LabelledText]]]) -> None:
        self.network, temperature = self._delivered(Path(tuned.path))
        self.adopt_classes(self.network.labels, temperature, given)

    def predict(
        self, model_folder: Path, inputs: Sequence[str], output_folder: Path
    ) -> Iterator[dict[str, Any]]:
        try:
            top_in(self.context.options)
        except ValueError as problem:
            raise Refused(error("bad-option", str(problem), "For example: top=3.")) from None
        network, temperature = self._delivered(model_folder)
        predictor = Predictor(network.labels, temperature, network.outputs)
        for answer in predictor.predict(inputs, self.context.options):
            if "error" in answer:
                self.context.report(error("empty-text", answer["error"], "Leave it out."))
            yield answer

    def export(self, model_folder: Path, probes: Sequence[Any]) -> Export:
        return exporting.declare(*self._delivered(model_folder), model_folder, probes)

    def _delivered(self, folder: Path) -> tuple[ernie.SentenceModel, float]:
        """The model that `package` wrote, and its temperature."""
        settings = read_json(folder / SETTINGS_FILE)
        load = partial(ernie.SentenceModel.tuned, folder, self.context, settings["max_length"])
        return self.context.load_once(folder, load), settings["temperature"]
