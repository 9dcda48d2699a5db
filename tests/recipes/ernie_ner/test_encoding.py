import itertools

import numpy as np
import pytest

from oarlock.worker import ernie
from recipes.ernie_ner.model import checkpoint
from recipes.ernie_ner.text import tags, viterbi, word_pieces
from recipes.ernie_ner.text.tags import EntitySpan
from recipes.ernie_ner.text.windows import Windows
from recipes.ernie_ner.text.words import word_offsets


def test_words_keep_their_place_in_mixed_text():
    text = " 在iPhone15上\u3000cafe\u0301, a\u200bb😀\ufffd"
    words = [text[start:end] for start, end in word_offsets(text)]
    assert words == ["在", "iPhone15", "上", "cafe\u0301", ",", "a\u200bb", "😀"]
    assert len(list(word_offsets("ab 12", by_character=True))) == 4


def test_labels_follow_their_tokens_through_pieces_and_dropped_characters(bert):
    tokenizer = ernie.create_tokenizer(checkpoint.read("", bert, print))
    encoded = word_pieces.encode(["ab", "\u200b", "北京", " ", "[SEP]"], tokenizer)
    labels = word_pieces.piece_labels(encoded, [EntitySpan(2, 4, "X")], ["X"])
    pieces = "a ##b [UNK] 北 京 [UNK] [ s ##e ##p ]"
    assert " ".join(tokenizer.convert_ids_to_tokens(encoded.ids)) == pieces
    assert (labels, encoded.dropped) == ([0, -100, 0, 1, 2, 2, 0, 0, -100, -100, 0], 2)


def test_o_on_a_handle_says_nothing_of_the_name_in_it(bert):
    tokenizer = ernie.create_tokenizer(checkpoint.read("", bert, print), print)
    encoded = word_pieces.encode(["@a", "#b", "a-b"], tokenizer)
    assert word_pieces.piece_labels(encoded, [EntitySpan(1, 2, "X")], ["X"]) == [
        0,
        -100,
        1,
        2,
        0,
        0,
        0,
    ]


@pytest.mark.parametrize("overlap", [0, 4, 99])
def test_windows_answer_for_each_piece_once_with_context(overlap):
    for length in range(1, 60):
        windows = Windows(10, overlap).over(length)
        assert [at for one in windows for at in range(one.own_start, one.own_end)] == [
            *range(length)
        ]
        for one in windows:
            assert one.start <= one.own_start < one.own_end <= one.end <= one.start + 10
        assert all(one.own_start - one.start >= min(overlap, 5) // 2 for one in windows[1:])


def test_decoding_finds_the_best_of_all_valid_sequences():
    names, generator = tags.tag_set(["A", "B"]), np.random.default_rng(0)
    valid = [
        path
        for path in itertools.product(range(5), repeat=4)
        if all(
            now not in (2, 4) or then in (now - 1, now)
            for then, now in itertools.pairwise((0, *path))
        )
    ]
    for scores in generator.normal(size=(50, 4, 5)):
        best = valid[np.argmax([scores[range(4), path].sum() for path in valid])]
        assert viterbi.decode(scores, range(4), ["A", "B"]) == tags.spans_of(
            [names[n] for n in best]
        )


def test_the_words_of_one_token_are_tagged_together():
    scores = np.log([[0.6, 0.39, 0.01], [0.1, 0.1, 0.8], [0.9, 0.05, 0.05]])
    assert viterbi.decode(scores, [0, 0, 1], ["A"]) == [EntitySpan(0, 1, "A")]
