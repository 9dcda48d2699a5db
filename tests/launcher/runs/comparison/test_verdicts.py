import pytest

from oarlock.protocol import events
from oarlock.protocol.files import write_json
from oarlock.protocol.findings import warning
from oarlock.runs.comparison import verdicts
from tests.support.runs import new_run, trained

ORIGIN = {"run_id": "abc", "variation": [], "tolerance": 0.02}
LOSSES = [2.0, 1.0, 1.0]


def judge(original, run, **origin):
    return verdicts.judge(original, run, ORIGIN | origin)


@pytest.mark.parametrize(
    ("threads", "last_loss", "error", "tolerance", "verdict"),
    [
        (1, 1.0001, 0.5, 0.02, "different"),  # the same machine has no excuse
        (2, 1.0001, 0.505, 0.02, "within-tolerance"),
        (2, 1.0001, 0.52, 0.02, "different"),
        (2, 1.0001, 0.52, 0.05, "within-tolerance"),
        (2, 1.5, 0.5, 0.02, "different"),
        (2, 1.0001, float("nan"), 0.02, "different"),
    ],
)
def test_only_other_arithmetic_earns_the_tolerance(threads, last_loss, error, tolerance, verdict):
    again = trained(new_run(threads=threads), [2.0, 1.0, last_loss], error=error, weights="other")
    found = judge(trained(new_run(), LOSSES), again, tolerance=tolerance)
    assert found["verdict"] == verdict
    assert found["diverged"] == {
        "step": 3,
        "metric": "train/loss",
        "first": 1.0,
        "second": last_loss,
    }
    assert ("threads" in [one["key"] for one in found["differences"]]) == (threads == 2)


@pytest.mark.parametrize(
    ("recorded", "reason"),
    [
        ({"instructions": "older"}, "another instruction set"),
        ({}, "perhaps another instruction set"),
    ],
)
def test_a_processor_of_the_same_name_may_have_other_instructions(recorded, reason):
    original = trained(new_run(), LOSSES)
    manifest = original.read_manifest()
    del manifest["hardware"]["instructions"]
    write_json(original.manifest, manifest | {"hardware": manifest["hardware"] | recorded})
    found = judge(original, trained(new_run(), LOSSES, weights="other"))
    assert (found["verdict"], found["other_arithmetic"]) == ("within-tolerance", [reason])


def test_a_gpu_earns_it_even_on_the_same_machine():
    original = trained(new_run(device="gpu"), LOSSES)
    found = judge(original, trained(new_run(device="gpu"), LOSSES, weights="other"))
    assert (found["verdict"], found["other_arithmetic"]) == ("within-tolerance", ["a GPU"])


def test_a_reproduction_without_a_model_is_never_within_tolerance():
    stopped = trained(new_run(threads=2), [2.0, 1.0, None], weights=None, status="stopped")
    found = judge(trained(new_run(), LOSSES), stopped, tolerance=0.9)
    assert (found["verdict"], found["diverged"]["second"]) == ("different", None)


def test_an_original_without_a_model_vouches_only_for_its_steps():
    original = trained(new_run(), LOSSES[:2], weights=None, status="interrupted")
    found = judge(original, trained(new_run(), LOSSES))
    assert (found["verdict"], found["steps"]) == ("same-steps", 2)
    assert judge(original, trained(new_run(), [2.0, 3.0, 1.0]))["verdict"] == "different"


def test_steps_that_a_restart_did_again_count_as_they_were_done_last():
    restarted = trained(trained(new_run(), [2.0, 7.0], weights=None), LOSSES)
    assert "diverged" not in judge(restarted, trained(new_run(), LOSSES, weights="other"))


def test_a_precision_that_the_machine_lacks_earns_the_tolerance():
    again = new_run()
    again.log_event(events.of_finding(warning("precision-unused", "the run chose bfloat16")))
    trained(again, [2.0, 1.0, 1.0001], weights="other")
    assert judge(trained(new_run(), LOSSES), again)["verdict"] == "within-tolerance"
