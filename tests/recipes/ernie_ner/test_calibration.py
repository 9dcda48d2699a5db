import numpy as np
import pytest

from recipes.ernie_ner.model import calibration
from recipes.ernie_ner.model.calibration import Calibration, Outcome
from recipes.ernie_ner.prediction import threshold_in
from recipes.ernie_ner.scoring import judge, rough_scores
from recipes.ernie_ner.text.tags import EntitySpan


def overconfident(count, seed):
    """The true log odds are half the network's, less 1 for the type B."""
    generator = np.random.default_rng(seed)
    claimed, is_b = generator.normal(2, 2, count), generator.random(count) < 0.5
    right = generator.random(count) < 1 / (1 + np.exp(is_b - claimed / 2))
    rows = zip(np.where(is_b, "B", "A"), 1 / (1 + np.exp(-claimed)), right, strict=True)
    return [Outcome(*row) for row in rows]


def test_a_fit_finds_the_true_line_and_holds_on_other_data():
    fitted, others = calibration.fit(overconfident(3000, 0), "ABC", 3000), overconfident(3000, 1)
    assert fitted.slope == pytest.approx(0.5, abs=0.05)
    assert [fitted.intercepts[one] for one in "AB"] == pytest.approx([0, -1], abs=0.15)
    assert fitted.intercepts["B"] < fitted.intercepts["C"] < fitted.intercepts["A"]
    assert fitted.error(others) < 0.03 < 0.15 < Calibration().error(others)
    assert not list(rough_scores(fitted))


@pytest.mark.parametrize("is_right", [True, False])
@pytest.mark.parametrize("count", [0, 1, 3])
def test_a_few_outcomes_move_the_scores_little_and_it_says_so(count, is_right):
    fitted = calibration.fit([Outcome("A", 0.6, is_right)] * count, "A", count)
    assert fitted.score("A", 0.6) == pytest.approx(0.6, abs=0.4 * bool(count) + 1e-9)
    assert fitted.threshold == 0
    (finding,) = rough_scores(fitted)
    assert (finding.code, f"found {count} in dev" in finding.message) == ("rough-scores", True)


def test_a_surer_entity_never_scores_lower():
    fitted = calibration.fit([Outcome("A", 1, False), Outcome("A", 0, True)] * 200, "A", 200)
    assert 0 < fitted.score("A", 0) < fitted.score("A", 0.5) < fitted.score("A", 1) < 1


def test_the_error_weighs_each_bin_by_its_entities():
    rows = [(0.95, True), (0.95, True), (1, False), (0.2, True)]
    error = Calibration().error([Outcome("A", *row) for row in rows])
    assert error == pytest.approx((0.9 + 0.8) / 4, abs=1e-5)


def test_an_entity_is_as_sure_as_its_weakest_word():
    scores = np.log([[0.1, 0.8, 0.1], [0.3, 0.1, 0.6], [0.1, 0.7, 0.2], [0.05, 0.05, 0.9]])
    spans = [EntitySpan(0, 1, "A"), EntitySpan(1, 3, "A")]
    found = calibration.candidates(scores, [0, 0, 1, 2], "A")
    assert found == pytest.approx(dict(zip(spans, [0.6, 0.7], strict=True)))


def test_the_default_threshold_drops_what_lowers_the_f1_and_holds_on_other_data():
    sure, guess = EntitySpan(0, 1, "A"), EntitySpan(1, 2, "A")
    actual = [[sure, guess]] + [[sure]] * 59  # with every guess kept, the F1 is 122 / 181
    dev = judge(actual, [{sure: 0.99, guess: 0.6}] * 60, "A", None)
    assert (dev.calibration.threshold, dev.found) == (0.34, [[sure]] * 60)
    assert (dev.scores["f1"], "calibration_error" in dev.scores) == (120 / 121, False)
    test = judge([[guess]], [{guess: 0.6}], "A", dev.calibration)
    assert (test.found, test.calibration) == ([[]], dev.calibration)
    assert test.scores["calibration_error"] > 0.66


@pytest.mark.parametrize("given", ["high", "", "80", "80%", "0,8", "-0.1", "nan", "inf"])
def test_a_threshold_must_be_a_probability(given):
    with pytest.raises(ValueError, match=f'from 0 to 1, not "{given}"'):
        threshold_in({"threshold": given})
