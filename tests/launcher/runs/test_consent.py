import pytest

from oarlock.protocol.errors import Refused
from oarlock.protocol.files import read_json, write_json
from oarlock.runs import consent
from tests.support.runs import new_run


@pytest.fixture
def received(tmp_path):
    return new_run(recipe="hub_image", parent=tmp_path / "received")


def test_the_installed_code_needs_no_consent_and_any_other_does(received):
    consent.require(received, consent.never, trains=True)
    assert consent.notice(received) == []
    (received.code / "recipe/extra.py").touch()
    with pytest.raises(Refused, match="other code than is installed"):
        consent.require(received, consent.never)
    assert [one.code for one in consent.notice(received)] == ["stored-code"]


def test_a_base_from_another_address_needs_consent_to_train(received):
    job = read_json(received.job)
    job["config"]["recipe"]["bases"]["resnet18"]["urls"] = ["http://127.0.0.1/module.tar.gz"]
    write_json(received.job, job)
    consent.require(received, consent.never)
    with pytest.raises(Refused):
        consent.require(received, consent.never, trains=True)


def test_what_is_loaded_decides_the_model_to_predict_and_the_base_to_train(received):
    received.model.mkdir()
    (received.model / "module.py").touch()
    consent.require(received, consent.never, trains=True)
    with pytest.raises(Refused):
        consent.require(received, consent.never)
    job = read_json(received.job)
    write_json(received.job, job | {"base": job["base"] | {"path": str(received.model)}})
    with pytest.raises(Refused):
        consent.require(received, consent.never, trains=True)


def test_a_base_that_is_code_needs_consent_and_one_yes_covers_all(tmp_path):
    (tmp_path / "base").mkdir()
    consent.require_for_base(tmp_path / "base", consent.never)
    (tmp_path / "base/module.py").touch()
    with pytest.raises(Refused, match="holds code"):
        consent.require_for_base(tmp_path / "base", consent.never)
    questions = []
    ask = consent.once(lambda question: questions.append(question) or True)
    for _ in range(2):
        consent.require_for_base(tmp_path / "base", ask)
    assert len(questions) == 1
