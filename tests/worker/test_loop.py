import numpy as np
import paddle
import pytest

from oarlock.protocol.errors import UsageError
from oarlock.worker import weights_of
from oarlock.worker.runtime import interruption
from tests.tiny.task import LineTask

STEADY = {"warmup": 0.0, "decay": "none"}


def one_phase(steps, phase=None, **train):
    return {"max_steps": steps, "phases": {"only": {**STEADY, **(phase or {})}}, **train}


def initial_weights(run):
    return weights_of(run.task.build([]).model)


def test_it_learns_and_reports_before_and_after(tiny):
    results = tiny(train={"epochs": 12}, task={"noisy": False}).run().results()
    assert results["dev/error"] < results["before/dev/error"] / 100


def test_steps_equal_those_of_plain_adam(tiny):
    settings = one_phase(5, batch_size=100, clip_norm=None)
    run = tiny(
        train=settings, task={"noisy": False}, paths={"dev": tiny().context.job.data["train"]}
    ).run()
    items = [
        example.item
        for example in run.task.read(run.context.run.root / run.context.job.data["train"])
    ]
    model = run.task.build([]).model
    adam, losses = paddle.optimizer.Adam(0.05, parameters=model.parameters()), []
    for _ in range(5):
        loss = run.task.loss(model, items)["square"]
        losses.append(float(loss))
        loss.backward()
        adam.step()
        adam.clear_grad()
    assert list(run.series("train/loss").values()) == pytest.approx(losses, rel=1e-5)
    for name, values in weights_of(model).items():
        np.testing.assert_allclose(run.checkpoint("last").weights[name], values, atol=1e-5)


def test_the_seed_alone_decides_the_weights(tiny):
    first, again, other = tiny().run(), tiny().run(), tiny(seed=1).run()
    assert first.weights_sha256 == again.weights_sha256 != other.weights_sha256


def test_frozen_layers_keep_their_weights_and_statistics(tiny):
    run = tiny(train=one_phase(6, {"frozen": ["body"]})).run()
    trained = run.checkpoint("last").weights
    changed = {
        name for name, values in initial_weights(run).items() if (trained[name] != values).any()
    }
    assert changed == {"head.weight", "head.bias"}


def test_an_untrained_base_freezes_nothing(tiny):
    run = tiny(base="untrained", train=one_phase(2, {"frozen": ["body"]})).run()
    name = "body.0.weight"
    assert (run.checkpoint("last").weights[name] != initial_weights(run)[name]).all()


def test_rates_multiply_by_phase_and_by_layer(tiny):
    run = tiny(train=one_phase(1, {"lr": 0.5, "rates": {"body": 0.1}}), task={"noisy": False}).run()
    start, end = initial_weights(run), run.checkpoint("last").weights
    # Adam's first step moves each weight by its rate.
    assert np.abs(end["head.weight"] - start["head.weight"]) == pytest.approx(0.025, rel=1e-3)
    assert np.abs(end["body.0.weight"] - start["body.0.weight"]) == pytest.approx(0.0025, rel=1e-3)


def test_weight_decay_spares_biases(tiny):
    plain, decayed = (tiny(train=one_phase(1, weight_decay=decay)).run() for decay in (0.0, 2.0))
    one, other = plain.checkpoint("last").weights, decayed.checkpoint("last").weights
    lost = initial_weights(plain)["head.weight"] * 0.05 * 2.0
    np.testing.assert_allclose(one["head.weight"] - other["head.weight"], lost, atol=1e-6)
    assert (one["body.1.weight"] == other["body.1.weight"]).all()


def test_gradients_are_clipped_to_the_norm(tiny):
    run = tiny(train=one_phase(1, clip_norm=0.01), run={"keep_checkpoints": True}).run()
    moments = run.checkpoint("last").moments
    first = np.concatenate([one.ravel() for key, one in moments.items() if key.endswith("moment1")])
    assert run.series("train/grad_norm")[1] > 1
    assert np.linalg.norm(first) / 0.1 == pytest.approx(0.01, rel=1e-3)


def test_uneven_micro_batches_add_up_to_their_batch(tiny):
    whole, parts = (
        tiny(train=one_phase(6, micro_batch_size=size), task={"noisy": False}).run()
        for size in (None, 3)
    )
    for name in ("train/loss", "train/grad_norm"):
        assert parts.series(name) == pytest.approx(whole.series(name), rel=1e-4)


