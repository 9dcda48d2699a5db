"""One small run on a random BERT, from training to its export."""

import itertools

import numpy as np
import paddle
import pytest
from paddlenlp.transformers import AutoModelForSequenceClassification, AutoTokenizer

from oarlock.protocol.views import INDEX
from oarlock.worker import Refused, ernie, read_json
from oarlock.worker.classification import LabelledText
from tests.support.bert import write_bert
from tests.support.exports import exported, predicted
from tests.support.gradients import assert_alike, randomise, with_gradients

WORDS = {"letters": "abcd", "digits": "1234", "汉字": "北京上海"}
ROWS = [
    (" ".join(word), label)
    for label, letters in WORDS.items()
    for word in itertools.permutations(letters, 3)
]
TEXTS = ["d d a b", "4 4 1", "海上 京"]


def write(file, rows):
    file.write_text("".join(f"{text}\t{label}\n" for text, label in rows), "utf-8")
    return file


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    return write(tmp_path_factory.mktemp("data") / "texts.tsv", ROWS)


@pytest.fixture(scope="module")
def run(tune, data):
    train = {"epochs": 6, "lr": 2e-3, "eval_every": 100}
    return tune(data, train=train, task={"max_length": 16}).run()


def answers(run, texts, **options):
    run.context.options = options
    return list(type(run.task)(run.context).predict(run.context.run.model, texts, None))


def test_it_learns_and_reports_each_class(run):
    scores = run.results()
    assert (scores["dev/accuracy"], scores["dev/汉字/recall"]) == (1, 1)
    assert scores["before/dev/accuracy"] < 0.5
    assert "dev/accuracy" in run.events("results")[-1]["intervals"]
    matrix, table = read_json(run.context.run.samples / INDEX)["views"]
    assert [one["actual"] for one in matrix["tallies"]] == sorted(WORDS)
    text, label, guess, score, place = table["rows"][0]
    assert ROWS[int(place.removeprefix("texts.tsv:")) - 1] == (text, label) == (text, guess)
    assert score == f"{answers(run, [text])[0]['scores'][label]:.0%}"


def test_a_prediction_has_a_label_and_scores(run):
    *found, empty, half = answers(run, [*TEXTS, " ", "a b \ud83d"])
    assert [one["label"] for one in (*found, half)] == [*WORDS, "letters"]
    assert [sum(one["scores"].values()) for one in found] == pytest.approx([1] * 3, abs=1e-3)
    assert empty == {"input": " ", "error": "the text is empty"}
    assert "empty-text" in run.codes
    assert list(answers(run, TEXTS[:1], top="1")[0]["scores"]) == ["letters"]
    assert answers(run, []) == []
    with pytest.raises(Refused, match="top must be"):
        answers(run, TEXTS, top="0")


def test_paddlenlp_loads_the_model_and_agrees(run):
    folder = run.context.run.model
    model = AutoModelForSequenceClassification.from_pretrained(str(folder))
    model.eval()
    logits = model(**AutoTokenizer.from_pretrained(str(folder))(TEXTS[2], return_tensors="pd"))
    scores = paddle.nn.functional.softmax(
        logits[0] / read_json(folder / "oarlock.json")["temperature"]
    )
    theirs = {model.config.id2label[n]: float(one) for n, one in enumerate(scores)}
    assert answers(run, TEXTS)[2]["scores"] == pytest.approx(theirs, abs=1e-3)


def test_new_data_is_scored_by_the_model_s_own_classes(run, tmp_path):
    rows = [(TEXTS[0], "letters"), ("=1 2 3", "letters"), (TEXTS[2], "Digit")]
    file = write(tmp_path / "new.csv", rows)
    refused = run.evaluated(file).finding("unseen-label")
    assert (refused.line, refused.fix[:16]) == (3, "Spell it digits,")
    scored = run.evaluated(file, data={"on_bad": "skip"})
    assert scored.results()["test/accuracy"] == 0.5
    mistake = (scored.context.run.samples / "test-mistakes.csv").read_text("utf-8").splitlines()[1]
    assert mistake.startswith(f'"{file}",2,"\'=1 2 3","letters","digits",')


def test_a_tuned_model_as_a_base_keeps_its_head_by_name(run, tune, tmp_path):
    data = write(tmp_path / "other.tsv", [(x, y.replace("digits", "numbers")) for x, y in ROWS])
    again = tune(data, base=run.context.run.model).run(last="check")
    assert again.finding("kept-head").message.endswith("dropped: digits; new: numbers")


def test_the_audit_finds_a_wrong_label(tune, tmp_path):
    data = write(tmp_path / "wrong.tsv", [*ROWS, ("b b c", "digits")])
    first = tune(data).suspects()[0]
    assert (first["line"], first["given"], first["suggested"]) == (73, "digits", "letters")


def test_long_texts_and_unknown_words_are_reported(tune, tmp_path):
    data = write(tmp_path / "long.tsv", [(f"{text} ж " + "a " * 9, label) for text, label in ROWS])
    run = tune(data, task={"max_length": 8}).run(last="check")
    assert run.finding("long-texts").message.startswith("100.0% of the texts have over 6")
    assert run.finding("unknown-tokens").severity == "warning"


def test_a_tagger_s_pooler_of_zeros_is_replaced(tune, data, tmp_path):
    checkpoint = ernie.read_checkpoint("", write_bert(tmp_path / "bert"), print)
    tagger = ernie.load(checkpoint, "ErnieForTokenClassification", ["O", "B-CITY"], print)
    checkpoint.tensors.update(tagger.weights)
    assert not checkpoint.tensors["ernie.pooler.dense.weight"].any()
    network = ernie.SentenceModel(checkpoint, ["O", "B-CITY", "I-CITY"], tune(data).context)
    assert (network.weights["ernie.pooler.dense.weight"] == np.eye(32)).all()


@pytest.mark.long
def test_the_export_s_script_gives_the_same_answers(run, tmp_path):
    described = exported(run, tmp_path / "export", "onnx", int8="true")
    assert described["int8"]["metric"] == "accuracy"
    status, found, _ = predicted(tmp_path / "export", *TEXTS, "--int8", "--set", "top=2")
    assert (status, [(x["label"], len(x["scores"])) for x in found]) == (0, [(x, 2) for x in WORDS])
    assert predicted(tmp_path / "export", "a", "--set", "top=all")[0] == 2


def test_the_fast_operators_give_upstream_s_outputs_and_gradients(tune, data, tmp_path):
    base, results = write_bert(tmp_path / "lively"), []
    texts = [*TEXTS, "a", "b c d 1 2 3 4"]
    for is_fast in (True, False):
        task = tune(data, base, compute={"fast_operators": is_fast}).run(last="check").task
        items = [LabelledText(text, "digits") for text in texts]
        model = task.build(items).model
        randomise(model)
        loss = task.loss(model, items)["cross_entropy"]
        outputs = [task.network.outputs(texts), task.network.features(texts)]
        results.append([*outputs, *with_gradients(loss, model.parameters())])
    assert_alike(*results)


def test_a_tuned_model_predicts_with_the_fast_operators_as_upstream_does(run, monkeypatch):
    network = ernie.SentenceModel.tuned(run.context.run.model, run.context)
    texts = [*TEXTS, "a", "b c d 1 2 3 4"]
    theirs = network.forward(texts).numpy()
    monkeypatch.setattr(type(network.model.ernie.encoder), "__call__", None)
    np.testing.assert_allclose(network.outputs(texts), theirs, atol=1e-4)
