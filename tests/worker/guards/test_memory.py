import resource
from contextlib import contextmanager
from pathlib import Path

import pytest

from oarlock.protocol import events
from oarlock.worker import Start, operators
from oarlock.worker.stages.preparation import Preparation
from oarlock.worker.training.guards import memory
from oarlock.worker.training.stepping import Stepper
from tests.support import faults
from tests.support.gradients import needs_bfloat16
from tests.tiny.task import LineTask

ONE_PHASE = {"max_steps": 6, "checkpoint_every": 2, "phases": {"all": {}}}


class Hungry(LineTask):
    """Its forward pass keeps 40 MB for each point."""

    def loss(self, model, items):
        import paddle

        terms = super().loss(model, items)
        if model.training:
            wide = model.head.bias * paddle.zeros([len(items), 10_000_000])
            terms["square"] += wide[0, 0]
        return terms


@contextmanager
def address_space(spare):
    status = Path("/proc/self/status").read_text()
    used, limits = (
        int(status.split("VmSize:")[1].split()[0]) * 1024,
        resource.getrlimit(resource.RLIMIT_AS),
    )
    resource.setrlimit(resource.RLIMIT_AS, (used + spare, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_AS, limits)


def test_the_micro_batch_fits_the_address_space_and_gives_the_same_steps(tiny):
    settings = {"train": {**ONE_PHASE, "max_steps": 2}, "task": {"noisy": False}}
    whole = tiny(**settings).run()
    with address_space(400_000_000):
        with pytest.raises(MemoryError):
            tiny(kind=Hungry, guards={"enabled": False}, **settings).run()
        run = tiny(kind=Hungry, **settings).run()
    assert (run.guards, run.context.decisions["micro_batch_size"] < 8) == (["micro-batch"], True)
    for name in ("train/loss", "train/grad_norm"):
        assert run.series(name) == pytest.approx(whole.series(name), rel=1e-4)


def test_each_time_that_memory_ran_out_halves_it_from_that_checkpoint_on(tiny, tmp_path):
    def run_out_at(step):
        run = tiny(tmp_path / "run", faults.at_step(LineTask, step, faults.crash), train=ONE_PHASE)
        with pytest.raises(KeyboardInterrupt):
            run.run()
        events.append(run.context.run.events, events.stamped({"type": "out_of_memory"}))

    run_out_at(4)
    run_out_at(6)
    first = tiny(tmp_path / "run", train=ONE_PHASE).run()
    assert [first.context.decisions[f"micro_batch_size.{n}"] for n in (1, 2)] == [[2, 4], [5, 2]]
    for file in first.context.run.checkpoints.iterdir():
        file.unlink()
    replayed = tiny(tmp_path / "run", train=ONE_PHASE).run()
    assert (
        replayed.weights_sha256
        == first.weights_sha256
        != tiny(train=ONE_PHASE).run().weights_sha256
    )


@needs_bfloat16
def test_copies_of_the_weights_are_not_counted_for_each_example(tiny):
    class Wide(LineTask):
        def build(self, items):
            from paddle import nn

            model = nn.Sequential(nn.Linear(2, 1000), nn.Linear(1000, 1000), nn.Linear(1000, 1))
            operators.replace_basic_layers(model)
            return Start(model)

    task = tiny(kind=Wide, train={**ONE_PHASE, "precision": "bfloat16"}).task
    (preparation := Preparation(task)).check()
    stepper = Stepper(task, task.build([]).model, preparation.splits())
    stepper.enter(stepper.plan[0])
    needs = memory.measure(stepper, stepper.examples)
    assert 0 < needs.example < 50_000
    assert needs.per_pass == pytest.approx(2 * 1000**2, rel=0.05)
