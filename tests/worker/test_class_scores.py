import numpy as np
import pytest

from oarlock.worker import classification


def test_scores_by_class():
    logits = np.eye(3)[[0, 0, 1, 0]]
    scores = classification.class_scores([0, 0, 1, 1], logits, "abc")
    assert (scores["accuracy"], scores["a/precision"], scores["b/recall"]) == (0.75, 2 / 3, 0.5)
    assert (scores["a/count"], scores["b/count"]) == (2, 2)
    assert [one.hits for one in scores.by_example["accuracy"]] == [1, 1, 1, 0]
    assert scores["macro_f1"] == pytest.approx((0.8 + 2 / 3) / 2)
    assert classification.confusion([0, 0, 1, 1], logits).tolist() == [
        [2, 0, 0],
        [1, 1, 0],
        [0, 0, 0],
    ]


def test_the_temperature_undoes_a_wrong_scale():
    generator = np.random.default_rng(0)
    logits = generator.normal(0, 2, (4000, 5))
    actual = (logits + generator.gumbel(size=logits.shape)).argmax(axis=1)  # drawn by the softmax
    assert classification.fit_temperature(actual, 3 * logits) == pytest.approx(3, rel=0.05)


def test_a_few_right_answers_do_not_make_a_model_certain():
    logits = 4.0 * np.eye(2)[[0, 1] * 4]
    scaled = logits / classification.fit_temperature([0, 1] * 4, logits)
    assert np.exp(classification.log_softmax(scaled)).max() == pytest.approx(0.9, abs=0.01)
