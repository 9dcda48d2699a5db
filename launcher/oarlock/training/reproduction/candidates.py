"""The places where a run's data and base may be now, the likeliest first."""

import os
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

from oarlock.common.observer import Observer
from oarlock.config import recipes, secrets
from oarlock.config.overrides import exists
from oarlock.protocol.errors import UsageError
from oarlock.protocol.job import Base
from oarlock.runs import consent, inputs, lookup, stored_inputs
from oarlock.runs.folder import Run
from oarlock.runs.stored_config import BASE_KEY, DATA_KEYS, Changes, is_absolute
from oarlock.tracking import retrieval
from oarlock.training import base_from_run


@dataclass(frozen=True)
class Place:
    """Where the data is, with the settings that name files that go with it."""

    data: dict[str, str]
    settings: dict[str, str] = field(default_factory=dict)


class Candidates:
    def __init__(
        self,
        original: Run,
        changes: Changes,
        config_dir: Path | None,
        ask: consent.Ask,
        observer: Observer,
    ) -> None:
        self._original, self._job, self._changes = original, original.read_job(), changes
        self._recipe = recipes.kin_of(self._job.config.recipe, config_dir)
        self._ask, self._observer = ask, observer

    def data(self) -> Iterator[Place]:
        """A path that the user gives is the only one that is tried."""
        config, old = self._changes.config, self._job.data
        if config.data.path and self._changes.names(DATA_KEYS[0]):
            yield self._moved_to(config.data.path)
            return
        found = [old["train"]]
        if self._recipe and not self._job.config.data.path:
            found.append(str(self._recipe.path / config.recipe.sample.path))
        places = [self._moved_to(path) for path in found]
        places += [self._place(run.read_job().data, str) for run in self._runs_with_same("data/")]
        usable = [one for one in places if all(map(exists, one.data.values()))]
        yield from (one for number, one in enumerate(usable) if one not in usable[:number])
        if self._unpacked:
            place = self._place({k: self._stored(path) for k, path in old.items()}, self._stored)
            yield from [place] if all(map(exists, place.data.values())) else []

    def bases(self) -> Iterator[Base]:
        old, config = self._job.base, self._changes.config
        assert old is not None
        if self._changes.names(BASE_KEY):
            folder = self._recipe.path if self._recipe else Path(old.path).parent
            yield inputs.base_of(config, folder, base_from_run.finder(self._ask, self._observer))
        elif not old.path:  # it is downloaded
            if self._recipe:  # which may hold the credentials that its stored address lacks
                with suppress(UsageError):
                    secrets.learn_addresses(self._recipe.document()["recipe"])
            yield old
        else:
            seen = set()
            for path in self._base_paths(old):
                if exists(path) and path not in seen:
                    seen.add(path)
                    is_named = old.name in config.recipe.bases
                    yield replace(old, path=path, name=old.name if is_named else _name_of(path))

    def _base_paths(self, old: Base) -> Iterator[str]:
        yield old.path
        named = self._job.config.recipe.bases.get(old.name)
        if self._recipe and named and named.path:
            yield str(self._recipe.path / named.path)
        yield from (
            base.path for run in self._runs_with_same("base") if (base := run.read_job().base)
        )
        is_a_run_s_model = not named and old.path != old.name
        if is_a_run_s_model and (earlier := retrieval.by_folder(old.name, self._observer)):
            yield str(base_from_run.model_of(earlier, self._ask, self._observer))
        if self._unpacked and exists(stored := self._stored(old.path)):
            if not consent.is_the_user_s(self._original):
                folder = Path(stored) if Path(stored).is_dir() else Path(stored).parent
                consent.require_for_base(folder, self._ask)
            yield stored

    def _moved_to(self, path: str) -> Place:
        """What lay in or beside the data has moved with it."""

        def moved(other: str) -> str:
            with suppress(ValueError):  # on another drive
                relative = os.path.relpath(other, self._job.data["train"])
                if exists(beside := os.path.normpath(Path(path, relative))):
                    return beside
            return other

        return self._place(
            {k: moved(one) for k, one in self._job.data.items()} | {"train": path}, moved
        )

    def _place(self, data: dict[str, str], moved: Callable[[str], str]) -> Place:
        config, names = self._changes.config, self._changes.names
        given = {
            s: vars(config.data)[key]
            for s, key in inputs.SPLIT_KEYS.items()
            if names(f"data.{key}")
        }
        settings = {
            key: moved(value)
            for key, value in config.task.items()
            if is_absolute(value) and not names(f"task.{key}") and exists(moved(value))
        }
        return Place({split: path for split, path in (data | given).items() if path}, settings)

    def _runs_with_same(self, prefix: str) -> Iterator[Run]:
        def fingerprints(run: Run) -> dict[str, str]:
            parts = run.read_manifest()["fingerprints"].items()
            return {part: digest for part, digest in parts if part.startswith(prefix)}

        wanted = fingerprints(self._original)
        for run in lookup.all_runs():
            with suppress(UsageError):  # skip a damaged run
                if fingerprints(run) == wanted and run.read_job():
                    yield run

    @cached_property
    def _unpacked(self) -> Path | None:
        original = self._original
        retrieval.complete(original, original.stored_inputs, observer=self._observer)
        is_stored = original.stored_inputs.is_file()
        return stored_inputs.unpack(original, self._observer) if is_stored else None

    def _stored(self, path: str) -> str:
        assert self._unpacked is not None
        return str(stored_inputs.inside(self._unpacked, path))


def _name_of(path: str) -> str:
    """A run's model goes by the run's folder, through which a later reproduction finds it."""
    return str(Path(path).parent) if Run.is_at(Path(path).parent) else path
