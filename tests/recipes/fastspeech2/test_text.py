import time

import pytest

from recipes.fastspeech2.data import lexicons
from recipes.fastspeech2.model import bundle
from recipes.fastspeech2.text import chinese, script, segments, upstream
from recipes.fastspeech2.text.faults import BadInput
from recipes.fastspeech2.text.lexicon import Lexicon
from recipes.fastspeech2.text.phones import PhoneSet
from tests.support import FASTSPEECH2, MANDARIN

BOTH = PhoneSet([*bundle.read(MANDARIN / "base", print).phones, "uanr2"])
HELLO = "n i3 h ao3"


def spoken(text, words=None, base=BOTH):
    sentences = script.sentences(script.of(text, words or Lexicon(), base))
    return " | ".join(" ".join(phones) for phones in sentences)


@pytest.mark.parametrize(
    ("text", "phones"),
    [
        ("ka2 er2 pu3 pei2 wai4 sun1", "k a2 er2 p u3 p ei2 uai4 s uen1"),
        ("Ni3hao3", HELLO),
        ("Nǐhǎo, Xī'ān!", f"{HELLO} sp x i1 an1"),
        ("ｎｉ３　ｈａｏ３", HELLO),
        ("你 ni3 好 hao3", HELLO),
        ("你好。 ni3 hao3", HELLO),
        ("你(nǐ)好(hǎo)", HELLO),
        ("你 ni3 好 hao3 ， 行 hang2 。", f"{HELLO} sp h ang2"),
        ("Go好走 Go hao3 zou3", "G OW1 h ao3 z ou3"),
        ("玩儿吧 wanr2 ba5", "uanr2 b a5"),
        ("我在chong2 qing4", "uo3 z ai4 ch ong2 q ing4"),
        ("nĭ hăo", HELLO),
        ("nǐ hǎo mɑ", f"{HELLO} m a5"),
        ("wǒ hē coffee hé tea", "uo3 h e1 K AA1 F IY0 h e2 T IY1"),
        ("sil ni3 hao3 sp wan2 r5 LÜ4 sil", f"{HELLO} sp uanr2 l v4"),
        ("lv4 lü4 lu:4 nue4 jv2 zi0 shi de5", "l v4 l v4 l v4 n ve4 j v2 z ii5 sh iii5 d e5"),
        ("wanr2 nar3", "uanr2 n a3 er2"),
        ("wo3 yong4 Python", "uo3 iong4 P AY1 TH AA0 N"),
        ("你好#2，走吧#4。好！", "n i2 h ao3 sp z ou3 b a5 | h ao3"),
        ("好——“走”……", "h ao3 sp z ou3"),
        ("在chong2 qing4", "z ai4 ch ong2 q ing4"),
        ("用GPU跑A股。It's OK", "iong4 JH IY1 P IY1 Y UW1 p ao3 EY1 g u3 | IH1 T S OW1 K EY1"),
        ("No, go! Oh.", "N OW1 sp G OW1 | OW1"),
    ],
)
def test_text_becomes_phones(text, phones):
    assert spoken(text) == phones


@pytest.mark.parametrize(
    ("text", "read_out"),
    [
        ("2024年3月5日", "二零二四年三月五日"),
        ("涨了１２.５％", "涨了百分之十二点五"),
        ("共1,250元或¥3.5", "共一千二百五十元或三点五元"),
        ("3-5天，10:30走", "三到五天，十点半走"),
        ("跑5km差3mm", "跑五千米差三毫米"),
        ("气温-3℃", "气温零下三度"),
        ("甲-乙&丙，3+4=7", "甲乙和丙，三加四等于七"),
        ("版本3.5.1", "版本三点五点一"),
        ("後來", "后来"),
        ("3点-5点，涨5%-10%", "三点到五点，涨百分之五到百分之十"),
        ("2020-2024年", "二零二零年到二零二四年"),
        ("5日-3℃", "五日零下三度"),
        ("用GPT-4吧", "用GPT四吧"),
        ("涨3‰，3*4>5", "涨千分之三，三乘四大于五"),
        ("花了100$", "花了一百美元"),
        ("有1,200,000人和2500000.5元", "有一百二十万人和二百五十万点五元"),
        ("买iPhone15吧", "买 iPhone 十五吧"),
    ],
)
def test_numbers_signs_and_hyphens_are_read_out(text, read_out):
    assert spoken(text) == spoken(read_out)


def test_characters_get_the_phones_that_paddlespeech_gives_them():
    for row in (MANDARIN / "characters.txt").read_text().splitlines():
        text = row.split("|")[1]
        assert spoken(text).split() == upstream.chinese_frontend().get_phonemes(text)[0]


@pytest.mark.parametrize(
    "text", ["The Māori café's résumé", "The A1 and A2 roads", "He can run a long man", "Café"]
)
def test_english_is_not_taken_for_pinyin(text):
    assert [one.kind for one in segments.split(text)] == ["english"]


