import shutil
from pathlib import Path

import pytest

from oarlock.config import recipes
from oarlock.config.composition import compose_config
from oarlock.config.overrides import parse
from oarlock.protocol.errors import UsageError
from tests.support import TINY


def recipe_of(name):
    return compose_config(parse([f"recipe={name}"])).config.recipe


def with_bases_from(name):
    file = Path(shutil.copytree(TINY, "mine"), recipes.FILE)
    file.write_text(file.read_text().replace("recipe:\n", f"recipe:\n  bases_from: {name}\n"))
    return recipe_of("mine")


def test_the_classifier_has_the_tagger_s_bases():
    ours, theirs = recipe_of("ernie_cls"), recipe_of("ernie_ner")
    for key in ("bases", "default_base", "huggingface", "environment"):
        assert getattr(ours, key) == getattr(theirs, key)


def test_a_recipe_adds_its_own_and_finds_a_base_that_ships():
    bases = with_bases_from("fastspeech2").bases
    assert bases.keys() > recipe_of(TINY).bases.keys()
    assert Path(bases["starter"].path, "default.yaml").is_file()


def test_a_misspelt_name_is_corrected():
    with pytest.raises(UsageError) as refusal:
        with_bases_from("ernie_nre")
    assert "ernie_ner" in refusal.value.findings[0].fix
