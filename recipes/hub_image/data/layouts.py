"""Recognise how a folder holds its images: by class, by split, or in lists."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from oarlock.worker import (
    Context,
    Finding,
    Refused,
    error,
    folder_entries,
    is_heading,
    named_splits,
    split_named,
)
from oarlock.worker.classification import (
    LABEL_FILES,
)

from . import folders, json_tables, label_studio, names, other_formats, unused
from .lists import Lists

ADVICE = "Give a folder with a folder of images for each class, or a list of images and labels."

_DEEPEST_WRAPPER = 8
_NO_RECORDS = "it lists no images with labels"


class Layouts:
    def __init__(self, context: Context, lists: Lists) -> None:
        self._report, self._lists = context.report, lists
        self._given = context.job.data.keys()
        self._layout: str = context.config.task["layout"]

    def splits_in(self, path: Path) -> dict[str, Path]:
        """A split that a column marks is given as FILE/SPLIT."""
        if not path.is_dir():
            self._report(*unused.splits_beside(path, self._given))
            return self._parts_of(path)
        if self._layout == "classes":
            return {"train": path}
        for folder in self._inwards(path):
            if self._layout != "splits" and (found := self._named_lists(folder)):
                parts, others = self._parts_of(found["train"]), _without_train(found)
                self._report(
                    *(unused.part(parts[one], others[one]) for one in parts if one in others)
                )
                return parts | others
            if found := self._split_folders(folder):
                self._report_unused(self._labelled_lists(folder), "the folders give the labels")
                return found
            if file := self._faulty_training_list(folder) or self._only_list(folder):
                return self._parts_of(file)
        if self._layout == "splits":
            message = "task.layout is splits, but no folder here is named train"
            raise Refused(error("no-examples", message, "Rename it, or drop the setting.", path))
        return {"train": path}

    def source_in(self, path: Path) -> Path:
        """The list, or the folder of class folders, that one split's folder stands for."""
        if self._layout == "classes":
            return self._inwards(path)[-1]
        for folder in self._inwards(path):
            if file := self._only_list(folder):
                return file
        if self._layout == "lists":
            message = "task.layout is lists, but no file here lists images"
            raise Refused(error("no-examples", message, "Give the list in data.path.", path))
        if self._layout == "auto":
            classes = _class_names(folder)
            self._require_no_other_format(path, classes)
            _refuse_splits_as_classes(folder)
            for file in (one for outer in self._inwards(path) for one in folders.tables_in(outer)):
                self._report(*self._passed_over(file, classes))
        return folder

    def _require_no_other_format(self, folder: Path, classes: set[str]) -> None:
        if found := other_formats.in_folder(folder, classes):
            if found.severity == "error":
                raise Refused(found)
            self._report(found)

    def _passed_over(self, file: Path, classes: set[str]) -> list[Finding]:
        """For a table that was not chosen, where the folders give the labels."""
        try:
            table, is_list = self._lists.open(file).table, self._is_list(file)
        except Refused:  # it is not text, or another format
            return []
        has_heading = any(is_heading("label", one) for one in table.header)
        is_blank = not (table.rows and self._is_labelled(file))
        if is_blank and (has_heading or len(classes) < 2):
            return [folders.unused(file, _NO_RECORDS)]
        return [] if is_list else [*unused.table(table, classes)]

    def _report_unused(self, files: Iterable[Path], why: str) -> None:
        fix = "To read it instead, give it in data.path."
        self._report(*(folders.unused(file, why, fix) for file in files))

    def _inwards(self, folder: Path) -> list[Path]:
        """The folder, and those that it merely wraps, as unpacking an archive leaves them."""
        chain = [folder]
        while len(chain) < _DEEPEST_WRAPPER and len(inner := folders.subfolders(chain[-1])) == 1:
            has_own_images = any(names.is_image(one.name) for one in folder_entries(inner[0]))
            if not self._lists_in(inner[0]) and (
                has_own_images or not folders.class_folders(inner[0])
            ):
                break
            chain.append(inner[0])
        return chain

    def _lists_in(self, folder: Path) -> list[Path]:
        if self._layout == "folders":
            return []
        return [one for one in folders.tables_in(folder) if self._is_list(one)]

    def _is_list(self, file: Path) -> bool:
        if other_formats.of_file(file):
            return False
        try:
            return self._lists.names_images(file)
        except Refused:  # reading it as data will say why
            is_table = file.suffix.lower() != ".txt" or file.name.lower() in LABEL_FILES
            return is_table or split_named(file.name) is not None

    def _is_labelled(self, file: Path) -> bool:
        try:
            source = self._lists.open(file)
            return bool(source.columns.labels) or label_studio.is_export(source.table)
        except Refused:  # as above
            return True

    def _labelled_lists(self, folder: Path) -> list[Path]:
        """A list in plain text wins over a sheet or JSON for the same split."""
        lists = [one for one in self._lists_in(folder) if self._is_labelled(one)]
        plain = [one for one in lists if one.suffix.lower() in folders.LIST_SUFFIXES]
        # PaddleClas's flowers have a train_extra_list.txt.
        plain = [one for one in plain if "_extra" not in one.name]
        splits = {split_named(one.name) for one in plain}
        spare = [one for one in lists if one not in plain and split_named(one.name) in splits]
        self._report_unused(spare, "another list here is read")
        return [one for one in lists if one not in spare]

    def _named_lists(self, folder: Path) -> dict[str, Path]:
        lists = self._labelled_lists(folder)
        found = named_splits(lists)
        found = {key: one for key, one in found.items() if not self._lacks(one, found["train"])}
        for file in folders.tables_in(folder) if found else ():
            if split_named(file.name) not in (None, *found):
                self._report(folders.unused(file, _NO_RECORDS))
            elif file in lists and file not in found.values():
                self._report_unused([file], "its name is not that of a split")
        return found

    def _lacks(self, file: Path, train: Path) -> bool:
        """A contest's test table has the training table's columns, but for the label."""
        try:
            own, whole = self._lists.open(file).table.header, self._lists.open(train)
            labels = whole.columns.labels.values()
        except Refused:
            return False
        return bool(own) and set(own) <= set(whole.table.header) - set(labels)

    def _faulty_training_list(self, folder: Path) -> Path | None:
        """An empty or unlabelled one. Where nothing else gives labels, reading it says so."""
        files = folders.tables_in(folder) if self._layout in ("auto", "lists") else []
        file = next((one for one in files if split_named(one.name) == "train"), None)
        unnamed = [one for one in self._lists_in(folder) if not split_named(one.name)]
        if file and (unnamed or len(_class_names(folder)) > 1):
            self._report(folders.unused(file, _NO_RECORDS))
            return None
        if file and not self._is_labelled(file):  # as in YOLO and VOC
            self._require_no_other_format(folder, _class_names(folder))
        return file

    def _only_list(self, folder: Path) -> Path | None:
        lists = self._labelled_lists(folder)
        classes = _class_names(folder) if lists else set()
        if self._layout != "lists" and len(classes) > 1:
            outranked = [one for one in lists if not self._outranks_folders(one, classes)]
            self._report_unused(outranked, "the folders give the labels")
            lists = [one for one in lists if one not in outranked]
        if len(lists) > 1:
            message = f"several files list images: {', '.join(one.name for one in lists)}"
            other = ", or add task.layout=folders" * (len(classes) > 1)
            fix = f"Name them with data.path, data.dev and data.test{other}."
            raise Refused(error("ambiguous-layout", message, fix, folder))
        return lists[0] if lists else None

    def _outranks_folders(self, file: Path, classes: set[str]) -> bool:
        """For a list with no split's name, beside folders that could be classes."""
        try:
            source = self._lists.open(file)
            pairs = source.folders_and_labels()
        except Refused as refusal:  # unreadable, or with no column that is plainly the label
            foreign = [one for one in refusal.findings if one.code == "unknown-format"]
            self._report(*map(other_formats.beside_classes, foreign))
            is_json = file.suffix.lower() in json_tables.SUFFIXES  # most JSON is not a list
            return is_heading("label", file.stem) and not is_json
        folders_named, labels = {one for one, _ in pairs}, {label for _, label in pairs}
        if 2 * len(labels) > len(source.table.rows) > len(classes):  # credits or sizes
            return False
        if folders_named == {""}:
            agrees = labels <= classes
        elif len(folders_named) == 1:
            return len(labels) > 1
        else:
            agrees = len(pairs) == len(folders_named) == len(labels)
        is_headed = any(is_heading("label", one) for one in source.columns.labels.values())
        if not agrees and is_headed and not labels & classes:  # the folders are batches
            self._report(unused.folder_names(file, classes))
            return True
        if not agrees:
            message = f"{file.name} and the folders here give the images different labels"
            fix = "Choose with task.layout=lists or task.layout=folders."
            raise Refused(error("ambiguous-layout", message, fix, file))
        return bool(source.parts())

    def _parts_of(self, file: Path) -> dict[str, Path]:
        try:
            parts = self._lists.open(file).parts()
        except Refused:  # reported once it is read, along with the faults of the other splits
            parts = {}
        if "train" not in parts:
            return {"train": file}
        return {split: file / split for split in ("train", "dev", "test") if split in parts}

    def _split_folders(self, folder: Path) -> dict[str, Path]:
        children = folders.class_folders(folder)
        # A class may well be called "train", but its folder holds images, not classes.
        found = named_splits(one for one in children if self._has_labels(one))
        others = [one for one in children if one not in found.values()] if found else []
        rivals = [one.name for one in others if not split_named(one.name)]
        if rivals and len(found) == 1 and self._layout == "auto":
            message = (
                f"{found['train'].name} could be the training set, or a class like {rivals[0]}"
            )
            fix = "Choose with task.layout=splits or task.layout=classes."
            raise Refused(error("ambiguous-layout", message, fix, folder))
        for other in others:
            why = "it is not a split" if other.name in rivals else "its images have no labels"
            self._report(folders.unused(other, why))
        return found

    def _has_labels(self, folder: Path) -> bool:
        if split_named(folder.name) is None:
            return False
        lists = self._lists_in(folder)
        return bool(folders.class_folders(folder)) or any(map(self._is_labelled, lists))


def _class_names(folder: Path) -> set[str]:
    found = [one for one in folders.class_folders(folder) if not split_named(one.name)]
    return set(folders.labels_of(found, lambda _: None).values())  # reading them reports a guess


def _without_train(splits: dict[str, Path]) -> dict[str, Path]:
    return {split: path for split, path in splits.items() if split != "train"}


def _are_splits(children: Sequence[Path]) -> bool:
    splits = {split_named(one.name) for one in children}
    return len(splits) > 1 and None not in splits


def _refuse_splits_as_classes(folder: Path) -> None:
    classes = folders.class_folders(folder)
    if _are_splits(classes):
        message = f"{', '.join(one.name for one in classes)} look like splits, but give no labels"
    elif classes and all(_are_splits(folders.subfolders(one)) for one in classes):
        message = "the splits are inside the classes' folders, so test images would be trained on"
    else:
        return
    fix = "Lay them out as SPLIT/CLASS/IMAGE. If these are the classes, add task.layout=classes."
    raise Refused(error("ambiguous-layout", message, fix, folder))
