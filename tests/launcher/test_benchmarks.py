from benchmarks.speed import disk
from benchmarks.speed.__main__ import headlines
from benchmarks.speed.cases import Case
from benchmarks.speed.epochs import Epochs
from benchmarks.speed.sides import Timeline


def test_a_hard_link_counts_once_and_in_the_plain_sum(tmp_path):
    (model := tmp_path / "model").mkdir()
    (model / "weights").write_bytes(bytes(200_000))
    (tmp_path / "mirrored").hardlink_to(model / "weights")
    (tmp_path / "checkpoint").write_bytes(bytes(300_000))
    files = [file for file in tmp_path.rglob("*") if file.is_file()]
    assert disk.used(files, model) == {"model_mb": 0.2, "links_once_mb": 0.5, "plain_sum_mb": 0.7}


def test_the_rate_leaves_out_the_first_epoch_and_any_steps_after_the_last():
    work = Epochs(Case("recipe", "script", [], {"batch_size": 4}), batches=2, count=3)
    run = Timeline(0, [50, 100, 101, 102, 104, 106, 500, 900], [], 900, 0, {})
    assert work.figures([run], "rate") == {"rate": {"median": 3, "least": 2, "most": 4}}


def test_a_full_part_replaces_the_short_speedup_and_the_worst_row_faces_pytorch():
    short = {"speedup": {"as_shipped": 20}}
    results = {
        "upstream": {"hub_image": short, "ernie_ner": short},
        "images": {"speedup": {"as_shipped": 50}},
        "pytorch_minilm": {"vs_pytorch": 1.5},
        "pytorch_bert_base": {"vs_pytorch": 1.1},
    }
    assert headlines(results) == {
        "speedup": {"hub_image": 50, "ernie_ner": 20},
        "vs_pytorch": {"ernie_ner": 1.1},
    }
