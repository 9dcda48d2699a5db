import json

import pytest

from oarlock.worker import BadRecord, Refused
from recipes.ernie_ner.data.dataset import Sentence
from recipes.ernie_ner.scoring import entity_scores
from recipes.ernie_ner.text import tags
from recipes.ernie_ner.text.tags import EntitySpan

TOKENS = [["#", "New", "York", "Rome", "O"], ["#tag", "北", "!"]]
BIO = [["O", "B-LOC", "I-LOC", "B-LOC", "O"], ["O", "B-work-of-art", "O"]]
EXPECTED = [
    Sentence(TOKENS[0], [EntitySpan(1, 3, "LOC"), EntitySpan(3, 4, "LOC")]),
    Sentence(TOKENS[1], [EntitySpan(1, 2, "work-of-art")]),
]


@pytest.fixture
def read(tune, tmp_path):
    def records(text):
        (tmp_path / "data").write_text(text)
        found = tune(tmp_path / "data").task.read(tmp_path / "data")
        return [(one.code, one.line) if isinstance(one, BadRecord) else one.item for one in found]

    return records


def columns(row, between="\n"):
    sentences = (enumerate(zip(*pair, strict=True), 1) for pair in zip(TOKENS, BIO, strict=True))
    return between.join("".join(row.format(*cells, n) for n, cells in one) for one in sentences)


@pytest.mark.parametrize(
    "text",
    [
        columns("{}\t{}\n", "\t\n"),
        "token tag\n" + columns("{}  {} \r\n", "\r\n\r\n"),
        columns("{},{}\n", ",\n"),
        columns('"{}"\t"{}"\n'),
        "-DOCSTART- -X- -X- O\n\n" + columns("{} NN B-NP {}\n"),
        "# id = 1\n" + columns("{2}\t{0}\t{1}\t-\t-\n", "\n# text = E-mail me\n"),
        "text_a\tlabel\n"
        + "\n".join("\t".join(map("\002".join, pair)) for pair in zip(TOKENS, BIO, strict=True)),
        "\n".join(
            json.dumps({"tokens": a, "ner_tags": b}) for a, b in zip(TOKENS, BIO, strict=True)
        ),
    ],
)
def test_each_format_gives_the_same_sentences(read, text):
    assert read(text) == EXPECTED


@pytest.mark.parametrize(
    "scheme", ["O I-X I-X B-X", "O B-X E-X S-X", "O B-X L-X U-X", "O X-B X-I X-B", "O B_X M_X B_X"]
)
def test_each_scheme_gives_the_same_spans(scheme):
    assert tags.spans_of(scheme.split()) == [EntitySpan(1, 3, "X"), EntitySpan(3, 4, "X")]


def test_a_space_can_be_a_token(read):
    assert read("a\tB-X\n \tI-X\n\u3000\tO\n") == [
        Sentence(["a", " ", "\u3000"], [EntitySpan(0, 2, "X")])
    ]


def test_faults_have_their_code_and_line(read):
    good = "a\tB-X\nb\tO\n" * 10
    assert read(f"{good}\nc\nd\tX\n")[1:] == [("bad-line", 22), ("bad-tag", 23)]
    assert read("a\002b\tO\nno tab\n") == [("label-count", 1), ("bad-line", 2)]
    assert read('{"tokens": ["a"], "tags": [1]}\n{"tok') == [("bad-line", 1), ("bad-line", 2)]
    with pytest.raises(Refused, match="no column"):
        read("Just some sentences.\nWith no tags.\n")


@pytest.mark.parametrize(
    ("name", "counts", "language"),
    [
        ("wnut17", [3394, 1009, 1287], "en"),
        ("uner_zh", [3997, 500, 500], "zh"),
        ("weibo", [1350, 270, 270], "zh"),
    ],
)
def test_the_shared_sets_are_found_and_read_whole(tune, shared_data, name, counts, language):
    task = tune(shared_data).task
    found = task.find_splits(shared_data / "ner" / name)
    splits = {split: list(task.read(file)) for split, file in found.items()}
    assert [len([example.item for example in split]) for split in splits.values()] == counts
    assert task.language([example.item for example in splits["train"]]) == language
    task.review(splits)
    faults = {one.code for one in task.context.findings if one.severity != "note"}
    # These have a few repeated sentences that are tagged in two ways, and Weibo has stray I tags.
    assert faults <= {"conflicting-tags", *["tag-order"] * (name == "weibo")}
    assert task.by_character == (name == "weibo")


@pytest.mark.parametrize(("system", "f1"), [("uh_ritual", 0.4186), ("spinningbytes.txt", 0.4078)])
def test_the_scorer_gives_the_shared_task_s_published_figures(tune, shared_data, system, f1):
    def spans(name):
        file = shared_data / "ner" / name
        return [example.item.spans for example in tune(file).task.read(file)]

    actual, predicted = spans("wnut17/emerging.test.annotated"), spans(f"wnut17_systems/{system}")
    assert round(entity_scores(actual, predicted)["f1"], 4) == f1


def test_scores_are_by_whole_entity_and_by_type():
    scores = entity_scores(
        [[EntitySpan(0, 2, "A"), EntitySpan(3, 4, "B")]],
        [[EntitySpan(0, 1, "A"), EntitySpan(3, 4, "B"), EntitySpan(5, 6, "B")]],
    )
    assert (scores["precision"], scores["recall"], scores["f1"]) == (1 / 3, 0.5, 0.4)
    assert (scores["A/f1"], scores["B/precision"], scores["B/recall"]) == (0, 0.5, 1)
    assert (scores["B/count"], scores.by_example["f1"][0].part) == (1, (2, 5))
