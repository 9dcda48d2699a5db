"""Get a base into the cache, once. One that is there needs no network."""

import re
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlsplit

from oarlock.common import locations
from oarlock.common.locking import claim, exclusively
from oarlock.common.observer import Observer
from oarlock.common.redaction import without_credentials
from oarlock.protocol import archives, events
from oarlock.protocol.config import Recipe
from oarlock.protocol.errors import SetupError
from oarlock.protocol.files import atomic_folder, json_sha256, move, read_json, write_json
from oarlock.protocol.findings import error

from . import checksums, offline, sources, supported, transfer
from .sources import RemoteFile

MARKER = ".complete.json"

_UNPACKED = "unpacked"
_NOT_FOUND = 404
_NO_SUCH_REPOSITORY = (401, 403, 404)


@dataclass(frozen=True)
class CachedBase:
    name: str
    files: list[RemoteFile]

    @property
    def folder(self) -> Path:
        key = json_sha256([[file.url, file.checksum] for file in self.files])[:8]
        return locations.cache() / "bases" / f"{re.sub(r'[^A-Za-z0-9._-]', '_', self.name)}-{key}"

    @property
    def marker(self) -> Path:
        return self.folder / MARKER

    @property
    def is_archive(self) -> bool:
        return any(file.name.endswith(archives.SUFFIXES) for file in self.files)

    @property
    def path(self) -> Path:
        """What the recipe reads."""
        return self.folder / _UNPACKED if self.is_archive else self.folder

    def is_complete(self) -> bool:
        try:
            sizes = read_json(self.marker)["sizes"]
            return all((self.folder / name).stat().st_size == size for name, size in sizes.items())
        except (OSError, ValueError):
            return False


def locate(name: str, recipe: Recipe) -> CachedBase:
    return CachedBase(name, sources.files_of(name, recipe))


def fetch(name: str, recipe: Recipe, observer: Observer) -> Path:
    base = locate(name, recipe)
    claim(base.folder)
    if base.is_complete():
        return base.path
    with exclusively(base.folder / ".lock", observer, "waiting for another launch's download"):
        if not base.is_complete():
            for file in base.files:
                _obtain(base, file, recipe, observer)
                if file.name == supported.CONFIG and name not in recipe.bases | recipe.extras:
                    supported.check(base.folder / file.name, name, recipe)
            if base.is_archive:
                _unpack(base, observer)
            kept = (one for one in base.path.rglob("[!.]*") if one.is_file())
            sizes = {str(one.relative_to(base.folder)): one.stat().st_size for one in kept}
            write_json(base.marker, {"version": 1, "sizes": sizes})
    return base.path


def put_by_hand(folder: Path) -> list[Path]:
    """The files of a cached base with no receipt for their download, which may not be had again."""
    files = sorted(one for one in folder.glob("[!.]*") if one.name != _UNPACKED)
    if not files and not any(folder.glob(".*.fetched")):  # its archive has been removed
        return list(folder.glob(_UNPACKED))
    return [one for one in files if not _receipt(one).exists()]


def _receipt(file: Path) -> Path:
    return file.with_name(f".{file.name}.fetched")


def carry(name: str, recipe: Recipe, folder: Path, observer: Observer) -> None:
    """Put a base's files, as they were downloaded, into a folder for a machine with no network."""
    fetch(name, recipe, observer)
    base = locate(name, recipe)
    with exclusively(base.folder / ".lock", observer, "waiting for another launch's download"):
        for file in base.files:  # an archive may have been removed once it was unpacked
            if not (file.is_optional or (base.folder / file.name).exists()):
                _obtain(base, file, recipe, observer)
    files = [base.folder / file.name for file in base.files]
    offline.put([file for file in files if file.exists()], base.folder.name, folder)


