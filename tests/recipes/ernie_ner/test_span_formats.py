"""Texts with spans, as annotation tools and published data sets write them."""

import json
import random

import pytest

TEXTS = [
    ("老周从白河渡去了长风书院", [(0, 2, "PER"), (3, 6, "LOC"), (8, 12, "ORG")]),
    ("Ida Berg rows to Visby.", [(0, 8, "PER"), (17, 22, "LOC")]),
    ("沪上多雨", [(0, 1, "LOC")]),
]
ENTITIES = [
    [("老周", "PER"), ("白河渡", "LOC"), ("长风书院", "ORG")],
    [("IdaBerg", "PER"), ("Visby", "LOC")],
    [("沪", "LOC")],
]


def cluener(text, spans):
    label = {}
    for start, end, name in spans:
        label.setdefault(name, {}).setdefault(text[start:end], []).append([start, end - 1])
    return {"text": text, "label": label}


def objects(key, span, text_key="text", **more):
    return lambda text, spans: {
        text_key: text,
        key: [span(a, b, name, text[a:b]) for a, b, name in spans],
        **more,
    }


RECORDS = {
    "cluener": cluener,
    "cmeee": objects(
        "entities", lambda a, b, n, q: {"start_idx": a, "end_idx": b - 1, "type": n, "entity": q}
    ),
    "cmeee 2": objects(
        "entities", lambda a, b, n, q: {"start_idx": a, "end_idx": b, "type": n, "entity": q}
    ),
    "ccks": objects(
        "entities",
        lambda a, b, n, q: {"start_pos": a, "end_pos": b, "label_type": n, "overlap": 0},
        "originalText",
    ),
    "prodigy": objects(
        "spans",
        lambda a, b, n, q: {"start": a, "end": b, "token_start": 0, "token_end": 0, "label": n},
        tokens=[{"text": "x", "start": 0, "end": 1, "id": 0}],
        answer="accept",
        _view_id="ner_manual",
    ),
    "spacy's documents": objects(
        "ents",
        lambda a, b, n, q: {"start": a, "end": b, "label": n},
        tokens=[{"id": 0, "start": 0, "end": 1, "tag": "NN"}],
        sents=[{"start": 0, "end": 4}],
        spans={},
    ),
    "spacy's pairs": lambda text, spans: [text, {"entities": spans}],
    "plain pairs": lambda text, spans: [text, spans],
    "doccano 1.0": objects(
        "labels", lambda a, b, n, q: [a, b, n], meta={}, annotation_approver=None
    ),
    "dataturks": objects(
        "annotation",
        lambda a, b, n, q: {"label": [n], "points": [{"start": a, "end": b - 1, "text": q}]},
        "content",
    ),
    "rasa": objects(
        "entities", lambda a, b, n, q: {"start": a, "end": b, "value": "other", "entity": n}
    ),
    "a pipeline's output": objects(
        "entities", lambda a, b, n, q: {"entity_group": n, "word": q, "start": a, "end": b}
    ),
    "starts alone": objects(
        "entity_list", lambda a, b, n, q: {"text": q, "type": n, "start_index": a}, spo_list=[]
    ),
    "pairs of offsets": objects(
        "entity_list", lambda a, b, n, q: {"text": q, "type": n, "char_span": [a, b]}
    ),
    "type first": objects("label", lambda a, b, n, q: [n, a, b]),
    "lists with quotes": objects("label", lambda a, b, n, q: [a, b - 1, q, n]),
}
CONTAINERS = {
    "lines": lambda records: "\n".join(json.dumps(one, ensure_ascii=False) for one in records),
    "array": json.dumps,
    "indented": lambda records: json.dumps(records, indent=2, ensure_ascii=False),
    "ner annotator": lambda records: json.dumps(
        {"classes": ["PER"], "annotations": [None, *records]}
    ),
    "nested": lambda records: json.dumps({"nlu": {"examples": records}}, indent=1),
}


@pytest.mark.parametrize("name", RECORDS)
def test_each_kind_of_record_gives_the_same_entities(check, name):
    for container in CONTAINERS.values():
        checked = check(container([RECORDS[name](*one) for one in TEXTS]))
        assert (checked.entities, checked.faults) == (ENTITIES, [])
        assert len({one.name for one in checked.examples}) == len(TEXTS)


def test_the_preview_shows_a_text_as_it_was_written(tune, tmp_path):
    records = [cluener(*one) for one in TEXTS[1:]] + [cluener("沪 \ud83c", [(0, 1, "LOC")])]
    (tmp_path / "all").write_text(json.dumps(records))
    run = tune(tmp_path / "all", task={"max_unknown": 1}).run(last="check")
    first, _, last = run.events("data")[0]["preview"]
    assert (first["text"], last["text"]) == ("Ida Berg rows to Visby.", "沪 ?")
    assert first["entities"][1] == {"start": 17, "end": 22, "label": "LOC", "text": "Visby"}


