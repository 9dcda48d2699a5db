"""Get a base into the cache, once. One that is there needs no network."""

from collections.abc import Iterator
from dataclasses import replace
from http import HTTPStatus
from pathlib import Path

from oarlock.common import locations
from oarlock.common.locking import claim, exclusively
from oarlock.common.observer import Observer
from oarlock.protocol import archives, events
from oarlock.protocol.config import Recipe
from oarlock.protocol.errors import SetupError
from oarlock.protocol.files import atomic_folder, move, write_json
from oarlock.protocol.findings import error

from . import (
    checksums,
    failures,
    huggingface,
    offline,
    paddlehub,
    shards,
    sources,
    supported,
    transfer,
)
from .cache import MARKER, UNPACKED, CachedBase, locate
from .sources import RemoteFile

__all__ = ["MARKER", "carry", "fetch", "locate", "put_by_hand"]


def fetch(name: str, recipe: Recipe, observer: Observer) -> Path:
    base = locate(name, recipe)
    claim(base.folder)
    if base.is_complete():
        return base.path
    with exclusively(base.folder / ".lock", observer, "waiting for another launch's download"):
        if not base.is_complete():
            for file in _obtain_each(base, base.files, recipe, observer):
                if file.name == supported.CONFIG and name not in recipe.bases | recipe.extras:
                    supported.check(file, name, recipe)
            if base.is_archive:
                _unpack(base, observer)
            kept = (one for one in base.path.rglob("[!.]*") if one.is_file())
            sizes = {str(one.relative_to(base.folder)): one.stat().st_size for one in kept}
            write_json(base.marker, {"version": 1, "sizes": sizes})
    return base.path


def put_by_hand(folder: Path) -> list[Path]:
    """The files of a cached base with no receipt for their download, which may not be had again."""
    files = sorted(one for one in folder.glob("[!.]*") if one.name != UNPACKED)
    if not files and not any(folder.glob(".*.fetched")):  # its archive has been removed
        return list(folder.glob(UNPACKED))
    return [one for one in files if not _receipt(one).exists()]


def _receipt(file: Path) -> Path:
    return file.with_name(f".{file.name}.fetched")


def carry(name: str, recipe: Recipe, folder: Path, observer: Observer) -> None:
    """Put a base's files, as they were downloaded, into a folder for a machine with no network."""
    fetch(name, recipe, observer)
    base = locate(name, recipe)
    with exclusively(base.folder / ".lock", observer, "waiting for another launch's download"):
        for file in base.files:  # an archive may have been removed once it was unpacked
            if not (file.is_optional or base.present(file)):
                _obtain(base, file, recipe, observer)
    files = [base.folder / one.name for file in base.files if (one := base.present(file))]
    files += [base.folder / shard for file in files for shard in shards.listed_in(file)]
    offline.put(files, base.folder.name, folder)


def _obtain_each(
    base: CachedBase, files: list[RemoteFile], recipe: Recipe, observer: Observer
) -> Iterator[Path]:
    """Yield each file once it is in the cache. An index is followed by its shards."""
    for file in files:
        if found := _obtain(base, file, recipe, observer):
            yield found
            listed = [file.sibling(name) for name in shards.listed_in(found)]
            yield from _obtain_each(base, listed, recipe, observer)


def _obtain(base: CachedBase, file: RemoteFile, recipe: Recipe, observer: Observer) -> Path | None:
    """Get the first of the file's choices that exists. None for an optional file that is absent."""
    if present := base.present(file):
        return _accept(base, present, base.folder / present.name)
    if folder := locations.offline():
        return _take_offline(base, file, recipe, folder)
    for choice in (choices := file.choices()):
        url = choice.url
        try:
            if choice.is_lookup:
                url = paddlehub.look_up(base.name, url)
            partial, meter = _partial(base, choice), transfer.meter(choice.name, observer)
            served = transfer.download(sources.route(url), partial, meter, observer)
        except transfer.TransferFailed as failure:
            refusal = huggingface.explain(url, failure.status, failure.headers)
            if refusal or failure.status != HTTPStatus.NOT_FOUND:
                raise failures.unavailable(base, choice, url, failure, refusal, recipe) from None
            if choice is choices[-1] and not file.is_optional:
                url = url if file.is_lookup else file.url
                raise failures.unavailable(base, file, url, failure, None, recipe) from None
        else:
            downloaded = replace(choice, url=url, checksum=choice.checksum or served)
            return _accept(base, downloaded, partial)
    return None


def _take_offline(base: CachedBase, file: RemoteFile, recipe: Recipe, folder: Path) -> Path | None:
    held = offline.held(base.folder.name, folder)
    for choice in file.choices():
        if choice.name in held:
            offline.take(choice.name, base.folder.name, folder, _partial(base, choice))
            return _accept(base, choice, _partial(base, choice))
    if held and file.is_optional:
        return None
    raise failures.not_fetched(base, folder, recipe)


def _partial(base: CachedBase, file: RemoteFile) -> Path:
    return base.folder / f".{file.name}.partial"


def _accept(base: CachedBase, file: RemoteFile, source: Path) -> Path:
    """Check a file that was downloaded or put in by hand, and give it its name in the cache."""
    target, partial = base.folder / file.name, _partial(base, file)
    try:
        checksums.verify(source, file.url, file.checksum)
    except checksums.WrongContent as wrong:
        partial.unlink(missing_ok=True)
        fix = wrong.fix if source == partial else "Replace or remove the file."
        message = f"{file.name} of the base {base.name} is not the right file\n{wrong}"
        raise SetupError(error("wrong-download", message, fix, target)) from None
    if source == partial:
        _receipt(target).touch()
        move(source, target)
    return target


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
