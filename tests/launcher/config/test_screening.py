import subprocess
import sys

import pytest

from oarlock.config import overrides, schema, screening
from oarlock.config.composition import compose_config
from oarlock.protocol.errors import UsageError


@pytest.mark.parametrize(
    "words",
    [
        "recipe=ernie_ner train.epoch=3 task.overlaps=1 lr=1 bs=2 trian.lr=1 frozen=x",
        "recipe=fastspeech2 train.epochs=many data.path=~/我的 task.speakr=a seed=2 share=1",
        "recipe=hub_image seed=x train.max_steps=few mirror=false train.epochs=4 warmup=0",
        "recipe=ernie_ner train.epochs=0 train.lr=fast train.epoch=3 seed=4",
        "recipe=ernie_ner train.lr=-1e-4",
    ],
)
def test_it_says_what_the_composition_says(words):
    said = []
    for judge in (screening.screen, compose_config):
        with pytest.raises(UsageError) as refusal:
            judge(overrides.parse(words.split()))
        said.append(refusal.value.findings)
    assert said[0] == said[1]


@pytest.mark.parametrize(
    "words",
    [
        "train=smoke task.overlap=3 train.max_steps=null train.phases.tune.share=2",
        "train.epochs=inf",
        "+task.new=1",
        "train.lr=-1 train.lr=1e-4",
        "train.epoch=3 train.batch_size=0.5",
        "train.epoch=3 task.overlap=-1",
        "hydra.job.name=a",
    ],
)
def test_it_is_silent_unless_it_can_judge_everything(words):
    assert screening.screen(overrides.parse(["recipe=ernie_ner", *words.split()])) is None


@pytest.mark.parametrize("value", ["-1", "0", "999", "many"])
def test_it_judges_every_number_as_the_composition_does(value):
    sections = ["seed", *(f"{name}.any" for name in schema.siblings("seed") if name != "recipe")]
    keys = [key for section in sections for key in schema.siblings(section)]
    words = [f"{key}={value}" for key in keys if schema.type_at(key, {}) in (int, float)]
    said = []
    for judge in (screening.screen, compose_config):
        with pytest.raises(UsageError) as refusal:
            judge(overrides.parse(["recipe=hub_image", "typo=1", *words]))
        said.append(sorted(map(repr, refusal.value.findings)))
    assert len(words) > 15
    assert said[0] == said[1]


def test_the_command_answers_a_typo_without_hydra():
    words = ["-X", "importtime", "-m", "oarlock", "finetune", "recipe=ernie_ner", "train.epoch=1"]
    done = subprocess.run([sys.executable, *words], capture_output=True, text=True, check=False)
    assert "Did you mean train.epochs?" in done.stderr
    assert (done.returncode, "hydra" in done.stderr, "omegaconf" in done.stderr) == (
        2,
        False,
        False,
    )