def test_the_quotes_decide_where_spans_end_and_that_is_said(check):
    records = [RECORDS["cmeee"](*one) for one in TEXTS]
    assert "(inclusive); 6 of 6 hold the text" in check(records).said("span-end")
    odd = RECORDS["cmeee 2"]("去柳湾吧", [(1, 3, "LOC")])
    mixed = check([*records, odd])
    assert mixed.entities == [*ENTITIES, [("柳湾", "LOC")]]
    assert mixed.faults == [("span-end", "train", 4)]
    assert check([*records, odd], span_end="inclusive").faults == [("span-text", "train", 4)]


def test_inclusive_ends_without_quotes_name_their_setting(check):
    records = [{"text": a, "label": [[s, e - 1, n] for s, e, n in b]} for a, b in TEXTS]
    checked = check(records)
    assert "no quoted text confirms" in checked.said("span-end")
    for code in ("span-end", "span-range", "span-inside-word"):
        assert "task.span_end=inclusive" in checked.said(code)
    followed = check(records, span_end="inclusive")
    assert (followed.entities, followed.faults) == (ENTITIES, [])


def test_inclusive_ends_in_chinese_without_quotes_are_a_warning(check):
    texts = ["他住在白河渡。", "从长风镇来的人，去了清水塘", "白河渡很远"]
    ends = [[[3, 5]], [[1, 3], [10, 12]], [[0, 2]]]

    def records(further):
        labels = ([[start, end + further, "LOC"] for start, end in one] for one in ends)
        return [{"text": text, "label": one} for text, one in zip(texts, labels, strict=True)]

    assert check(records(0)).faults == [("span-end", "train", None)]
    right, followed = check(records(1)), check(records(0), span_end="inclusive")
    assert (followed.entities, followed.faults, right.faults) == (right.entities, [], [])
    assert check(records(0), span_end="exclusive").faults == []


def test_a_key_that_only_looks_like_a_quote_stops_nothing(check):
    write = objects("entities", lambda a, b, n, q: {"start": a, "end": b, "type": n, "name": "Q5"})
    checked = check([write(*one) for one in TEXTS])
    assert (checked.entities, checked.faults) == (ENTITIES, [("unused-key", "train", 1)])


@pytest.mark.parametrize("key", ["text", "entity", "name"])
def test_offsets_that_count_from_one_are_never_trained_on(check, key):
    write = objects("entities", lambda a, b, n, q: {"start": a + 1, "end": b, "type": n, key: q})
    checked = check([write(*one) for one in TEXTS])
    assert checked.examples == []
    assert "count characters from 0" in checked.said("span-text")


def test_a_space_after_each_separator_shifts_no_span(check):
    rows = ["id, text, label", '1, 去柳湾,"[[1, 3, ""LOC""]]"', '2," 沪上","[[1, 2, ""LOC""]]"']
    checked = check("\n".join(rows))
    assert (checked.entities, checked.faults) == ([[("柳湾", "LOC")], [("沪", "LOC")]], [])


def test_offsets_that_may_count_tokens_are_reported(check):
    record = {"text": "我们去柳湾", "tokens": ["我们", "去", "柳湾"], "label": [[2, 3, "X"]]}
    assert check([record]).faults == [("ambiguous-offsets", "train", None)]
    assert check([record], offsets="characters").faults == []
    assert check([{**record, "label": [[3, 5, "X"]]}]).faults == []
    assert check([{"tokens": record["tokens"], "tags": ["O", "O", "B-X"]}]).faults == []


def test_spacy_s_sentences_of_tokens(check):
    def sentence(*pairs):
        return {"tokens": [{"orth": a, "tag": "-", "ner": b} for a, b in pairs], "brackets": []}

    first, second = sentence(("to", "O"), ("Visby", "U-LOC")), sentence(("Ida", "U-PER"))
    documents = [{"id": 0, "paragraphs": [{"raw": "to Visby Ida", "sentences": [first, second]}]}]
    checked = check(json.dumps(documents, indent=2))
    assert (checked.entities, checked.faults) == ([[("Visby", "LOC")], [("Ida", "PER")]], [])


def test_a_dump_of_datasets_takes_its_names_from_dataset_info(check):
    features = {
        "pos_tags": {"feature": {"names": ["NN", "IN"]}},
        "ner_tags": {"feature": {"names": ["O", "B-LOC"]}},
    }
    records = [{"id": "0", "tokens": ["to", "Visby"], "pos_tags": [1, 0], "ner_tags": [0, 1]}]
    assert "labels.txt" in check(records).said("bad-line")
    for name, content in [
        ("dataset_info.json", [{"features": features}]),
        ("labels.txt", "O\nB-LOC"),
    ]:
        checked = check({"train.jsonl": records, name: content})
        assert (checked.entities, checked.faults) == ([[("Visby", "LOC")]], [])
        assert "pos_tags" in checked.said("unused-key")


