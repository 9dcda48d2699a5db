"""Turn English text into the words that a reader would say."""

import re
import unicodedata

from .. import upstream
from .words import PAUSE, SENTENCE_END

_PLAIN = str.maketrans(
    {
        **dict.fromkeys("‘’‛`´ʼ", "'"),
        **dict.fromkeys("“”„«»", '"'),
        **dict.fromkeys("‐‑−", "-"),
        **dict.fromkeys("–—―", " - "),
        **dict(zip("ßæÆœŒøØłŁđð", ["ss", "ae", "Ae", "oe", "Oe", *"oOlLdd"], strict=True)),
        "。": ".",
        "½": " one half ",
        "¼": " one quarter ",
        "¾": " three quarters ",
    }
)
_ABBREVIATIONS = {
    "mr": "mister", "mrs": "missus", "dr": "doctor", "prof": "professor",
    "capt": "captain", "lt": "lieutenant", "sgt": "sergeant", "jr": "junior", "sr": "senior",
    "mt": "mount", "vs": "versus", "e.g": "for example", "i.e": "that is", "etc": "et cetera",
}  # fmt: skip
_REWRITES = (
    (r"\bMs\.", "miz"),
    (r"(?<=\w )([A-Z][a-z]+) St\b", r"\1 street"),
    (r"\bSt\.(?= [A-Z])", "saint"),
    (r"\b[Nn]o\.(?= ?\d)|#(?=\d)", "number "),
    (r"\b(?:[A-Za-z]\.){2,}", lambda match: match[0].upper().replace(".", "_ ")),
    (r"\b([A-HJ-Z])\.(?= [A-Z])", r"\1_"),
    (r"(?<![\w-])-(?=\d)", "minus "),
    (r"\b(\d{1,2}):00\b", r"\1 o'clock"),
    (r"\b(\d{1,2}):0(\d)\b", r"\1 oh \2"),
    (r"\b(\d{1,2}):(\d\d)\b", r"\1 \2"),
    (r"(?<![\d/])1/2(?![\d/])", "one half"),
    (r"(?<![\d/])1/4(?![\d/])", "one quarter"),
    (r"(?<![\d/])3/4(?![\d/])", "three quarters"),
    (r"(?<=[A-Za-z])(?=\d)|(?<=\d)(?!(?:st|nd|rd|th|s)\b)(?=[A-Za-z])", " "),
)
_SYMBOLS = {
    "&": "and", "%": "percent", "+": "plus", "=": "equals", "@": "at", "°": "degrees",
    "×": "times",
}  # fmt: skip
_ABBREVIATION = re.compile(rf"\b({'|'.join(map(re.escape, _ABBREVIATIONS))})\.", re.IGNORECASE)
_TOKEN = re.compile(r"[A-Za-z]+(?:'[A-Za-z]+)*(?:(?<=\b[A-Z])_)?|[.!?]+(?!\w)|[,;:()]| - |--")


def plain(text: str) -> str:
    """The text without accents, ligatures and typographic marks."""
    decomposed = unicodedata.normalize("NFKD", text.translate(_PLAIN))
    kept = (one for one in decomposed if unicodedata.category(one) not in ("Mn", "Cf"))
    return " ".join("".join(kept).split())


def tokens(text: str) -> list[str]:
    """Words, `PAUSE` and `SENTENCE_END`. A letter that is said by its name ends in "_"."""
    text = plain(text).replace("_", " ")
    if text.isupper() and " " in text:  # all capitals, so they don't mark acronyms
        text = text.lower()
    text = _ABBREVIATION.sub(lambda match: _ABBREVIATIONS[match[1].lower()], text)
    for pattern, replacement in _REWRITES:
        text = re.sub(pattern, replacement, text)
    for symbol, word in _SYMBOLS.items():
        text = text.replace(symbol, f" {word} ")
    if re.search(r"\d", text):
        text = re.sub(r"tys\b", "ties", upstream.spell_numbers(text))  # "the 1990s"
    return [
        token if is_word(token) else SENTENCE_END if token[0] in ".!?" else PAUSE
        for token in _TOKEN.findall(text)
    ]


def is_word(token: str) -> bool:
    return token[0].isalpha()
