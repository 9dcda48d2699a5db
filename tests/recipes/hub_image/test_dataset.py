import os
import shutil

import numpy as np
import pytest
from PIL import Image

from oarlock.worker import BadRecord, Refused
from oarlock.worker.classification import (
    likeness,
)
from recipes.hub_image.data import folders


@pytest.fixture
def read(tune):
    def records(path):
        task = tune().task
        found = list(task.read(task.find_splits(path)["train"]))
        bad = [(one.code, one.line) for one in found if isinstance(one, BadRecord)]
        return sorted(one.digest for one in found if not isinstance(one, BadRecord)), bad

    return records


@pytest.mark.parametrize(
    "row",
    ["{path} {number}\n", "{windows}\t{number}\r\n\r\n", '"{path}",{label}\n', "{label};{path}\n"],
)
def test_list_files_give_the_same_data_as_folders(read, photos, row):
    expected, labels = read(photos), sorted(one.name for one in photos.iterdir())[::-1]
    rows = []
    for file in photos.glob("*/*"):
        path, label = f"{file.parent.name}/{file.name}", file.parent.name
        rows.append(
            row.format(
                path=path, windows=path.replace("/", "\\"), number=labels.index(label), label=label
            )
        )
    (photos / "train_list.txt").write_text("".join(rows), "utf-8-sig")
    (photos / "label_list.txt").write_text("\n".join(labels), "gb18030")
    assert read(photos) == expected


def test_split_folders_and_clutter_give_the_same_data(read, photos, tmp_path, tune):
    expected = read(photos)
    for name in ("Train", "val", "test", "__MACOSX"):
        shutil.copytree(photos, tmp_path / "split" / name)
    shutil.copytree(photos / "red", tmp_path / "split/Train/red/.ipynb_checkpoints")
    (tmp_path / "split/Train/red/Thumbs.db").touch()
    assert read(tmp_path / "split") == expected
    assert list(tune().task.find_splits(tmp_path / "split")) == ["train", "dev", "test"]
    (photos / "red").rename(photos / "train")  # the vehicle
    assert tune().task.find_splits(photos) == {"train": photos}


def test_faults_have_their_code_and_line(read, photos):
    (photos / "cut.png").write_bytes((photos / "red/photo 0.png").read_bytes()[:500])
    (photos / "label_list.txt").write_text("red\n")
    (photos / "train_list.txt").write_text(
        "cut.png 0\nabsent.png 0\nred/photo 1.png 1\nred/photo 2.png,0,checked\n"
    )
    codes = ["unreadable-image", "missing-image", "bad-label", "bad-line"]
    assert read(photos)[1] == list(zip(codes, range(1, 5), strict=True))


def test_one_class_is_refused(check, photos):
    for label in ("red", "绿色 [2]"):
        shutil.rmtree(photos / label)
    assert check().faults(photos) == [("one-class", "blue", None)]


def test_every_bad_file_is_reported_at_once_or_set_aside(check, photos):
    (photos / "red/empty.jpg").touch()
    (photos / "red/gone.jpg").symlink_to("nowhere")
    (photos / "red/notes.md").write_text("BM is how a bitmap starts")
    (photos / "red/text.png").write_text("text")
    (photos / "loose.png").write_text("text")
    (photos / "none yet").mkdir()
    stopped, skipped = check(), check(on_bad="skip")
    assert stopped.faults(photos) == skipped.faults(photos)
    assert stopped.faults(photos) == [
        ("unused-file", "loose.png", None),
        ("empty-class", "none yet", None),
        ("unused-file", "red/notes.md", None),
        ("unreadable-image", "red/empty.jpg", None),
        ("missing-image", "red/gone.jpg", None),
        ("unreadable-image", "red/text.png", None),
    ]
    assert stopped.summary is None
    assert skipped.summary.endswith("3 classes (blue 10, red 10, 绿色 [2] 10); 30x24 pixels")


@pytest.mark.parametrize("twin", ["Red", "reds", "red.", "ｒｅｄ", "re\u200bd"])
def test_near_twin_labels_are_pointed_out(check, photos, twin):
    rows = [f"red/photo {n}.png,{'red' if n < 5 else twin}\n" for n in range(10)]
    (photos / "train.csv").write_text("".join(rows))
    assert check().faults(photos) == [("twin-labels", "train.csv", 6)]


