"""Let Optuna choose the values of the trials, with the settings of `hydra/sweeper=optuna`."""

import logging
import math
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import replace
from enum import Enum
from functools import partial
from pathlib import Path
from typing import Any

from hydra.core.override_parser.types import IntervalSweep, RangeSweep
from hydra.utils import instantiate
from omegaconf import OmegaConf

from oarlock.common.redaction import without_secrets
from oarlock.config import overrides as grammar
from oarlock.config import schema
from oarlock.config.overrides import Override
from oarlock.protocol.config import Metric
from oarlock.protocol.errors import OarlockError, Refused, Stopped, UsageError
from oarlock.protocol.findings import error

from .folder import Trial
from .plugins import Plugins
from .space import Space, shown_value

_DIRECTIONS = {"min": "minimize", "max": "maximize"}
_CAUSED_BY_THE_VALUES = (UsageError.exit_status, Refused.exit_status, Stopped.exit_status)
_WORST = 1e38  # not every database stores infinity


class Search:
    def __init__(self, plugins: Plugins, space: Space, metrics: Sequence[Metric]) -> None:
        """Open the study. Raises `UsageError` if Optuna cannot use the space or the settings."""
        if not (space.swept or plugins.get("sweeper.custom_search_space")):
            fix = "Add a key to search, as in 'train.lr=tag(log,interval(1e-5,1e-3))'."
            raise UsageError(error("bad-search", "Optuna has nothing to choose", fix))
        plugins.change_default("sweeper.max_failure_rate", 0, 1.0)
        self._config, self._settings = plugins.config, plugins.get("sweeper")
        self._space, self._direction = space, _direction(self._settings.direction, metrics)
        self._total: int = self._settings.n_trials
        # Optuna stores a text without its credentials. This leads from there to what was typed.
        self._typed: dict[str, Override] = {}
        with _explaining_errors():
            declared = (self._settings.search_space or {}).items()
            self._distributions = {name: _declared(**one) for name, one in declared}
            self._distributions |= {one.prefix + one.key: self._swept(one) for one in space.swept}
            custom = self._settings.custom_search_space
            self._suggest_more = custom and instantiate({"_target_": custom, "_partial_": True})
            self._study = self._open_study()

    def run(self, folder: Path, run_batch: Callable[[list[list[Override]]], list[Trial]]) -> None:
        """Run `n_trials` trials, `n_jobs` at a time, and write the study's best into `folder`."""
        size = self._settings.n_jobs
        for done in range(0, self._total, size):
            with _explaining_errors():
                asked = [self._ask() for _ in range(min(size, self._total - done))]
            trials = run_batch([self._overrides(one.params) for one in asked])
            scores = list(map(self._score, trials))
            with _explaining_errors():
                for one, score in zip(asked, scores, strict=True):
                    self._tell(one, score)
            if scores.count(None) / len(scores) > self._settings.max_failure_rate:
                said = "a batch had more failed trials than hydra.sweeper.max_failure_rate allows"
                fix = "Leave that key out, and the search goes on past failures."
                raise OarlockError(error("search-ended", said, fix))
        with _explaining_errors():
            try:
                best = self._study.best_trial
            except ValueError:  # every trial failed
                return
            found = {"name": "optuna", "best_params": best.params, "best_value": best.value}
            OmegaConf.save(found, folder / "optimization_results.yaml")

    def _swept(self, override: Override) -> Any:
        """The distribution of an interval, a range or a list of values."""
        parsed = grammar.as_hydra_reads(override)
        sweep = parsed.value() if parsed else None
        if isinstance(sweep, IntervalSweep):
            return _numeric(sweep.start, sweep.end, log="log" in sweep.tags)
        if isinstance(sweep, RangeSweep) and not sweep.shuffle:
            return _numeric(sweep.start, sweep.stop, sweep.step)
        choices = [replace(override, value=value) for value in grammar.values_of(override)]
        return _declared("categorical", choices=list(map(self._choice, choices)))

    def _choice(self, override: Override) -> object:
        text = shown_value(override)
        parsed = grammar.as_hydra_reads(Override("", "key", text))
        is_text = schema.type_at(override.key, {}) is str
        if parsed and isinstance(parsed.value(), int | float) and not is_text:
            return parsed.value()
        self._typed[str(replace(override, value=text))] = override
        return text

    def _open_study(self) -> Any:
        import optuna

        optuna.logging.set_verbosity(logging.CRITICAL)  # the sweep shows each trial itself
        sampler, storage = instantiate(self._settings.sampler), self._settings.storage
        self._is_grid = isinstance(sampler, partial)  # that sampler still needs its values
        if self._is_grid:
            grid = {name: _grid_values(one) for name, one in self._distributions.items()}
            sampler = sampler(grid)
            self._total = min(self._total, math.prod(map(len, grid.values())))
        if storage:  # Optuna 2 does not commit its schema's version, so SQLAlchemy 2 rolls it back
            options = {"isolation_level": "AUTOCOMMIT"}
            optuna.storages.RDBStorage(storage, engine_kwargs=options).engine.dispose()
        return optuna.create_study(
            storage=storage,
            sampler=sampler,
            study_name=self._settings.study_name,
            direction=self._direction,
            load_if_exists=True,
        )

    def _ask(self) -> Any:
        asked = self._study.ask(self._distributions)
        if self._suggest_more:
            self._suggest_more(self._config, asked)
        return asked

    def _tell(self, asked: Any, score: float | None) -> None:
        from optuna.trial import TrialState

        # At its last point the grid calls `Study.stop`, which raises outside `Study.optimize`.
        with suppress(RuntimeError) if self._is_grid else nullcontext():
            state = TrialState.FAIL if score is None else TrialState.COMPLETE
            self._study.tell(asked, score, state)

    def _overrides(self, params: dict[str, Any]) -> list[Override]:
        words = (f"{name}={value}" for name, value in params.items())
        return self._space.at([self._typed.get(one) or grammar.parse([one])[0] for one in words])

    def _score(self, trial: Trial) -> float | None:
        """Optuna learns nothing from a failed trial, so bad values get the worst score instead."""
        is_strict = self._settings.max_failure_rate < 1
        if is_strict or not trial.result or trial.result.exit_status not in _CAUSED_BY_THE_VALUES:
            return trial.score
        return _WORST if self._direction == "minimize" else -_WORST


