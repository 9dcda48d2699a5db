"""Measure everything, and free the kinds that are asked for."""

import secrets
import shutil
import time
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from oarlock.common import locations, locking
from oarlock.common.observer import Observer, ignore
from oarlock.protocol import events
from oarlock.protocol.findings import Finding, note, warning
from oarlock.runs import lookup

from . import optimizer, sizes, survey
from .items import KINDS, REMOVED, Item
from .sizes import DiskUsage
from .uses import Uses

_DAY_SECONDS = 24 * 60 * 60
# After this long, no command is between making a check's folder and locking it, or reading it.
_SETTLED_SECONDS = 60 * 60


@dataclass
class Account:
    items: list[Item]  # each says why it stays, if it does
    tallies: dict[Path, DiskUsage]  # of each item's parts
    rest: dict[str, DiskUsage]  # what is never freed
    chosen: list[Item] = field(default_factory=list)  # what went, or would
    findings: list[Finding] = field(default_factory=list)

    def tally(self, items: Iterable[Item]) -> DiskUsage:
        parts = {part for item in items for part in item.parts}
        return sizes.together(self.tallies[part] for part in parts)

    def size(self, items: Collection[Item]) -> int:
        return max(0, self.tally(items).size - sum(item.remains for item in items))

    def freed(self, items: Collection[Item]) -> int:
        going = [item for item in items if not item.kept]
        return max(0, self.tally(going).freed - sum(item.remains for item in going))

    @property
    def total(self) -> int:
        return sizes.together([*self.tallies.values(), *self.rest.values()]).size


def with_included(kinds: Iterable[str]) -> set[str]:
    wanted = {one for name in kinds for one in (name, *KINDS[name].includes)}
    return wanted - {"optimizer"} if "checkpoints" in wanted else wanted


def clean(
    kinds: Iterable[str] = (),
    *,
    dry_run: bool = False,
    older_than_days: float = 0,
    observer: Observer = ignore,
) -> Account:
    observer(events.progress("measuring"))
    account, wanted = _measured(list(survey.items())), with_included(kinds)
    uses, now = Uses(), time.time()
    for number, item in enumerate(account.items):
        age = now - max(account.tallies[part].changed for part in item.parts)
        reason = item.kept or uses.of(item)
        if not reason and older_than_days and age < older_than_days * _DAY_SECONDS:
            reason = "it is newer than --older-than"
        is_settled = item.kind in ("checks", "evaluations", "audits") and age > _SETTLED_SECONDS
        guarded = replace(item, claim=None) if is_settled else item
        if not reason and item.kind in wanted and not dry_run:
            observer(events.progress(f"freeing {item.path.name}"))
            reason = _free(guarded, account.findings)
        elif not reason:
            with _unclaimed(guarded) as reason:
                pass
        account.items[number] = replace(item, kept=reason)
    account.chosen = [one for one in account.items if one.kind in wanted and not one.kept]
    return account


def _measured(items: list[Item]) -> Account:
    tallies = {part: sizes.measure([part]) for part in {p for item in items for p in item.parts}}
    home, counted = locations.home(), set(map(str, tallies))
    places = {
        "exports": survey.exports(),
        "runs": [lookup.runs_folder()],
        "mlflow": [home / "artifacts", *home.glob("mlflow.db*")],
        "sweeps": [home / "sweeps"],
        "other": list(dict.fromkeys([*home.glob("*"), *locations.cache().glob("*")])),
    }
    rest = {}
    for name, paths in places.items():
        rest[name] = sizes.measure(paths, counted)
        counted |= set(map(str, paths))
    message, fix = "this is a link, so nothing in it is counted or freed", "Clean it by hand."
    links = [note("link-skipped", message, fix, link) for link in survey.links()]
    return Account(items, tallies, rest, findings=links)


@contextmanager
def _unclaimed(item: Item) -> Iterator[str]:
    """Yields why it stays, if it does."""
    with locking.if_unclaimed(item.claim) if item.claim else nullcontext(True) as is_free:
        is_own = item.claim == item.path
        yield "" if is_free else "it is in use" if is_own else "another command is using the cache"


def _free(item: Item, findings: list[Finding]) -> str:
    try:
        if item.kind == "optimizer":
            _drop_optimizer(item)
            return ""
        with _unclaimed(item) as reason:
            # So a command that is just starting waits an instant, and finds all of it or none.
            folders = [] if reason else [_set_aside(part) for part in item.parts]
        for folder in filter(None, folders):
            with suppress(FileNotFoundError):  # another clean has taken it
                shutil.rmtree(folder)
    except (OSError, ValueError) as problem:
        cause = getattr(problem, "strerror", None) or problem
        fix = "Fix that problem, and clean again." if isinstance(problem, OSError) else None
        findings.append(warning("not-freed", f"this could not be freed: {cause}", fix, item.path))
        return "it could not be freed"
    return reason


def _set_aside(part: Path) -> Path | None:
    """A file goes at once. A folder gets a name that no command looks for."""
    if survey.is_link(part):
        return None
    if not part.is_dir():
        part.unlink(missing_ok=True)
        return None
    return part.rename(part.with_name(REMOVED + secrets.token_hex(6)))


def _drop_optimizer(item: Item) -> None:
    best = item.path / optimizer.BEST
    optimizer.verify(best)  # else a damaged file would get a sound checksum
    for file in (one for one in item.parts if one != best):  # first, to make room
        file.unlink(missing_ok=True)
    if best in item.parts:
        optimizer.strip(best)
