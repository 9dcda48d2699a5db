"""The part of a task that is the same for every classifier: its classes, scores and report."""

from abc import abstractmethod
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar, Generic, Protocol, TypeVar

import numpy as np

from oarlock.protocol.files import write_json
from oarlock.protocol.findings import warning
from oarlock.protocol.views import ConfusionView, TableView, View
from oarlock.worker.sdk.examples import Example
from oarlock.worker.sdk.imbalance import ClassBalance
from oarlock.worker.sdk.reporting import add_view, save_table
from oarlock.worker.sdk.task import Layer, Task
from oarlock.worker.weights.tensors import Array

from . import review, scoring

_NAMED_CLASSES, _UNSURE = 6, 6


class HasLabel(Protocol):
    @property
    def label(self) -> str: ...


Item = TypeVar("Item", bound=HasLabel)


@dataclass(frozen=True)
class Classified(Generic[Item]):
    example: Example[Item]
    predicted: str
    score: float  # the probability of the predicted class


class ClassificationTask(Task[Item]):
    """A task whose items each have one `label`. A subclass gives `logits`, and is scored by them.

    `unit` is a plural that ends in s. The setting task.balance_classes is followed if it exists.
    """

    layout_advice: ClassVar[str] = "Add examples of another class."  # for data with only one
    shown_mistakes: ClassVar[int] = 40

    classes: list[str]  # sorted; a class's id is its position
    examples: list[Example[Item]]  # of all splits
    balance: ClassBalance  # of the training items, once `build` has set it from `balance_of`
    temperature = 1.0  # logits are divided by it wherever they become probabilities

    @abstractmethod
    def logits(self, model: Layer, items: Sequence[Item]) -> Array:
        """[item, class], for any number of items, with the model in evaluation mode."""

    def review(self, given: Mapping[str, Sequence[Example[Item]]]) -> None:
        self.classes = sorted({example.item.label for example in given["train"]})
        self.context.report(*review.class_findings(given["train"], self.layout_advice))
        self.review_new_data(given)

    def review_new_data(self, given: Mapping[str, Sequence[Example[Item]]]) -> None:
        """The part of `review` that `adopt` needs too."""
        self.examples = [example for some in given.values() for example in some]
        self.context.report(*review.conflicting_labels(self.examples, self.unit.removesuffix("s")))

    def admit(self, example: Example[Item]) -> None:
        if example.item.label not in self.classes:
            raise review.unknown_class(example.item.label, self.classes)

    def review_training(self, items: Sequence[Item]) -> None:
        self.context.report(*self.balance_of(items).findings(self.unit))

    def labels(self, items: Sequence[Item]) -> list[str]:
        return self.classes

    def describe(self, items: Sequence[Item]) -> str:
        counts = Counter(item.label for item in items)
        sizes = ", ".join(f"{label} {count}" for label, count in sorted(counts.items()))
        if len(counts) > _NAMED_CLASSES:
            sizes = f"{min(counts.values())} to {max(counts.values())} {self.unit} each"
        return f"{len(counts)} classes ({sizes})"

    def class_ids(self, items: Sequence[Item]) -> list[int]:
        ids = {label: number for number, label in enumerate(self.classes)}
        return [ids[item.label] for item in items]

    def balance_of(self, items: Sequence[Item]) -> ClassBalance:
        correct = self.context.config.task.get("balance_classes", False)
        return ClassBalance(self.classes, (item.label for item in items), correct=correct)

    def evaluate(self, model: Layer, items: Sequence[Item]) -> Mapping[str, float]:
        logits = self.logits_once(model, items)
        scores = scoring.class_scores(self.class_ids(items), logits, self.classes)
        return {name: value for name, value in scores.items() if "/" not in name}

    def assess(
        self, model: Layer, examples: Sequence[Example[Item]], folder: Path, split: str, moment: str
    ) -> Mapping[str, float]:
        items = [example.item for example in examples]
        if moment == "before":
            return self.evaluate(model, items)
        actual, logits = self.class_ids(items), self.logits_once(model, items)
        scores = scoring.class_scores(actual, logits, self.classes)
        confidence = np.exp(scoring.log_softmax(logits / self.temperature).max(axis=1))
        results = [
            Classified(example, self.classes[guess], float(score))
            for example, guess, score in zip(examples, logits.argmax(1), confidence, strict=True)
        ]
        self._warn_of_one_answer(results, split)
        mistakes = [self._row(one) for one in results if one.predicted != one.example.item.label]
        table = {"classes": self.classes, "confusion": scoring.confusion(actual, logits).tolist()}
        write_json(folder / f"{split}.json", {"scores": scores, **table, "mistakes": mistakes})
        self.add_views(folder, split, results)
        return scores

    def logits_once(self, model: Layer, items: Sequence[Item]) -> Array:
        return self.compute_once("logits", model, items, lambda: self.logits(model, items))

    def identify(self, example: Example[Item]) -> dict[str, Any]:
        """The first columns of an example in the lists of mistakes."""
        return {"file": str(example.file), "line": example.line, "text": self.preview(example).text}

    def view_of(
        self, results: Sequence[Classified[Item]], title: str, caption: str, folder: Path
    ) -> View:
        """How the report shows a few results. Files that it needs go into `folder`."""
        rows: list[list[str | float]] = [
            [self.preview(one.example).text, one.example.item.label, one.predicted]
            for one in results
        ]
        for row, one in zip(rows, results, strict=True):
            row += [f"{one.score:.0%}", one.example.name]
        return TableView(title, ["Text", "Label", "Predicted", "Score", "Place"], rows, caption)

    def add_views(self, folder: Path, split: str, results: Sequence[Classified[Item]]) -> None:
        """Show the confusion matrix, and the surest mistakes or else the least sure answers."""
        labels = [one.example.item.label for one in results]
        guesses = [one.predicted for one in results]
        add_view(folder, ConfusionView.of(f"Confusion in {split}", labels, guesses))
        surest_first = sorted(results, key=lambda one: -one.score)
        if wrong := [one for one in surest_first if one.predicted != one.example.item.label]:
            title, shown = f"Most confidently wrong in {split}", wrong[: self.shown_mistakes]
            rows = [{**self._row(one), "score": round(one.score, 4)} for one in wrong]
            cells = [list(row.values()) for row in rows]
            listed = save_table(folder, f"{split}-mistakes.csv", list(rows[0]), cells)
            caption = (
                f"The model is wrong on {len(wrong):,} of {len(results):,} {self.unit}. "
                + (f"These are {len(shown)} of the {len(wrong):,}. " * (len(shown) < len(wrong)))
                + f"Where it is sure, check the label too. The whole list is in {listed}."
            )
        else:
            title, shown = f"Least sure in {split}", surest_first[::-1][:_UNSURE]
            caption = f"The model is right on all {len(results):,} {self.unit}."
        add_view(folder, self.view_of(shown, title, caption, folder))

    def _row(self, result: Classified[Item]) -> dict[str, Any]:
        labels = {"label": result.example.item.label, "predicted": result.predicted}
        return self.identify(result.example) | labels

    def _warn_of_one_answer(self, results: Sequence[Classified[Item]], split: str) -> None:
        guesses = {one.predicted for one in results}
        if len(guesses) == 1 < len({one.example.item.label for one in results}):
            message = (
                f"the model calls every {self.unit.removesuffix('s')} in {split} {guesses.pop()}\n"
                "It has had too few steps or too high a rate, or that class outweighs the rest."
            )
            fix = f"Raise train.epochs, lower train.lr, or add {self.unit} to the other classes."
            self.context.guarded(warning("one-class", message, fix), self.context.step)
