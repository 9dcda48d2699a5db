"""Read the numbers of English text.

wetext says each amount. It guesses badly from the words around one, so the rules here first decide
what is a date, a time, a telephone number or a range.
"""

import re
from collections.abc import Callable

from . import upstream

_DIGITS = ("zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine")
_MONTHS = (
    "January", "February", "March", "April", "May", "June", "July", "August", "September",
    "October", "November", "December",
)  # fmt: skip
_CURRENCIES = {
    "$": ("dollar", "cent", "cents"),
    "£": ("pound", "penny", "pence"),
    "€": ("euro", "cent", "cents"),
    "₹": ("rupee", "paisa", "paise"),
}
_CODES = {"USD": "$", "US$": "$", "GBP": "£", "EUR": "€", "INR": "₹", "JPY": "¥"}
_SCALES = {"k": "thousand", "m": "million", "b": "billion", "t": "trillion"}
_WETEXT_UNITS = (
    "km/h|km2|cm2|cm3|m2|m3|km|cm|mm|nm|ft|yd|mi|kg|mg|g|lbs|lb|oz|ml|mph|rpm|ha|ms|ns|min|h|KB|MB|"
    "GB|TB|kbps|Mbps|Hz|MHz|GHz|kW|MW|GW|mV|mA|hp|Pa|°C|°F|°"
)
# Those that it lacks or misreads. "/" is where the plural has its "s".
_UNITS = {
    "m/s": "meter/ per second", "kph": "kilometer/ per hour", "mpg": "mile/ per gallon",
    "sq ft": "square feet", "sq m": "square meter/", "sq km": "square kilometer/",
    "sq mi": "square mile/", "m": "meter/", "mL": "milliliter/", "L": "liter/", "l": "liter/",
    "gal": "gallon/", "tsp": "teaspoon/", "tbsp": "tablespoon/", "s": "second/", "sec": "second/",
    "secs": "second/", "mins": "minute/", "hr": "hour/", "hrs": "hour/", "yr": "year/",
    "yrs": "year/", "kB": "kilobyte/", "Gbps": "gigabit/ per second", "kHz": "kilohertz",
    "kWh": "kilowatt hour/", "mAh": "milliamp hour/", "W": "watt/", "V": "volt/", "kV": "kilovolt/",
    "dB": "decibel/", "kcal": "kilocalorie/", "px": "pixel/", "fps": "frame/ per second",
    "bpm": "beat/ per minute", "¢": "cent/", "wk": "week/", "wks": "week/", "mo": "month/",
    "mos": "month/", "mcg": "microgram/", "fl oz": "fluid ounce/", "kJ": "kilojoule/",
    "psi": "pound/ per square inch",
}  # fmt: skip
_PER = {
    "h": "hour", "hr": "hour", "s": "second", "min": "minute", "mo": "month", "yr": "year",
    "kg": "kilogram", "lb": "pound", "km": "kilometer", "L": "liter", "gal": "gallon",
    "m2": "square meter", "m3": "cubic meter", "ml": "milliliter", "mL": "milliliter",
    "dL": "deciliter", "kWh": "kilowatt hour",
    **{word: word for word in ("hour", "day", "night", "week", "month", "year", "person")},
}  # fmt: skip

