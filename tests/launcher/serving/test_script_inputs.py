"""What an export's predict.py takes as its inputs, which needs no model."""

import io
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

from oarlock.serving import feeds
from oarlock.worker.exporting import predict


def test_a_folder_gives_the_files_that_oarlock_predict_takes(tmp_path):
    clutter = (".ipynb_checkpoints/a.jpg", "@eaDir/a.jpg/THUMB.jpg", "__MACOSX/a.jpg", "._a.jpg")
    for name in ("a.jpg", "b.jpg/c.JPG", "notes.txt", "../outside/d.jpg", *clutter):
        (file := tmp_path / "photos" / name).parent.mkdir(parents=True, exist_ok=True)
        file.touch()
    folder = tmp_path / "photos"
    (folder / "linked").symlink_to(tmp_path / "outside")
    (folder / "loop").symlink_to(folder)
    taken = list(predict.read_inputs([str(folder)], [".jpg"], False))
    names = [Path(one).relative_to(folder).as_posix() for one in taken]
    assert names == ["a.jpg", "b.jpg/c.JPG", "linked/d.jpg"]
    reader = feeds.InputReader(SimpleNamespace(predict_files=[".jpg"]), lambda *_: None)
    assert taken == [one.text for one in reader.arguments([str(folder)])]


def test_a_folder_without_images_is_refused(tmp_path):
    with pytest.raises(ValueError, match=r"has no file that ends in \.jpg"):
        list(predict.read_inputs([str(tmp_path)], [".jpg"], False))


@pytest.mark.parametrize("encoding", ["gbk", "utf-16"])
def test_standard_input_in_another_encoding_is_named(encoding, monkeypatch, capsys):
    model = SimpleNamespace(suffixes=[], is_document=bool, predict=lambda texts, *_: list(texts))
    monkeypatch.setattr(predict, "load", lambda int8: model)
    monkeypatch.setattr(sys, "argv", ["predict.py", "-"])
    monkeypatch.setattr(sys, "stdin", SimpleNamespace(buffer=io.BytesIO("北京".encode(encoding))))
    with pytest.raises(SystemExit, match="2"):
        predict.main()
    assert "standard input is not in UTF-8" in capsys.readouterr().err
