"""Labelled texts in each form that people have them in, and each fault with its place."""

import csv
import io
import json

import pytest

from tests.support.spreadsheets import write_xlsx

ROWS = [
    ("Where is my parcel, please?", "delivery"),
    ('It says "paid"; it is not', "billing"),
    ("我的包裹还没有送到，已经三天了", "delivery"),
    ("#urgent charged twice", "billing"),
    ("message", "delivery"),
    ("Is VAT | tax included?", "billing"),
]
NUMBERS = {"billing": 0, "delivery": 1}


def table(header=None, row="{text}\t{label}"):
    rows = [
        row.format(text=text, label=label, number=NUMBERS[label], at=at)
        for at, (text, label) in enumerate(ROWS)
    ]
    return "\n".join([*filter(None, [header]), *rows]) + "\n"


def quoted(header, rows=ROWS, **dialect):
    content = io.StringIO()
    csv.writer(content, **dialect).writerows([*filter(None, [header]), *rows])
    return content.getvalue()


def records(make):
    return [make(text, label) for text, label in ROWS]


def studio_task(text, *labels):
    results = [[{"type": "choices", "value": {"choices": [one]}}] for one in labels]
    return {"data": {"text": text}, "annotations": [{"result": one} for one in results]}


def by_label(name):
    return {name(label): [text for text, own in ROWS if own == label] for label in NUMBERS}


FORMS = {
    "csv": {"a.csv": quoted(["text", "label"])},
    "a fence": {"a.csv": f"```csv\n{quoted(None)}```"},
    "no header": {"a.csv": quoted(None)},
    "semicolons, no header": {"a.csv": quoted(None, delimiter=";")},
    "label first": {"a.csv": quoted(None, [row[::-1] for row in ROWS])},
    "unknown headings": {"a.csv": quoted(["v1", "v2"])},
    "pandas without names": {"a.csv": quoted(["", 0, 1], [(n, *x) for n, x in enumerate(ROWS)])},
    "pandas": {"a.tsv": table("\tsentence\tcategory", "{at}\t{text}\t{label}")},
    "titles": {"a.csv": "Support texts\nExported,2024-05-01\n\n" + quoted(["Review", "Intent"])},
    "Excel's hint": {"a.csv": "sep=;\n" + quoted(["text", "label"], delimiter=";")},
    "Chinese headings in GBK": {"a.csv": quoted(["评论", "类别"]).encode("gb18030")},
    "UTF-16": {"a.txt": table("text\tlabel").encode("utf-16")},
    "a number beside the name": {
        "a.tsv": table("text\tlabel\tlabel_text", "{text}\t{number}\t{label}")
    },
    "a prompt and an id": {"a.tsv": table(None, "classify\tid{at}\t{text}\t{label}")},
    "PaddleNLP": {"train.txt": table(), "label.txt": "billing\ndelivery\n", "data.txt": "a text"},
    "ChnSentiCorp": {
        "train.tsv": table("label\ttext_a", "{number}\t{text}"),
        "label.txt": "billing\ndelivery",
    },
    "THUCNews": {"train.txt": table(None, "{text}\t{number}"), "class.txt": "billing\ndelivery"},
    "numbers after a space": {"a.txt": table(None, "{text} {number}"), "label2id.json": [NUMBERS]},
    "fastText": {"a.train": table(None, "__label__{label} {text}")},
    "JSON Lines": {"a.jsonl": records(lambda text, label: {"text": text, "label": label})},
    "JSON in one line": {"a.json": [{"data": records(lambda x, y: {"query": x, "intent": y})}]},
    "JSON by column": {
        "a.json": [dict(zip(("text", "label"), zip(*ROWS, strict=True), strict=True))]
    },
    "JSON pairs": {"a.json": [ROWS]},
    "JSON by label": {"a.json": [by_label(str)]},
    "doccano": {
        "a.jsonl": records(lambda x, y: {"id": len(x), "text": x, "label": [y], "Comments": []})
    },
    "Label Studio": {"a.json": json.dumps(records(studio_task), indent=1)},
    "Label Studio's CSV": {
        "a.csv": quoted(
            ["annotation_id", "annotator", "id", "lead_time", "kind", "text"],
            [(n, 1 + n % 2, n, 2.5, label, text) for n, (text, label) in enumerate(ROWS)],
        )
    },
    "a folder for each class": {f"{label}/{n}.txt": text for n, (text, label) in enumerate(ROWS)},
    "a file for each class": {
        name: "\n".join(texts) for name, texts in by_label("{}.txt".format).items()
    },
    "a split in parts": {
        "train/1.csv": quoted(None, ROWS[:3]),
        "train/2.csv": quoted(None, ROWS[3:]),
    },
    "inside a folder": {"export/a.csv": quoted(["text", "label"]), "export/README.md": "About"},
}


