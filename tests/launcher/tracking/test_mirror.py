from concurrent.futures import ThreadPoolExecutor

from oarlock.tracking import store, syncing
from oarlock.tracking.mirror import Mirror
from tests.support.runs import having_read, new_run, trained


def test_runs_that_end_together_all_arrive_and_one_that_was_deleted_is_let_go():
    runs = [having_read(trained(new_run(), [1.0]), {"data/train": {"a": "b"}}) for _ in range(4)]
    with ThreadPoolExecutor(len(runs)) as pool:
        assert list(pool.map(lambda run: Mirror(run).finish(), runs)) == [[]] * len(runs)
    stored = [store.embedded().connect().get_run(run.run_id) for run in runs]
    assert {(one.info.status, len(one.inputs.dataset_inputs)) for one in stored} == {
        ("FINISHED", 1)
    }

    store.embedded().connect().delete_run(runs[0].run_id)
    trained(runs[0], [1.0, 0.5])
    assert [(one.code, one.severity) for one in syncing.sync(runs).findings] == [
        ("run-deleted", "note")
    ]
    assert syncing.sync(runs) == syncing.Synced()
