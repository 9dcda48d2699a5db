"""The end of a sweep on screen: the ranked table, the best setting, and what to type next."""

from collections.abc import Iterator
from pathlib import Path

from rich.text import Text

from oarlock.common import quoting
from oarlock.reports import verdict
from oarlock.reports.terminal import summary, text
from oarlock.runs import example
from oarlock.runs.comparison import noise
from oarlock.runs.folder import Run

from .folder import Trial
from .ranking import Ranking, SweepResult
from .settings import Setting

_GOALS = {"min": "lower is better", "max": "higher is better"}


def of_sweep(outcome: SweepResult) -> Iterator[Text]:
    ranking = outcome.ranking
    if outcome.sweep_dir is None:
        return
    yield Text()
    if ranking.by_rank:
        keys = list(dict.fromkeys(key for trial in ranking.by_number for key in trial.values))
        scores = [metric.name for metric in ranking.metrics]
        header = ["rank", "trial", *keys, *scores, "status", "run"]
        yield from text.table([header, *(_row(one, keys, ranking) for one in ranking.by_rank)])
        yield Text()
    if ranking.best_setting and any(len(one.trials) > 1 for one in ranking.settings):
        yield from _settings_table(ranking.settings)
        yield Text()
    if outcome.status == "interrupted":
        yield text.plain("Interrupted.", "bold yellow")
    best = ranking.settings[0].trials[0] if ranking.settings else None
    if best:
        yield from _conclusion(ranking)
    elif outcome.status not in ("ok", "interrupted"):
        yield text.plain("No trial succeeded.", "bold red")
    model = best and best.result and (best.result.output or best.result.model_dir)
    places = {
        "model": model and text.short_path(model),
        "MLflow parent": outcome.run_id,
        "sweep folder": text.short_path(outcome.sweep_dir),
    }
    yield from text.table([("", *row) for row in places.items() if row[1]], has_header=False)
    yield from _next_commands(ranking, best)


def _settings_table(settings: list[Setting]) -> Iterator[Text]:
    keys = list(dict.fromkeys(key for one in settings for key in one.values))
    rows = [["rank", *keys, f"mean {settings[0].metric.name}", "std", "range", "seeds"]]
    for rank, one in enumerate(settings, 1):
        spread = ["", ""] if one.std is None else [f"{one.std:.4f}", _range(one)]
        seeds = f"{len(one.scores)}" + (f", and {one.failed} with no score" if one.failed else "")
        values = (one.values.get(key, "") for key in keys)
        rows.append([str(rank), *values, f"{one.mean:.4f}", *spread, seeds])
    return text.table(rows)


def _conclusion(ranking: Ranking) -> Iterator[Text]:
    top, lead = ranking.settings[0], ranking.lead
    metric, trial = top.metric, top.trials[0]
    score = f"{metric.name} {top.mean:.4f}"
    if top.std is not None:
        score = f"mean {score} over {len(top.scores)} seeds, std {top.std:.4f}"
    score += f" ({_GOALS[metric.goal]})"
    if top.values:
        style = "bold green" if lead and lead.verdict == noise.BEYOND else "bold"
        yield text.plain(f"Best is {top.label}, with {score}.", style)
    elif top.std is not None:
        yield text.plain(f"Only the seed differs, so no setting is best: {score}.", "bold")
        yield text.plain(f"  The scores go from {_range(top)} by chance alone.")
    else:
        yield text.plain(f"One setting has a score: {score}.", "bold")
    if lead:
        yield text.plain(f"  {lead.reason}")
    if top.failed:
        yield text.plain(f"  {top.failed} of its {len(top.trials)} trials gave no score.", "yellow")
    among = ", which scored best among its seeds" if top.std is not None else ""
    yield text.plain(f"  The model below is that of trial {trial.number}{among}.")


def _range(setting: Setting) -> str:
    return f"{min(setting.scores):.4f} to {max(setting.scores):.4f}"


def _row(trial: Trial, keys: list[str], ranking: Ranking) -> list[object]:
    result = trial.result
    assert result is not None
    scores = [
        f"{trial.score:.4f}" if trial.score is not None and trial.metric == metric else ""
        for metric in ranking.metrics
    ]
    causes = (one for one in result.findings if one.severity == "error")
    doubts = iter(verdict.doubts_among(result.findings))
    cause = next(causes, None) or next(doubts, None)
    status = f"{result.status} [{cause.code}]" if cause else result.status
    run = (result.run_id or "")[:8] or Path(result.run_dir or "").name
    values = (trial.values.get(key, "") for key in keys)
    return [ranking.ranks.get(trial.number, ""), trial.number, *values, *scores, status, run]


def _next_commands(ranking: Ranking, best: Trial | None) -> Iterator[Text]:
    for trial in ranking.by_rank:
        folder = trial.result and trial.result.run_dir
        if not (trial.result and folder and Run.is_at(Path(folder))):
            continue
        run = Run(Path(folder))
        if trial is best and trial.result.model_dir:
            yield summary.next_command(
                "predict", run.handle, quoting.quote(example.as_argument(run))
            )
        elif trial.result.status == "interrupted":
            yield summary.next_command("resume", run.handle)
