"""Faults that show only across sentences and splits."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from itertools import zip_longest

from oarlock.worker import Example, Finding, error, note, warning

from .dataset import Sentence, about, types_in
from .formats.source import quoted
from .label_list import MOST_TYPES, TagList

Examples = Sequence[Example[Sentence]]

_SHORTEST_MISSPELT = 5  # PER and PET may both be meant


def findings(
    given: Mapping[str, Examples],
    labels: TagList | None,
    known: Sequence[str] = (),
    *,
    by_digit: bool = True,
) -> Iterator[Finding]:
    """`known` are the types of a model that is trained already, and `by_digit` is its setting."""
    examples = [one for split in given.values() for one in split]
    first_uses: dict[str, Example[Sentence]] = {}
    for example in examples:
        for span in example.item.spans:
            first_uses.setdefault(span.label, example)
    if len(first_uses) > MOST_TYPES:
        message = f"the data has {len(first_uses)} entity types; the limit is {MOST_TYPES}"
        fix = "Check that the tags hold types, not words. task.tag_column names another column."
        yield error("too-many-labels", message, fix, examples[0].file)
        return
    trained = set(known or types_in(given["train"]))
    for split, members in given.items():
        if members and not types_in(members):
            message = f"the {split} data has no entities: every tag is O"
            fix = "Check its tags. If it has none yet, move it out of the data's folder."
            yield error("no-entities", message, fix, members[0].file)
        yield from _unseen(split, members, trained) if trained else ()
    if labels and not trained.isdisjoint(labels.types):
        for label, line in labels.types.items():
            if label not in trained:
                message = f"the type {label} is listed, but not in the training data"
                fix = "The model will not know it. Add examples of it, or take it off the list."
                yield warning("unused-label", message, fix, labels.file, line)
    if cutting := next((one for one in examples if one.item.cut_number), None):
        yield _cut_number(cutting, is_by_digit=by_digit)
    yield from _twins(examples, first_uses)
    yield from _conflicts(examples)


def _at(example: Example[Sentence], code: str, message: str, fix: str) -> Finding:
    return warning(code, about(example, message), fix, example.file, example.line)


def _cut_number(example: Example[Sentence], *, is_by_digit: bool) -> Finding:
    message = f"a span begins or ends at a digit inside {quoted(example.item.cut_number)}"
    if not is_by_digit:
        message += "\nThis model finds only whole numbers."
        return _at(example, "span-inside-word", message, "Train it on such spans too.")
    message += ", so each digit is a word of its own, in training and in predict"
    fix = "If that span is a mistake, correct it."
    return note("by-digit", about(example, message), fix, example.file, example.line)


def _unseen(split: str, examples: Examples, trained: set[str]) -> Iterator[Finding]:
    known = set(trained)
    for example in examples:
        for label in (one for one in types_in([example]) if one not in known):
            known.add(label)
            message = f"the type {label} is in the {split} data only, so it will never be found"
            fix = "Correct the tag, or add examples of it to the training data."
            yield _at(example, "unseen-label", message, fix)


def _twins(examples: Examples, first_uses: Mapping[str, Example[Sentence]]) -> Iterator[Finding]:
    """Types that differ in case or marks, and rare ones that are a slip away from a common one."""
    counts = Counter(span.label for one in examples for span in one.item.spans)
    commonest: dict[str, str] = {}  # by each bare name, and by those with one letter less
    for label, count in counts.most_common():
        name = _bare(label)
        forms = [name, *(name[:at] + name[at + 1 :] for at in range(len(name)))]
        near = (commonest[form] for form in forms if form in commonest)
        alike = (
            one
            for one in near
            if _bare(one) == name or (5 * count <= counts[one] and _is_slip(label, one))
        )
        twin = next(alike, None)
        if twin:
            message = (
                f"the type {quoted(label)} ({count} times) is nearly {quoted(twin)} "
                f"({counts[twin]} times)\nThey would be learnt and scored as two types."
            )
            yield _at(
                first_uses[label], "twin-labels", message, "If they are one, write them alike."
            )
        for form in forms:
            commonest.setdefault(form, label)


def _is_slip(label: str, other: str) -> bool:
    """One letter of a long word is wrong, missing, added or swapped: not PER.NAM for PER.NOM."""
    words = (re.findall(r"[a-z]+|[^\W_a-z]+", one.casefold()) for one in (label, other))
    differing: list[tuple[str, str]]
    differing = [pair for pair in zip_longest(*words, fillvalue="") if pair[0] != pair[1]]
    if len(differing) != 1:
        return False
    short, long = sorted(differing[0], key=len)
    if len(long) < _SHORTEST_MISSPELT or not (long.isascii() and long.isalpha()):
        return False
    at = next(at for at, (a, b) in enumerate(zip_longest(short, long)) if a != b)
    if len(short) < len(long):
        return short[at:] == long[at + 1 :]
    is_swap = short[at : at + 2] == long[at : at + 2][::-1]
    return short[at + 1 + is_swap :] == long[at + 1 + is_swap :]


def _bare(label: str) -> str:
    name = re.sub("^[bi][-_]", "", unicodedata.normalize("NFKC", label).casefold())
    return "".join(filter(str.isalnum, name))


def _conflicts(examples: Examples) -> Iterator[Finding]:
    firsts: dict[tuple[str, ...], Example[Sentence]] = {}
    for example in examples:
        first = firsts.setdefault(tuple(example.item.tokens), example)
        if differing := set(example.item.spans) ^ set(first.item.spans):
            start, end, _ = min(differing)
            message = (
                f"the same sentence has other tags at {first.name} of {first.file.name}\n"
                f"They differ on {quoted(' '.join(example.item.tokens[start:end]))}."
            )
            yield _at(example, "conflicting-tags", message, "Tag them alike, or remove one.")
