"""Rewrite the numbers, units and signs of Chinese text that wetext misreads or leaves alone."""

import re
from collections.abc import Callable

from .upstream import CHINESE_DIGITS

_UNITS = {
    "°C": "度", "°F": "华氏度", "km/h": "千米每小时", "m/s": "米每秒", "cm2": "平方厘米",
    "cm3": "立方厘米", "km2": "平方千米", "m2": "平方米", "m3": "立方米", "nm": "纳米",
    "mm": "毫米", "cm": "厘米", "km": "千米", "KM": "千米", "m": "米", "mg": "毫克", "kg": "千克",
    "KG": "千克", "g": "克", "t": "吨", "ml": "毫升", "mL": "毫升", "L": "升", "ms": "毫秒",
    "s": "秒", "min": "分钟", "h": "小时", "dB": "分贝", "V": "伏", "W": "瓦", "kW": "千瓦",
    "kWh": "千瓦时", "mAh": "毫安时", "Hz": "赫兹", "kHz": "千赫", "MHz": "兆赫", "GHz": "吉赫",
    "kcal": "千卡", "μg": "微克", "μm": "微米",
}  # fmt: skip
_ANY_UNIT = "|".join(sorted(_UNITS, key=len, reverse=True))
_UNIT = re.compile(rf"(?<![A-Za-z\d])(\d+[万亿]?) ?({_ANY_UNIT})(?![A-Za-z\d])")
_ROMAN = dict(zip("ⅠⅡⅢⅣⅤⅥⅦⅧⅨⅩⅪⅫ", [*"一二三四五六七八九十", "十一", "十二"], strict=True))
ROMAN_NUMERALS = str.maketrans(_ROMAN)

_AMOUNT = r"\d+(?:\.\d+)?"
_START = r"(?<![\d.])"
_CURRENCIES = {"¥": "元", "$": "美元", "€": "欧元", "£": "英镑"}
_MEASURES = (
    "[个只本张条件位人名次遍趟天周岁米斤吨元块毛角杯瓶碗盒包袋箱台辆架艘家间栋座所套双对把支根颗棵"
    "片份篇首部场种类项门节口头匹封页行句段步圈倍点秒升克度亩款笔枚粒朵顿声下成万亿千瓦伏户册票例]"
    "|年(?!级)|分(?!之)|小时|星期|公[里斤顷]|[厘毫]米|毫[升克秒]|平方|立方|[美欧日港]元|美金|港币|英[镑里寸尺]"
    "|层[楼高]"
)
_CALLED = (
    "电话|手机|座机|传真|号码|热线|客服|拨打|拨|致电|分机|邮编|邮政编码|验证码|密码|取件码|代码|区号"
    "|(?:编|尾|房间|房|工|学|卡|账|帐|单|证|机)号|身份证|波音"
)
_NAMED = "(?:会议|办公|教)?室|号?房|路(?:公交|车)|急救|报警|热线|高校|工程|国道|型"
_NO_AMOUNT = rf"(?![\d.%多余]|{_MEASURES})"
_SCORES = r"\d{1,4}[:-]\d{1,4}(?:[、,和] ?\d{1,4}[:-]\d{1,4}){0,9}"
_RESULTS = "战胜|获胜|胜|击败|打败|力克|领先|落后|战平|打平|不敌|[险大完惜告]?[胜负败]|输|赢|淘汰"
_OPERATORS = {"*": "乘", "<": "小于", ">": "大于", "≤": "小于等于", "≥": "大于等于"}
_SIGNS = str.maketrans(
    {
        "&": "和", "+": "加", "=": "等于", "×": "乘", "÷": "除以", "°": "度", "@": "艾特",
        "±": "正负", "≈": "约等于",
    }
)  # fmt: skip
_DURATION = re.compile(r"(?:距今|长达|将近|过去|[约近有]|(?<!到)了)$")
_WEEKDAYS = re.compile("((?:周|星期)[一二三四五六日]) ?[-~–—] ?(?=周|星期)")
_SLASH = re.compile(r"/(?!\d)")
_RATE = rf"(?:[\d两]|[元块米里克次转])(?:{_MEASURES}|/.)*$"
_PRICED = "(?<![价卖费到至达共约了有])"
_HALF_DAY = re.compile(r"(?<![\d:.])(\d\d?)(:\d\d)? ?([AaPp])[Mm](?![A-Za-z\d])")


def _one_by_one(digits: str) -> str:
    """As a telephone number is said, with a pause between its groups."""
    return ",".join(re.findall(r"\d+", digits)).replace("1", "幺").translate(CHINESE_DIGITS)


def _telephone(match: re.Match[str]) -> str:
    return "加" * match[0].startswith("+") + _one_by_one(match[0])


