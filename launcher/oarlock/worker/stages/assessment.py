"""Score a model in full, with intervals, and keep each record's result."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Generic

from oarlock.protocol import uncertainty
from oarlock.protocol.files import json_sha256, write_text
from oarlock.protocol.findings import warning
from oarlock.protocol.scores import RecordScores, file_of
from oarlock.worker.sdk.examples import Example, Item
from oarlock.worker.sdk.scores import Scores, Share
from oarlock.worker.sdk.task import Layer, Task
from oarlock.worker.training.evaluation import score, stopping_on_nan
from oarlock.worker.weights.tensors import Tensors

_DIGEST_LENGTH = 16


class Assessment(Generic[Item]):
    """The results of a task's `assess` on each split, by their full names."""

    def __init__(self, task: Task[Item], folder: Path) -> None:
        self._task, self._folder = task, folder
        self.metrics: dict[str, float] = {}
        self.intervals: dict[str, list[float]] = {}
        self.is_share: dict[str, bool] = {}  # of each metric that came with a part for each record

    def add(
        self,
        model: Layer,
        examples: Sequence[Example[Item]],
        split: str,
        moment: str,
        outputs: Tensors | None = None,
    ) -> None:
        """`outputs` are what training has computed with these weights on these examples."""
        task, prefix = self._task, f"before/{split}" if moment == "before" else split

        def compute() -> Mapping[str, float]:
            scores = task.assess(model, examples, self._folder, split, moment)
            if isinstance(scores, Scores) and moment == "after":
                self._keep(scores, examples, split)
            return scores

        with stopping_on_nan(task, model, examples):
            self.metrics |= score(task, model, examples, prefix, compute, outputs)

    def announce(self) -> None:
        emit = self._task.context.channel.emit
        emit({"type": "results", "values": self.metrics, "intervals": self.intervals})

    def _keep(self, scores: Scores, examples: Sequence[Example[Item]], split: str) -> None:
        records = RecordScores(
            [one.digest for one in examples],
            [json_sha256(one.group)[:_DIGEST_LENGTH] for one in examples],
            {},
        )
        for name, parts in scores.by_example.items():
            if len(parts) != len(examples):
                message = f"{split}/{name} has {len(parts)} parts for {len(examples)} examples"
                fix = "In `assess`, give each example one. One that has no say has a count of 0."
                self._task.context.report(warning("no-interval", message, fix))
                continue
            records.metrics[name] = [list(one.part) for one in parts]
            is_share = all(isinstance(one, Share) for one in parts if one.count)
            self.is_share[f"{split}/{name}"] = is_share
            if found := uncertainty.interval(records.by_group(name), is_share=is_share):
                self.intervals[f"{split}/{name}"] = list(found)
        write_text(self._folder / file_of(split), json.dumps(vars(records)) + "\n")