_START = r"(?<![\d.,])"
_NUMBER = r"(?:\d{1,3}(?:,\d{3})+(?!\d)|\d+)(?:\.\d+)?"
_SIGN = "[$£€₹¥₩]"
_SCALE = r"(?: (?:thousand|million|billion|trillion)|(?:[kKMBT]|m|mn|b| ?bn|tn))\b"
_MONTH = "|".join(f"{one}|{one.upper()}|{one[:3]}\\.?" for one in _MONTHS if one != "May")
_MONTH = rf"\b({_MONTH}|Sept\.?|May)(?![A-Za-z])"
_DAY = r"(0?[1-9]|[12]\d|3[01])(?:st|nd|rd|th)?\b"
_DAYS = rf"{_DAY}(?:-{_DAY})?"
_HALF_DAY = r" ?([AaPp])(?:\. ?[Mm]\b(?:\.(?! [A-Z]|$))?|[Mm]\b)"
_CALLED = (
    "call|dial|text|phone|telephone|tel|fax|mobile|hotline|zip|code|pin|extension|ext|id|"
    "(?:phone|account|order|card|tracking|serial|my) number|ending in"
)
_LABELLED = "room|flight|route|highway|suite|apartment|apt|unit|gate|bus|box|boeing|interstate"
_SCORED = r"score[ds]?|won|wins?|lost|beat|leads?|led|tied|ratio|odds"
_OPERATORS = {"*": "times", "^": "to the power of"}
_POWERS = {"2": "squared", "3": "cubed"}
_COMPASS = {"N": "north", "S": "south", "E": "east", "W": "west"}
_MANY = {"10": "tens", "100": "hundreds", "1000": "thousands", "1,000": "thousands"}
_ANY_UNIT = "|".join(sorted([*_UNITS, *_WETEXT_UNITS.split("|")], key=len, reverse=True))
_NOUN = r"(?=( (?!(?:an?|and|or|to|[io]n|at|of|for|from|with|that|per|each|is|was)\b)[a-z])?)"
_DATED = re.compile(r"\b(?:in|since|by|the|until|year|before|after|his|her|its|their|s) $", re.I)
_COUNTED = re.compile(r"\b(?:ha(?:ve|s|d)|costs?|(?:total|price) (?:is|was|of)|[Tt]here \w+) $")
_PLURAL = re.compile(r" (?:(?!(?:was|has|its)\b)[a-z]+[^\Wsui]s|people|(?:wo)?men|children|feet)\b")


def one_by_one(digits: str) -> str:
    """With a pause between the groups."""
    groups = re.findall(r"\d+", digits)
    return ", ".join(" ".join(_DIGITS[int(one)] for one in group) for group in groups)


def in_pairs(digits: str) -> str:
    """As a house or a room is called: 221 is "two twenty one"."""
    if len(digits) > 4 or digits[0] == "0":
        return one_by_one(digits)
    high, low = digits[:-2], digits[-2:]
    if not high or digits.endswith("000"):
        return upstream.english_amount(digits)
    last = "hundred" if low == "00" else f"oh {low[1]}" if low[0] == "0" else low
    return re.sub(r"\d+", lambda part: upstream.english_amount(part[0]), f"{high} {last}")


def _year(digits: str) -> str:
    is_early = digits.startswith("200")
    return upstream.english_amount(digits) if is_early else in_pairs(digits)


def ordinal(digits: str) -> str:
    value = int(digits)
    ending = {1: "st", 2: "nd", 3: "rd"}.get(value if value < 20 else value % 10, "th")
    return upstream.english_amount(f"{value}{ending}")


def _month(name: str) -> str:
    return next(one for one in _MONTHS if one[:3] == name[:3].title())


def _numeric_date(match: re.Match[str]) -> str:
    """The month comes before the day where that is possible, except between dots."""
    month, day, year = int(match["month"]), int(match["day"]), match.groupdict().get("year") or ""
    is_day_first = month > 12 or ("." in match[0] and not match[0].startswith(year))
    if is_day_first:
        month, day = day, month
    if not (1 <= month <= 12 and 1 <= day <= 31):
        return match[0]
    name, nth = _MONTHS[month - 1], ordinal(str(day))
    date = f"the {nth} of {name}" if is_day_first else f"{name} {nth}"
    return f"{date} {_year(year) if len(year) == 4 else re.sub('^0', 'oh ', year)}".strip()


def _days(first: str, last: str | None, between: str) -> str:
    return between.join(ordinal(one) for one in (first, last) if one)


def _day_and_month(match: re.Match[str]) -> str:
    ends_text = match[3].endswith(".") and match.end() == len(match.string)
    return f"the {_days(match[1], match[2], ' to the ')} of {_month(match[3])}{'.' * ends_text}"


def _telephone(match: re.Match[str]) -> str:
    spoken = re.sub(r"\b(one, eight|^eight) zero zero,", r"\1 hundred,", one_by_one(match[0]))
    if max(map(len, re.findall(r"\d+", match[0]))) < 3 and match[0][0] not in "+0":  # 4-4-2
        return match[0].replace("-", " ")
    return f" {'plus ' * match[0].startswith('+')}{spoken}"


def _time(match: re.Match[str]) -> str:
    hour, minute, second, half = match.groups("")
    spoken = f"{int(hour)} {re.sub('^0', 'oh ', minute)}"
    if minute in ("", "00"):
        spoken = f"{int(hour)}" + ("" if half else " o'clock" if 0 < int(hour) < 13 else " hundred")
    if second.strip("0"):
        spoken += f" and {int(second)} second{'s' * (second != '01')}"
    return f"{spoken} {half.upper()}_ M_" if half else spoken


