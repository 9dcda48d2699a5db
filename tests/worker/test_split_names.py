from pathlib import Path

import pytest

from oarlock.worker import Refused, named_splits


@pytest.mark.parametrize(
    "names",
    [
        ("train_list.txt", "validate_list.txt", "test_list.txt"),
        ("TrainSet", "ValSet", "TestSet"),
        ("训练集.txt", "验证集.txt", "测试集.txt"),
        ("train.txt", "eval.txt", "test.txt"),
    ],
)
def test_splits_are_found_by_their_usual_names(names):
    others = ["._train.txt", "train.txt:Zone.Identifier", "train_dev.txt", "eval.py", "latest"]
    found = named_splits(map(Path, [*others, *names]))
    assert found == dict(zip(("train", "dev", "test"), map(Path, names), strict=True))


def test_a_rarer_name_gives_way_to_the_usual_one_and_equals_are_refused():
    assert named_splits(map(Path, ["train", "dev", "eval"]))["dev"] == Path("dev")
    with pytest.raises(Refused, match="several are named as dev: dev, val"):
        named_splits(map(Path, ["train", "dev", "val"]))


def test_nothing_is_a_split_without_a_training_set_unless_asked():
    assert named_splits([Path("test")]) == {}
    assert named_splits([Path("test")], needs_train=False) == {"test": Path("test")}
