from pathlib import PurePath

from oarlock.protocol.files import write_json
from oarlock.reports.terminal import comparing
from oarlock.runs.comparison import contents, differences
from tests.support import TINY
from tests.support.runs import having_read, new_run

OLD = {"line 1": "a", "line 2": "b", "line 3": "b", "line 4": "c"}


def keyed(first, second, section):
    found = differences.between(first, second)
    return {one.key: (one.first, one.second) for one in found if one.section == section}


def test_an_inserted_line_is_named_and_those_that_it_moved_are_not():
    moved = {"line 1": "new", "line 2": "a", "line 3": "b", "line 4": "b", "line 5": "c"}
    first = having_read(new_run(), {"data/train": OLD, "data/test": {"line 1": "t"}})
    second = having_read(new_run(), {"data/train": moved})
    assert contents.changes("data", first, second) == [
        "the test set is gone",
        "in train, line 1 is new",
    ]


def test_a_lost_duplicate_is_a_change_and_another_order_is_none():
    first = having_read(new_run(), {"data/train": OLD})
    fewer = having_read(new_run(), {"data/train": {"line 1": "a", "line 2": "b", "line 3": "c"}})
    shuffled = having_read(new_run(), {"data/train": dict(zip(OLD, "cbab", strict=True))})
    assert contents.changes("data", first, fewer) == ["in train, line 3 is gone"]
    assert (
        contents.are_same("data", first, fewer),
        contents.are_same("data", first, shuffled),
    ) == (
        False,
        True,
    )


def test_other_records_from_the_same_files_are_not_blamed_on_the_files():
    files = {"data": {"/photos/1.jpg": "a"}}
    runs = (having_read(new_run(), {"data/train": {"1.jpg": one}}, files) for one in "xy")
    assert contents.changes("data", *runs)[0].startswith("the files are the same, but")


def test_files_are_named_from_the_data_s_folder_wherever_that_is(tmp_path):
    def run_on(folder, files):
        (tmp_path / folder).mkdir()
        read = {str(tmp_path / folder / name): digest for name, digest in files.items()}
        run = new_run(f"data.path={folder}", "model.base=half")
        return having_read(run, {"data/train": files}, {"data": read})

    first = run_on("old", {"cat/1.jpg": "a", "cat/2.jpg": "b", "dog/1.jpg": "c"})
    second = run_on("new", {"cat/1.jpg": "a", "cat/2.jpg": "x", "dog/[red]\x1b.jpg": "d"})
    changes = ["cat/2.jpg has changed", "dog/1.jpg is gone", "dog/[red]\x1b.jpg is new"]
    assert contents.changes("data", first, second) == changes
    found = [one.to_json() for one in differences.between(first, second)]
    shown = [line.plain for line in comparing.differences(found, ("a", "b"))]
    assert "    dog/[red]\\x1b.jpg is new" in shown


def test_only_a_file_that_a_setting_names_may_be_added_to_the_same_files():
    first = having_read(new_run(), {}, {"data": {"/old/a.wav": "a"}})
    second = having_read(new_run(), {}, {"data": {"/new/a.wav": "a", "/words.txt": "w"}})
    assert not contents.have_same_files(first, second)
    assert contents.have_same_files(first, second, [PurePath("/words.txt")])


def test_packages_are_compared_as_each_run_s_python_got_them():
    def with_lock(text, python):
        run = new_run()
        (run.environment / "cpu.lock").write_text(text)
        manifest = run.read_manifest()
        manifest["environment"] |= {"python": python, "lock_sha256": text}
        write_json(run.manifest, manifest)
        return run

    lock = (
        "Num_Py==1.0 ; python_full_version < '3.11' \\\n    --hash=sha256:0\n"
        "num-py==2.0 ; python_full_version >= '3.11' \\\n    --hash=sha256:1\n"
        "colorama==1 ; sys_platform == 'win32'\nsix==1.16\n"
    )
    found = keyed(with_lock(lock, "3.10.4"), with_lock(lock + "tqdm==4\n", "3.11.7"), "packages")
    del found["environment.lock_sha256"]
    assert found == {"num-py": ("1.0", "2.0"), "tqdm": (None, "4")}


def test_changed_code_is_named_by_file(tmp_path):
    edited = tmp_path / "tiny"
    edited.mkdir()
    for file in ("recipe.yaml", "task.py"):
        (edited / file).write_text((TINY / file).read_text() + "# edited\n")
    found = keyed(new_run(), new_run(recipe=edited), "code")
    assert [key for key in found if not key.startswith("git.")] == ["recipe/task.py"]
