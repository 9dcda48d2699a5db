import threading
from collections import defaultdict

import pytest

from oarlock.worker import Refused, error
from tests.support import faults
from tests.tiny.task import LineTask

TRAIN = {"max_steps": 6, "batch_size": 4, "checkpoint_every": 2}


class Loading(LineTask):
    """Its loader pairs each item with its seed, and `loss` notes them by step."""

    def __init__(self, context):
        super().__init__(context)
        self.seeds, self.loaded = defaultdict(list), threading.Semaphore(0)

    def item_loader(self, model):
        return self.load_item

    def load_item(self, item, seed):
        assert threading.current_thread() is not threading.main_thread()
        if self.context.stage == "train":
            self.loaded.release()
        return {"item": item, "seed": seed}

    def loss(self, model, items):
        if not isinstance(items[0], dict):  # the trial measures memory
            return super().loss(model, items)
        if self.context.stage == "train":
            self.seeds[self.context.step] += [one["seed"] for one in items]
        return super().loss(model, [one["item"] for one in items])


def seeds(tiny, **options):
    options = {"kind": Loading, "train": TRAIN, "guards": {"enabled": False}} | options
    return tiny(**options).run(last="train").task.seeds


def test_seeds_depend_on_neither_threads_nor_micro_batches_nor_a_resume(tiny, tmp_path):
    plain = seeds(tiny)
    every = [seed for step in plain.values() for seed in step]
    assert len(set(every)) == len(every) > 6
    assert seeds(tiny, threads=4, train=TRAIN | {"micro_batch_size": 3}) == plain
    with pytest.raises(KeyboardInterrupt):
        seeds(tiny, kind=faults.at_step(Loading, 6, faults.crash), folder=tmp_path / "cut")
    resumed = seeds(tiny, folder=tmp_path / "cut")
    assert 0 < len(resumed) < len(plain)
    assert resumed == {step: plain[step] for step in resumed}
    assert seeds(tiny, seed=7) != plain


def test_the_next_batch_is_loaded_during_a_step(tiny):
    def wait(task, model):
        assert all(task.loaded.acquire(timeout=20) for _ in range(TRAIN["batch_size"] + 1))

    assert seeds(tiny, kind=faults.at_step(Loading, 1, wait))


def test_a_loader_s_failure_is_raised_at_the_step_that_needs_the_item(tiny):
    doomed = seeds(tiny)[2][0]

    class Failing(Loading):
        def load_item(self, item, seed):
            if seed == doomed:
                raise Refused(error("unreadable", "it cannot be read", "Remove it."))
            return super().load_item(item, seed)

    run = tiny(kind=Failing, train=TRAIN)
    with pytest.raises(Refused, match="cannot be read"):
        run.run()
    assert list(run.series("train/loss")) == [1, 2]


def test_map_ahead_keeps_the_order_and_takes_few_values_ahead(tiny):
    values = iter(range(-3, 1000))
    results = tiny(threads=3).context.map_ahead(lambda one: 6 // one, values)
    assert [next(results) for _ in range(3)] == [-2, -3, -6]
    with pytest.raises(ZeroDivisionError):
        next(results)
    assert next(values) < 30
