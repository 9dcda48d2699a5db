import pytest

from oarlock.protocol.errors import UsageError
from oarlock.tracking import cursor, delivery, store
from oarlock.tracking.cursor import Cursor
from tests.support.runs import new_run

FIRST, SECOND = "http://127.0.0.1:1", "http://127.0.0.1:2"


def sent_to(label, run_id, **options):
    run = new_run(**options)
    cursor.write(run, Cursor(label, run_id))
    return run


def test_a_run_goes_where_it_was_meant_to_unless_it_never_arrived_and_another_is_named(monkeypatch):
    arrived, lost = sent_to(FIRST, "abc"), sent_to(FIRST, "")
    assert [delivery.destination(run).uri for run in (arrived, lost)] == [FIRST, FIRST]
    monkeypatch.setenv("MLFLOW_TRACKING_URI", SECOND)
    assert [delivery.destination(run).uri for run in (arrived, lost)] == [FIRST, SECOND]
    monkeypatch.setenv("MLFLOW_TRACKING_URI", "http://me:pw@127.0.0.1:1/")
    assert delivery.destination(arrived).uri == "http://me:pw@127.0.0.1:1/"


def test_no_server_gets_another_s_token_and_no_stranger_s_folder_picks_one(monkeypatch, tmp_path):
    with pytest.raises(UsageError, match="does not name"):
        delivery.destination(sent_to(FIRST, "abc", parent=tmp_path / "received"))
    monkeypatch.setenv("MLFLOW_TRACKING_URI", SECOND)
    monkeypatch.setenv("MLFLOW_TRACKING_TOKEN", "for the second")
    with pytest.raises(UsageError, match="does not name"):
        delivery.destination(sent_to(FIRST, "abc"))


def test_a_database_is_remembered_by_its_whole_path(monkeypatch, tmp_path):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", "sqlite:///here.db")
    assert store.current().label == f"sqlite:///{tmp_path}/here.db"