@pytest.mark.parametrize("form", FORMS)
def test_each_form_gives_the_same_texts_and_labels(check, form):
    found = check(FORMS[form])
    assert found.codes == (["encoding"] if "GBK" in form else [])
    assert sorted(found.rows) == sorted(ROWS)
    assert len({one.name for one in found.examples}) == len(ROWS)


def test_a_sheet_is_read_with_its_line_breaks(check, tmp_path):
    rows = [["Texts"], [], ["text", "label"], *map(list, ROWS), ["two\nlines", "billing"]]
    write_xlsx(tmp_path / "a.xlsx", {"Notes": [["nothing"]], "Data": rows})
    found = check({"a.xlsx": (tmp_path / "a.xlsx").read_bytes()})
    assert (found.rows, found.codes) == ([*ROWS, ("two\nlines", "billing")], ["unused-sheet"])
    assert found.examples[0].line == 4


@pytest.mark.parametrize("header", [None, "text,label"])
def test_a_text_keeps_commas_that_were_not_quoted(check, header):
    found = check({"a.csv": table(header, "{text},{label}") + "Yes, no, maybe,billing"})
    assert found.rows == [*ROWS, ("Yes, no, maybe", "billing")]
    assert found.codes == ["surplus-cells"]


def test_a_rare_label_in_the_first_row_is_no_header(check):
    rows = [("稀有", "rare"), *((f"文本{n}", "usual") for n in range(300)), ("又一个", "rare")]
    assert check({"a.csv": quoted(None, rows)}).rows == rows


def test_a_text_that_spells_a_heading_leaves_the_header_one(check):
    rows = [*ROWS, ("text", "billing")]
    assert check({"a.csv": quoted(["text", "label"], rows)}).rows == rows


def test_a_stray_quote_swallows_no_row(check):
    found = check({"a.tsv": '"Open\tbilling\n' + table() + 'A 12"\tdelivery\n'})
    assert found.rows == [('"Open', "billing"), *ROWS, ('A 12"', "delivery")]


@pytest.mark.parametrize(
    ("files", "sizes", "codes"),
    [
        (
            {
                "train.tsv": table(),
                "valid.tsv": "a\tbilling",
                "test.jsonl": [{"text": "b", "label": "billing"}],
            },
            [6, 1, 1],
            [],
        ),
        ({"训练集.tsv": table(), "验证集.tsv": "a\tbilling"}, [6, 1], []),
        (
            {"train.tsv": table("text\tlabel"), "test.tsv": "id\ttext\n1\ta b\n2\tc d"},
            [6],
            ["unlabelled"],
        ),
        ({"train.txt": table(), "test.txt": "one text\nand another"}, [6], ["unlabelled"]),
        (
            {"a.tsv": table("text\tlabel\tsplit", "{text}\t{label}\ttrain") + "a\tbilling\tval"},
            [6, 1],
            [],
        ),
        (
            {
                f"{split}/{label}/{n}.txt": f"{split} {text}"
                for split in ("train", "test")
                for n, (text, label) in enumerate(ROWS)
            },
            [6, 6],
            [],
        ),
        (
            {f"{label}/{n}.txt": f"{label} {n}" for label in ("training", "sales") for n in (1, 2)},
            [4],
            [],
        ),
    ],
)
def test_the_splits_are_found(check, files, sizes, codes):
    found = check(files)
    assert (list(found.sizes.values()), found.codes) == (sizes, codes)


@pytest.mark.parametrize(
    ("line", "code", "said"),
    [
        ("no label here", "no-label", "no label here"),
        ("a text\tNaN", "no-label", "Give it a label"),
        ("\tbilling", "empty-text", "empty"),
        ("\u200b\tbilling", "empty-text", "empty"),
        ("a text\tbilling\tchecked", "bad-line", "3 cells"),
        ("a text\tbilling,delivery", "several-labels", "task.combine_labels=true"),
        ("a\0text\tbilling", "not-text", "NUL"),
        ("billing\t" + "long " * 50, "bad-label", "wrong order"),
        ("a text\tBillings", "twin-labels", "'billing' and 'Billings'"),
        ("MESSAGE\tbilling", "conflicting-labels", "delivery at a.tsv:6"),
    ],
)
def test_a_fault_costs_only_its_own_row(check, line, code, said):
    found = check({"a.tsv": table("text\tlabel") + line})
    assert (found.faults, found.rows[:6]) == ([(code, "a.tsv", 8)], ROWS)
    assert said in found.said(code)


