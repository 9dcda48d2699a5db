import sys

from tests.support import ROOT
from tests.support.command import call


def test_each_recipe_survives_a_kill_at_a_random_moment():
    answer = call(sys.executable, "-m", "benchmarks.soak", "--kills=3", "--seed=1", cwd=ROOT)
    assert (answer.status, "3 of 3 identical" in answer.out) == (0, True), answer.out + answer.err