def test_labels_that_only_look_alike_are_not_twins():
    labels = ["A+", "A-", "1", "-1", "10", "1.05", "1.5", "1-2", "12", "ga", "gas"]
    assert len(set(map(likeness, labels))) == len(labels)


def test_a_label_that_training_lacks_is_an_error_that_can_be_set_aside(check, photos):
    rows = [f"{label}/photo {n}.png {label}\n" for label in ("red", "blue") for n in range(5)]
    (photos / "train.txt").write_text("".join(rows))
    (photos / "val.txt").write_text("red/photo 8.png red\nblue/photo 8.png Blue\n")
    assert check().faults(photos) == [("unseen-label", "val.txt", 2)]
    assert "Spell it blue" in check().finding("unseen-label").fix
    assert check(on_bad="skip").summary.startswith("10 train, 1 dev images")


def test_one_picture_under_two_labels_is_found_in_any_split_and_format(check, photos):
    with Image.open(photos / "red/photo 0.png") as picture:
        picture.save(photos / "copy.bmp")
    rows = [f"{label}/photo {n}.png {label}\n" for label in ("red", "blue") for n in range(5)]
    (photos / "train.txt").write_text("".join([*rows, "blue/photo 1.png red\n"]))
    (photos / "test.txt").write_text("copy.bmp blue\n")
    places = [("train.txt", 11), ("test.txt", 1)]
    assert check().faults(photos) == [("conflicting-labels", *place) for place in places]


def test_a_picture_that_decodes_to_one_colour_is_pointed_out(check, photos):
    drawing = Image.new("LA", (8, 8), (255, 0))
    drawing.putpixel((4, 4), (255, 255))
    drawing.save(photos / "red/white ink.png")
    Image.fromarray(np.arange(4096, dtype="uint16").reshape(64, 64)).save(photos / "red/12 bit.png")
    places = ["red/12 bit.png", "red/white ink.png"]
    assert check().faults(photos) == [("blank-image", place, None) for place in places]


def test_images_of_one_name_in_deeper_folders_keep_apart(check, photos):
    for label in ("red", "blue"):
        (photos / label / "day 1").mkdir()
        (photos / label / "photo 0.png").rename(photos / label / "day 1/photo 0.png")
    assert len({one.name for one in check().given["train"]}) == 30


def test_a_folder_name_in_gbk_gives_its_label(check, photos):
    expected = check().digests
    (photos / "绿色 [2]").rename(photos / os.fsdecode("绿色 [2]".encode("gbk")))
    assert (check().digests, check().faults(photos)) == (expected, [("encoding", ".", None)])
    assert "绿色 [2]" in check().finding("encoding").message


@pytest.mark.parametrize(
    ("encoding", "labels"), [("big5", ["玫瑰", "雛菊"]), ("gbk", ["狗", "猫"])]
)
def test_folder_names_follow_the_named_encoding(check, lay, encoding, labels):
    root = lay(f"{os.fsdecode(one.encode(encoding))}/{n}.png" for one in labels for n in (1, 2))
    assert "data.encoding=" in check(root).finding("encoding").fix
    named = check(root, encoding=encoding)
    assert (named.data["labels"], named.codes) == (labels, [])
    shown = sorted(one["text"] for one in named.data["preview"])
    assert shown == [f"{label}/{n}.png" for label in labels for n in (1, 2)]


def test_real_photos_raise_no_false_alarm(check, shared_data):
    checked = check(shared_data / "images/flowers")
    faults = checked.faults(shared_data)
    assert [code for code, *_ in faults if code != "duplicate"] == []
    assert "5 classes (daisy 120, dandelion 120, roses 120," in checked.summary


def test_a_folder_that_cannot_be_listed_is_refused(photos):
    with pytest.raises(Refused) as raised:
        folders.subfolders(photos / "gone")
    (finding,) = raised.value.findings
    assert (finding.code, finding.file) == ("unreadable-file", str(photos / "gone"))
