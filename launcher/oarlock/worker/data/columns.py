"""Choose a table's columns by heading or by setting, and report those that are not used."""

import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from oarlock.protocol.errors import Refused
from oarlock.protocol.findings import Finding, error, note, some_of, warning
from oarlock.protocol.tables import column_named

_TEXT = r"(normali[sz]ed)?(text|sentence)s?|文本|内容|句子"
# Headings are compared in lower case, and without spaces or punctuation.
_HEADINGS = {
    "text": _TEXT,
    "label": r"(label|class|category|target|tag)(s|es)?(name|id|idx|index)?|y|choice"
    r"|(标签|类别|分类)(名|名称|编号|id)?",
    # Less certain names for a text and for its label.
    "document": r"text(a|b|\d)|sentence\d|(review|message|comment|tweet|input|body)(text|body)?"
    r"|content|utterance|query|question|title|headline|description|abstract|document|phrase|sms"
    r"|评论|评价|标题|正文|问题|摘要|描述|(评论|文本)内容",
    "topic": r"intent|sentiment|topic|emotion|polarity|genre|cat|(label|class)(text|desc|des|str)"
    r"|情感|情绪|意图|主题|类目",
    "index": r"(unnamed\d*)?|index|idx|no|row|(image|img)?id|序号|编号",
    "split": r"split|subset|(data)?set|partition|usage|划分",
    "fold": r"is(train|val|test)\w*|k?fold",
    "status": r"(is)?(answer|status|keep|(in)?valid"
    r"|(accept|reject|exclude|ignore|delete|skip|discard)(p?e?d)?)",
    "image": r"(image|img|file|photo|picture)s?(name|path|file|filename|id)?|f?(name|path)|id"
    r"|idcode|uuid|(图片|图像|文件)(名|名称|路径)?|路径",
    "clip": r"(?=.)(audio|clip|file|recording|utt|utterance|wav)?(id|name|file|(file)?path"
    r"|filename)?|文件名?|音频|编号",
    "transcript": rf"{_TEXT}|(normali[sz]ed)?(transcript|transcription|label)s?|pinyin|拼音",
    "speaker": r"(speaker|voice|spk)(id|name)?|说话人",
    "language": r"lang(uage)?|语言|语种",
}
_NAMED = 10


class UnusedColumn(NamedTuple):
    """A column or a JSON key that is not read. With `seems_to` and `fix` it is a warning."""

    name: str
    seems_to: str = ""  # such as "hold labels"
    fix: str = ""
    line: int | None = None


def is_heading(kind: str, cell: str) -> bool:
    """Whether the cell is a usual name for a column of this kind, such as "text" or "label"."""
    plain = re.sub(r"[\W_]", "", unicodedata.normalize("NFKC", cell).casefold())
    return re.fullmatch(_HEADINGS[kind], plain) is not None


def headed(kind: str, header: Sequence[str]) -> list[int]:
    """The columns, from 0, that have a usual heading of this kind."""
    return [at for at, cell in enumerate(header) if is_heading(kind, cell)]


def column_title(column: int, header: Sequence[str]) -> str:
    return "".join(header[column : column + 1]) or f"column {column + 1}"


def chosen_column(
    key: str,
    choice: object,
    header: Sequence[str],
    width: int,
    file: Path,
    code: str = "no-such-column",
) -> int | None:
    """The column that the setting task.KEY gives, or None if it is not set."""
    if choice is None:
        return None
    if (column := column_named(choice, header, width)) is not None:
        return column
    titles = some_of([column_title(at, header) for at in range(width)], 2 * _NAMED)
    message = f"task.{key} is {choice}, but the columns are {titles}"
    raise Refused(error(code, message, "Give a column's heading, or its number from 1.", file))


def unused_columns(
    columns: Iterable[UnusedColumn], file: Path, *, are_keys: bool = False, for_splits: str = ""
) -> Iterator[Finding]:
    """A warning for each kind of column that could change the meaning, and a note for the rest.

    `for_splits` says how to keep splits, if the recipe has a better way than a file for each.
    """
    suffix = file.suffix
    for_splits = for_splits or f"Give each split a file of its own: train{suffix}, dev{suffix}."
    kinds: dict[tuple[str, str], list[UnusedColumn]] = {}
    for column in columns:
        kind = column.seems_to, column.fix
        if is_heading("split", column.name) or is_heading("fold", column.name):
            kind = "mark splits", for_splits
        elif is_heading("status", column.name):
            kind = "mark records to leave out", "Every record was read. Delete the unwanted ones."
        kinds.setdefault(kind, []).append(column)
    code, noun = ("unused-key", "keys") if are_keys else ("unused-column", "columns")
    for (seems_to, fix), alike in kinds.items():
        message = f"these {noun} are not used: {some_of([one.name for one in alike], _NAMED)}"
        if seems_to:
            yield warning(code, f"{message}\nThey seem to {seems_to}.", fix, file, alike[0].line)
        else:
            yield note(code, message, None, file, alike[0].line)
