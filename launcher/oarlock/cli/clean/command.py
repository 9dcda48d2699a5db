"""Show what takes space in OARLOCK_HOME and OARLOCK_CACHE. Only a flag frees anything.

No flag frees a model, what an unfinished run needs, or anything in use.
"""

import math
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from rich.text import Text
from uv import find_uv_bin

from oarlock.cli.reply import Reply
from oarlock.common import locations, quoting
from oarlock.protocol.errors import OarlockError
from oarlock.provisioning.environments import uv
from oarlock.reports.terminal import summary, text
from oarlock.reports.terminal.progress import Display

from . import cleaning
from .cleaning import Account
from .items import KINDS, Item
from .sizes import in_words

_REST = {
    "runs": "runs: models, samples and records",
    "exports": "runs' exports",
    "mlflow": "the embedded MLflow store",
    "sweeps": "sweeps",
    "other": "other files",
}
_SHOWN_ITEMS = 20


def configure(parser: ArgumentParser) -> None:
    freeing = parser.add_argument_group("what to free")
    cached = ", ".join(kind.flag for kind in KINDS.values() if kind.is_cache)
    freeing.add_argument("--caches", action="store_true", help=f"all of {cached}")
    for name, kind in KINDS.items():
        freeing.add_argument(kind.flag, action="store_true", dest=name, help=kind.title)
    parser.add_argument(
        "--older-than", type=_days, default=0, metavar="DAYS", help="keep what was written since"
    )
    parser.add_argument("--dry-run", action="store_true", help="list what would go, and keep it")


def run(arguments: Namespace, display: Display) -> Reply:
    asked = vars(arguments)
    kinds = [
        name for name, kind in KINDS.items() if asked[name] or (kind.is_cache and asked["caches"])
    ]
    account = cleaning.clean(
        kinds, dry_run=arguments.dry_run, older_than_days=arguments.older_than, observer=display
    )
    wanted = cleaning.with_included(kinds)
    kept = [one for one in account.items if one.kept and (one.kind in wanted or not kinds)]
    has_failed = any(one.severity == "warning" for one in account.findings)
    content = {
        "status": OarlockError.status if has_failed else "ok",
        "home": str(locations.home()),
        "cache": str(locations.cache()),
        "uv_cache": uv.ask(["cache", "dir"]),
        "bytes": account.total,
        "kinds": list(_kinds(account)),
        "dry_run": arguments.dry_run or not kinds,
        "freed_bytes": account.freed(account.chosen),
        "freed": [_entry(account, one) for one in account.chosen],
        "kept": [_entry(account, one) for one in kept],
        "findings": [one.to_json() for one in account.findings],
    }
    lines = _outcome(account, kept, content) if kinds else _overview(account, kept, content)
    return Reply(content, list(lines), account.findings, OarlockError.exit_status * has_failed)


def _days(value: str) -> float:
    with suppress(ValueError):
        if 0 <= (days := float(value)) < math.inf:
            return days
    raise ArgumentTypeError(f'"{value}" is not a number of days')


def _kinds(account: Account) -> Iterator[dict[str, Any]]:
    for name, kind in KINDS.items():
        items = [one for one in account.items if one.kind in (name, *kind.includes)]
        sizes = {"bytes": account.size(items), "freeable_bytes": account.freed(items)}
        yield {"kind": name, "what": kind.title, "flag": kind.flag, "count": len(items), **sizes}
    for name, tally in account.rest.items():
        yield {"kind": name, "what": _REST[name], "bytes": tally.size}


def _entry(account: Account, item: Item) -> dict[str, Any]:
    entry = {"kind": item.kind, "path": str(item.path), "bytes": account.size([item])}
    return entry | ({"reason": item.kept} if item.kept else {})


def _overview(account: Account, kept: list[Item], content: dict[str, Any]) -> Iterator[Text]:
    rows = [
        (one["what"], in_words(one["bytes"]), "", "")
        if "flag" not in one
        else (one["what"], in_words(one["bytes"]), in_words(one["freeable_bytes"]), one["flag"])
        for one in content["kinds"]
        if one.get("count", one["bytes"])
    ]
    total = ("in all, each file once", in_words(content["bytes"]), "", "")
    yield text.plain(f"In {content['home']} and {content['cache']}:")
    yield from text.table([("what", "takes", "would free", "with"), *rows, total])
    yield from _kept([one for one in kept if one.kind != "optimizer"])
    yield from _shared_with_uv(account, account.items, content)
    yield text.plain("Nothing was deleted.")
    if able := [one for one in content["kinds"] if one.get("freeable_bytes")]:
        yield summary.next_command("clean", able[0]["flag"], "--dry-run")


def _outcome(account: Account, kept: list[Item], content: dict[str, Any]) -> Iterator[Text]:
    rows = [(in_words(one["bytes"]), one["kind"], one["path"]) for one in content["freed"]]
    shown = rows if content["dry_run"] else rows[:_SHOWN_ITEMS]
    yield from text.table(shown, has_header=False)
    if more := len(rows) - len(shown):
        yield text.plain(f"... and {more} more", "dim")
    yield from _kept(kept)
    yield from _shared_with_uv(account, account.chosen, content)
    size = in_words(content["freed_bytes"])
    done = f"This would free {size}. Nothing was deleted." if content["dry_run"] else ""
    yield text.plain(done or f"Freed {size}.", "bold green")


def _kept(items: list[Item]) -> Iterator[Text]:
    by_reason: dict[str, list[Item]] = defaultdict(list)
    for item in items:
        by_reason[item.kept].append(item)
    for reason, (first, *others) in by_reason.items():
        more = f" and {len(others)} more" if others else ""
        yield text.plain(f"Kept, as {reason}: {first.path}{more}")


def _shared_with_uv(account: Account, items: list[Item], content: dict[str, Any]) -> Iterator[Text]:
    tally = account.tally(one for one in items if one.kind in ("envs", "outdated"))
    if not (content["uv_cache"] and tally.files):
        return
    shared = tally.size - tally.freed
    holds = f"shares {in_words(shared)} with these environments" if shared else "has the packages"
    yield text.plain(f"uv's cache, {content['uv_cache']}, {holds}. It serves other projects too.")
    yield text.plain(f"To empty it: {quoting.quote(find_uv_bin())} cache clean")
