"""The part of a task that is the same for every classifier of texts: reading and calibration."""

import statistics
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from oarlock.worker.data.language import language_of
from oarlock.worker.sdk.context import Context
from oarlock.worker.sdk.examples import BadRecord, Example, Preview
from oarlock.worker.sdk.task import Layer

from .. import review, scoring
from ..task import ClassificationTask
from .layouts import ADVICE
from .reader import LabelledText, TextReader

_PROBED_CHARACTERS = 2000


class TextClassificationTask(ClassificationTask[LabelledText]):
    """Reads labelled texts with `TextReader`, and fits `temperature` on the dev split."""

    unit = "sentences"
    unpacks_archives = True
    layout_advice = ADVICE

    _is_calibrated = False

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self.reader = TextReader(context)

    def find_splits(self, path: Path) -> dict[str, Path]:
        return self.reader.find_splits(path)

    def read(self, path: Path) -> Iterator[Example[LabelledText] | BadRecord]:
        return self.reader.read(path)

    def review(self, given: Mapping[str, Sequence[Example[LabelledText]]]) -> None:
        super().review(given)
        if self.reader.label_list:
            self.context.report(*review.unused_labels(self.reader.label_list, self.classes, "text"))

    def adopt_classes(
        self,
        classes: Sequence[str],
        temperature: float,
        given: Mapping[str, Sequence[Example[LabelledText]]],
    ) -> None:
        """For `adopt`: take a delivered model's classes and its temperature."""
        self.classes, self.temperature, self._is_calibrated = list(classes), temperature, True
        self.review_new_data(given)

    def preview(self, example: Example[LabelledText]) -> Preview:
        return Preview(example.item.text, label=example.item.label)

    def describe(self, items: Sequence[LabelledText]) -> str:
        usual = statistics.median_low(len(item.text) for item in items)
        return f"{super().describe(items)}; typically {usual:,} characters"

    def language(self, items: Sequence[LabelledText]) -> str:
        return language_of(item.text for item in items)

    def assess(
        self,
        model: Layer,
        examples: Sequence[Example[LabelledText]],
        folder: Path,
        split: str,
        moment: str,
    ) -> Mapping[str, float]:
        # Already here, so that the report has the scores that `predict` will give.
        if (split, moment) == ("dev", "after"):
            self.calibrate(model, [], [example.item for example in examples])
        return super().assess(model, examples, folder, split, moment)

    def calibrate(
        self, model: Layer, train: Sequence[LabelledText], dev: Sequence[LabelledText]
    ) -> None:
        if not self._is_calibrated:
            logits = self.logits_once(model, dev)
            self.temperature = scoring.fit_temperature(self.class_ids(dev), logits)
            self._is_calibrated = True

    def probe(self, example: Example[LabelledText]) -> str:
        return example.item.text[:_PROBED_CHARACTERS]

    def stand_ins(self) -> Sequence[Any]:
        return ["My parcel has not arrived, and I ordered it on 3 May.", "我的包裹还没有送到。"]
