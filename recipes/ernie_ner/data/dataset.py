"""Tagged sentences as examples, and what a set of them is like."""

import statistics
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from itertools import accumulate
from pathlib import Path

from oarlock.worker import (
    BadRecord,
    Context,
    Example,
    Finding,
    Preview,
    Refused,
    error,
    json_sha256,
    note,
    warning,
)

from ..text import tags
from ..text.tags import EntitySpan
from ..text.words import composed, word_offsets
from . import data_files, label_list
from .formats.rows import read_rows
from .formats.source import DataFile, Overrides, TaggedRow, holding
from .label_list import TagList

_SUMMARISED_TYPES = 8


@dataclass(frozen=True)
class Sentence:
    tokens: list[str]
    spans: list[EntitySpan]
    # A word with digits, inside which a span begins or ends.
    cut_number: str = field(default="", compare=False, kw_only=True)
    written: Preview | None = field(default=None, compare=False, kw_only=True)


Record = Example[Sentence] | BadRecord


@dataclass(frozen=True)
class _ParsedFile:
    rows: list[TaggedRow | BadRecord]
    findings: list[Finding]  # not yet reported
    refusals: Sequence[Finding]

    @property
    def has_no_answers(self) -> bool:
        if self.refusals:
            return self.refusals[0].code == "no-entities"
        return all(isinstance(r, TaggedRow) and set(r.tags) == {tags.OUTSIDE} for r in self.rows)


class Reader:
    """Reads each split, and parses no file twice."""

    def __init__(self, context: Context) -> None:
        self._context = context
        self._parsed_ahead: dict[Path, _ParsedFile] = {}
        self._label_lists: dict[tuple[Path, ...], TagList | None] = {}

    def find_splits(self, path: Path) -> dict[str, Path]:
        """Many published test sets keep their answers secret, and are left out."""
        data, report = self._context.job.data, self._context.report
        named = {split: Path(one) for split, one in data.items() if split != "train"}
        found = data_files.find_splits(path, report, list(named.values()))
        if "test" in found and "test" not in named and self._has_no_answers(found["test"]):
            message = "the test data has no entity at all, so it is left out"
            fix = "To tag its texts, give them to `oarlock predict`."
            report(warning("not-annotated", message, fix, found.pop("test")))
        return found

    def read(self, path: Path) -> Iterator[Record]:
        """Read the sentences of a file, or of each file in a folder."""
        labels = self.label_list_for(path)
        files = data_files.sources_in(path)
        if not files:
            raise Refused(error("no-examples", "the folder has no data", "Give a file.", path))
        records: list[Record] = []
        refusals: list[Finding] = []
        for file in files:
            parsed = self._parsed_ahead.pop(file, None) or self._parse(file, labels)
            self._context.report(*parsed.findings)
            refusals += parsed.refusals
            records += [
                _example(one, file, path) if isinstance(one, TaggedRow) else one
                for one in parsed.rows
            ]
        if labels:
            records = _checked_against(labels, records, self._context)
        yield from _with_strata(records)
        if refusals:
            raise Refused(*refusals)

    def label_list_for(self, path: Path) -> TagList | None:
        """Find the list of labels beside this split, or else beside the training data."""
        context = self._context
        given = Path(context.job.data["train"])
        beside = [path, path.parent] if path.is_dir() else [path.parent]
        folders = (*beside, given if given.is_dir() else given.parent)
        if folders not in self._label_lists:
            chosen = context.config.task["label_list"]
            self._label_lists[folders] = label_list.find(folders, chosen, context.report)
        return self._label_lists[folders]

    def _has_no_answers(self, file: Path) -> bool:
        if file.is_dir():
            return False
        try:
            parsed = self._parse(file, self.label_list_for(file))
        except Refused:  # for its label list, which reading it reports
            return False
        if parsed.has_no_answers:
            return True
        self._parsed_ahead[file] = parsed
        return False

    def _parse(self, file: Path, labels: TagList | None) -> _ParsedFile:
        settings, findings = self._context.config.task, list[Finding]()
        overrides = Overrides(**{one.name: settings[one.name] for one in fields(Overrides)})
        source = DataFile(file, findings.append, overrides, labels.numbered_tags if labels else {})
        try:
            return _ParsedFile(list(read_rows(source)), findings, ())
        except Refused as refusal:
            return _ParsedFile([], findings, refusal.findings)


