"""Read texts with their tags inside them, one text a line."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import islice

from oarlock.worker import BadRecord

from ...text import tags
from ...text.words import is_chinese
from .marked_texts import rows_of
from .offsets import CharacterSpan, MarkedText
from .source import DataFile, Lines, RecordPlace, TaggedRow, holding

# Each has the pattern of an entity, and of what is left of one that is broken or nested.
_MARKUPS = {
    "{{TYPE:text}}": (r"\{\{(?P<type>[\w.-]{1,100}):(?P<text>[^{}]*)\}\}", r"\{\{|\}\}"),
    "<TYPE>text</TYPE>": (
        r"<(?P<type>[\w.-]{1,100})>(?P<text>[^<>]*)</(?P=type)>",
        r"</?[\w.-]{1,100}>",
    ),
    '<ENAMEX TYPE="TYPE">text</ENAMEX>': (
        r'<(ENAMEX|TIMEX|NUMEX) TYPE="(?P<type>[^"<>]+)"[^<>]{0,200}>(?P<text>[^<>]*)</\1>',
        r"</?(ENAMEX|TIMEX|NUMEX)",
    ),
    "[text](TYPE)": (r"\[(?P<text>[^\[\]]+)\]\((?P<type>[\w-]{1,100})\)", r"\]\([\w-]{1,100}\)"),
    "[@text#TYPE*]": (r"\[[@$](?P<text>[^\[\]#]+)#(?P<type>[^\[\]*#]+)\*\]", r"\[[@$]|\*\]"),
}
_SLASHES = "text/TYPE"
_SLASHED = re.compile(r"(?P<word>.+)/(?P<tag>[A-Za-z][\w.\]-]{0,99})")
_PROBED_LINES = 200


def markup_of(lines: Lines) -> str | None:
    sample = list(islice((line for _, line in lines if line.strip()), _PROBED_LINES))
    words = [word for line in sample for word in line.split()[:50]]
    slashed = sum(bool(_SLASHED.fullmatch(word)) for word in words)
    if len(words) > len(sample) and slashed > 0.8 * len(words):
        return _SLASHES
    last_cells = (re.split(r"[\s\002]", line.strip())[-1] for line in sample)
    if 2 * sum(bool(tags.parse(cell)) for cell in last_cells) >= len(sample):
        return None
    counts = {
        name: sum(bool(re.search(pattern, line)) for line in sample)
        for name, (pattern, _) in _MARKUPS.items()
    }
    best = max(counts, key=counts.__getitem__)
    return best if 10 * counts[best] >= len(sample) else None


class Inline:
    def __init__(self, lines: Lines, source: DataFile) -> None:
        self._lines, self._source = [one for one in lines if one[1].strip()], source
        if (markup := markup_of(lines)) is None:
            message = "too few lines have tags inside their text"
            fix = f"Write them as one of {', '.join([*_MARKUPS, _SLASHES])}."
            raise source.refusal("unknown-format", message, fix)
        self._markup = markup

    def __str__(self) -> str:
        return f"text with tags inside it, as {self._markup}"

    def rows(self) -> Iterator[TaggedRow | BadRecord]:
        if self._markup == _SLASHES:
            return rows_of(list(self._slashed()), self._source, exact=True)
        return rows_of([self._marked_up(*one) for one in self._lines], self._source, exact=True)

    def _broken(self, number: int) -> BadRecord:
        message = "a tag here is missing, not closed or inside another"
        fix = f"Write each as {self._markup}."
        return self._source.bad("bad-line", message, fix, RecordPlace(number))

    def _marked_up(self, number: int, line: str) -> MarkedText | BadRecord:
        pattern, remains = _MARKUPS[self._markup]
        parts, marks, passed, length = [], [], 0, 0
        for match in re.finditer(pattern, line):
            start = length + match.start() - passed
            parts += [line[passed : match.start()], match["text"]]
            passed, length = match.end(), start + len(match["text"])
            marks.append(CharacterSpan(start, length, match["type"], match["text"]))
        text = "".join(parts) + line[passed:]
        if re.search(remains, text):
            return holding(self._broken(number), (one.label for one in marks))
        return MarkedText(RecordPlace(number), text, marks)

    def _slashed(self) -> Iterator[MarkedText | TaggedRow | BadRecord]:
        used = Counter(word.rpartition("/")[2] for _, line in self._lines for word in line.split())
        has_roles = any(tag[:2] in ("B-", "I-", "S-") for tag in used)
        is_guess = self._source.overrides.format == "auto" and not has_roles
        if is_guess and 10 * (used["o"] + used["O"]) < used.total():
            message = (
                "hardly a word is tagged /o, so the tags seem to be parts of speech, as in the "
                "People's Daily corpus"
            )
            fix = (
                "Use /o for each word that is not an entity. If every tag is an entity's type, "
                "set task.format=inline."
            )
            raise self._source.refusal("unknown-format", message, fix)
        for number, line in self._lines:
            words = [one.groups() for one in map(_SLASHED.fullmatch, line.split()) if one]
            if len(words) < len(line.split()):
                yield self._broken(number)
            elif has_roles:
                tokens, labels = map(list, zip(*words, strict=True))
                yield TaggedRow(RecordPlace(number), tokens, labels)
            else:
                yield MarkedText(RecordPlace(number), *_joined(words), is_annotated=True)


def _joined(words: Sequence[tuple[str, ...]]) -> tuple[str, list[CharacterSpan]]:
    """The text of these words and tags, with no space beside a Chinese character."""
    parts, marks, length = [""], [], 0
    for word, tag in words:
        gap = " " if length and not (is_chinese(parts[-1][-1]) or is_chinese(word[0])) else ""
        parts.append(gap + word)
        length += len(parts[-1])
        if tag.upper() != tags.OUTSIDE:
            marks.append(CharacterSpan(length - len(word), length, tag, word))
    return "".join(parts), marks
