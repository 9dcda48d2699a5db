"""Differences between two runs, and a reproduction's verdict, on screen."""

import re
from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import Any

from rich.text import Text

from oarlock.runs import listing
from oarlock.runs.comparison import noise, verdicts
from oarlock.runs.comparison.curves import Divergence

from . import text

_SHOWN_CHANGES, _SHOWN_ROWS, _SHOWN_LABELS, _LONGEST_VALUE = 20, 20, 10, 64
_DIGEST = re.compile(r"([0-9a-f]{12})[0-9a-f]{52}")

Difference = dict[str, Any]  # as in the JSON


def differences(found: Sequence[Difference], names: tuple[str, str]) -> Iterator[Text]:
    for section, members in groupby(found, key=lambda one: one["section"]):
        listed = list(members)
        if section == "metrics":
            rows = [(section, *names, "change"), *map(_metric_row, _main_metrics(listed))]
        else:
            rows = [(section, *names, ""), *map(_row, _main_settings(section, listed))]
        yield Text()
        yield from text.table(rows)
        if more := len(listed) - len(rows[1:]):
            yield text.plain(f"  ... and {more} more, in --json", "dim")
        changes = [line for one in listed for line in one.get("changes", ())]
        yield from (text.plain(f"    {line}") for line in changes[:_SHOWN_CHANGES])
        if len(changes) > _SHOWN_CHANGES:
            yield text.plain(f"    ... and {len(changes) - _SHOWN_CHANGES} more, in --json", "dim")


def against_noise(found: Sequence[noise.Comparison], names: tuple[str, str]) -> Iterator[Text]:
    for one in found:
        scores = f" is {one.first:.4f} and {one.second:.4f}" if one.first is not None else ""
        if one.verdict == noise.BEYOND:
            winner = names[one.better == "second"]
            said = f"The {one.better} run, {winner}, is better, beyond noise"
        else:
            is_within = one.verdict == noise.WITHIN
            said = "The difference is within noise" if is_within else "Cannot tell which is better"
        yield Text()
        yield text.plain(f"{one.metric}{scores}. {said}:", "bold")
        yield from (text.plain(f"  {line}") for line in (f"{one.reason}.", one.fix) if line)
    if any(one.verdict == noise.BEYOND for one in found):
        said = "That compares these two models. To compare settings, sweep them with seed=0,1,2."
        yield text.plain(said, "dim")


def verdict(values: dict[str, Any]) -> Iterator[Text]:
    kind = values["verdict"]
    if kind != verdicts.IDENTICAL or any(
        it["section"] == "metrics" for it in values["differences"]
    ):
        yield from differences(values["differences"], ("original", "this run"))
    yield Text()
    if kind == verdicts.IDENTICAL:
        yield text.plain("Identical: the weights are the original's, bit for bit.", "bold green")
    elif kind == verdicts.SAME_STEPS:
        said = f"The original has no model. Its {values['steps']} step(s) came out the same."
        yield text.plain(said, "bold green")
    elif kind == verdicts.VARIATION:
        yield text.plain(
            f"A variation, not a reproduction: {' '.join(values['variation'])}", "bold"
        )
    elif kind == verdicts.WITHIN_TOLERANCE:
        reasons = " and ".join(values["other_arithmetic"])
        yield text.plain(f"Equal within {values['tolerance']:.1%}, with {reasons}.", "bold green")
    else:
        yield text.plain("Different: the run was not reproduced.", "bold red")
    for name, gap in values.get("gaps", {}).items():
        yield text.plain(f"  {name} differs by {gap:.2%}")
    if "diverged" in values:
        yield text.plain(f"  {verdicts.describe(Divergence(**values['diverged']))}")


def _main_settings(section: str, listed: list[Difference]) -> list[Difference]:
    if section != "config":
        return listed[:_SHOWN_ROWS]
    if all(one["key"] != "recipe.name" for one in listed):
        return listed
    # Two recipes differ in their whole declaration.
    return [
        it for it in listed if it["key"] == "recipe.name" or not it["key"].startswith("recipe.")
    ]


def _main_metrics(listed: list[Difference]) -> list[Difference]:
    """The overall scores, and then the labels whose scores changed most."""
    of_labels = [one for one in listed if one["key"].count("/") > 1 and _change(one) is not None]
    of_labels = [one for one in of_labels if not one["key"].startswith("before/")]
    of_labels = [one for one in of_labels if one["key"].endswith("/f1")] or of_labels
    of_labels.sort(key=lambda one: -abs(_change(one) or 0))
    overall = [one for one in listed if one["key"].count("/") == 1]
    others = [one for one in listed if "/" not in one["key"]]
    return [*overall, *of_labels[:_SHOWN_LABELS], *others]


def _change(one: Difference) -> float | None:
    first, second = one["first"], one["second"]
    are_numbers = isinstance(first, int | float) and isinstance(second, int | float)
    return float(second - first) if are_numbers else None


def _metric_row(one: Difference) -> tuple[str, ...]:
    """The change shows a difference that is too small for four decimals."""
    values = (one["first"], one["second"])
    cells = (f"{value:.4f}" if isinstance(value, float) else _shown(value) for value in values)
    if (change := _change(one)) is None:
        return f"  {one['key']}", *cells, ""
    return f"  {one['key']}", *cells, format(change, "+.4f" if abs(change) >= 1e-4 else "+.1e")


def _row(one: Difference) -> tuple[str, ...]:
    values = (one["first"], one["second"])
    if all(isinstance(value, float) for value in values):
        return f"  {one['key']}", *verdicts.told_apart(*values), ""
    return f"  {one['key']}", *map(_shown, values), ""


def _shown(value: object) -> str:
    said = "-" if value is None else listing.as_typed(value).replace("\n", " ")
    said = _DIGEST.sub(r"\1", said)
    return said if len(said) <= _LONGEST_VALUE else f"...{said[3 - _LONGEST_VALUE :]}"
