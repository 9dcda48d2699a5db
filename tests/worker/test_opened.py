import json

from oarlock.protocol import system
from oarlock.worker.data import fingerprints


def test_only_the_user_s_files_that_were_read_are_listed(tmp_path):
    tmp_path = tmp_path / ".cache"  # only a hidden folder below or beside the data is left out
    names = [
        "data/list.csv",
        "data/unread.jpg",
        "data/.config/token",
        "beside/a.jpg",
        "run/job.json",
    ]
    for name in names:
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    with fingerprints.watching() as read:
        for name in (names[0], names[2], "data/../beside/a.jpg", names[4], json.__file__):
            (tmp_path / name).read_bytes()
        (tmp_path / "data/written.txt").write_text("")
    (tmp_path / names[1]).read_bytes()
    found = fingerprints.users_files(read, [tmp_path / names[0]], [tmp_path / "run"])
    assert found == [tmp_path / "beside/a.jpg", tmp_path / "data/list.csv"]


def test_windows_own_files_and_other_programs_settings_are_not_data(tmp_path, monkeypatch):
    monkeypatch.setattr(system, "IS_WINDOWS", True)
    monkeypatch.setenv("SYSTEMROOT", str(tmp_path / "Windows"))
    names = ["Users/me/data/list.csv", "Windows/Fonts/arial.ttf", "Users/me/AppData/Local/token"]
    files = [tmp_path / name for name in names]
    for file in files:
        file.parent.mkdir(parents=True)
        file.touch()
    assert fingerprints.users_files(map(str, files), files[:1], []) == files[:1]
    assert fingerprints.users_files(map(str, files[1:]), files[2:], []) == files[2:]
