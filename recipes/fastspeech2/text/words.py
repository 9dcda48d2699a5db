"""What each language's front end gives."""

from dataclasses import dataclass

PAUSE = ","
SENTENCE_END = "."


@dataclass(frozen=True)
class Word:
    """What is said without a pause inside: an English word, or a Mandarin syllable."""

    text: str
    pronunciations: list[list[str]]  # the usual one first
    is_guessed: bool = False


# Words, with PAUSE and SENTENCE_END among them.
Script = list[Word | str]