def test_phases_share_the_steps_and_each_ends_with_an_evaluation(tiny):
    run = tiny(train={"max_steps": 12, "eval_every": 5}).run()
    assert [(one["name"], one["steps"]) for one in run.events("phase")] == [
        ("head", 3),
        ("whole", 9),
    ]
    assert list(run.series("dev/error")) == [0, 3, 5, 10, 12]


def test_the_best_checkpoint_is_delivered_not_the_last(tiny):
    phases = {"good": STEADY, "wild": {**STEADY, "lr": 500.0}}
    run = tiny(train={"max_steps": 20, "phases": phases}, guards={"enabled": False}).run()
    errors = run.series("dev/error")
    assert run.checkpoint("best").progress.step <= 10 < run.checkpoint("last").progress.step
    assert run.results()["dev/error"] == min(errors.values()) < errors[20]


def test_a_tie_goes_to_the_lower_second_metric(tiny):
    class Coarse(LineTask):
        def evaluate(self, model, items):
            return {**super().evaluate(model, items), "coarse": 1.0}

    run = tiny(
        kind=Coarse, recipe={"metric": {"name": "dev/coarse", "tie_break": "dev/error"}}
    ).run()
    assert run.results()["dev/error"] == min(run.series("dev/error").values())


def test_a_phase_starts_from_the_best_so_far(tiny):
    phases = {"good": STEADY, "wild": {**STEADY, "lr": 500.0}, "still": {"lr": 1e-9}}
    errors = (
        tiny(
            train={"max_steps": 30, "phases": phases},
            task={"noisy": False},
            guards={"enabled": False},
        )
        .run()
        .series("dev/error")
    )
    assert errors[30] == pytest.approx(min(errors[5], errors[10]), rel=1e-4)


def test_a_metric_that_is_not_computed_is_named(tiny):
    with pytest.raises(UsageError, match="dev/err, which"):
        tiny(recipe={"metric": {"name": "dev/err"}}).run()


def test_it_stops_early_and_says_so(tiny):
    run = tiny(
        train=one_phase(100, lr=1e-30, eval_every=2, patience=3), task={"noisy": False}
    ).run()
    assert run.checkpoint("last").progress.step == 8
    assert {"early-stop", "no-improvement"} <= set(run.codes)


@pytest.mark.parametrize("step", [2, 5, 7, 20])
@pytest.mark.parametrize("how", ["signal", "crash"])
def test_a_run_that_is_cut_short_ends_with_the_same_weights(tiny, tmp_path, step, how):
    class CutShort(LineTask):
        calls = 0

        def loss(self, model, items):
            self.calls += paddle.is_grad_enabled() and self.context.run.checkpoints.exists()
            if self.calls == step and how == "crash":
                raise KeyboardInterrupt
            if self.calls == step:
                interruption.requested.set()
            return super().loss(model, items)

    settings, folder = {"checkpoint_every": 3}, tmp_path / "cut"
    try:
        with pytest.raises(KeyboardInterrupt):
            tiny(folder, CutShort, train=settings).run()
    finally:
        interruption.requested.clear()
    resumed, unbroken = tiny(folder, train=settings).run(), tiny(train=settings).run()
    assert resumed.weights_sha256 == unbroken.weights_sha256
    assert resumed.series("train/loss").items() <= unbroken.series("train/loss").items()
    if how == "signal":
        assert list(resumed.series("train/loss")) == list(range(step + 1, 21))


def test_progress_shows_no_score_until_the_trained_model_has_one(tiny, monkeypatch):
    monkeypatch.setattr("oarlock.worker.sdk.context._PROGRESS_SECONDS", 0)
    run = tiny(train={"max_steps": 4, "eval_every": 3, "phases": {"all": {}}}).run(last="train")
    shown = [one["detail"] for one in run.events("progress") if one["detail"].startswith("all:")]
    scores = run.series("dev/error")
    assert [one.partition(", ")[2] for one in shown] == [
        *["first dev/error at step 3"] * 2,
        f"best dev/error {scores[3]:.3f}",
        f"best dev/error {min(scores[3], scores[4]):.3f}",
    ]
