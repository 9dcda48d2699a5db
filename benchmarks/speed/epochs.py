"""Time whole epochs over a few batches, after a first one that warms each side up."""

import sys
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

from .cases import Case
from .figures import Figures, spread
from .sides import Timeline


@dataclass(frozen=True)
class Epochs:
    case: Case
    batches: int  # in an epoch
    count: int  # with the warm-up

    @property
    def examples(self) -> int:
        return int(self.batches * self.case.settings["batch_size"])

    def ours(self, cores: int, *overrides: str, release: bool = False) -> Timeline:
        """The run is one step longer, and is ended before it scores or saves."""
        last = self.batches * self.count
        run = self.case.at_its_defaults(
            f"train.max_steps={last + 1}",
            f"train.eval_every={last + 1}",
            *(["compute.threads=1"] if cores == 1 else []),
            *overrides,
            until=lambda event: event["type"] == "metrics" and event["step"] >= last,
            release=release,
            cores=cores,
        )
        if run.facts["examples"] != self.examples:
            sys.exit(f"Oarlock trained on {run.facts['examples']} examples, not {self.examples}.")
        return run

    def figures(self, runs: Sequence[Timeline], unit: str) -> Figures:
        """The spread is over every timed epoch of every round."""
        ends = (run.steps[self.batches - 1 :: self.batches][: self.count] for run in runs)
        rates = (self.examples / (end - start) for some in ends for start, end in pairwise(some))
        chosen = runs[0].facts.get("decisions", {})
        return {
            unit: spread(rates),
            **{k: chosen[k] for k in ("threads", "precision") if k in chosen},
        }
