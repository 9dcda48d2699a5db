"""Faults of a classifier's labels that show only in the data as a whole."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import Any

from oarlock.protocol.findings import Finding, error, some_of, warning
from oarlock.worker.sdk.examples import BadRecord, Example

from .label_list import LabelList
from .names import likeness

_NAMED_CLASSES = 6


def class_findings(training: Iterable[Example[Any]], advice: str) -> Iterator[Finding]:
    """Report a single class, and classes whose names are almost the same."""
    firsts: dict[str, Example[Any]] = {}
    for example in training:
        firsts.setdefault(example.item.label, example)
    if len(firsts) == 1:
        ((label, first),) = firsts.items()
        message = f"the training data has only one class, {label}"
        yield error("one-class", message, advice, first.file if first.line else first.file.parent)
    seen: dict[str, str] = {}
    for label, first in firsts.items():
        if (twin := seen.setdefault(likeness(label), label)) != label:
            message = f"the labels {twin!r} and {label!r} are almost the same, but are two classes"
            fix = "If they are one, spell them alike."
            yield warning("twin-labels", message, fix, first.file, first.line)


def conflicting_labels(examples: Iterable[Example[Any]], noun: str) -> Iterator[Finding]:
    """Report examples of one group, which is the same input, that differ in their label."""
    seen: dict[str, Example[Any]] = {}
    for example in examples:
        first = seen.setdefault(example.group, example)
        if first.item.label != example.item.label:
            place = first.place if first.line else first.file
            message = (
                f"{example.name} is the same {noun} as {first.name}, with another label\n"
                f"It is {example.item.label} here, and {first.item.label} at {place}."
            )
            fix = f"Remove one: the recipe takes one label for each {noun}."
            yield warning("conflicting-labels", message, fix, example.file, example.line)


def unused_labels(label_list: LabelList, classes: Collection[str], noun: str) -> Iterator[Finding]:
    for label, line in label_list.lines.items():
        if classes and label not in classes:
            message = f"the label {label} has no training {noun}, so the model will not have it"
            fix = f"Add {noun}s of it. If the file has a title, remove that: it shifts every name."
            yield warning("unused-label", message, fix, label_list.file, line)


def unseen_label(example: Example[Any], classes: Collection[str], noun: str) -> BadRecord:
    """The fault of a dev or test example whose class the training data lacks."""
    label = example.item.label
    message = f"{example.name}: the class {label} is not in the training data"
    twin = _twin(label, classes)
    fix = f"Spell it {twin}, as the training data does." if twin else f"Add {noun}s of it there."
    return BadRecord("unseen-label", message, fix, example.file, example.line, labels=[label])


def unknown_class(label: str, classes: Sequence[str]) -> BadRecord:
    """The fault of an example in new data whose class the delivered model lacks."""
    twin = _twin(label, classes)
    fix = f"Spell it {twin}." if twin else f"Name one of {some_of(classes, _NAMED_CLASSES)}."
    return BadRecord("unseen-label", f"the model has no class {label}", fix)


def _twin(label: str, classes: Collection[str]) -> str | None:
    wanted = likeness(label)
    return next((one for one in sorted(classes) if likeness(one) == wanted), None)
