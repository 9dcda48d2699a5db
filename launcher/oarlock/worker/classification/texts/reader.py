"""From a user's files to examples that each have a text and a label."""

import unicodedata
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from oarlock.protocol.errors import Refused
from oarlock.protocol.files import json_sha256
from oarlock.protocol.findings import error, note, warning
from oarlock.protocol.plain_text import printable
from oarlock.worker.data.splits import split_named
from oarlock.worker.data.text import read_lines, undecodable
from oarlock.worker.sdk.context import Context
from oarlock.worker.sdk.examples import BadRecord, Example

from ..label_list import LabelList
from ..review import unseen_label
from . import layouts
from .table_files import TableFiles


@dataclass(frozen=True)
class LabelledText:
    text: str
    label: str


Record = Example[LabelledText] | BadRecord


class TextReader:
    """Gives a task its `find_splits` and `read`.

    It follows these settings under `task`, where the recipe has them: text_column, label_column,
    label_list, first_label and combine_labels.
    """

    def __init__(self, context: Context) -> None:
        self._context = context
        self._tables = TableFiles(context)
        self._train: Path | None = None
        self._classes: set[str] = set()  # of the training data, which is read first

    @property
    def label_list(self) -> LabelList | None:
        return self._tables.label_list

    def find_splits(self, path: Path) -> dict[str, Path]:
        """A split that a table's column marks is given as FILE/SPLIT."""
        given = self._context.job.data
        named = [Path(one) for split, one in given.items() if split != "train"]
        found = layouts.find_splits(path, named, self._context.report)
        with suppress(Refused):  # `read` will report it
            tables = self._sources(found["train"]).tables
            if len(tables) == 1 and (marked := self._tables.splits_in(tables[0])):
                found.pop("train")
                found = {split: tables[0] / split for split in marked} | found
            if "test" in found and "test" not in given and self._lacks_labels(found["test"]):
                message = "the test set has no labels, so it is not scored"
                fix = "To label it with the trained model, give it to `oarlock predict --input`."
                self._context.report(warning("unlabelled", message, fix, found.pop("test")))
        self._train = found["train"]
        return found

    def read(self, path: Path) -> Iterator[Record]:
        if not (records := list(self._records(path))):
            message = "there are no labelled texts here"
            raise Refused(error("no-examples", message, layouts.ADVICE, path))
        if path == self._train:
            self._classes = {one.item.label for one in records if isinstance(one, Example)}
        for record in _with_unique_names(records):
            if isinstance(record, BadRecord) or record.item.label in self._classes:
                yield record
            else:
                yield unseen_label(record, self._classes, "text") if self._classes else record

    def _lacks_labels(self, path: Path) -> bool:
        return path.is_file() and not self._tables.has_labels(path)

    def _sources(self, path: Path) -> layouts.Sources:
        return layouts.sources_in(path, self._tables.has_labels, self._context.report)

    def _records(self, path: Path) -> Iterator[Record]:
        if path.parent.is_file():
            yield from self._from_table(path.parent, split_named(path.name))
            return
        report, sources = self._context.report, self._sources(path)
        for file in sources.tables:
            yield from self._from_table(file, None)
        if not sources.tables:
            form = "a folder" if sources.documents else "a file of lines"
            report(note("data-format", f"read as {form} for each class", None, path))
        for file, label in sources.line_files.items():
            for line, text in read_lines(file, report, keep_damaged=True):
                if text.strip():
                    yield _example(f"{_name(file, path)}:{line}", file, line, text, label)
        for file in self._context.each(list(sources.documents), "texts"):
            label = sources.documents[file]
            try:
                text = "\n".join(line for _, line in read_lines(file, report, keep_damaged=True))
            except Refused as refusal:
                fault = refusal.findings[0]
                yield BadRecord(fault.code, fault.message, fault.fix or "", file, labels=[label])
            else:
                yield _example(_name(file, path), file, None, text, label)

    def _from_table(self, file: Path, split: str | None) -> Iterator[Record]:
        for row in self._tables.read(file, split):
            if isinstance(row, BadRecord):
                yield row
            else:
                line, text, label = row
                yield _example(f"{printable(file.name)}:{line}", file, line, text, label)


def _name(file: Path, root: Path) -> str:
    return printable(file.relative_to(root).as_posix())


def _example(name: str, file: Path, line: int | None, text: str, label: str) -> Record:
    if fault := undecodable(text, file, line):
        fault.labels = [label]
        return fault
    text = unicodedata.normalize("NFC", text).strip()
    if not any(character.isprintable() for character in "".join(text.split())):
        return BadRecord("empty-text", "the text is empty", "Write it.", file, line, labels=[label])
    # Texts that differ only in case or spacing stay on one side of the dev split.
    group = json_sha256(" ".join(text.casefold().split()))
    item = LabelledText(text, label)
    return Example(name, file, line, json_sha256([text, label]), group, item, label)


def _with_unique_names(records: list[Record]) -> Iterator[Record]:
    """Number the records of a JSON file that has them all on one line."""
    totals = Counter(one.name for one in records if isinstance(one, Example))
    seen: Counter[str] = Counter()
    for record in records:
        if isinstance(record, Example) and totals[record.name] > 1:
            seen[record.name] += 1
            yield replace(record, name=f"{record.name}, record {seen[record.name]}")
        else:
            yield record
