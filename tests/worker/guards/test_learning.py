from paddle import nn

from tests.support import faults
from tests.tiny.task import LineTask


def test_a_frozen_layer_that_changes_is_named(tiny):
    def write(task, model):
        model.body[1]._mean.set_value(model.body[1]._mean + 1)

    run = tiny(kind=faults.at_step(LineTask, 2, write)).run()
    assert run.guards == ["frozen-changed"]
    assert "phase head: body.1._mean\n" in run.finding("frozen-changed").message


def test_a_trainable_layer_that_stays_is_named_by_the_trial_and_afterwards(tiny):
    class Spare(LineTask):
        def build(self, items):
            start = super().build(items)
            start.model.head.spare = nn.Linear(1, 1)
            return start

    run = tiny(kind=Spare, train={"phases": {"all": {}}}).run()
    assert run.finding("no-gradient").message.splitlines()[1:] == [
        "head.spare.weight",
        "head.spare.bias",
    ]
    assert "phase all: head.spare\n" in run.finding("layer-unchanged").message


def test_a_rate_that_moves_nothing_is_told(tiny):
    run = tiny(train={"lr": 1e-30, "phases": {"all": {"frozen": ["head.bias", "body"]}}}).run()
    assert run.guards == ["layer-unchanged", "no-improvement"]