def _example(row: TaggedRow, file: Path, split: Path) -> Example[Sentence]:
    tokens = [composed(token.strip(" ") or " ") for token in row.tokens]
    sentence = Sentence(
        tokens, tags.spans_of(row.tags), cut_number=row.cut_number, written=row.written
    )
    digest = json_sha256([sentence.tokens, sentence.spans])
    group = "".join("".join(tokens).casefold().split())
    place, file = row.place, row.place.file or file
    prefix = f"{file.relative_to(split).as_posix()} " if split in file.parents else ""
    name = f"{prefix}line {place.line}" + (f", record {place.record}" if place.record else "")
    return Example(name, file, place.line, digest, group, sentence)


def _checked_against(labels: TagList, records: list[Record], context: Context) -> list[Record]:
    found = types_in([one for one in records if isinstance(one, Example)])
    is_named = context.config.task["label_list"] != "auto"
    if found and not is_named and labels.types.keys().isdisjoint(found):
        message = "this is not used as a label list: it has none of the data's types"
        context.report(warning("label-list", message, label_list.OVERRIDE, labels.file))
        return records
    message = f"the types are checked against these {len(labels.types)}"
    context.report(note("label-list", message, label_list.OVERRIDE, labels.file))
    return [_listed(one, labels) if isinstance(one, Example) else one for one in records]


def _listed(example: Example[Sentence], labels: TagList) -> Record:
    if absent := [label for label in types_in([example]) if label not in labels.types]:
        message = f"{labels.file.name} does not list {', '.join(absent)}"
        fix = f"Correct the tag, or add it to {labels.file.name}."
        fault = BadRecord("unknown-label", about(example, message), fix, example.file, example.line)
        return holding(fault, types_in([example]))
    return example


def about(example: Example[Sentence], message: str) -> str:
    """The message, with the record's number where its line holds several."""
    _, is_shared, record = example.name.rpartition(", record ")
    return f"record {record}: {message}" if is_shared else message


def _with_strata(records: Sequence[Record]) -> Iterator[Record]:
    """Use each sentence's rarest type as its stratum, so that each type reaches the dev split."""
    examples = [one for one in records if isinstance(one, Example)]
    counts = Counter(span.label for one in examples for span in one.item.spans)

    def rarest(example: Example[Sentence]) -> str:
        return min(types_in([example]), key=counts.__getitem__, default="")

    strata = {one.group: rarest(one) for one in examples}
    can_spare_one = len(set(strata.values())) < len(strata)  # a handful of sentences may not
    for one in records:
        yield (
            replace(one, stratum=rarest(one)) if isinstance(one, Example) and can_spare_one else one
        )


def types_in(examples: Sequence[Example[Sentence]]) -> list[str]:
    return sorted({span.label for example in examples for span in example.item.spans})


def summary(sentences: Sequence[Sentence]) -> str:
    lengths = [len(one.tokens) for one in sentences]
    counts = Counter(span.label for one in sentences for span in one.spans)
    ranked = sorted(counts.items(), key=lambda pair: (-pair[1], pair[0]))
    listed = [f"{label} {count}" for label, count in ranked[:_SUMMARISED_TYPES]]
    listed += ["..."] * (len(ranked) > _SUMMARISED_TYPES)
    return (
        f"{min(lengths)} to {max(lengths)} tokens long, median {statistics.median_low(lengths)}; "
        f"{counts.total()} entities of {len(counts)} type{'s' * (len(counts) != 1)} "
        f"({', '.join(listed)})"
    )


def is_by_digit(given: Mapping[str, Sequence[Example[Sentence]]]) -> bool:
    """Whether a span cuts a number, so that the model must tag each digit."""
    return any(one.item.cut_number for examples in given.values() for one in examples)


def cut_by_digit(sentence: Sentence) -> Sentence:
    """Make a token of each digit, as `predict` does for such a model."""

    def parts(token: str) -> list[str]:
        words = word_offsets(token, by_digit=True) if any(map(str.isdigit, token)) else ()
        return [token[start:end] for start, end in words] or [token]

    cut = list(map(parts, sentence.tokens))
    starts = list(accumulate(map(len, cut), initial=0))
    spans = [EntitySpan(starts[start], starts[end], label) for start, end, label in sentence.spans]
    return Sentence([part for token in cut for part in token], spans)


def is_by_character(sentences: Sequence[Sentence]) -> bool:
    """Whether the data makes a token of each character, digits and Latin letters included."""
    tokens = [token for one in sentences for token in one.tokens]
    return sum(len(token) == 1 for token in tokens) >= 0.999 * len(tokens)
