from oarlock.sweeps.folder import Sweep, SweepRecord
from oarlock.sweeps.parent import ParentRun
from oarlock.sweeps.tracker import SweepTracker
from oarlock.tracking import mirror, store
from tests.support.runs import new_run


def test_undelivered_runs_give_one_warning_with_their_cause(monkeypatch):
    def refuse(*arguments):
        raise ConnectionError("the store is full")

    monkeypatch.setattr(mirror, "Delivery", refuse)
    monkeypatch.setattr(store.Store, "answers", lambda self: False)
    monkeypatch.setattr(ParentRun, "deliver", lambda self, record: None)
    record = SweepRecord("rates", "a", [], "basic", "basic", has_parent=True)
    tracker = SweepTracker(Sweep.new(record), record)
    tracker.follow(new_run())
    (finding,) = tracker.finish(None)
    assert (finding.code, finding.message.splitlines()) == (
        "tracking-failed",
        ["MLflow did not get all of this sweep; its folders are complete", "the store is full"],
    )
