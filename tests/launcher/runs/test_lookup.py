import pytest

from oarlock.protocol.errors import UsageError
from oarlock.protocol.files import write_json
from oarlock.runs import lookup, manifest
from oarlock.runs.folder import Run


def make(name, run_id, version=1):
    run = Run(lookup.runs_folder() / name)
    write_json(run.manifest, {"version": version, "oarlock": "9.0"})
    write_json(run.job, {"version": version})
    write_json(run.tracking, {"run_id": run_id})
    return run


def test_a_run_is_found_by_id_prefix_folder_or_last():
    old, new = make("20260101-b", "abc111"), make("20260102-a", "abd222")
    names = ["abc111", "ABC", str(old.root), "20260101-b", "last"]
    assert [lookup.find(name) for name in names] == [old, old, old, old, new]


@pytest.mark.parametrize(
    ("name", "said"), [("ab", "several run ids"), ("ff", "no run"), ("", "no run")]
)
def test_an_unclear_name_is_refused(name, said):
    make("1", "abc111"), make("2", "abd222")
    with pytest.raises(UsageError, match=said):
        lookup.find(name)


def test_a_newer_format_is_not_guessed_at():
    with pytest.raises(UsageError, match=r"newer Oarlock, 9\.0"):
        make("1", "abc", version=manifest.VERSION + 1).read_job()


def test_a_run_is_found_by_its_name_unless_that_may_mean_another():
    names = {"abc111": "第一 run", "abd222": "twin", "abe333": "twin", "fff444": "abc"}
    runs = [make(str(n), run_id) for n, run_id in enumerate(names)]
    for run, name in zip(runs, names.values(), strict=True):
        write_json(run.manifest, {"version": 1, "name": name})
    make("9", "999", version=manifest.VERSION + 1)
    assert lookup.find("第一 run") == runs[0]
    for name, meant in (("twin", "abe333, abd222"), ("abc", "fff444, abc111")):
        with pytest.raises(UsageError, match=f"the newest first: {meant}"):
            lookup.find(name)
