"""An audit's suspects in words, for the terminal and the page."""

from collections.abc import Callable
from typing import Any

from . import wording

Suspect = dict[str, Any]  # docs/audit.md has its keys


def is_doubtful(suspect: Suspect) -> bool:
    return bool(suspect["score"] > 0.5)


def headline(ranked: list[Suspect], unit: str) -> str:
    count = sum(map(is_doubtful, ranked))
    said = f"{count:,} of {len(ranked):,}" if count else f"None of the {len(ranked):,}"
    return f"{said} {unit} {'look' if count > 1 else 'looks'} wrongly labelled"


def place(suspect: Suspect, shorten: Callable[[str], str]) -> str:
    file, line = shorten(suspect["file"]), f":{suspect['line']}" if suspect["line"] else ""
    if "listed_in" in suspect:
        return f"{file}, in {shorten(suspect['listed_in'])}{line}"
    return f"{file}, {suspect['record']}" if "record" in suspect else file + line


def advice(suspect: Suspect) -> str:
    """One line on what may be wrong."""
    given, suggested = suspect["given"], suspect["suggested"]
    if suggested is None:
        said = ""
    elif isinstance(given, list):
        old = [one for one in given if one not in suggested]
        said = _entity_change(old, [one for one in suggested if one not in given])
    elif suggested == given:
        said = f"Labelled {_short(given)}, and no other label is likelier."
    else:
        said = f"Labelled {_short(given)}, but may be {_short(suggested)}."
    return f"{said} {suspect.get('reason', '')}".strip()


def _entity_change(old: list[dict[str, Any]], new: list[dict[str, Any]]) -> str:
    def named(entities: list[dict[str, Any]]) -> str:
        return " and ".join(f'"{_short(one["text"])}"' for one in entities)

    def types(entities: list[dict[str, Any]]) -> str:
        return " and ".join(_short(one["label"]) for one in entities)

    if not (old or new):
        return "No change is suggested."
    if len(old) > 1 or len(new) > 1:
        return f"Check {named(list({one['text']: one for one in (*old, *new)}.values()))}."
    if not old:
        return f"{named(new)} is not marked, but may be {types(new)}."
    if not new:
        return f"{named(old)} is marked {types(old)}, but may not be an entity."
    if named(old) == named(new):
        return f"{named(old)} is marked {types(old)}, but may be {types(new)}."
    return f"{named(old)} is marked {types(old)}, but the entity may be {named(new)}."


def _short(text: object) -> str:
    return " ".join(wording.shown(text, 60).split())