def _decade(match: re.Match[str]) -> str:
    spoken = _year(match[1]) if len(match[1]) == 4 else upstream.english_amount(match[1])
    return f" {re.sub('y$', 'ie', spoken)}s"


def _money(match: re.Match[str]) -> str:
    article, sign, low, low_scale, amount, scale, noun = match.groups("")
    one, part, parts = _CURRENCIES.get(sign, ("yen" if sign == "¥" else "won", "", ""))
    whole, _, fraction = amount.partition(".")
    if low or scale or len(fraction) > 2 or not part:
        fraction, whole = "", amount
    cents = int(fraction.ljust(2, "0"))
    is_single = (whole == "1" and not scale) or not part or (article and noun and not cents)
    large = f"{_scaled(whole, scale)} {one}{'' if is_single else 's'}"
    small = f"{cents} {part if cents == 1 else parts}"
    spoken = large if not cents else f"{large} {small}" if whole.strip("0") else small
    return f"{article} {f'{_scaled(low, low_scale)} to ' if low else ''}{spoken}"


def _scaled(amount: str, scale: str) -> str:
    word = scale.strip()
    name = word if len(word) > 2 else _SCALES.get(word[:1].lower(), "")
    return f"{upstream.english_amount(amount)} {name}".strip()


def _operator(match: re.Match[str]) -> str:
    """An "x" outside an equation is between sizes, as in 3 x 5."""
    return f" {_OPERATORS.get(match[1], 'times' if '=' in match.string else 'by')} "


def _range(match: re.Match[str]) -> str:
    low, high = match.groups()
    are_years = re.fullmatch(r"(1\d|20)\d\d (1\d|20)?\d\d", f"{low} {high}")
    is_round = low.endswith("00") and high.endswith("00")
    if are_years and not (is_round and _PLURAL.match(match.string, match.end())):
        return f"{_year(low)} to {_year(high) if len(high) == 4 else re.sub('^0', 'oh ', high)}"
    return f"{upstream.english_amount(low)} to {high}"


def _fraction(match: re.Match[str]) -> str:
    whole, above, below, unit = match.groups("")
    if not 0 < int(above) < int(below) or match[0] == "9/11":  # 24/7, 50/50, 120/80
        return match[0].replace("/", " over " if int(above) > 80 else " ")
    spoken = upstream.english_amount(f"{whole}{above}/{below}")
    return f"{spoken} {_unit(unit, is_single=not whole)}" if unit else spoken


def _measure(match: re.Match[str]) -> str:
    article, amount, gap, unit, noun = match.groups("")
    is_single = amount == "1" or gap == "-" or bool(article and noun)  # "a 5 km run"
    return f"{article}{upstream.english_amount(amount)} {_unit(unit, is_single=is_single)}"


def _unit(unit: str, *, is_single: bool) -> str:
    if unit in _UNITS:
        return _UNITS[unit].replace("/", "" if is_single else "s")
    return upstream.english_amount(f"{1 if is_single else 2} {unit}").partition(" ")[2]


def _bare(match: re.Match[str]) -> str:
    """Four digits are a year, unless the words around them show that they count something."""
    number, text = match[0], match.string
    if re.fullmatch(r"(1[0-9]|20)\d\d", number) and number != "1000":
        before = text[max(0, match.start() - 12) : match.start()]
        is_count = _PLURAL.match(text, match.end()) or _COUNTED.search(before)
        if _DATED.search(before) or not is_count:
            return f" {_year(number)} "
    is_code = re.fullmatch(r"0\d+|\d{10,}", number)
    return f" {one_by_one(number) if is_code else upstream.english_amount(number)} "