@pytest.mark.parametrize(
    ("files", "code", "said"),
    [
        ({"a.txt": "Hello, how are you\nFine, thanks\nAnd you"}, "no-labels", "column of labels"),
        ({"a.csv": "text,label\n"}, "no-examples", "no labelled texts"),
        ({"a.csv": "text,label\na b,x\nc d,x"}, "one-class", "only one class, x"),
        ({"a.csv": "file,label\na.txt,x\nb.txt,y"}, "unknown-format", "names files"),
        ({f"{n}.txt": "a\nb" for n in range(11)}, "no-labels", "not in class folders"),
        ({f"spam/{n}.txt": f"text {n}" for n in range(11)}, "one-class", "one class, spam"),
        (
            {"a.jsonl": records(lambda x, y: {"text": x, "label": y, "tags": len(x)})},
            "unused-key",
            "tags",
        ),
        ({"train.parquet": "PAR1"}, "unknown-format", "Parquet"),
        ({"a.tsv": table(), "b.tsv": table()}, "no-train-file", "a.tsv, b.tsv"),
        ({"train.tsv": table(), "dev.tsv": "a\tBilling"}, "unseen-label", "Spell it billing"),
        (
            {"train.txt": table() + "a\tbiling", "label.txt": "billing\ndelivery"},
            "bad-label",
            "biling",
        ),
        ({"train.txt": table(), "label.txt": "billing\ndelivery\nother"}, "unused-label", "other"),
        (
            {"a.jsonl": '{"text": "a", "label": "x"}\n{"text": \n{"text": "b", "label": "y"}'},
            "bad-line",
            "cut short",
        ),
        ({"a.json": [[*records(studio_task), studio_task("waiting")]]}, "unlabelled", "1 text(s)"),
        (
            {"a.json": [[*records(studio_task), studio_task("a", *NUMBERS)]]},
            "several-labels",
            "2 labels",
        ),
        (
            {"a.jsonl": records(lambda x, y: {"input": x, "label": y, "scores": {}})},
            "only-predictions",
            "6 record(s)",
        ),
    ],
)
def test_a_fault_of_the_data_is_named(check, files, code, said):
    found = check(files)
    assert found.codes == [code]
    assert said in found.said(code)


@pytest.mark.parametrize(
    ("content", "advice", "settings", "first"),
    [
        (
            table("title\tbody\tlabel", "Case no. {at}\t{text}\t{label}"),
            "'task.text_column=[1,2]'",
            {"text_column": [1, 2]},
            (f"Case no. 0 {ROWS[0][0]}", "delivery"),
        ),
        (
            table("text\tteam\tdesk", "{text}\t{label}\tdesk {number}"),
            "task.label_column=2",
            {"label_column": "Desk"},
            (ROWS[0][0], "desk 1"),
        ),
        (
            table() + "both\tbilling,delivery",
            "task.combine_labels=true",
            {"combine_labels": True},
            ROWS[0],
        ),
    ],
)
def test_the_advice_works_when_it_is_followed(check, content, advice, settings, first):
    found = check({"a.tsv": content})
    assert advice in found.said(found.codes[0])
    found = check({"a.tsv": content}, **settings)
    assert (found.codes, found.rows[0]) == ([], first)


def test_numbers_from_one_need_a_word_from_the_user(check):
    files = {"train.txt": "a b\t1\nc d\t2\ne f\t1", "label.txt": "first\nsecond"}
    assert "task.first_label=1" in check(files).said("ambiguous-numbering")
    assert check(files, first_label=1).rows[1] == ("c d", "second")
    assert check(files, label_list="none").rows[1] == ("c d", "2")


@pytest.mark.long
@pytest.mark.parametrize(
    ("name", "sizes", "classes"),
    [("banking77", [10003, 3080], 77), ("csl", [8000, 1000, 1000], 13)],
)
def test_the_shared_sets_are_read_whole(check, shared_data, name, sizes, classes):
    found = check({}, shared_data / "sentences" / name)
    assert (list(found.sizes.values()), len({label for _, label in found.rows})) == (sizes, classes)
    assert set(found.codes) <= {"conflicting-labels"}
