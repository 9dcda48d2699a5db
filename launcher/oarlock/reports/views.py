"""Show the views that a recipe left in the samples folder. An odd one costs only itself."""

from collections import defaultdict
from typing import Any

from jinja2 import Environment
from markupsafe import Markup

from oarlock.protocol.files import read_json
from oarlock.protocol.records import from_json
from oarlock.protocol.views import INDEX, KINDS, AudioView, Sound, Sounds
from oarlock.runs.folder import Run

from . import confusion, spans
from .media import Media

_MOST_VIEWS = 24
_SOUND_SUFFIXES = (".wav", ".flac", ".mp3", ".ogg")


def sections(run: Run, templates: Environment) -> list[Markup]:
    media = Media(run)
    tools = {
        "embed": media.embed,
        "lines": spans.lines,
        "matrix": confusion.matrix,
        "for_a_phone": confusion.for_a_phone,
    }

    def section(kind: str, **values: Any) -> Markup:
        return Markup(templates.get_template(f"views/{kind}.html").render(**tools, **values))

    if not (index := media.locate(INDEX)):
        loose = _loose_sounds(run)
        return [section("audio", view=loose)] if loose.rows else []
    try:
        listed = list(read_json(index)["views"])
    except (OSError, ValueError, TypeError, KeyError, RecursionError):
        return [section("unshown", what="The views")]
    shown = []
    for number, content in enumerate(listed[:_MOST_VIEWS], 1):
        try:
            shown.append(section(content["kind"], view=from_json(KINDS[content["kind"]], content)))
        except Exception:  # any value may be of any type, and the kind a later release's
            shown.append(section("unshown", what=f"View {number}"))
    if len(listed) > _MOST_VIEWS:
        shown.append(section("unshown", what=f"The views after the first {_MOST_VIEWS}"))
    return shown


def _loose_sounds(run: Run) -> AudioView:
    """For a recipe that wrote no views: NAME.before.wav goes beside NAME.after.wav."""
    rows: dict[str, list[Sound]] = defaultdict(list)
    for file in sorted(run.samples.glob("*")):
        if file.suffix in _SOUND_SUFFIXES:
            name, _, version = file.stem.rpartition(".")
            rows[name or version].insert(0, Sound(version if name else "", file.name))
    return AudioView("Listen", [Sounds(name, sounds) for name, sounds in rows.items()])