def test_doccano_s_numbered_labels_follow_the_advice(check):
    records = [
        {"text": "Visby", "annotations": [{"label": 17, "start_offset": 0, "end_offset": 5}]}
    ]
    assert '"17 PER"' in check(records).said("bad-tag")
    assert check({"train": records, "labels.txt": "17 PER"}).entities == [[("Visby", "PER")]]


def prompts(text, spans):
    for name in ("PER", "LOC", "ORG"):
        found = [{"text": text[a:b], "start": a, "end": b} for a, b, n in spans if n == name]
        yield {"content": text, "result_list": found, "prompt": name}


def test_uie_s_prompts_are_joined_and_relations_are_no_types(check):
    records = [record for one in TEXTS for record in prompts(*one)]
    random.Random(0).shuffle(records)
    checked = check(records)
    assert (sorted(checked.entities), checked.faults) == (sorted(ENTITIES), [])
    answer = {"text": "白河渡", "start": 3, "end": 6}
    records.append({"content": TEXTS[0][0], "result_list": [answer], "prompt": "老周的出发地"})
    checked = check(records)
    assert sorted(checked.entities) == sorted(ENTITIES)
    assert checked.faults == [("unused-key", "train", 10)]


def test_rejected_and_ignored_records_are_left_out(check):
    wrong = RECORDS["prodigy"]("Eat the bread", [(0, 3, "DISH")])
    records = [RECORDS["prodigy"](*one) for one in TEXTS]
    records += [{**wrong, "answer": "reject"}, {"text": "Maybe", "answer": "ignore"}]
    checked = check([*records, {"text": "Nothing here", "answer": "accept"}])
    assert (checked.entities, checked.faults) == ([*ENTITIES, []], [("rejected", "train", 4)])
    assert '2 record(s) are left out for their answer: 1 "reject", 1 "ignore"' in checked.said(
        "rejected"
    )


def test_a_rejected_span_is_no_entity(check):
    record = RECORDS["prodigy"](*TEXTS[1])
    record["spans"][0]["answer"] = "reject"
    checked = check([record])
    assert checked.entities == [[("Visby", "LOC")]]
    assert checked.faults == [("partly-annotated", "train", 1)]


def doccano(pattern):
    return [
        {"text": f"Visby day {n}", "label": [[0, 5, "LOC"]] * (mark == "x")}
        for n, mark in enumerate(pattern)
    ]


@pytest.mark.parametrize("pattern", ["xx...", "xx.xxxx.xx"])
def test_texts_that_nobody_may_have_annotated(check, pattern):
    checked = check(doccano(pattern))
    assert checked.faults == [("not-annotated", "train", pattern.index(".") + 1)]
    for setting, count in (("skip", pattern.count("x")), ("keep", len(pattern))):
        assert f"task.unannotated={setting}" in checked.said("not-annotated")
        followed = check(doccano(pattern), unannotated=setting)
        assert (len(followed.examples), followed.faults) == (count, [])


def test_a_text_without_even_a_list_is_left_out(check):
    records = [*doccano("xx"), {"text": "Oslo", "label": None}]
    checked = check(records)
    assert (len(checked.examples), checked.faults) == (2, [("not-annotated", "train", 3)])
    assert len(check(records, unannotated="keep").examples) == 3


@pytest.mark.parametrize("blind", [{"id": 0, "text": "Oslo"}, {"text": "Oslo", "entities": []}])
def test_a_test_set_without_answers_is_left_out(check, blind):
    checked = check({"train.json": doccano("xx"), "test.json": [blind]})
    assert (checked.splits, checked.faults) == (
        {"train": 2},
        [("not-annotated", "test.json", None)],
    )


def test_outermost_keeps_nested_and_doubly_labelled_sentences(check):
    records = [
        {"text": "长风书院在白河渡", "label": [[0, 2, "LOC"], [0, 4, "ORG"], [5, 8, "LOC"]]},
        {"text": "去白河渡", "label": [[1, 4, "GOAL"], [1, 4, "LOC"]]},
    ]
    refused = check(records)
    assert [one.labels for one in refused.bad] == [["LOC", "ORG"], ["GOAL", "LOC"]]
    assert "task.overlaps=outermost" in refused.said("span-overlap")
    kept = check(records, overlaps="outermost")
    assert kept.entities == [[("长风书院", "ORG"), ("白河渡", "LOC")], [("白河渡", "LOC")]]
    assert kept.faults == [("overlaps-dropped", "train", 1)]
    assert "no entity of the type GOAL" in kept.said("overlaps-dropped")


