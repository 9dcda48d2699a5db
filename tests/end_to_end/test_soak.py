import sys

from tests.support import ROOT
from tests.support.command import call


def test_a_real_recipe_survives_kills_at_random_moments():
    options = ("--kills=2", "--seed=1", "--jobs=1", "--recipes=ernie_ner")
    answer = call(sys.executable, "-m", "benchmarks.soak", *options, cwd=ROOT)
    assert (answer.status, "2 of 2 identical" in answer.out) == (0, True), answer.out + answer.err
