"""Text is read as people read it."""

import csv
import re

import pytest
import wetext

from recipes.fastspeech2.text import pinyin, script, segments, upstream
from recipes.fastspeech2.text.faults import BadInput
from recipes.fastspeech2.text.lexicon import Lexicon
from recipes.fastspeech2.text.phones import PhoneSet
from tests.support import FASTSPEECH2

SYLLABLES = [f"{one}{tone}" for one in upstream.pinyin_syllables() for tone in "12345"]
BOTH = PhoneSet(
    [
        *(FASTSPEECH2 / "bases/scratch/phone_id_map.txt").read_text().split()[::2],
        *dict.fromkeys(phone for one in SYLLABLES for phone in pinyin.phones_of(one)),
    ]
)


def read(text):
    return script.of(text, Lexicon(), BOTH)


def spoken(text):
    return script.spoken(read(text))


def phones(text):
    return [" ".join(word.pronunciations[0]) for word in script.words_in(read(text))]


def rows(table):
    return [tuple(row.strip().split(" = ", 1)) for row in table.strip().splitlines()]


def is_read_as(written, wanted):
    """`wanted` is words or pinyin, perhaps with a remark or a choice of words in brackets."""
    wanted = wanted.partition(" (")[0]
    if not re.search(r"\d", wanted):
        return spoken(written) == wanted
    # The table has dictionary tones. In speech, a third tone before another becomes a second.
    return phones(written) == phones(re.sub(r"3(?= [a-z]+3)", "2", wanted))


def test_every_row_of_the_shared_readings(shared_data):
    file = shared_data.parent / "cases/voice/readings.tsv"
    if not file.is_file():
        pytest.skip(f"there is no {file}")
    _, *cases = csv.reader(file.read_text("utf-8").splitlines(), "excel-tab")
    assert cases
    assert [(one, spoken(one), phones(one)) for one, as_ in cases if not is_read_as(one, as_)] == []


@pytest.mark.parametrize(
    ("text", "wanted"),
    rows("""
    2nd of 1,204 runners = second of one thousand two hundred four runners
    1500 people came in 1500 = one thousand five hundred people came in fifteen hundred
    Pi is 3.14, not .5 or 007 = pi is three point one four not point five or zero zero seven
    Add 1½ cups and 2/3 L = add one and a half cups and two thirds liter
    It is 10² or 2^10 = it is ten squared or two to the power of ten
    p < 0.05 = p less than zero point zero five
    100s of cars = hundreds of cars
    On March 3, 2021 = on march third twenty twenty one
    Born 12/25/1999 = born december twenty fifth nineteen ninety nine
    Born 15.03.2007 = born the fifteenth of march two thousand seven
    Jan 3 - Feb 4 = january third to february fourth
    The '80s and the 2000s = the eighties and the two thousands
    Open 9am-5:30pm, Mon-Fri = open nine a m to five thirty p m monday to friday
    At 06:05 or 7:00 = at six oh five or seven o'clock
    Only $19.99 or £3.01 = only nineteen dollars ninety nine cents or three pounds one penny
    €4.7bn, or $0.5 = four point seven billion euros or fifty cents
    A $5 bill = a five dollar bill
    $20k-$30k/yr = twenty thousand to thirty thousand dollars per year
    It fell to -12°C = it fell to minus twelve degrees celsius
    A 5 km run at 1 mph = a five kilometer run at one mile per hour
    Ran 100m in 9.58s = ran one hundred meters in nine point five eight seconds
    Use 5 µg or 90 mg/dL = use five micrograms or ninety milligrams per deciliter
    He is 6'2" = he is six foot two
    Pages 10–15, 1914-1918 = pages ten to fifteen nineteen fourteen to nineteen eighteen
    They won 21:15 = they won twenty one to fifteen
    Rated 4.5/5, open 24/7 = rated four point five out of five open twenty four seven
    Call (415) 555-0132 = call four one five five five five zero one three two
    Dial 911 from room 1204 = dial nine one one from room twelve oh four
    Version 2.10.3 = version two point ten point three
    At 221B Baker St., London = at two twenty one b baker street london
    In Salem, OR 97301 = in salem oregon nine seven three zero one
    Dr. Lee lives on Elm Dr. = doctor lee lives on elm drive
    Mail a_b42@mail.co.uk = mail a underscore b forty two at mail dot co dot u k
    See https://example.org/docs = see example dot org slash docs
    Louis XIV met Elizabeth I. = louis the fourteenth met elizabeth the first
    In Chapter XII I saw Malcolm X = in chapter twelve i saw malcolm x
    """),
)
def test_english(text, wanted):
    assert spoken(text) == wanted


