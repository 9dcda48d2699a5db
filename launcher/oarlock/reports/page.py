"""Put the page together. Each value that a template prints is masked and escaped."""

import base64
import hashlib
from datetime import datetime, timezone
from functools import cache
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined, Template
from markupsafe import Markup

from oarlock import __version__
from oarlock.runs import migrations
from oarlock.runs.folder import Run
from oarlock.runs.manifest import Manifest

from . import charts, commands, dataset, facts, glossary, listing, scores, verdict, views, wording
from .record import ReportData

_TEMPLATES = Path(__file__).with_name("templates")


def render(run: Run, stamp: str, *, is_running: bool) -> str:
    wording.masked.cache_clear()
    record, templates = ReportData.read(run, is_running=is_running), _templates()
    metrics, metric = record.result.metrics, record.job.config.recipe.metric
    overall = scores.overall(metrics, record.result.intervals, metric)
    by_label = scores.by_label(metrics)
    page = templates.get_template("page.html")
    return page.render(
        **head(stamp, record.manifest),
        record=record,
        verdict=verdict.of(record),
        headlines=scores.headlines(overall),
        scores=overall,
        by_label=by_label,
        terms=glossary.of(overall, by_label, migrations.metric_help(run)),
        curves=charts.of(record.history, metric.name),
        frame=charts,
        views=views.sections(run, templates),
        findings=listing.of(record.result.findings),
        commands=commands.of(record),
        data=facts.data(record),
        first_records=dataset.first_records(record.result.data),
        label_counts=dataset.label_counts(record.result.data),
        stages=facts.stages(record),
        setting=facts.setting(record),
        digests=facts.digests(record),
    )


def head(stamp: str, manifest: Manifest) -> dict[str, object]:
    """The values that every page's head and heading need."""
    style = (_TEMPLATES / "style.css").read_text("utf-8")
    return {
        "stamp": stamp,
        "version": __version__,
        "style": Markup(style),
        "style_digest": Markup(base64.b64encode(hashlib.sha256(style.encode()).digest()).decode()),
        "created": datetime.fromisoformat(manifest["created"]).astimezone(timezone.utc),
    }


def template(name: str) -> Template:
    return _templates().get_template(name)


@cache
def _templates() -> Environment:
    templates = Environment(
        loader=FileSystemLoader(_TEMPLATES),
        autoescape=True,
        undefined=StrictUndefined,
        finalize=_printed,
        trim_blocks=True,
        lstrip_blocks=True,
        optimized=False,  # a page is rendered once, so folding constants costs more than it saves
    )
    filters = (wording.counted, wording.duration, wording.language, wording.number, wording.shown)
    templates.filters["interval"] = wording.interval
    templates.filters |= {one.__name__: one for one in filters} | {"thousands": "{:,}".format}
    return templates


def _printed(value: object) -> object:
    return value if isinstance(value, Markup | int | float) else wording.shown(value)
