from collections import Counter
from pathlib import Path

import pytest

from oarlock.worker.runtime.checked_files import listening

TAGGED = "Ada\tB-PER\nrows\tO\n\nBo\tB-PER\nsteers\tO\n"


@pytest.mark.parametrize("answers", [TAGGED, TAGGED.replace("B-PER", "O"), "no tags here\n"])
def test_no_file_is_parsed_twice(check, answers):
    files = {"train.txt": TAGGED, "dev.txt": TAGGED, "test.txt": answers, "labels.txt": "O\nB-PER"}
    opened = Counter()
    with listening(lambda name, is_written: opened.update([Path(name).name] * (not is_written))):
        check(files)
    assert {name: opened[name] for name in files} == dict.fromkeys(files, 1)


def test_a_test_file_s_findings_come_in_its_turn(check):
    found = check({"train.txt": TAGGED, "test.txt": TAGGED}).findings
    assert [Path(one.file).name for one in found if one.code == "data-format"] == [
        "train.txt",
        "test.txt",
    ]