@pytest.mark.parametrize(
    ("text", "code"),
    [
        ("ni3 hoa3 ma5", "invalid-pinyin"),
        ("ni6 hao3 ma5", "invalid-pinyin"),
        ("n i3 h ao3", "invalid-pinyin"),
        ("sil j in1 t ian1 er4 ao3 sp", "invalid-pinyin"),
        ("ni 3 hao 3", "invalid-pinyin"),
        ("ni hao wo shi zhong guo ren", "invalid-pinyin"),
        ("こんにちは世界", "not-english"),
        ("……", "no-text"),
        ("𠮷野", "unknown-character"),
    ],
)
def test_a_text_that_cannot_be_read_says_why(text, code):
    with pytest.raises(BadInput) as bad:
        spoken(text)
    assert bad.value.code == code


def test_the_official_mandarin_phones_cover_every_syllable_and_no_english(shared_data):
    rows = (shared_data / "checkpoints/official_metadata/csmsc_phone_id_map.txt").read_text()
    official = PhoneSet(rows.split()[::2])
    syllables = [f"{one}{tone}" for one in upstream.pinyin_syllables() for tone in "12345"]
    assert len(spoken(" ".join(syllables), base=official).split()) > len(syllables)
    with pytest.raises(BadInput, match="the base speaks only Mandarin"):
        spoken("打开window", base=official)


def test_a_long_run_of_digits_is_rewritten_in_linear_time(monkeypatch):
    monkeypatch.setattr(chinese, "_clause", lambda text: [text])
    start = time.process_time()
    assert list(chinese.read("1" * 40_000, Lexicon(), BOTH)) == ["1" * 40_000]
    assert time.process_time() - start < 2


def test_bare_numbers_are_read_in_the_language_of_the_base():
    mandarin = PhoneSet(
        [one for one in bundle.read(MANDARIN / "base", print).phones if one.islower()]
    )
    assert spoken("1、2、3。", base=mandarin) == spoken("一，二，三")
    assert spoken("1, 2") == "W AH1 N sp T UW1"
    assert segments.languages(segments.split("1、2、3。")) == frozenset()


def test_a_long_sentence_is_cut_and_at_a_pause_if_it_has_one():
    english = bundle.read(FASTSPEECH2 / "bases/starter", print).phone_set
    for text, longest in (("go " * 500, 200), (("go " * 30 + ", ") * 9, 121)):
        parts = spoken(text, base=english).split(" | ")
        assert max(len(part.split()) for part in parts) == longest


@pytest.mark.parametrize("separator", [" ", "\t", ",", "|", ": "])
def test_a_lexicon_overrides_pronunciations(tmp_path, separator):
    rows = [
        ("Word", "phones"),
        ("行长", "hang2 zhang3"),
        ("行", "xíng"),
        ("READ", "R EH1 D"),
        ("READ(1)", "R IY1 D"),
        ("C++", "S IY1 P L AH1 S"),
        ("Xian", "xi1 an1"),
        ("yo1", "iao1"),
        ("lu:4", "l v4"),
    ]
    file = tmp_path / "lexicon.txt"
    file.write_text(";;; mine\n" + "\r\n".join(map(separator.join, rows)), "gb18030")
    findings = []
    words = lexicons.read(file, findings.append)
    assert [one.code for one in findings] == ["encoding"]
    assert spoken("行长行", words) == "h ang2 zh ang3 x ing2"
    assert spoken("Read C++, Xian.", words) == "R EH1 D S IY1 P L AH1 S sp x i1 an1"
    assert spoken("well-read read's", words) == "W EH1 L R EH1 D R EH1 D Z"
    assert spoken("yo1 ni3", words) == "iao1 n i3"
    words.write(file)
    assert lexicons.read(file, print).entries == words.entries


def test_each_wrong_line_of_a_lexicon_is_named(tmp_path):
    (tmp_path / "words").write_text("boat B OW1 T\nship SH IX P\n船\n")
    findings = []
    lexicons.read(tmp_path / "words", findings.append)
    assert [(one.code, one.line) for one in findings] == [("bad-lexicon", 2), ("bad-lexicon", 3)]
    assert '"IX"' in findings[0].message


def test_an_aligner_s_dictionary_is_a_lexicon(tmp_path):
    rows = "<unk>\tspn\n!SIL sil\nboat\t0.99\t0.1\t1.0\t1\tB OW1 T\nsea S IY1 # place\n"
    (tmp_path / "words").write_text(rows)
    findings = []
    entries = lexicons.read(tmp_path / "words", findings.append).entries
    assert (entries, findings) == ({"boat": [["B", "OW1", "T"]], "sea": [["S", "IY1"]]}, [])