def _called(match: re.Match[str]) -> str:
    return match[1] + _one_by_one(match[2])


def _score(match: re.Match[str]) -> str:
    return re.sub(r"(?<=\d)[:-](?=\d)", "比", match[0])


def _year(match: re.Match[str]) -> str:
    """A year is read digit by digit, and a number of years as an amount."""
    digits, text = match[1], match.string
    is_span = re.match("[前后]|以[前后]|的?历史|之久|来|多", text[match.end() : match.end() + 3])
    is_span = is_span or _DURATION.search(text[max(0, match.start() - 2) : match.start()])
    # 2000年后 is after that year, and 1000年后 is a thousand years later.
    is_after = digits in ("1900", "2000") and re.match("以?后", text[match.end() : match.end() + 2])
    if int(digits) > 2200 or (digits.endswith("00") and is_span and not is_after):
        return f"{digits} 年"
    return digits.translate(CHINESE_DIGITS) + "年"


def _time(match: re.Match[str]) -> str:
    hour, minute, second = match.groups("")
    if not second.strip("0") and minute in ("00", "30"):
        return f"{int(hour)}点{'半' * (minute == '30')}"
    seconds = f"{int(second)}秒" if second.strip("0") else ""
    return f"{int(hour)}点{re.sub('^0', '零', minute)}分{seconds}"


def _in_digits(match: re.Match[str]) -> str:
    return match[0].replace("-", "到").translate(CHINESE_DIGITS)


def _money(match: re.Match[str]) -> str:
    return "到".join(filter(None, match.group(2, 3))) + _CURRENCIES[match[1]]


