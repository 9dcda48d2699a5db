import subprocess
import sys

import paddle
import pytest
import wetext

from recipes.fastspeech2.model import bundle, network
from recipes.fastspeech2.text import upstream
from recipes.fastspeech2.text.faults import BadInput
from recipes.fastspeech2.upstream import LONGEST_PHONE_FRAMES
from tests.support import ROOT

PATHS = {"PYTHONPATH": f"{ROOT}:{ROOT / 'launcher'}"}


@pytest.mark.long
def test_the_front_ends_open_no_connection_and_leave_no_file(tmp_path):
    program = """
import sys
attempts = []
def refuse(event, arguments):
    if event in ("socket.connect", "socket.getaddrinfo", "urllib.Request"):
        attempts.append(event)
        raise OSError("no network")
sys.addaudithook(refuse)
from oarlock.worker.runtime import paddle_setup
paddle_setup.prepare()
from recipes.fastspeech2.text import upstream
upstream.pinyin_syllables()
print(upstream.pronunciation_guesser().predict("blorp")[0])
upstream.english_amount("1"), upstream.chinese_numbers("1")
print(*upstream.chinese_phones("好")[0][1], attempts, {"paddle", "nltk"} & set(sys.modules))
"""
    variables = {**PATHS, "TMPDIR": str(tmp_path)}
    said = subprocess.check_output([sys.executable, "-B", "-c", program], cwd=ROOT, env=variables)
    assert said.split()[-5:] == [b"B", b"h", b"ao3", b"[]", b"set()"]
    assert not list(tmp_path.glob("jieba*"))


def test_characters_that_upstream_misreads_or_crashes_on():
    assert upstream.chinese_phones("嗯") == [("嗯", ["en1"])]
    assert upstream.simplified("什麼") == upstream.simplified("什麽") == "什么"
    with pytest.raises(BadInput, match="𠮷"):
        upstream.chinese_phones("好𠮷好")


def test_a_chosen_reading_takes_part_in_tone_sandhi_and_is_not_made_neutral():
    assert upstream.chinese_phones("很长", {1: "zhang3"})[0] == ("很", ["h", "en2"])
    assert upstream.chinese_phones("扫地")[1] == ("地", ["d", "i5"])
    assert upstream.chinese_phones("扫地", {1: "di4"})[1] == ("地", ["d", "i4"])


@pytest.mark.parametrize(
    ("text", "spoken"),
    [
        ("共120", "共一百二十"),
        ("200元", "二百元"),
        ("1200000000000元", "一万二千亿元"),
        ("7" * 30, "七" * 30),
    ],
)
def test_chinese_numbers_that_wetext_misreads(text, spoken):
    assert upstream.chinese_numbers(text) == spoken != wetext.normalize(text, lang="zh")


@pytest.mark.parametrize(
    ("text", "spoken"),
    [
        ("1.05", "one point zero five"),
        ("1984", "one thousand nine hundred eighty four"),
        ("1,250", "one thousand two hundred fifty"),
        ("320", "three hundred twenty"),
    ],
)
def test_english_amounts_that_wetext_misreads(text, spoken):
    assert upstream.english_amount(text) == spoken != wetext.normalize(text, lang="en")


@pytest.mark.parametrize(("bias", "frames"), [(-50.0, 1), (30.0, LONGEST_PHONE_FRAMES)])
def test_a_model_with_absurd_durations_still_speaks(make_bundle, bias, frames):
    model = network.create(bundle.read(make_bundle(speakers=()), print))
    model.duration_predictor.linear.bias.set_value(paddle.to_tensor([bias]))
    model.eval()
    assert model.inference(paddle.to_tensor([5, 6]))[0].shape == [2 * frames, 80]
