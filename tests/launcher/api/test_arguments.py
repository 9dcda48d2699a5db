import subprocess
import sys
from pathlib import Path

import pytest

import oarlock
from oarlock.api.arguments import overrides_of
from oarlock.config.composition import compose_config
from oarlock.protocol.errors import UsageError
from tests.support import TINY


def config_of(given, **named):
    return compose_config(overrides_of(given, {"recipe": TINY, **named})).config


@pytest.mark.parametrize(
    "text", ["我的, [1] a=b", "${oc.env:HOME}", "null", "'quoted'", "1e3", "a\\"]
)
def test_a_python_value_is_never_read_as_hydra_s_grammar(text):
    config = config_of({"run.name": text, "task.remark": text})
    assert config.run.name == config.task["remark"] == text


def test_values_keep_their_types_and_paths_their_names():
    Path("a, b's").touch()
    given = {
        "train": "smoke",
        "train.lr": 1e-5,
        "train.clip_norm": None,
        "task.noisy": False,
        "train.phases.head.frozen": ["body.0", "head"],
        "train.phases.whole.rates": {"body.0": 2},
    }
    config = config_of(given, **{"data.path": Path("a, b's")})
    train, phases = config.train, config.train.phases
    assert (train.lr, train.clip_norm, train.max_steps, config.task["noisy"]) == (
        1e-5,
        None,
        3,
        False,
    )
    assert (phases["head"].frozen, phases["whole"].rates["body.0"]) == (["body.0", "head"], 2)
    assert config.data.path == "a, b's"
    assert list(config_of({"~train.phases.head": None}).train.phases) == ["whole"]
    assert config_of("seed=3 train.lr=0.5") == config_of(["seed=3", "train.lr=0.5"])


def test_a_fault_is_a_result_that_is_shown_and_can_be_raised(capsys):
    result = oarlock.finetune(TINY, {"train.epoch": 1, "tracking.register": "a@latest"})
    assert (result.status, result.exit_status) == ("failed", 2)
    assert [one.code for one in result.findings] == ["unknown-key", "bad-value"]
    assert "Did you mean train.epochs?" in capsys.readouterr().err
    with pytest.raises(UsageError, match="no key train"):
        result.raise_for_status()
    with pytest.raises(oarlock.OarlockError, match="does not belong to a run"):
        oarlock.load(result)
    assert oarlock.check("absent", progress=False).findings[0].code == "unknown-recipe"
    assert capsys.readouterr().err == ""


def test_importing_the_package_costs_nothing_until_a_name_is_used():
    program = (
        "import sys, oarlock; light = 'hydra' not in sys.modules; from oarlock import *; "
        "print(light, 'mlflow' not in sys.modules, oarlock.__all__ == oarlock.api.__all__)"
    )
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "True True True\n"
