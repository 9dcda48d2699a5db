"""Find the splits in a folder, and the files that hold each split's texts."""

import re
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass, field
from pathlib import Path

from oarlock.protocol.errors import Refused
from oarlock.protocol.findings import error, note, some_of, warning
from oarlock.protocol.folders import files_below, folder_entries
from oarlock.protocol.plain_text import Report
from oarlock.protocol.spreadsheets import is_spreadsheet
from oarlock.worker.data.other_formats import other_format, packed_formats
from oarlock.worker.data.splits import named_splits, split_named
from oarlock.worker.data.text import readable_names

from ..label_list import LABEL_FILES
from ..names import label_of

ADVICE = (
    "Give a table with a column of texts and one of labels, or a folder of texts for each class."
)
OTHER_FORMATS = packed_formats("Save it as CSV or JSON Lines, with a text and a label in each row.")
LABEL_LISTS = (*LABEL_FILES, "class.txt", "label_map.json", "label2id.json", "id2label.json")

_TABLE_SUFFIXES = (".csv", ".tsv", ".json", ".jsonl", ".ndjson")
_TEXT_SUFFIX = re.compile(r"(\.(txt|text|md|\d+|train|dev|valid|test))?", re.IGNORECASE)
_ABOUT_THE_DATA = re.compile(
    r"(readme|licen[cs]e|notice|source|citation|vocab)(\.\w+)?$|.*submission", re.I
)
_LISTED, _MOST_NUMBERED_CLASSES = 10, 10


@dataclass(frozen=True)
class Sources:
    """What holds one split. Only one of these is filled."""

    tables: list[Path] = field(default_factory=list)
    documents: dict[Path, str] = field(default_factory=dict)  # one text each, with its label
    line_files: dict[Path, str] = field(default_factory=dict)  # one text a line, with their label


def find_splits(path: Path, named: Collection[Path], report: Report) -> dict[str, Path]:
    """Each split's file or folder. `named` are those of data.dev and data.test."""
    if not path.is_dir():
        return {"train": path}
    files, folders = _data_files(path), _folders(path)
    if not files and len(folders) == 1 and not folders[0].is_symlink():
        # That is how an archive unpacks, unless it is the folder of a single class.
        is_class = _are_documents(_data_files(folders[0]))
        return {"train": path} if is_class else find_splits(folders[0], named, report)
    if not (found := named_splits(files)):
        found = named_splits([*files, *folders])
        # A folder of texts named "training", beside others, is a class.
        if len(found) == 1 < len(folders) and not _holds_classes(found["train"]):
            found = {}
    others = [one for one in files if one not in named]
    if not found and len(others) == 1 < len(files):
        found = {"train": others[0]}
    if found:
        _report_unused(set(files + folders) - {*found.values(), *named}, path, report)
    return found or {"train": path}


def sources_in(path: Path, is_labelled: Callable[[Path], bool], report: Report) -> Sources:
    """`is_labelled` says whether a plain text file is a table with labels."""
    if not path.is_dir():
        return Sources(tables=[path])
    files, folders = _data_files(path), _folders(path)
    if folders and not any(map(_is_table, files)) and (len(folders) > 1 or not files):
        _report_unused(files, path, report)
        return _class_folders(path, report)
    _report_unused(folders, path, report)
    if not files:
        found = (other_format(one, OTHER_FORMATS) for one in folder_entries(path))
        message = "there are no labelled texts here"
        raise Refused(next(filter(None, found), error("no-examples", message, ADVICE, path)))
    if _are_documents(files):
        raise Refused(error("no-labels", "these texts are not in class folders", ADVICE, path))
    if len(files) > 1 and not any(_is_table(one) or is_labelled(one) for one in files):
        names = (Path(name).stem for name in readable_names(files, report))
        return Sources(line_files=dict(zip(files, map(label_of, names), strict=True)))
    if len(files) > 1 and not split_named(path.name):  # a split's own folder may hold it in parts
        message = f'no file here has "train" in its name\nThere are: {_listed(files)}.'
        raise Refused(error("no-train-file", message, "Give the file itself in data.path.", path))
    return Sources(tables=files)


def label_list_beside(file: Path) -> Path | None:
    """In the file's folder, or above it where that is a split's own."""
    folders = [file.parent, *([file.parent.parent] if split_named(file.parent.name) else [])]
    candidates = (folder / name for folder in folders for name in LABEL_LISTS)
    return next((one for one in candidates if one != file and one.is_file()), None)


def _class_folders(root: Path, report: Report) -> Sources:
    folders = [one for one in folder_entries(root) if one.is_dir()]
    documents: dict[Path, str] = {}
    for folder, name in zip(folders, readable_names(folders, report), strict=True):
        files = list(files_below(folder))
        texts = list(filter(_is_text, files))
        documents |= dict.fromkeys(texts, label_of(name))
        if not texts:
            message = f"the folder {name} has no text file, so it is not a class"
            report(warning("empty-class", message, "Add its texts, or remove it.", folder))
        elif others := sorted(set(files) - set(texts)):
            message = f"these are not plain text files, and are not read: {_listed(others)}"
            report(warning("unused-files", message, "Save each as a .txt file.", folder))
    if len(set(documents.values())) == len(documents):  # one text would be no class to learn
        return Sources(line_files=documents)
    return Sources(documents=documents)


def _are_documents(files: list[Path]) -> bool:
    """Many numbered files are one text each, and are not named after classes."""
    numbered = [one for one in files if _is_text(one) and re.search(r"\d", one.name)]
    return len(numbered) > max(_MOST_NUMBERED_CLASSES, len(files) / 2)


def _holds_classes(folder: Path) -> bool:
    return not folder.is_dir() or bool(_folders(folder)) or any(map(_is_table, _data_files(folder)))


def _is_table(file: Path) -> bool:
    return file.suffix.lower() in _TABLE_SUFFIXES or is_spreadsheet(file)


def _is_text(file: Path) -> bool:
    return bool(_TEXT_SUFFIX.fullmatch(file.suffix))


def _data_files(folder: Path) -> list[Path]:
    entries = (one for one in folder_entries(folder) if _is_table(one) or _is_text(one))
    files = [one for one in entries if one.is_file() and not _ABOUT_THE_DATA.match(one.name)]
    files = [one for one in files if one.name.lower() not in LABEL_LISTS] or files
    # A workbook often lies beside its export.
    exported = {one.stem for one in files if not is_spreadsheet(one)}
    return [one for one in files if not (is_spreadsheet(one) and one.stem in exported)]


def _folders(folder: Path) -> list[Path]:
    """Those that hold a text or a table."""
    inner = filter(Path.is_dir, folder_entries(folder))
    return [one for one in inner if any(_is_text(x) or _is_table(x) for x in files_below(one))]


def _report_unused(unused: Collection[Path], folder: Path, report: Report) -> None:
    if unused:
        tell = warning if any(split_named(one.name) for one in unused) else note
        fix = "data.dev and data.test can name them."
        report(tell("unused-files", f"these are not read: {_listed(unused)}", fix, folder))


def _listed(files: Iterable[Path]) -> str:
    return some_of(sorted(one.name for one in files), _LISTED)