_Rules = tuple[tuple[str, str | Callable[[re.Match[str]], str]], ...]
_SPELLINGS: _Rules = (
    ("⁄", "/"),
    ("−", "-"),
    (r"(?<=\d),(?=\d{3}(?!\d))", ""),
    (r"(?<=[\d%]) ?(?:[–—〜]|-(?= )) ?(?=\d)", "-"),
    (r"(?<=\d) (?=[^\d\s(+-])|(?<=[^\d\s)]) (?=\d)", ""),
    (rf"{_START}([12]\d{{3}})([-/.])(0?[1-9]|1[0-2])\2([0-3]?\d)(?![\d.]) ?", r"\1年\3月\4日"),
    (rf"(?<![\d./])(1[0-2]|[1-9])/(1[3-9]|2[1-9]|31)(?![\d./]|的|{_MEASURES})", r"\1月\2日"),
    (r"(?<![\d.:])0(?=\d[月日号点时])", ""),
    (r"(?<=\d[点时])0(?=\d分)", "零"),
)
_NUMBERS_AS_NAMES: _Rules = (
    (rf"{_START}(?:\+?86[- ]?)?1[3-9]\d[- ]?\d{{4}}[- ]?\d{{4}}{_NO_AMOUNT}", _telephone),
    (rf"{_START}(?:\(0\d{{2,3}}\) ?|0\d{{2,3}}[- ]?)\d{{3,4}}[- ]?\d{{4}}(?:-\d+)?", _telephone),
    (rf"{_START}[48]00[- ]?\d{{3,4}}[- ]?\d{{3,4}}(?<!0000){_NO_AMOUNT}", _telephone),
    (rf"{_START}(?:\+\d+(?:[- ]\d+){{2,}}|\d{{10,19}}(?<!0000)){_NO_AMOUNT}", _telephone),
    (rf"((?:{_CALLED})[是为]?:?)(\d{{3,}}(?:[- ]\d{{3,}})*){_NO_AMOUNT}", _called),
    (r"(打|报警|叫了?)(11[0249]|12[02]|1[02]\d{3}|95\d{3})(?![\d.%分个元块次])", _called),
    (rf"{_START}()(\d{{3,4}})(?={_NAMED})", _called),
    (rf"(单元|[栋幢]|[零幺二三四五六七八九]转)(\d{{3,4}}){_NO_AMOUNT}", _called),
    (rf"{_START}\d{{1,3}}(\.\d{{1,3}}){{3}}(?!\d)", lambda m: _one_by_one(m[0]).replace(",", "点")),
    (rf"{_START}\d+(?:\.\d+){{2,}}", lambda m: m[0].replace(".", "点")),
)
_MONEY: _Rules = (
    (rf"{_START}({_AMOUNT}[万亿]?)([¥$€£])(?!\d)", r"\2\1"),
    (rf"([¥$€£])({_AMOUNT}[万亿]*)(?:[-~]\1?({_AMOUNT}[万亿]*))?(?:美?元)?", _money),
    (r"(?:\.00?|(?<=\.[1-9])0)(?=[美欧]?元)", ""),
)
_TIMES_AND_SCORES: _Rules = (
    (rf"(?:比[分数例率]|局分|战绩|(?<![可所])以)[^\d,。]{{0,4}}{_SCORES}{_NO_AMOUNT}", _score),
    (rf"{_START}{_SCORES}(?=的?(?:比分|比例|成绩)|{_RESULTS})", _score),
    (r"(?<![\d:])([01]?\d|2[0-4]):([0-5]\d)(?::([0-5]\d))?(?![\d:])", _time),
    (r"(?<=\d):(?=\d)", "比"),
)
_YEARS: _Rules = (
    (rf"{_START}([12]\d{{3}})年?[-~](?=[12]\d{{3}}年)", r"\1年到"),
    (rf"{_START}[12]\d{{3}}(?=[至到][12]\d{{3}}年)", _in_digits),
    (rf"{_START}(?:19|20)\d\d(?:-\d{{4}})?(?=[学财]年|赛季|[届级版款])", _in_digits),
    (rf"{_START}(\d{{4}})年", _year),
    (
        rf"{_START}{_PRICED}(?:19[5-9]\d|20[0-3]\d)(?<!00)(?=[^\W\d])(?![的到至和]){_NO_AMOUNT}",
        _in_digits,
    ),
    (rf"{_START}(?:[6-9]\d(?=年\d+月|年出?生|年的时候|年[初底])|\d[05](?=后))", _in_digits),
)
_SIGNS_AND_RANGES: _Rules = (
    (r"(?<=\d)-(?=[\d.+×÷*-]{1,40}=)", "减"),
    (r"(?<=[\d度°])[-~](?=-?\d)", "到"),
    (r"(?<=[%‰点半分年月日号时天岁元万亿米人个次钟克斤周])[-~](?=\d)(?![\d.]+(?:摄氏)?度)", "到"),
    (r"-(?=[\d.]+(?:到-?[\d.]+)?(?:摄氏)?度)", "零下"),
    (r"(?<![\d歼苏运轰图-])-(?=\d)", "负"),  # these are aircraft, as in 歼-20
    (r"[~-]", " "),
    (rf"{_START}({_AMOUNT})到({_AMOUNT})%", r"百分之\1到百分之\2"),
    (rf"{_START}({_AMOUNT})‰", r"千分之\1"),
    (r"(?<=\d)\*(?=\d)|[<>≤≥](?=\d)", lambda m: _OPERATORS[m[0]]),
    (r"(?<=\d)\^(负?\d+)", lambda m: {"2": "的平方", "3": "的立方"}.get(m[1], f"的{m[1]}次方")),
    (r"(?<=\d) (?=\d)", ","),
)
_TWOS: _Rules = (
    (rf"(?<![\d.第/期之比零])(?<!\d点)2(?!点\d+点)(?=(?:[到至]\d+)?(?:{_MEASURES}))", "两"),
    (r"(?<![\d./])2(?![\d./%])", "二"),
)
# Each rule takes its digits away from the later ones.
_RULES = (
    *_SPELLINGS,
    *_NUMBERS_AS_NAMES,
    *_MONEY,
    *_TIMES_AND_SCORES,
    *_YEARS,
    *_SIGNS_AND_RANGES,
    *_TWOS,
)


def without_latin_units(text: str) -> str:
    """Done before the English is cut out, since units and codes are written in its letters."""
    text = _HALF_DAY.sub(lambda m: f"{'上' if m[3] in 'Aa' else '下'}午{m[1]}{m[2] or '点'}", text)
    text = _UNIT.sub(lambda match: match[1] + _UNITS[match[2]], text)
    text = re.sub(r"(?<![A-Za-z])No\. ?(\d+)", r"第\1", text)
    text = re.sub(r"(?<![A-Za-z\d])([A-Z]{1,2})(\d{3,})(?![\d.])", _called, text)  # G1234, CA981
    return re.sub(r"(?<=[A-Za-z])-(?=\d)", " ", text)  # COVID-19 has no minus


def corrected(text: str) -> str:
    """For simplified characters. What is left in digits is an amount, a fraction or a share."""
    text = _WEEKDAYS.sub(r"\1到", text)
    if re.search(r"\d", text):
        for pattern, replacement in _RULES:
            text = re.sub(pattern, replacement, text)
    return _SLASH.sub(_slash, text).translate(_SIGNS)


def _slash(match: re.Match[str]) -> str:
    """Between words it is a pause, as in 男/女. Upstream reads each as 每."""
    return "/" if re.search(_RATE, match.string[max(0, match.start() - 6) : match.start()]) else ","