_Rules = tuple[tuple[str, str | Callable[[re.Match[str]], str]], ...]
_DATES: _Rules = (
    (r"(?<=\d{4}-\d\d-\d\d)T(?=\d\d:)", " at "),
    (r"\b(?P<year>[12]\d{3})([-/.])(?P<month>\d\d?)\2(?P<day>\d\d?)\b(?![-/])", _numeric_date),
    (r"(?<![\w./-])(?P<month>\d\d?)([-/.])(?P<day>\d\d?)\2(?P<year>[12]\d{3})\b", _numeric_date),
    (r"(?<![\w/-])(?P<month>\d\d?)([-/])(?P<day>\d\d?)\2(?P<year>\d\d)\b(?![-/])", _numeric_date),
    (
        r"(?i:(?<=\bon )|(?<=\bdue )|(?<=\buntil )|(?<=day, )|(?<=date is )|(?<=deadline is ))"
        r"(?P<month>\d\d?)/(?P<day>\d\d?)\b(?! of)",
        _numeric_date,
    ),
    (rf"(?<=\d)(st|nd|rd|th)? ?- ?(?={_MONTH} \d)", r"\1 to "),
    (r"(?<=0s) ?- ?(?='?\d+0s\b)", " to "),
    (r"(?<![\w.,])(1,?000|100|10)s(?= of\b)", lambda m: _MANY[m[1]]),
    (rf"(?:\b[Tt]he )?(?<![\w.,:$]){_DAYS} (?:of )?{_MONTH}(?! \d\d?\b)", _day_and_month),
    (rf"{_MONTH} {_DAYS}(?![:%]|[.,]\d)", lambda m: f"{_month(m[1])} {_days(m[2], m[3], ' to ')}"),
    (rf"{_MONTH} ([12]\d{{3}})\b", lambda m: f"{_month(m[1])} {_year(m[2])}"),
    (rf"{_START}'?\b([12]\d\d0|[1-9]0)'?s\b", _decade),
)
_NUMBERS_AS_NAMES: _Rules = (
    (r"(?<![\w.,-])(?:\+?\d{1,3}[-. ])?(?:\(\d{3}\) ?|\d{3}[-. ])\d{3}[-. ]\d{4}\b", _telephone),
    (r"(?<![\w)])\+\d(?:[-. ()]{0,2}\d){7,14}\b", _telephone),
    (r"(?<![\w.,])\(?0\d{1,4}\)?[- ]\d{3,4}[- ]?\d{3,4}\b", _telephone),
    (r"(?<![\w.,$-])\d{3}-(?!\d\d[05]0)\d{4}\b(?!-)", _telephone),  # 500-1000 is a range
    (r"(?<![\w.,$-])(?:\d+(?:-\d+){2,}|\d{4}(?: \d{4}){3})\b", _telephone),
    (
        rf"(?i)\b((?:{_CALLED})(?: (?:us|me) (?:at|on)| is)?)[.:]? #?"
        rf"(\d{{3,}}(?:[- ]\d{{3,}})*)\b(?![.,]\d|{_PLURAL.pattern})",
        lambda m: f"{m[1]} {one_by_one(m[2])}",
    ),
    (rf"(?i)\b({_LABELLED}) (\d{{3,4}})(?![\d%]|[.,]\d)", lambda m: f"{m[1]} {in_pairs(m[2])} "),
    (
        r"\b([Ff]light) ([A-Z]{2}) ?(\d{3,4})\b",
        lambda m: f"{m[1]} {m[2][0]}_ {m[2][1]}_ {in_pairs(m[3])}",
    ),
    (r"\b(\d{3,4})(?=p\b)", lambda m: f"{in_pairs(m[1])} "),
    (rf"{_START}\d{{1,3}}(?:\.\d{{1,3}}){{3}}\b", lambda m: one_by_one(m[0]).replace(",", " dot")),
    (r"\bv(?=\d+\.\d)", "version "),
    (rf"{_START}\d+(?:\.\d+){{2,}}", lambda m: m[0].replace(".", " point ")),
)
_TIMES_AND_SCORES: _Rules = (
    (rf"(?i)\b((?:{_SCORED})(?: (?:is|was|of|by|it|them))? \d+):(?=\d)", r"\1 to "),
    (r"(?i)(\d ?[ap]\.?m\.?|:\d\d) ?- ?(?=\d)", r"\1 to "),
    (rf"\b([01]?\d|2[0-4]):([0-5]\d)(?::([0-5]\d))?(?:{_HALF_DAY}|(?!\d))", _time),
    (rf"{_START}\b(1[0-2]|0?[1-9])(?:\.([0-5]\d))?(){_HALF_DAY}", _time),
    (r"(?<=\d):(?=\d)", " to "),
    (
        r"(?i)\b((?:rated?|scored?|gave|give|got|rating)(?: is| of| it)? [\d.]+)/(?=\d+\b(?! of))",
        r"\1 out of ",
    ),
)
_MONEY: _Rules = (
    (rf"\b({'|'.join(map(re.escape, _CODES))}) ?(?=\d)", lambda m: _CODES[m[1]]),
    (
        rf"{_START}({_NUMBER}(?:{_SCALE})?) ?(USD|GBP|EUR|INR|JPY|{_SIGN})(?! ?\d|\w)",
        lambda m: _CODES.get(m[2], m[2]) + m[1],
    ),
    (rf"(?<![\w%°)-])-(?={_SIGN}?\.?\d)", " minus "),
    (rf"({_SIGN})\.(?=\d)", r"\g<1>0."),
    (rf"(\d ?(?!k?m/[hs]\b)[A-Za-z]*)/({'|'.join(_PER)})\b", lambda m: f"{m[1]} per {_PER[m[2]]}"),
    (
        rf"(\b[Aa]n? )?({_SIGN}) ?(?:({_NUMBER})({_SCALE})?(?:-| - (?={_SIGN})){_SIGN}?)?"
        rf"({_NUMBER})({_SCALE})?{_NOUN}",
        _money,
    ),
)
_SIGNS_AND_RANGES: _Rules = (
    (r"(?<=\d) ?- ?(?=\d[\d.]* ?=)", " minus "),
    (r"(?<=\d)\^([23])(?![\d.]\d|\d)", lambda m: f" {_POWERS[m[1]]}"),
    (r"(?<=\d) ?([*x^]) ?(?= minus |\d)", _operator),
    (r"(?<=\d)° ?([NSEW])\b", lambda m: f"° {_COMPASS[m[1]]}"),
    (r"(?<=\d)x\b", " times"),
    (r"(\d(?:%|°[CF]?|st|nd|rd|th))-(?=\d)|(?<=\d)~(?=\d)", r"\1 to "),
    (r"~(?=\d)", "about "),
    (r"\b([12]\d{3}) - (?=\d(?![\d,.]))", r"\1, "),  # a dash, as in "1990 - 5 years later"
    (rf"{_START}({_NUMBER})(?:-| - )({_NUMBER})", _range),
)
_AMOUNTS: _Rules = (
    (r"(\d ?h) ?(\d\d?) ?m\b", r"\1 \2 min"),
    (rf"(?<=\d)m(?={_PLURAL.pattern})", " million"),
    (rf"(\d ?(?:{_ANY_UNIT}))\.(?= [a-z]| \d+ ?in\b)", r"\1"),  # it ends no sentence
    (r"(\d ?ft \d\d?) ?in\b(?:\.(?= [a-z]))?|(?<=\d)(?:in\b| ?in\.(?= [a-z]))", r"\1 inches"),
    (r"\b(\d)' ?(\d\d?)(?:\"|''|\b)", r"\1 foot \2"),
    (
        r"(?<![\d/.,])(\d\d? )?(\d{1,3})/(\d{1,3})(?![\d/])"
        rf"(?:(?:st|nd|rd|th)s?\b| ({_ANY_UNIT})(?![\w']))?",
        _fraction,
    ),
    (r"(?<![A-Za-z\d.])\.(\d+)", lambda m: f" point {one_by_one(m[1])}"),
    (rf"(\b[Aa]n? )?(?<![A-Za-z\d.,])({_NUMBER})([ -]?)({_ANY_UNIT})(?![\w']){_NOUN}", _measure),
    (
        rf"(?<![A-Za-z\d.,])({_NUMBER})(k|(?<!\b[248])K|M|bn)\b(?! (?:race|run))",
        lambda m: _scaled(m[1], m[2]),
    ),
    (r"\bA(?=\d)|(?<=\d)A\b", " A_ "),
    (rf"{_NUMBER}(?:(?:st|nd|rd|th)\b)?", _bare),
)
# Each rule takes its digits away from the later ones.
_RULES = (*_DATES, *_NUMBERS_AS_NAMES, *_TIMES_AND_SCORES, *_MONEY, *_SIGNS_AND_RANGES, *_AMOUNTS)


def spelled(text: str) -> str:
    """A letter that is said by its name gets a "_" after it."""
    text = re.sub(r"\d{16,}", lambda match: f" {one_by_one(match[0])} ", text)
    text = re.sub(r"(?<=\d)(?:ST|ND|RD|TH|(?<=0)S)\b", lambda match: match[0].lower(), text)
    for pattern, replacement in _RULES:
        if not re.search(r"\d", text):
            break
        text = re.sub(pattern, replacement, text)
    return re.sub(r" (?='s\b)", "", text)