def test_keys_that_could_change_the_meaning_are_findings(check):
    record = {"text": "Ida in Visby", "label": [[0, 3, "PER"]], "id": 4, "source": "web"}
    assert (check([record]).faults, "source" in check([record]).said("unused-key")) == ([], True)
    assert check([{**record, "split": "test"}]).faults == [("unused-key", "train", 1)]
    rival = [{**record, "gold": [[7, 12, "LOC"]]}]
    assert check(rival).faults == [("unused-key", "train", 1)]
    assert "task.tag_column=gold" in check(rival).said("unused-key")
    followed = check(rival, tag_column="gold")
    assert (followed.entities, followed.faults) == ([[("Visby", "LOC")]], [])


@pytest.mark.parametrize(
    ("record", "settings"),
    [
        ({"body": "Visby", "label": [[0, 5, "LOC"]]}, {"token_column": "body"}),
        ({"text": "Visby", "gold": [[0, 5, "LOC"]]}, {"tag_column": "gold"}),
    ],
)
def test_unknown_keys_are_listed_once_and_can_be_named(check, record, settings):
    refused = check([record, record])
    assert refused.faults == [("unknown-format", "train", 1)]
    assert ", ".join(record) in refused.said("unknown-format")
    assert check([record], **settings).entities == [[("Visby", "LOC")]]


@pytest.mark.parametrize(
    ("name", "content", "said"),
    [
        ("train.parquet", "PAR1", "Parquet"),
        ("train.spacy", "x", "DocBin"),
        ("train.tsv", "#FORMAT=WebAnno TSV 3.3\n\n1-1\t0-3\tIda\tPER", "WebAnno"),
        ("train.xmi", '<?xml version="1.0"?><xmi:XMI>', "XMI"),
        ("train.txt", "去柳湾|||1    2    LOC|||", "span_end=inclusive"),
        ("train", [{"sentence": ["沪"], "ner": [{"index": [0], "type": "X"}]}], "over tokens"),
        ("train.txt", "12|t|Ida\n12\t0\t3\tIda\tPER", "PubTator"),
        ("train.txt", 'DATA = [\n("Ida", {"entities": [(0, 3, "PER")]})]', "Python"),
        ("train.csv", "tokens,tags\n\"['Ida', 'rows']\",\"['B-PER', 'O']\"", "Python's lists"),
        ("train", [{"tokens": ["a"], "entities": [{"type": "X", "start": 0, "end": 1}]}], "SpERT"),
        ("train", [{"text": "Ida", "entities": [{"text": "Ida", "type": "PER"}]}], "a start"),
    ],
)
def test_a_format_that_is_not_read_is_named(check, name, content, said):
    checked = check({name: content})
    assert [one[0] for one in checked.faults] == ["unknown-format"]
    assert said in checked.said("unknown-format")


def test_splits_in_one_file_are_not_mixed(check):
    checked = check([{"train": doccano("x"), "test": doccano("x")}])
    assert checked.faults == [("ambiguous-format", "train", 1)]


def marked_up(form):
    def write(text, spans):
        for start, end, name in reversed(spans):
            text = text[:start] + form.format(text=text[start:end], type=name) + text[end:]
        return text

    return "\n".join(write(*one) for one in TEXTS)


@pytest.mark.parametrize(
    "form",
    [
        "{{{{{type}:{text}}}}}",
        "<{type}>{text}</{type}>",
        '<ENAMEX TYPE="{type}">{text}</ENAMEX>',
        "[{text}]({type})",
        "[@{text}#{type}*]",
    ],
)
def test_tags_inside_the_text(check, form):
    checked = check(marked_up(form))
    assert (checked.entities, checked.faults) == (ENTITIES, [])
    nested = form.format(text=form.format(text="沪", type="LOC") + "报", type="ORG")
    assert check(f"{marked_up(form)}\n{nested}").faults == [("bad-line", "train", 4)]


def test_tags_after_slashes(check):
    checked = check("老周/nr 从1/2处去/o 白河渡/ns\n下雨/o")
    assert (checked.entities, checked.faults) == ([[("老周", "nr"), ("白河渡", "ns")], []], [])
    assert check("Ida/B-PER Berg/I-PER rows/O").entities == [[("IdaBerg", "PER")]]


def test_parts_of_speech_are_not_taken_for_types(check):
    text = "周小河/nr  在/p  [柳湾/ns  书院/n]nt  、/w  沪/ns"
    refused = check(text)
    assert (refused.faults, refused.examples) == ([("unknown-format", "train", None)], [])
    for advice in ("People's Daily", "Use /o for", "task.format=inline"):
        assert advice in refused.said("unknown-format")
    assert check("周小河/nr 在/o 沪/ns").entities == [[("周小河", "nr"), ("沪", "ns")]]
    assert check("周小河/nr 沪/ns", format="inline").entities == [[("周小河", "nr"), ("沪", "ns")]]
