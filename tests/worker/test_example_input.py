from types import SimpleNamespace

import pytest

from oarlock.worker import Example, Mark, Preview
from oarlock.worker.data import example_input
from tests.tiny.task import LineTask

NAMED = [Mark(0, 2, "LOC")]


def chosen(*items, suffixes=()):
    recipe = SimpleNamespace(predict_files=suffixes)
    context = SimpleNamespace(config=SimpleNamespace(recipe=recipe))
    task = SimpleNamespace(context=context, preview=lambda example: example.item)
    return example_input.choose(task, [Example("name", None, 1, "", "", one) for one in items])


def test_the_example_is_held_out_and_a_task_without_a_preview_has_none(tiny):
    seen = {}

    class Shown(LineTask):
        def preview(self, example):
            return Preview(f"the point {example.item}")

        def review_training(self, items):
            seen["trained"] = [f"the point {one}" for one in items]

    (example,) = tiny(kind=Shown).run(last="check").events("example")
    assert example["input"].startswith("the point ")
    assert example["input"] not in seen["trained"]
    assert tiny().run(last="check").events("example") == []


def test_a_short_sentence_with_an_entity_and_no_contact_details_is_preferred():
    worse = [
        Preview("北京的张三，电话13800138000", NAMED),
        Preview("今天的天气真的是非常好啊。", []),
        Preview("北京", NAMED),
        Preview("北京" * 60, NAMED),
        Preview("Krakow's soup is the best", NAMED),
    ]
    assert (
        chosen(*worse, Preview("北京大学在海淀区的西北部。", NAMED)) == "北京大学在海淀区的西北部。"
    )


@pytest.mark.parametrize(
    ("text", "example"),
    [
        ("张三138-0013-8000，邮箱z.s@corp.cn。", "张三1234567890，邮箱name@example.com。"),
        ("see https://intra.corp/x?id=7 in 2024", "see example.com in 2024"),
        ("-- two\n\tlines\x1b", "two lines"),
        ("word " * 50, " ".join(["word"] * 20)),
        ("a " + "字" * 500, "a " + "字" * 98),
        (" - ", None),
    ],
)
def test_it_becomes_one_short_line_without_contact_details(text, example):
    assert chosen(Preview(text)) == example


def test_a_model_that_reads_files_gets_a_file(tmp_path):
    listing, photo = tmp_path / "list.txt", tmp_path / "a.JPG"
    listing.touch(), photo.touch()
    assert chosen((listing, photo), suffixes=[".jpg"]) == str(photo)
