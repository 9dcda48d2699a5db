"""The end of a run on screen: what came of it, where things are, and what to type next."""

from collections.abc import Iterator
from pathlib import Path

from rich.text import Text

from oarlock.common import quoting
from oarlock.protocol.config import Metric
from oarlock.protocol.errors import INTERRUPTED_EXIT
from oarlock.reports import scores, verdict, wording
from oarlock.runs import example, lookup
from oarlock.runs.folder import Run
from oarlock.runs.result import Result

from . import comparing, text

_VERDICTS = {
    "ok": ("Done.", "bold green"),
    "refused": ("Refused before training.", "bold red"),
    "stopped": ("Training was stopped.", "bold red"),
    "failed": ("The run failed.", "bold red"),
    "interrupted": ("Interrupted.", "bold yellow"),
    "running": ("Still running.", "bold"),
}
_TONES = {"good": "bold green", "doubt": "bold yellow", "plain": "bold"}
_RESUMABLE = (0, 1, INTERRUPTED_EXIT)  # the others would only end the same way


def of_run(result: Result, *, with_scores: bool = True) -> Iterator[Text]:
    if result.run_dir is None:
        return
    run = Run(Path(result.run_dir))
    recipe = run.read_job().config.recipe
    said, style = _VERDICTS[result.status]
    if result.reproduction and result.model_dir:
        said, style = _VERDICTS["ok"]
    if result.status == "ok" and not (result.model_dir or lookup.is_copy(run)):
        said = "The selected stages are done."
    is_evaluation = "evaluates" in run.read_manifest()
    judged = (verdict.of_evaluation if is_evaluation else verdict.of_training)(result.findings)
    yield Text()
    if result.status == "ok" and (judged.reasons or is_evaluation):
        yield from _verdict(judged)
    else:
        yield text.plain(said, style)
    places = {
        "report": result.report,
        "model": result.output or result.model_dir,
        "samples": result.samples_dir,
        "run folder": result.run_dir,
        "log": str(run.log) if result.status == "failed" else None,
    }
    rows = list(_scores(result, recipe.metric)) if with_scores else []
    rows += [("MLflow run", result.run_id)]
    rows += [("MLflow model", result.model_uri), ("registered as", result.registered)]
    rows += [(name, path and text.short_path(path)) for name, path in places.items()]
    yield from text.table([("", name, value) for name, value in rows if value], has_header=False)
    if result.reproduction:
        yield from comparing.verdict(result.reproduction)
    elif lookup.is_copy(run):
        yield next_command("reproduce", run.handle)
    elif result.status == "ok" and result.model_dir:
        yield next_command("predict", run.handle, quoting.quote(example.as_argument(run)))
    elif result.exit_status in _RESUMABLE and not is_evaluation:
        yield next_command("resume", run.handle)


def of_evaluation(result: Result) -> Iterator[Text]:
    yield from score_tables(result, is_whole=False)
    if result.status == "ok":
        yield Text()
        yield from _verdict(verdict.of_evaluation(result.findings))
    places = {"report": result.report, "samples": result.samples_dir, "folder": result.run_dir}
    rows = [("", name, text.short_path(path)) for name, path in places.items() if path]
    yield from text.table(rows, has_header=False)


def score_tables(result: Result, *, is_whole: bool) -> Iterator[Text]:
    """The model's overall scores with their intervals, and each label's with its count."""
    if result.run_dir and result.metrics:
        metric = Run(Path(result.run_dir)).read_job().config.recipe.metric
        yield from _overall(scores.overall(result.metrics, result.intervals, metric))
    for table in scores.by_label(result.metrics, is_whole=is_whole):
        rows = [[f"label in {table.split}", *["count"] * table.has_counts, *table.measures, ""]]
        for row in table.rows:
            count = ["-" if row.count is None else str(row.count)] * table.has_counts
            values = ("-" if value is None else f"{value:.4f}" for value in row.values)
            rows.append([row.label, *count, *values, "too few to tell" * row.is_too_few])
        yield Text()
        yield from text.table(rows)
        if table.caption:
            yield text.plain(table.caption, "dim")


def _overall(every: list[scores.Score]) -> Iterator[Text]:
    columns = {
        "metric": [one.name for one in every],
        "before": ["" if one.before is None else f"{one.before:.4f}" for one in every],
        "score": [f"{one.after:.4f}" for one in every],
        "change": [one.change for one in every],
        "95% interval": [" to ".join(map(wording.number, one.interval or ())) for one in every],
    }
    filled = [[name, *cells] for name, cells in columns.items() if any(cells)]
    if filled:
        yield Text()
        yield from text.table(list(zip(*filled, strict=True)))


def next_command(*words: str) -> Text:
    return Text.assemble("Next: ", text.plain(text.command(*words), "bold"))


def _scores(result: Result, metric: Metric) -> Iterator[tuple[str, str | None]]:
    rows = {}
    for name in (metric.name, metric.name.replace("dev/", "test/", 1), *metric.also):
        before, after = result.metrics.get(f"before/{name}"), result.metrics.get(name)
        if before is not None and after is not None:
            change = f" ({after / before - 1:+.0%})" if after < before else ""
            rows[name] = f"{before:.4f} -> {after:.4f}{change}", _interval(result, name)
    lines = text.table(list(rows.values()), has_header=False)
    return zip(rows, (line.plain for line in lines), strict=True)


def _interval(result: Result, name: str) -> str:
    return wording.interval(result.intervals[name]) if name in result.intervals else ""


def _verdict(judged: verdict.Verdict) -> Iterator[Text]:
    reasons = "".join(f"\n  {reason}" for reason in judged.reasons)
    yield text.plain(f"{judged.headline}{':' if reasons else '.'}{reasons}", _TONES[judged.tone])
    for fix in judged.advice:
        yield text.plain(f"  To do: {fix}")
