"""Read JSON records: tokens with tags, texts with spans, UIE's prompts or Label Studio's tasks."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

from oarlock.worker import BadRecord, JsonValue, model_labels, some_of

from ...text import tags
from . import json_spans, label_studio, uie
from .json_shapes import SPAN_KEYS, TAG_KEYS, TEXT_KEYS, TOKEN_KEYS, Record, keys_for, records_in
from .marked_texts import rows_of
from .offsets import MarkedText
from .source import LISTED, WHOLE_FILE, DataFile, RecordPlace, TaggedRow, quoted
from .unused_keys import UnusedKeys

_NAMES = {
    "tokens": "JSON with tokens and tags",
    "spans": "JSON with spans of characters",
    "uie": "UIE's prompts",
    "label_studio": "Label Studio",
}
_SHAPES = (
    'Write {"tokens": [...], "tags": [...]} or {"text": "...", "label": [[start, end, "TYPE"]]}; '
    "task.token_column and task.tag_column name other keys."
)


class _Misshapen(Exception):
    """A record has none of the shapes that are read."""


class JsonRecords:
    def __init__(self, values: Iterable[JsonValue | BadRecord], source: DataFile) -> None:
        self._values, self._source = values, source
        self._kinds: dict[str, None] = {}
        self._keys: dict[str, None] = {}  # those that were read
        self._unused = UnusedKeys(source)
        self._refused: list[tuple[RecordPlace, str]] = []  # with Prodigy's answer
        self._may_count_tokens: set[bool] = set()
        self._predicted: list[RecordPlace] = []

    def __str__(self) -> str:
        keys = f" (keys {', '.join(self._keys)})" if self._keys else ""
        return (" and ".join(_NAMES[kind] for kind in self._kinds) or "JSON") + keys

    def rows(self) -> Iterator[TaggedRow | BadRecord]:
        source = self._source
        records: list[TaggedRow | MarkedText | BadRecord] = []
        grouped: dict[str, list[tuple[RecordPlace, Record]]] = {"label_studio": [], "uie": []}
        misshapen = []
        for place, record in self._records(records):
            try:
                kind = self._kind_of(record)
                self._kinds[kind] = None
                if kind in grouped:
                    grouped[kind].append((place, record))
                elif record.get("answer") in ("reject", "ignore"):
                    self._refused.append((place, record["answer"]))
                elif kind == "tokens":
                    records.append(self._tagged(record, place))
                else:
                    records.append(text := self._marked(record, place))
                    if text.marks:
                        self._may_count_tokens.add(_may_count_tokens(record, text))
            except (_Misshapen, json_spans.NotASpan) as fault:
                records.append(source.bad("bad-line", str(fault), _SHAPES, place))
                misshapen.append((place, record, fault))
        records += label_studio.read_tasks(grouped["label_studio"], source)
        records += uie.read_prompts(grouped["uie"], source)
        if misshapen and all(map(_has_no_annotation, records)):
            place, record, problem = misshapen[0]
            keys = some_of(list(record), LISTED) if isinstance(record, dict) else "none"
            message = f"this kind of JSON is not read: {problem}\nThe record's keys are: {keys}."
            raise source.refusal("unknown-format", message, _SHAPES, place.line)
        if records and all(
            isinstance(one, MarkedText) and one.is_annotated is False for one in records
        ):
            fix = "Give a file that has them. task.tag_column names the key that holds the spans."
            raise source.refusal("no-entities", "the texts have no annotations", fix)
        self._unused.report()
        self._report_refused()
        if self._may_count_tokens == {True} and source.overrides.offsets == "auto":
            message = "the offsets are read as characters, but they all fit the tokens too"
            fix = 'Confirm with task.offsets=characters, or write {"tokens": [...], "tags": [...]}.'
            source.warn("ambiguous-offsets", message, fix, WHOLE_FILE)
        if self._predicted:
            source.report(model_labels(len(self._predicted), source.file, self._predicted[0].line))
        yield from rows_of(records, source)

    def _records(self, faults: list[Any]) -> Iterator[tuple[RecordPlace, Any]]:
        count = 0
        for located in self._values:
            if isinstance(located, BadRecord):
                faults.append(located)
                continue
            place = RecordPlace(located.line, located.number)
            members = list(records_in(located.value, place, self._source))
            for member in members:
                count += 1
                is_alone = len(members) == 1 and not place.record
                yield place if is_alone else RecordPlace(place.line, count), member

    def _report_refused(self) -> None:
        if self._refused:
            answers = Counter(answer for _, answer in self._refused)
            listed = ", ".join(f"{count} {quoted(answer)}" for answer, count in answers.items())
            message = f"{answers.total()} record(s) are left out for their answer: {listed}"
            fix = 'To train on one, correct its spans and set its answer to "accept".'
            self._source.warn("rejected", message, fix, self._refused[0][0])

    def _values_of(self, record: Record, setting: str, usual: tuple[str, ...]) -> Record:
        return {key: record[key] for key in keys_for(self._source, setting, usual) if key in record}

    def _kind_of(self, record: Any) -> str:
        if not isinstance(record, dict):
            raise _Misshapen("the record is not a JSON object")
        chosen = self._source.overrides.format
        if chosen in ("tokens", "label_studio"):
            return chosen
        if uie.is_prompt(record):
            return "uie"
        if chosen != "auto":
            return "spans"
        if label_studio.is_task(record):
            return "label_studio"
        token_lists = self._values_of(record, "token_column", TOKEN_KEYS).values()
        has_tokens = any(map(_is_flat, token_lists))
        values = self._values_of(record, "tag_column", TAG_KEYS).values()
        if any(_has_tags(one) or (has_tokens and _is_flat(one)) for one in values):
            return "tokens"
        has_text = any(isinstance(record.get(key), str) for key in TEXT_KEYS)
        return "tokens" if has_tokens and not has_text else "spans"

    def _use(self, record: Record, place: RecordPlace, *keys: str) -> None:
        self._keys |= dict.fromkeys(keys)
        self._unused.add(record, keys, place)

    def _tagged(self, record: Record, place: RecordPlace) -> TaggedRow | BadRecord:
        values = self._values_of(record, "token_column", TOKEN_KEYS)
        keys = [key for kind in (list, str) for key in values if isinstance(values[key], kind)]
        found = self._tags_in(record, place)
        has_tags = found and _is_flat(found[1])
        if not has_tags and any(_is_nested(record.get(key)) for key in SPAN_KEYS):
            raise _Misshapen("it has spans over tokens, as SpERT's files do, but no tags")
        if not keys or not found:
            raise _Misshapen("the object lacks a list of tokens or of tags")
        tokens, (tag_key, labels) = values[keys[0]], found
        self._use(record, place, keys[0], tag_key)
        if isinstance(tokens, str):
            is_by_character = len(tokens.split()) != len(labels) == len(tokens)
            tokens = list(tokens) if is_by_character else tokens.split()
        if self._source.numbered_tags:
            labels = [str(one) if type(one) is int else one for one in labels]
        if not all(isinstance(one, str) for one in [*tokens, *labels]):
            fix = 'Write each as text, such as "B-PER", or list the tags in order in labels.txt.'
            return self._source.bad("bad-line", "a token or a tag is not text", fix, place)
        return TaggedRow(place, tokens, labels)

    def _tags_in(self, record: Record, place: RecordPlace) -> tuple[str, list[Any]] | None:
        found = {
            key: one.split() if isinstance(one, str) else one
            for key, one in self._values_of(record, "tag_column", TAG_KEYS).items()
            if isinstance(one, str | list)
        }
        found = {key: one for key, one in found.items() if _has_tags(one)} or found
        if len(found) > 1 and len({str(one) for one in found.values()}) > 1:
            message = f"several keys hold tags: {', '.join(found)}"
            fix = f"Name the one with the entities, as in task.tag_column={[*found][-1]}."
            raise self._source.refusal("ambiguous-format", place.says(message), fix, place.line)
        return next(iter(found.items()), None)

    def _marked(self, record: Record, place: RecordPlace) -> MarkedText:
        texts = self._values_of(record, "token_column", TEXT_KEYS)
        text_key = next((key for key in texts if isinstance(texts[key], str)), None)
        if text_key is None:
            raise _Misshapen("the object lacks a text")
        text, values = texts[text_key], self._values_of(record, "tag_column", SPAN_KEYS)
        lists = {key: one for key, one in values.items() if _may_be_spans(one, text)}
        if not lists and (
            any(values.values()) or any(json_spans.are_spans(one, text) for one in record.values())
        ):
            raise _Misshapen("the object lacks a list of spans or of tags")
        filled = [key for key in lists if lists[key]]
        keys = sorted(filled, key=lambda key: isinstance(lists[key], dict))[:1]
        marks = json_spans.spans_in(lists[keys[0]], text) if keys else []
        self._use(record, place, text_key, *keys)
        if record.get("_view_id") == "ner" or any(
            json_spans.is_rejected(span) for key in keys for span in lists[key]
        ):
            self._unused.add_partial(place)
        is_utf16 = record.get("offsets") == "utf16" and self._source.overrides.offsets == "auto"
        marked = MarkedText(place, text, marks, is_utf16=is_utf16)
        is_confirmed = record.get("answer") == "accept" or record.get("is_confirmed") is True
        if is_confirmed or record.get("annotation_approver"):
            return replace(marked, is_annotated=True)
        if lists and record.get("predicted_by"):
            self._predicted.append(place)
            return replace(marked, is_annotated=True)
        return replace(marked, is_annotated=None if lists else False)


def _has_no_annotation(record: TaggedRow | MarkedText | BadRecord) -> bool:
    return not (record.marks if isinstance(record, MarkedText) else isinstance(record, TaggedRow))


def _may_be_spans(value: Any, text: str) -> bool:
    """A list of plain names, or a mapping from them to scores, is the whole text's classes."""
    if isinstance(value, dict):
        return not value or json_spans.are_spans(value, text)
    return isinstance(value, list) and not (value and _is_flat(value))


def _is_flat(value: Any) -> bool:
    return isinstance(value, list) and not any(isinstance(one, list | dict) for one in value)


def _is_nested(value: Any) -> bool:
    return isinstance(value, list) and not _is_flat(value)


def _may_count_tokens(record: Record, text: MarkedText) -> bool:
    """The record has words beside its text, and nothing shows that its spans count characters."""
    words = record.get("tokens") or record.get("words") or []
    count = len(words) if _is_flat(words) else 0
    return count < len(text.text) and all(
        not mark.text and type(mark.end) is int and mark.end <= count for mark in text.marks
    )


def _has_tags(value: Any) -> bool:
    members = value.split() if isinstance(value, str) else value if _is_flat(value) else []
    return any(isinstance(one, str) and tags.is_tag(one) for one in members)
