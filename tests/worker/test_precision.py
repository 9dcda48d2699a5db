import paddle
import pytest

from oarlock.protocol.errors import UsageError
from oarlock.worker.operators import onednn
from oarlock.worker.runtime import precision
from oarlock.worker.training.guards import loss_scale
from tests.support import TINY, faults
from tests.support.fast_line import Fast
from tests.support.gradients import needs_bfloat16
from tests.tiny.task import LineTask

HALF = {"precision": "float16", "checkpoint_every": 4}


class Narrow(LineTask):
    """Paddle casts nothing on a CPU, so this passes through float16 itself, to overflow truly."""

    def loss(self, model, items):
        rows = paddle.to_tensor(items, "float32")
        guesses = model(rows[:, :2]).astype("float16").astype("float32")
        return {"square": 100 * ((guesses - rows[:, 2:]) ** 2).mean()}


@pytest.mark.parametrize(("name", "scales"), [("float16", {2.0**16}), ("bfloat16", set())])
def test_on_a_cpu_it_changes_no_weight_and_says_so(tiny, name, scales):
    run = tiny(train={"precision": name}).run()
    assert (run.codes, run.weights_sha256) == (["precision-unused"], tiny().run().weights_sha256)
    assert set(run.series("train/loss_scale").values()) == scales


def test_an_overflow_lowers_the_scale_and_costs_no_batch_and_no_budget(tiny):
    run = tiny(kind=Narrow, train=HALF, guards={"enabled": False}).run()
    unscaled = tiny(kind=Narrow).run()
    assert 1 < run.series("train/loss_scale")[1] < loss_scale.FIRST_SCALE
    assert run.series("train/loss") == pytest.approx(unscaled.series("train/loss"), rel=1e-3)
    assert (run.guards, len(run.series("train/loss"))) == ([], 20)


def test_the_scale_grows_and_is_kept_in_checkpoints(tiny, tmp_path, monkeypatch):
    monkeypatch.setattr(loss_scale, "STEPS_TO_DOUBLE", 3)
    unbroken = tiny(kind=Narrow, train=HALF).run()
    scales = unbroken.series("train/loss_scale")
    assert any(scales[step + 1] == 2 * scales[step] for step in range(1, 20))
    with pytest.raises(KeyboardInterrupt):
        tiny(tmp_path / "run", faults.at_step(Narrow, 14, faults.crash), train=HALF).run()
    resumed = tiny(tmp_path / "run", Narrow, train=HALF).run()
    assert resumed.series("train/loss_scale") == {n: scales[n] for n in range(13, 21)}
    assert resumed.weights_sha256 == unbroken.weights_sha256


def test_a_record_that_no_scale_helps_goes_to_the_guard_and_leaves_the_scale(tiny, tmp_path):
    class Rooted(LineTask):
        def loss(self, model, items):
            rows = paddle.to_tensor(items, "float32")
            errors = (model(rows[:, :2]) - rows[:, 2:]) * (rows[:, 2:] != 7).astype("float32")
            return {"square": (errors**2).sqrt().mean()}

    (tmp_path / "train.txt").write_text("1 1 7\n" + (TINY / "points.txt").read_text())
    paths = {"train": tmp_path / "train.txt", "dev": TINY / "points.txt"}
    run = tiny(kind=Rooted, paths=paths, train=HALF).run()
    assert (run.guards, run.finding("batch-skipped").line) == (["batch-skipped"], 1)
    assert set(run.series("train/loss_scale").values()) == {loss_scale.FIRST_SCALE}


def test_bfloat16_is_refused_on_a_card_that_lacks_it(tiny, monkeypatch):
    context = tiny(train={"precision": "bfloat16"}, on="gpu").context
    monkeypatch.setattr(paddle.device.cuda, "get_device_capability", lambda: (7, 5))
    with pytest.raises(UsageError, match=r"this one has 7\.5"):
        precision.choose(context, None)


@needs_bfloat16
def test_auto_takes_bfloat16_logs_it_and_resumes_exactly(tiny, tmp_path):
    train = {"precision": "auto", "checkpoint_every": 4}
    run, plain = tiny(kind=Fast, train=train).run(), tiny(kind=Fast).run()
    assert (run.context.decisions["precision"], run.codes) == ("bfloat16", [])
    assert plain.weights_sha256 != run.weights_sha256
    assert run.series("train/loss")[20] == pytest.approx(plain.series("train/loss")[20], rel=0.05)
    assert (
        tiny(kind=Fast, train={"precision": "bfloat16"}).run().weights_sha256 == run.weights_sha256
    )
    with pytest.raises(KeyboardInterrupt):
        tiny(tmp_path / "run", faults.at_step(Fast, 14, faults.crash), train=train).run()
    assert tiny(tmp_path / "run", Fast, train=train).run().weights_sha256 == run.weights_sha256


def test_a_logged_precision_is_replayed_or_its_loss_is_told(tiny, tmp_path, monkeypatch):
    monkeypatch.setattr(onednn, "has_bfloat16", lambda: False)
    run = tiny(tmp_path / "run", Fast, train={"precision": "auto"}).run(last="check", trial=True)
    assert (run.context.decisions["precision"], run.codes) == ("float32", [])
    moved = tiny(kind=Fast, train={"precision": "auto"})
    moved.context.decide("precision", lambda: "bfloat16")
    assert "has no bfloat16" in moved.run().finding("precision-unused").message
    monkeypatch.setattr(onednn, "has_bfloat16", lambda: True)
    resumed = tiny(tmp_path / "run", Fast, train={"precision": "auto"}).run()
    assert resumed.weights_sha256 == moved.weights_sha256 == tiny(kind=Fast).run().weights_sha256
