"""Find the files that a list names, which was often written on another machine."""

import os
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from urllib.parse import unquote

from oarlock.worker import Refused, error, plain_number, split_named
from oarlock.worker.classification import (
    folded,
)

from ..pixels import decoding
from . import folders, label_studio, names

_ABSOLUTE = re.compile(r"/|[A-Za-z]:/")
_URL = re.compile(r".*/local-files/?\?d=/?([^&]*)|(?:\w{2,}://[^/]*|(?=/data/upload/))/([^?]*)")
_MOST_FOLDERS = 200
_Index = dict[tuple[str, str], list[Path]]  # by the way of matching, and the name


@dataclass(frozen=True)
class PathRoot:
    """How a path in a list leads to its file."""

    folder: Path
    dropped: int = 0  # leading folders of an absolute path
    by_label: bool = False  # each image is in the folder named after its label
    by_name: bool = False  # the list gives bare names, and the images are in several folders


class Locator:
    def __init__(self) -> None:
        self._subfolders = cache(folders.subfolders)
        self._index = cache(self._indexed)

    def fits(self, root: PathRoot, written: str, label: str) -> list[Path]:
        """The files that a path can mean."""
        path = _path_in(written)
        uploaded = label_studio.name_before_upload(path)
        if root.dropped and _ABSOLUTE.match(path):
            path = "/".join(path.split("/")[root.dropped :])
        if root.by_name:
            name = path.rpartition("/")[2] if uploaded else path
            return _matches(self._index(root.folder, is_deep=True), name, uploaded)
        exact = (root.folder / label if root.by_label else root.folder) / path
        if decoding.is_file(exact):
            return [exact]
        found = root.folder if exact.is_relative_to(root.folder) else Path(exact.anchor)
        for part in exact.relative_to(found).parts[:-1]:
            inner = self._index(found).get(("name", folded(part)), [])
            if part != ".." and found / part not in inner and len(inner) != 1:
                return []
            found = inner[0] if len(inner) == 1 else found / part
        return list(filter(decoding.is_file, _matches(self._index(found), exact.name, uploaded)))

    def root_of(self, file: Path, home: Path, rows: Sequence[tuple[str, str]]) -> PathRoot:
        """Choose the root under which most of these rows exist. The nearest wins a tie."""
        best, most = [PathRoot(home)], 0
        for equals in self._candidates(file, home, _path_in(rows[0][0]) if rows else ""):
            counts = {root: sum(bool(self.fits(root, *row)) for row in rows) for root in equals}
            if (highest := max(counts.values(), default=0)) > most:
                best, most = [root for root in equals if counts[root] == highest], highest
            if 2 * most > len(rows):
                break
        spread = PathRoot(home, by_name=True)
        if most < len(rows) and sum(len(self.fits(spread, *row)) == 1 for row in rows) > most:
            return spread
        if len(best) > 1:
            places = [os.path.relpath(root.folder, file.parent) for root in best]
            message = f"the images that it names are in several folders: {', '.join(places)}"
            fix = f"Name the right one, as in task.image_root={places[0]}."
            raise Refused(error("ambiguous-root", message, fix, file))
        return best[0]

    def _candidates(self, file: Path, home: Path, path: str) -> Iterator[list[PathRoot]]:
        """Groups of equally likely roots, the likeliest first."""
        drops = range(1, min(path.count("/") + 1, _MOST_FOLDERS)) if _ABSOLUTE.match(path) else [0]
        yield from ([PathRoot(home, dropped)] for dropped in sorted({0, *drops}))
        children, below = self._levels(home)
        groups = [([home], True)]
        if split := split_named(file.name):  # train/1.jpg and test/1.jpg are two pictures
            for level in (children, below):
                own = [one for one in level if split_named(one.name) == split]
                groups += [(own, False), (own, True)]
        groups += [(children, True), (children, False), (below, False)]
        groups += [([home.parent], False)] * (home == file.parent)  # task.image_root is a bound
        for dropped in drops:
            for group, by_label in groups:
                yield [PathRoot(one, dropped, by_label) for one in group]

    def _levels(self, home: Path) -> tuple[list[Path], list[Path]]:
        children = self._subfolders(home)[:_MOST_FOLDERS]
        below = [one for child in children for one in self._subfolders(child)]
        return children, below[:_MOST_FOLDERS]

    def _indexed(self, folder: Path, *, is_deep: bool = False) -> _Index:
        index: _Index = defaultdict(list)
        children, below = self._levels(folder) if is_deep else ([], [])
        for one in (folder, *children, *below):
            with suppress(OSError, ValueError):
                for entry in sorted(one.iterdir()):
                    name, stem = folded(entry.name), folded(entry.stem)
                    if names.is_image(name):
                        index["id", stem].append(entry)
                        index["number", plain_number(stem)].append(entry)
                        index["upload", label_studio.name_after_upload(name)].append(entry)
                    if names.is_image(name) or not is_deep:
                        index["name", name].append(entry)
        return index


def _matches(index: _Index, name: str, uploaded: str | None) -> list[Path]:
    """By the exact name, else in any letter case, without the suffix or zeros, or as uploaded."""
    key = folded(name)
    has_zeros = key[:1] == "0" and key[1:2].isdecimal()
    by_id = index.get(("id", key) if has_zeros else ("number", plain_number(key)), [])
    found = [*index.get(("name", key), []), *by_id]
    if uploaded and not found:
        found = index.get(("upload", folded(uploaded)), [])
    return [one for one in found if one.name == name and not one.is_dir()] or found


def _path_in(written: str) -> str:
    """A URL is taken as an absolute path on another machine."""
    if match := _URL.match(written):
        written = "/" + unquote(match[1] or match[2] or "")
    return written.replace("\\", "/")
