import json
import re

import numpy as np
import pytest
from paddlenlp.transformers import ErniePretrainedModel, ErnieTokenizer
from safetensors.numpy import load_file, save_file

from benchmarks.bert_reference import largest_difference
from oarlock.worker import Refused, ernie
from oarlock.worker.ernie import upstream
from recipes.ernie_ner.model import checkpoint
from tests.support import ROOT
from tests.support.bert import write_bert
from tests.support.worker import config_of


def load(folder, name="", labels=("O", "B-CITY", "I-CITY")):
    findings = []
    base = checkpoint.read(name, folder, findings.append)
    weights = ernie.load(base, checkpoint.ARCHITECTURE, labels, findings.append).weights
    return weights, {finding.code: finding.message for finding in findings}


def rewrite(folder, change):
    save_file(change(load_file(folder / "model.safetensors")), folder / "model.safetensors")


def test_a_converted_bert_gives_the_logits_of_an_independent_one(tmp_path):
    folder = write_bert(tmp_path / "one")
    assert largest_difference(folder) < 1e-4
    assert "not ERNIE's" in load(folder)[1]["base-converted"]


def test_a_base_that_claims_case_but_has_no_capitals_gets_lower_case(bert):
    (bert / "tokenizer_config.json").write_text('{"do_lower_case": false}')
    assert "base-lower-case" in load(bert)[1]
    assert ernie.create_tokenizer(checkpoint.read("", bert, print)).tokenize("A") == ["a"]
    (bert / "vocab.txt").write_text((bert / "vocab.txt").read_text().replace("\nz\n", "\nA\n"))
    assert ernie.create_tokenizer(checkpoint.read("", bert, print)).tokenize("A") == ["A"]


def test_distilbert_s_names_and_old_norm_names_give_the_same_tensors(bert):
    expected = load(bert)[0]
    del expected["ernie.embeddings.token_type_embeddings.weight"]
    renames = {
        r"^bert\.encoder": "distilbert.transformer", r"self\.(.)\w+": r"\1_lin",
        "attention.output.dense": "attention.out_lin",
        "attention.output.LayerNorm": "sa_layer_norm",
        "intermediate.dense": "ffn.lin1", "output.dense": "ffn.lin2",
        "output.LayerNorm": "output_layer_norm",
        "Norm.weight": "Norm.gamma", "Norm.bias": "Norm.beta",
    }  # fmt: skip
    for old, new in renames.items():
        tensors = load_file(bert / "model.safetensors").items()
        kept = {re.sub(old, new, name): one for name, one in tensors if "token_type" not in name}
        save_file(kept, bert / "model.safetensors")
    config = json.loads((bert / "config.json").read_text())
    config |= {"model_type": "distilbert", "dim": config.pop("hidden_size")}
    (bert / "config.json").write_text(json.dumps(config))
    np.testing.assert_equal(load(bert)[0], expected)


def test_a_head_is_mapped_by_label_name(tmp_path):
    folder = write_bert(tmp_path / "one", labels=["I-CITY", "O", "B-CITY"])
    old = load_file(folder / "model.safetensors")["classifier.weight"]
    weights, notes = load(folder, labels=["O", "B-AREA", "I-AREA", "B-CITY", "I-CITY"])
    assert (
        [old[1], 0 * old[0], 0 * old[0], old[2], old[0]] == weights["classifier.weight"].T
    ).all()
    assert notes["kept-head"].endswith("new: B-AREA, I-AREA")


def test_wrong_tensors_are_refused_not_left_random(bert):
    rewrite(
        bert,
        lambda tensors: {
            name.replace("layer.1.", "layer.2."): one for name, one in tensors.items()
        },
    )
    with pytest.raises(Refused) as refusal:
        load(bert)
    assert [one.code for one in refusal.value.findings] == ["missing-tensor", "unused-tensor"]


@pytest.mark.parametrize(
    ("name", "content", "said"),
    [
        ("config.json", '{"model_type": "roberta"}', "model_type is roberta"),
        ("config.json", "<html>", "not a JSON object"),
        ("vocab.txt", "[PAD]\n[UNK]\n[CLS]\n[SEP]\n", "has 4 entries"),
        ("model.safetensors", "version https://git-lfs.github.com/spec/v1", "Git LFS"),
    ],
)
def test_a_wrong_file_is_explained(bert, name, content, said):
    (bert / name).write_text(content)
    with pytest.raises(Refused, match=said):
        load(bert)


def test_the_official_bases_have_paddlenlp_s_addresses():
    bases = config_of(ROOT / "recipes/ernie_ner").recipe.bases

    for name in (name for name, base in bases.items() if not base.huggingface):
        weights = ErniePretrainedModel.pretrained_resource_files_map["model_state"][name]
        vocabulary = ErnieTokenizer.pretrained_resource_files_map["vocab_file"][name]
        assert (bases[name].urls, bool(upstream.official_settings(name))) == (
            [weights, vocabulary],
            True,
        )
