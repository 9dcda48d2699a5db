import sys
import unicodedata
from dataclasses import replace

import pytest
from tokenizers import Tokenizer

from oarlock.worker import ernie
from oarlock.worker.ernie.tokenizer_json import tokenizer_json
from oarlock.worker.exporting import script_verifying
from recipes.ernie_ner.from_export import JsonTokenizer
from recipes.ernie_ner.model import checkpoint
from recipes.ernie_ner.text.tags import tag_set
from tests.support import ROOT
from tests.support.bert import write_bert
from tests.support.exports import exported, measured, predicted


def test_the_script_finds_what_predict_does(tune, tmp_path):
    base = write_bert(tmp_path / "lively", labels=tag_set(["CITY", "DATE", "DISH"]), spread=0.5)
    task = {"max_length": 16, "overlap": 5, "max_unknown": 1}
    data, folder = ROOT / "recipes/ernie_ner/sample/dev.conll", tmp_path / "export"
    run = tune(data, base, task=task, train={"max_steps": 1, "lr": 1e-9}).run()
    described = exported(run, folder)
    assert list(measured(described)) == ["paddle", "onnx"]
    cases = described["networks"]["model"]["formats"]["onnx"]["cases"]
    assert {(1, 3), (7, 16), (2, 16)} <= {tuple(one["shapes"]["input_ids"]) for one in cases}
    tried = {one["name"] for one in described["script"]["cases"]}
    assert {"sentence 6", "a long text", "runs of digits", "emoji", "threshold=0"} <= tried
    usage, example = described["usage"], described["usage"]["preprocessing"]["example"]
    assert (folder / "labels.txt").read_text().split() == usage["labels"]
    standard = Tokenizer.from_file(str(folder / "tokenizer.json"))
    assert standard.encode(example["text"]).ids[:15] == example["input_ids"][:15]

    texts = ["Send two bowls to Kraków, on 03/12; 北京 wants unbelievable ones! " * 3, "", "a🙂b"]
    expected = list(run.task.predict(run.context.run.model, texts, tmp_path))
    status, answers, _ = predicted(folder, *texts)
    assert (status, script_verifying.difference(expected, answers) < 2e-4) == (0, True)
    assert len({one["label"] for one in answers[0]["entities"]}) > 1
    status, _, said = predicted(folder, "a", "--set", "threshold=80")
    assert (status, "from 0 to 1" in said) == (2, True)


@pytest.mark.long
@pytest.mark.parametrize("lower_case", [True, False])
def test_tokenizer_json_cuts_each_kind_of_character_as_paddlenlp_does(bert, tmp_path, lower_case):
    base = replace(checkpoint.read("", bert, print), lower_case=lower_case)
    theirs, file = ernie.create_tokenizer(base), tmp_path / "tokenizer.json"
    file.write_text(tokenizer_json(theirs), "utf-8")
    ours, categories = JsonTokenizer(file), [*map(unicodedata.category, map(chr, range(0x20000)))]
    edges = (n for n in range(1, 0x20000) if categories[n] != categories[n - 1])
    codes = {*range(0x600), *(n - k for n in edges for k in (0, 1)), 0x2B820, sys.maxunicode}
    texts = [f"a{chr(code)}B" for code in sorted(codes)]
    texts += ["a[SEP]b [sep]", "a" * 100, "a" * 101, "E\u0301"]
    assert [ascii(one) for one in texts if ours.tokenize(one) != theirs.tokenize(one)] == []
