"""Bases as Baidu's hosts, PaddleNLP's cache and huggingface.co lay them out."""

import json
import os

import numpy as np
import paddle
import pytest
from paddlenlp.transformers import ErnieConfig, ErnieForMaskedLM
from safetensors.numpy import load_file, save_file

from oarlock.worker import Refused, blank_weights, ernie
from oarlock.worker.ernie import upstream
from tests.support.shards import write_shards

NAME = "ernie-3.0-tiny-pico-v2-zh"  # the smallest official one
WEIGHTS, VOCABULARY = "ernie_3.0_tiny_pico_v2.pdparams", "ernie_3.0_tiny_pico_v2_vocab.txt"
MARKED = "ernie.encoder.layers.2.linear1.weight"


def load(path, name=""):
    findings = []
    checkpoint = ernie.read_checkpoint(name, path, findings.append)
    loaded = ernie.load(checkpoint, "ErnieForSequenceClassification", ["a", "b"], findings.append)
    assert [one.code for one in findings if one.severity != "note"] == []
    return loaded, {one.code: one.message for one in findings}, checkpoint.files


def save_parameters(tensors, file):
    paddle.save(tensors, str(file))


@pytest.fixture(scope="module")
def download(tmp_path_factory):
    """The two official files. The weights have one layer more than the config."""
    folder = tmp_path_factory.mktemp("download")
    config = ErnieConfig(**{**upstream.official_settings(NAME), "num_hidden_layers": 4})
    with blank_weights():
        state = ErnieForMaskedLM(config).state_dict()
    state[MARKED].set_value(np.full(state[MARKED].shape, 0.5, "f4"))
    save_parameters(state, folder / WEIGHTS)
    pieces = ["[PAD]", "[CLS]", "[SEP]", "a", *map(str, range(39975)), "[UNK]"]
    (folder / VOCABULARY).write_text("\n".join(pieces))
    return folder


def laid_out(download, folder, weights=WEIGHTS, vocabulary=VOCABULARY, config=None, **changes):
    folder.mkdir()
    os.link(download / WEIGHTS, folder / weights)
    os.link(download / VOCABULARY, folder / vocabulary)
    settings = {**upstream.official_settings(NAME), **changes}
    if config == "config.json":
        settings |= {"model_type": "ernie", "architectures": ["ErnieForMaskedLM"], "fuse": False}
    else:
        settings = {"init_args": [{**settings, "init_class": "ErnieModel"}]}
    if config:
        (folder / config).write_text(json.dumps(settings))
    return folder


@pytest.mark.parametrize(
    ("folder", "files", "name"),
    [
        ("fetched", (), NAME),
        ("downloads", (), ""),
        ("downloads", ("ernie_3.0_tiny_pico_v2 (1).pdparams",), ""),
        (NAME, ("model_state.pdparams", VOCABULARY), ""),
        ("repository", ("model_state.pdparams", "vocab.txt", "config.json"), "PaddlePaddle/x"),
        ("older", ("model_state.pdparams", "vocab.txt", "model_config.json"), ""),
    ],
)
def test_an_official_base_loads_without_its_surplus_layer(download, tmp_path, folder, files, name):
    loaded, notes, _ = load(laid_out(download, tmp_path / folder, *files), name)
    assert (loaded.weights[MARKED] == 0.5).all()
    assert notes["base-unused"].count("ernie.encoder.layers.3.") == 16
    assert loaded.tokenizer.tokenize("A") == ["a"]


def test_a_download_among_others_takes_its_own_vocabulary(download, tmp_path):
    folder = laid_out(download, tmp_path / "downloads")
    for other in ("vocab.txt", "ernie_3.0_base_zh_vocab.txt", "ernie_3.0_base_zh.pdparams"):
        (folder / other).write_text("another model's")
    assert load(folder / WEIGHTS)[2] == [folder / WEIGHTS, folder / VOCABULARY]


def test_a_config_that_cuts_a_model_short_is_refused(download, tmp_path):
    folder = laid_out(download, tmp_path / "short", config="config.json", num_hidden_layers=2)
    with pytest.raises(Refused, match=r"32 tensor.* no place"):
        load(folder)


def test_renamed_downloads_are_refused_with_the_way_out(download, tmp_path):
    with pytest.raises(Refused) as refusal:
        load(laid_out(download, tmp_path / "renamed", "mine.pdparams"))
    assert "the names that they came with" in refusal.value.findings[0].fix


def test_the_real_vocabulary_draws_a_warning_only_if_it_lost_a_line(
    download, tmp_path, shared_data
):
    folder = laid_out(download, tmp_path / "real", config="config.json")
    real = shared_data / "checkpoints/official_metadata/ernie_3.0_vocab.txt"
    lines = real.read_bytes().splitlines(keepends=True)
    (folder / "vocab.txt").write_bytes(b"".join(lines))
    assert load(folder)[0].tokenizer("他 Volunteer$")["input_ids"][2] == 39977
    (folder / "vocab.txt").write_bytes(b"".join(lines[:500] + lines[501:]))
    findings = []
    ernie.create_tokenizer(ernie.read_checkpoint("", folder, print), findings.append)
    assert [one.code for one in findings] == ["base-vocabulary"]


@pytest.fixture
def shards(bert):
    tensors = load_file(bert / "model.safetensors")
    (bert / "model.safetensors").rename(bert.parent / "whole.safetensors")
    return write_shards(bert, "model.safetensors", tensors, save_file)


@pytest.mark.parametrize(
    ("name", "save"), [("model.safetensors", save_file), ("model_state.pdparams", save_parameters)]
)
def test_shards_give_the_same_weights_as_one_file(bert, name, save):
    whole = load(bert)[0].weights
    if save is save_file:
        tensors = load_file(bert / name)
    else:
        tensors = {key: one for key, one in whole.items() if not key.startswith("classifier")}
    (bert / "model.safetensors").unlink()
    shards = write_shards(bert, name, tensors, save)
    for given in (bert, shards[1], bert / f"{name}.index.json"):
        loaded, _, files = load(given)
        np.testing.assert_equal(loaded.weights, whole)
        assert files[:3] == [bert / f"{name}.index.json", *shards]


@pytest.mark.parametrize(
    ("name", "content", "said"),
    [
        ("model-00002-of-00002.safetensors", None, "not beside it: model-00002"),
        ("model-00002-of-00002.safetensors", "version https://git-lfs", "Git LFS"),
        ("model.safetensors.index.json", None, "has no model.safetensors.index.json"),
        ("model.safetensors.index.json", "<html>", "no weight_map"),
        ("model.safetensors.index.json", '{"weight_map": {"a": "../whole.safetensors"}}', "beside"),
        (
            "model.safetensors.index.json",
            '{"weight_map": {"a": "model-00001-of-00002.safetensors"}}',
            "disagree on a",
        ),
    ],
)
def test_a_fault_of_the_shards_is_named(bert, shards, name, content, said):
    if content is None:
        (bert / name).unlink()
    else:
        (bert / name).write_text(content)
    with pytest.raises(Refused, match=said):
        load(bert)