def _obtain(base: CachedBase, file: RemoteFile, recipe: Recipe, observer: Observer) -> None:
    target, partial = base.folder / file.name, base.folder / f".{file.name}.partial"
    url, checksum = file.url, file.checksum
    if not target.exists() and (folder := locations.offline()):
        if file.name not in (held := offline.held(base.folder.name, folder)):
            if held and file.is_optional:
                return
            raise _not_fetched(base, folder, recipe)
        offline.take(file.name, base.folder.name, folder, partial)
    elif not target.exists():
        try:
            if file.is_lookup:
                url = _look_up(base.name, file)
            meter = transfer.meter(file.name, observer)
            served = transfer.download(sources.route(url), partial, meter)
        except transfer.TransferFailed as failure:
            if file.is_optional and failure.status == _NOT_FOUND:
                return
            raise _unavailable(base, target, url, failure, recipe) from None
        checksum = checksum or served
    source = target if target.exists() else partial
    try:
        checksums.verify(source, url, checksum)
    except checksums.WrongContent as wrong:
        partial.unlink(missing_ok=True)
        fix = wrong.fix if source == partial else "Replace or remove the file."
        message = f"{file.name} of the base {base.name} is not the right file\n{wrong}"
        raise SetupError(error("wrong-download", message, fix, target)) from None
    if source == partial:
        _receipt(target).touch()
    move(source, target)


def _look_up(name: str, file: RemoteFile) -> str:
    answer = transfer.get_json(sources.route(file.url))
    try:
        releases = [entry for entry in answer["data"] if entry["name"] == name]
        newest = max(releases, key=lambda one: [int(n) for n in re.findall(r"\d+", one["version"])])
        return str(newest["url"])
    except (KeyError, TypeError, ValueError):
        raise transfer.TransferFailed("the search does not list it") from None


def _unpack(base: CachedBase, observer: Observer) -> None:
    observer(events.progress(f"unpacking {base.name}"))
    with atomic_folder(base.path) as folder:
        for file in (one for one in base.files if one.name.endswith(archives.SUFFIXES)):
            try:
                archives.unpack(base.folder / file.name, folder)
            except archives.BadArchive as problem:
                message, fix = f"the archive cannot be unpacked\n{problem}", "Replace or remove it."
                raise SetupError(
                    error("bad-archive", message, fix, base.folder / file.name)
                ) from None


def _not_fetched(base: CachedBase, folder: Path, recipe: Recipe) -> SetupError:
    lines = [f"the folder in {locations.OFFLINE} lacks {base.name}"]
    others = (locate(name, recipe) for name in recipe.bases)
    if held := [
        one.name for one in others if not one.files or offline.held(one.folder.name, folder)
    ]:
        lines.append(f"Bases that are on this machine: {', '.join(held)}.")
    setting = "this run's overrides" if base.name in recipe.extras else f"model.base={base.name}"
    fix = f"Where there is a network, run `oarlock fetch` with recipe={recipe.name} and {setting}."
    return SetupError(error("not-fetched", "\n".join(lines), fix, folder))


def _unavailable(
    base: CachedBase, target: Path, url: str, failure: transfer.TransferFailed, recipe: Recipe
) -> SetupError:
    title = base.name if base.name in recipe.extras else f"the base {base.name}"
    lines = [f"{title} cannot be downloaded: {failure}"]
    lines.append(without_credentials(sources.route(url).url))
    if base.name not in recipe.bases | recipe.extras and failure.status in _NO_SUCH_REPOSITORY:
        lines.append("It is no path here, and no repository with this file that you may read.")
    others = [file for file in base.files if file.name != target.name and not file.is_optional]
    if missing := [file.url for file in others if not (base.folder / file.name).exists()]:
        lines.append(f"The same folder also needs: {' '.join(missing)}")
    if base.name not in recipe.extras:
        lines += _alternatives(base.name, url, recipe)
    setting = f"{sources.MIRROR} or HF_ENDPOINT" if sources.is_hugging_face(url) else sources.MIRROR
    fix = f"Put the file at {target} by hand, or name a mirror in {setting}."
    return SetupError(error("download-failed", "\n".join(lines), fix))


def _alternatives(failed: str, url: str, recipe: Recipe) -> list[str]:
    ready, elsewhere = [], []
    for name in (one for one in recipe.bases if one != failed):
        other = locate(name, recipe)
        if not other.files or other.is_complete():
            ready.append(name)
        elif not other.files[0].is_lookup and _host(other.files[0].url) != _host(url):
            elsewhere.append(name)
    groups = {"Bases that are on this machine": ready, "Bases from another host": elsewhere}
    return [f"{heading}: {', '.join(names)}." for heading, names in groups.items() if names]


def _host(url: str) -> str:
    return urlsplit(url).netloc