@pytest.mark.parametrize(
    ("text", "wanted"),
    rows("""
    第2名有2本书和22支笔 = 第二名有两本书和二十二支笔
    2月2日2点上2楼 = 二月二日两点上二楼
    人口有1400000000 = 人口有十四亿
    售价1999起 = 售价一千九百九十九起
    有110个人打110 = 有一百一十个人打幺幺零
    1949年距今5000年 = 一九四九年距今五千年
    1000年后 = 一千年后
    到了1900年 = 到了一九零零年
    2024-03-05发布 = 二零二四年三月五日发布
    上午9:00-11:30 = 上午九点到十一点半
    8:05pm出发 = 下午八点零五分出发
    以3-0战胜 = 以三比零战胜
    需要2-3天 = 需要两到三天
    涨了50%-60% = 涨了百分之五十到百分之六十
    从-10℃到5℃ = 从零下十度到五度
    重5kg跑120km/h = 重五千克跑一百二十千米每小时
    加1½杯 = 加一又二分之一杯
    10²大于3 = 十的平方大于三
    请拨13812345678 = 请拨幺三八幺二三四五六七八
    中山路123号2单元502室 = 中山路一百二十三号二单元五零二室
    发到li@example.com吧 = 发到 li at example dot com 吧
    周一-周五男/女 = 周一到周五男 女
    """),
)
def test_mandarin(text, wanted):
    assert spoken(text) == wanted


@pytest.mark.parametrize(
    ("text", "wanted"),
    rows("""
    绳子很长 = chang2
    树上长了苹果 = zhang3
    请把钱还给我 = huan2
    他还想去 = hai2
    第三行有错 = hang2
    这样不行 = xing2
    请重写一遍 = chong2
    箱子很重 = zhong4
    我得走了 = dei3
    他跑得快 = de5
    这块地很大 = di4
    他高兴地说 = de5
    三只小猪 = zhi1
    他在种树 = zhong4
    他姓曾 = zeng1
    """),
)
def test_a_character_with_several_readings(text, wanted):
    assert " ".join(pinyin.phones_of(wanted)) in phones(text)


@pytest.mark.parametrize(
    ("text", "wanted"),
    rows("""
    I have read it = R EH1 D
    I will read it = R IY1 D
    They record songs = R IH0 K AO1 R D
    A new record = R EH1 K ER0 D
    In the US = Y UW1 EH1 S
    TELL US NOW = AH1 S
    """),
)
def test_an_english_word_with_several_pronunciations(text, wanted):
    assert wanted in phones(text)


@pytest.mark.parametrize(
    "text",
    [
        "<speak>他<say-as pinyin='dao3 chu1'>倒出</say-as>三杯</speak>",
        '他<say-as pinyin="dǎochū">倒出</say-as>3杯',
        "他<SAY-AS pinyin=“dao3 chu1”>倒出</SAY-AS>三杯",
    ],
)
def test_say_as_gives_the_reading_in_prediction_and_in_training(text):
    assert phones(text) == phones(segments.cleaned(text)) == phones("ta1 dao3 chu1 san1 bei1")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("<say-as pinyin='chong2'>重新</say-as>", r"1 syllable\(s\) for 2"),
        ("<say-as pinyin='chnog2'>重</say-as>", '"chnog2"'),
        ("<say-as pinyin='chong2'>重新", "closing </say-as>"),
        ("<say-as>重</say-as>", "no pinyin"),
    ],
)
def test_a_wrong_say_as_is_refused(text, cause):
    with pytest.raises(BadInput, match=cause) as bad:
        read(text)
    assert bad.value.code == "bad-say-as"


@pytest.mark.parametrize(
    ("text", "wanted"),
    [
        ('<speak>Go <break time="1s"/><emphasis level="x">now</emphasis></speak>', "go now"),
        ('<sub alias="world health">WH</sub> <!-- no --> day', "world health day"),
        ('<say-as interpret-as="digits">123</say-as>', "one two three"),
        ('<say-as interpret-as="ordinal">3</say-as> place', "third place"),
        ("See [the docs](https://a.com/b), **now** ![x](y.png)", "see the docs now"),
        ("<p>你好<br/>**世界**</p>", "你好世界"),
        ("Press <Enter> if a<b and c>d", "press enter if a b and c d"),
    ],
)
def test_markup_is_not_spoken(text, wanted):
    assert spoken(text) == wanted


def test_text_without_digits_never_reaches_the_normaliser(monkeypatch):
    monkeypatch.delattr(wetext, "normalize")
    assert spoken("Dr. Lee & I left, didn't we?") == "doctor lee and i left didn't we"
    assert spoken("我们走吧，好吗？") == "我们走吧 好吗"
