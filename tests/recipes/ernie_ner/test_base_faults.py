"""Each fault of a base, with its code and its file."""

import fractions
import json
import pickle
from pathlib import Path

import numpy as np
import pytest
from safetensors.numpy import load_file, save_file

from oarlock.worker import Base, Refused
from tests.support.bert import PIECES, write_bert

BIAS = "bert.encoder.layer.0.output.dense.bias"
WEIGHTS = "model.safetensors"


@pytest.fixture
def base(tmp_path):
    return write_bert(tmp_path / "base")


@pytest.fixture
def inspect(tune, tmp_path):
    def run(path):
        (tmp_path / "data").write_text("a B-CITY\nb B-AREA\n")
        task = tune(tmp_path / "data").task
        task.review({"train": list(task.read(tmp_path / "data"))})
        try:
            task.check_base(Base("base", str(path), True))
        except Refused as refusal:
            task.context.report(*refusal.findings)
        findings = task.context.findings
        faults = [(one.code, Path(one.file).name) for one in findings if one.severity != "note"]
        return faults, {one.code: one.message for one in findings}, task

    return run


def tensors(**changes):
    def change(folder):
        changed = load_file(folder / WEIGHTS) | changes
        save_file({name: one for name, one in changed.items() if one is not None}, folder / WEIGHTS)

    return change


def config(**changes):
    def change(folder):
        file = folder / "config.json"
        file.write_text(json.dumps(json.loads(file.read_text()) | changes))

    return change


def files(**contents):
    def change(folder):
        for name, content in contents.items():
            if content is None:
                (folder / name).unlink()
            else:
                (folder / name).write_bytes(content)

    return change


def vocabulary(pieces):
    return files(**{"vocab.txt": "\n".join(pieces).encode()})


def truncated(folder):
    (folder / WEIGHTS).write_bytes((folder / WEIGHTS).read_bytes()[:-9])


@pytest.mark.parametrize(
    ("change", "code", "file", "said"),
    [
        (tensors(**{BIAS: None}), "missing-tensor", WEIGHTS, "layers.0.linear2.bias"),
        (tensors(**{"classifier.bias": None}), "missing-tensor", WEIGHTS, "classifier.bias"),
        (tensors(**{BIAS: np.zeros(3, "f4")}), "tensor-shape", WEIGHTS, "[3], not [32]"),
        (config(id2label={0: "O", 1: "B-X"}), "tensor-shape", WEIGHTS, "classifier.weight"),
        (tensors(**{BIAS: np.full(32, np.nan, "f4")}), "non-finite-tensor", WEIGHTS, "linear2"),
        (tensors(**{BIAS: np.zeros(32, "i1")}), "tensor-type", WEIGHTS, "int8"),
        (tensors(**{"crf.moves": np.zeros(2, "f4")}), "unused-tensor", WEIGHTS, "crf.moves"),
        (truncated, "damaged-checkpoint", WEIGHTS, "cut short"),
        (files(**{WEIGHTS: b"<!DOCTYPE html>"}), "damaged-checkpoint", WEIGHTS, "web page"),
        (files(**{WEIGHTS: b"version https://git-lfs"}), "damaged-checkpoint", WEIGHTS, "LFS"),
        (
            files(**{"model_state.pdparams": pickle.dumps(fractions.Fraction(1))}),
            "unsafe-checkpoint",
            "model_state.pdparams",
            "fractions.Fraction",
        ),
        (
            files(**{WEIGHTS: None, "pytorch_model.bin": b"PK"}),
            "incomplete-base",
            "base",
            "pytorch_model.bin",
        ),
        (
            files(**{WEIGHTS: None, "a.pdparams": b"", "b.pdparams": b""}),
            "ambiguous-base",
            "base",
            "a.pdparams, b.pdparams",
        ),
        (
            files(**{"config.json": b'{"model_type": "gpt2"}', "vocab.txt": None}),
            "unsupported-base",
            "config.json",
            "gpt2",
        ),
        (
            config(model_type=None, init_class="RoFormerModel"),
            "unsupported-base",
            "config.json",
            "roformer",
        ),
        (config(is_decoder=True), "unsupported-base", "config.json", "is_decoder"),
        (config(vocab_size="many"), "bad-base", "config.json", "vocab_size is 'many'"),
        (config(id2label=["O"]), "bad-base", "config.json", "id2label"),
        (config(id2label={"O": 0}), "bad-base", "config.json", "id2label"),
        (config(num_attention_heads=5), "bad-base", "base", "cannot be built"),
        (config(hidden_size=10**6), "bad-base", "base", "the config asks for"),
        (vocabulary([*PIECES, "more"]), "bad-base", "vocab.txt", f"{len(PIECES) + 1} entries"),
        (vocabulary(["\ufeff[PAD]", *PIECES[1:]]), "bad-base", "vocab.txt", "byte order mark"),
        (vocabulary(PIECES[:-1]), "base-vocabulary", "vocab.txt", "lines were lost"),
        (vocabulary(PIECES[::-1]), "base-vocabulary", "vocab.txt", "pad_token_id is 0"),
        (config(layer_norm_eps=1e-5), "base-setting", "base", "layer_norm_eps is 1e-05"),
    ],
)
def test_a_fault_has_its_code_and_file(inspect, base, change, code, file, said):
    change(base)
    faults, messages, _ = inspect(base)
    assert faults == [(code, file)]
    assert said in messages[code]


def test_faults_of_the_vocabulary_and_of_the_tensors_are_told_together(inspect, base):
    vocabulary(PIECES[:9])(base)
    tensors(**{BIAS: None})(base)
    assert inspect(base)[0] == [("bad-base", "vocab.txt"), ("missing-tensor", WEIGHTS)]


def test_no_other_file_stands_in_for_the_one_that_was_named(inspect, base):
    (base / "best.bin").write_bytes(b"PK")
    assert inspect(base / "best.bin")[0] == [("unsupported-base", "best.bin")]


def test_what_is_loaded_migrated_new_and_unused_is_listed(inspect, base):
    tensors(**{BIAS: np.zeros(32, "f2"), "cls.predictions.bias": np.zeros(2, "f4")})(base)
    config(id2label={0: "O", 1: "B-DRUG", 2: "I-DRUG"})(base)
    faults, messages, _ = inspect(base)
    assert (faults, messages["base-loaded"][:27]) == ([], "loaded 37 tensors: 2 layers")
    assert "linear2.bias from float16 to float32" in messages["base-migrated"]
    assert "classifier.weight" in messages["new-head"]
    assert "ernie.pooler.dense.weight" in messages["base-pooler"]
    assert messages["base-unused"].endswith(
        "cls.predictions.bias, classifier.weight, classifier.bias"
    )


@pytest.mark.parametrize("labels", [["CITY-I", "CITY-B", "O"], ["M_CITY", "B_CITY", "o"]])
def test_a_head_in_another_spelling_is_mapped_by_name(inspect, tmp_path, labels):
    folder = write_bert(tmp_path / "other", labels=labels)
    inside, begin, outside = load_file(folder / WEIGHTS)["classifier.bias"]
    assert inspect(folder)[2].weights["classifier.bias"].tolist() == [outside, 0, 0, begin, inside]
