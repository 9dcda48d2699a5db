"""List the runs in OARLOCK_HOME, the newest first, with the settings in which they differ."""

from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from rich.text import Text

from oarlock.protocol.errors import UsageError
from oarlock.protocol.findings import Finding, error, some_of, warning
from oarlock.reports.terminal import text
from oarlock.reports.terminal.progress import Display
from oarlock.runs import listing, lookup
from oarlock.runs.listing import Condition, ListedRun
from oarlock.tracking import cursor, syncing

from .reply import Reply

_MOST_COLUMNS, _MOST_NAMED = 4, 12


def configure(parser: ArgumentParser) -> None:
    parser.add_argument(
        "filters",
        nargs="*",
        metavar="FILTER",
        help="such as recipe=NAME, status=ok, 'name=lr-*', train.lr=1e-4 or 'score>0.9'",
    )
    parser.add_argument(
        "--sort", metavar="KEY", help="score for the best first, or a metric or a setting"
    )
    parser.add_argument("--reverse", action="store_true", help="turn the order around")
    parser.add_argument("--columns", metavar="KEY,KEY", help="the settings and metrics to show")
    parser.add_argument("--limit", type=int, metavar="N", help="list only the first N")


def run(arguments: Namespace, display: Display) -> Reply:
    conditions = [Condition.parse(word) for word in (*arguments.filters, *arguments.trailing)]
    columns = (arguments.columns or "").replace(",", " ").split()
    if arguments.limit is not None and arguments.limit < 0:
        raise UsageError(error("usage", "--limit cannot be negative", "Give 1 or more."))
    needs_all = conditions or arguments.sort or arguments.reverse
    every, findings = _read(None if needs_all else arguments.limit)
    keys = [*(one.key for one in conditions), *filter(None, [arguments.sort]), *columns]
    listing.require_keys(keys, every)
    listed = [one for one in every if all(condition.holds(one) for condition in conditions)]
    if arguments.sort:
        listed = listing.ordered(listed, arguments.sort, reverse=arguments.reverse)
    elif arguments.reverse:
        listed.reverse()
    listed = listed[: arguments.limit]
    if behind := sum(not it.is_delivered and it.values["status"] != "running" for it in listed):
        message = f"MLflow does not have all of {behind} run(s)"
        findings.append(warning("tracking-failed", message, "`oarlock sync` delivers the rest."))
    asked = [key for key in keys if key not in listing.FACTS]
    shown = list(dict.fromkeys(asked if columns else [*asked, *listing.differing(listed)]))
    entries = [_entry(one, shown) for one in listed]
    lines = _table(listed, shown, max(_MOST_COLUMNS, len(set(asked))))
    if not listed:
        said = f"None of {len(every)} run(s) matches" if every else "No runs yet"
        lines = iter([text.plain(f"{said} in {lookup.runs_folder()}.")])
    return Reply({"status": "ok", "runs": entries}, lines, findings)


def _read(limit: int | None) -> tuple[list[ListedRun], list[Finding]]:
    listed, findings = [], []
    for one in lookup.all_runs()[:limit]:
        try:
            if cursor.is_open(one, tracked := cursor.read(one)):
                syncing.settle(one)
                tracked = cursor.read(one)
            is_delivered = not cursor.is_behind(one, tracked)
            listed.append(ListedRun.read(one, tracked.run_id, is_delivered=is_delivered))
        except UsageError as problem:  # one unreadable run must not hide the others
            fault = problem.findings[0]
            findings.append(warning(fault.code, fault.message, fault.fix, fault.file))
    return listed, findings


def _entry(one: ListedRun, keys: list[str]) -> dict[str, Any]:
    values = one.values
    metrics = (key for key in (one.metric, *keys) if key in values and key not in one.settings)
    entry = {
        "run_id": one.run_id,
        "run_dir": str(one.run.root),
        "name": values["name"],
        "recipe": values["recipe"],
        "created": one.created,
        "status": values["status"],
        "metrics": {key: values[key] for key in metrics},
        "settings": {key: values[key] for key in keys if key in one.settings},
    }
    return {key: value for key, value in entry.items() if value}


def _table(listed: list[ListedRun], keys: list[str], most: int) -> Iterator[Text]:
    keys = [key for key in keys if any(key != one.metric for one in listed)]
    rows = [["run", "started", "name", "recipe", "status", "result", *keys[:most]]]
    columns = [_column(listed, key) for key in keys[:most]]
    for one, *cells in zip(listed, *columns, strict=True):
        handle = one.run_id[:8] or text.short_path(str(one.run.root))
        score = one.values[listing.SCORE]
        facts = (one.values[key] for key in ("started", "name", "recipe", "status"))
        rows.append([handle, *facts, "" if score is None else f"{one.metric} {score:.4f}", *cells])
    header, *body = text.table(rows)
    yield header
    yield Text("\n".join(line.plain for line in body))  # printing each line would take longer
    if others := keys[most:]:
        said = (
            f"They also differ in {some_of(others, _MOST_NAMED)}. --columns chooses what to show."
        )
        yield text.plain(said, "dim")


def _column(listed: list[ListedRun], key: str) -> list[str]:
    """The cells of one setting or metric. Paths lose the folder that they all share."""
    cells = []
    for one in listed:
        if key in one.settings:
            value = one.values[key]
            cells.append(f"{value:.6g}" if isinstance(value, float) else listing.as_typed(value))
        else:
            cells.append(f"{one.values[key]:.4f}" if key in one.values else "")
    paths = {cell: Path(cell) for cell in set(cells) if Path(cell).is_absolute()}
    folders = next(iter(paths.values())).parents[:-1] if paths else ()
    shared = next((it for it in folders if all(it in one.parents for one in paths.values())), None)
    short = {cell: str("..." / one.relative_to(shared)) for cell, one in paths.items() if shared}
    return [short.get(cell, cell) for cell in cells]