def _direction(given: object, metrics: Sequence[Metric]) -> str:
    if len({(one.name, one.goal) for one in metrics}) > 1:
        fix = "Search each recipe by itself."
        raise UsageError(error("bad-search", "the trials have different metrics", fix))
    needed = _DIRECTIONS[metrics[0].goal]
    if given != needed and not isinstance(given, Enum):  # only the plugin's default is an Enum
        message = f"hydra.sweeper.direction is {given}, and {metrics[0].name} is to {needed}"
        raise UsageError(error("bad-search", message, "Leave it out: the recipe sets it."))
    return needed


def _declared(type: str, **fields: Any) -> Any:
    """The distribution of an entry of `hydra.sweeper.search_space`."""
    from optuna.distributions import CategoricalDistribution

    if type == "categorical":
        return CategoricalDistribution(list(fields["choices"]))
    number = {"int": int, "float": float}[type]
    low, high, step = number(fields["low"]), number(fields["high"]), fields.get("step")
    return _numeric(low, high, step and number(step), log=fields.get("log", False))


def _numeric(low: Any, high: Any, step: Any = None, *, log: bool = False) -> Any:
    from optuna import distributions as kinds

    if all(isinstance(one, int) for one in (low, high, step or 1)):
        if log:
            return kinds.IntLogUniformDistribution(low, high)
        return kinds.IntUniformDistribution(low, high, step or 1)
    if log:
        return kinds.LogUniformDistribution(low, high)
    if step:
        return kinds.DiscreteUniformDistribution(low, high, step)
    return kinds.UniformDistribution(low, high)


def _grid_values(distribution: Any) -> Sequence[object]:
    """A range stops before its end here, as it does in Hydra's plugin."""
    from optuna import distributions as kinds

    if isinstance(distribution, kinds.CategoricalDistribution):
        return tuple(distribution.choices)
    if isinstance(distribution, kinds.IntUniformDistribution):
        return list(range(distribution.low, distribution.high, distribution.step))
    if isinstance(distribution, kinds.DiscreteUniformDistribution):
        low, step = distribution.low, distribution.q
        return [low + index * step for index in range(int((distribution.high - low) // step))]
    raise ValueError("the grid sampler takes lists and ranges, but not an interval")


@contextmanager
def _explaining_errors() -> Iterator[None]:
    """Silence Optuna's warnings, and turn its exceptions into a `bad-search` finding."""
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", DeprecationWarning)  # of Optuna 2, by SQLAlchemy
            warnings.filterwarnings("ignore", module="optuna|hydra|oarlock")
            yield
    except Exception as problem:
        said = without_secrets(f"{type(problem).__name__}: {problem}").splitlines()[0]
        fix = "Check the swept values, and the settings that `--cfg hydra` shows."
        raise UsageError(error("bad-search", f"Optuna cannot search\n{said}", fix)) from None
