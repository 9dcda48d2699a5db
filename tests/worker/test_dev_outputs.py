import numpy as np
import pytest

from oarlock.worker import Mean, Scores, Share
from tests.support import faults
from tests.tiny.task import LineTask

SETTINGS = {"max_steps": 8, "eval_every": 2, "checkpoint_every": 2}


class Counting(LineTask):
    passes = 0  # over any items, in the stage `evaluate`

    def errors(self, model, items):
        self.passes += self.context.stage == "evaluate"
        return np.array([float(self.loss(model, [item])["square"]) for item in items])

    def evaluate(self, model, items):
        errors = self.errors(model, items)
        parts = {"error": [Mean(one) for one in errors], "near": [Share(e < 1) for e in errors]}
        return Scores(parts, {"worst": errors.max()})


class Overriding(Counting):
    def assess(self, model, examples, folder, split, moment):
        return super().assess(model, examples, folder, split, moment)


class Sharing(Counting):
    def errors(self, model, items):
        return self.compute_once(
            "errors", model, items, lambda: Counting.errors(self, model, items)
        )

    def assess(self, model, examples, folder, split, moment):
        items = [one.item for one in examples]
        assert len(self.errors(model, items[:1])) == 1
        return self.evaluate(model, items)


def outcome(run):
    results, scores = run.events("results")[-1], run.context.run.samples / "scores"
    return results["values"], results["intervals"], [f.read_text() for f in scores.iterdir()]


@pytest.mark.parametrize(("kind", "passes"), [(Counting, 0), (Sharing, 2)])
def test_dev_is_not_scored_again_even_by_another_process(tiny, tmp_path, kind, passes):
    afresh = tiny(kind=Overriding, train=SETTINGS).run()
    assert afresh.task.passes == 2
    with pytest.raises(KeyboardInterrupt):
        tiny(tmp_path / "run", faults.at_step(kind, 4, faults.crash), train=SETTINGS).run()
    tiny(tmp_path / "run", kind, train=SETTINGS).run(last="train")
    run = tiny(tmp_path / "run", kind, train=SETTINGS).run(first="evaluate")
    assert (run.task.passes, outcome(run)) == (passes, outcome(afresh))
