"""What the name of a label says, however it is spelt."""

import re
import unicodedata


def folded(name: str) -> str:
    """Equal for names that Windows or macOS takes as the same."""
    return unicodedata.normalize("NFKC", name).casefold()


def label_of(text: str) -> str:
    """One line of valid text, as a file of labels needs it."""
    return unicodedata.normalize("NFC", " ".join(text.splitlines()).replace("\xa0", " ").strip())


def likeness(label: str) -> str:
    """Equal for labels that differ only in case, spacing, punctuation, zeros or a plural's s."""
    joined = re.sub(r"(?<=\w)[\s_-]+(?=[^\W\d])|(?<=[^\W\d])[\s_-]+(?=\d)", "", folded(label))
    visible = "".join(one for one in joined if unicodedata.category(one) != "Cf")
    return re.sub(r"(?<![\d.])0+(?=\d)|(?<=[a-z]{3})s$", "", visible.strip('"').rstrip(".,;。"))


def number_in(cell: str) -> int | None:
    """Also as pandas writes one from a column with gaps: 3.0."""
    match = re.fullmatch(r"(\d{1,9})(\.0+)?", cell)
    return int(match[1]) if match else None
