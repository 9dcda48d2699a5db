"""Tell from its letters which of a recipe's default bases suits some text."""

import re
from collections import Counter
from collections.abc import Iterable

_CHINESE = re.compile("[\u3400-\u4dbf\u4e00-\u9fff\uf900-\ufaff\U00020000-\U0002fa1f]")


def language_of(texts: Iterable[str]) -> str:
    """Return "zh", "en" for any text in Latin letters, or "other"."""
    letters = Counter("".join(texts))
    chinese = sum(count for letter, count in letters.items() if _CHINESE.match(letter))
    latin = sum(count for letter, count in letters.items() if letter.isascii() and letter.isalpha())
    other = sum(count for letter, count in letters.items() if letter.isalpha()) - chinese - latin
    if other > chinese + latin / 2:
        return "other"
    return "zh" if 5 * chinese > latin else "en"  # a character says about as much as a word
