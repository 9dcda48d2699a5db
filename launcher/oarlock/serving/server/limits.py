"""The limits on a request's size and on the queue."""

from collections.abc import Sequence
from dataclasses import dataclass

from oarlock.protocol.config import Recipe

from ..feeds import Input
from .errors import HttpError

MOST_INPUTS = 100_000

_CHARACTERS, _CHARACTERS_OF_SPEECH = 2_000_000, 100_000  # a character becomes 2 kB of sound


@dataclass(frozen=True)
class Limits:
    body_mb: int = 32
    characters: int = _CHARACTERS
    queue: int = 128

    @property
    def long_queue(self) -> int:
        """Long requests leave room for the short ones."""
        return max(1, self.queue // 4)

    @property
    def body_bytes(self) -> int:
        return self.body_mb << 20

    def check_body(self, size: int, what: str = "The body") -> None:
        if size > self.body_bytes:
            fix = "Send less at a time, or start the server with a higher --max-body-mb."
            raise HttpError(413, f"{what} is over the limit of {self.body_mb} MB. {fix}")

    def check_count(self, inputs: int) -> None:
        if inputs > MOST_INPUTS:
            raise _too_large("too many inputs", f"{MOST_INPUTS:,}", "Send several requests.")

    def check_text(self, inputs: Sequence[Input]) -> None:
        if (count := sum(len(one.text) for one in inputs)) > self.characters:
            fix = "Send several requests, or start the server with a higher --max-characters."
            raise _too_large(f"{count:,} characters", f"{self.characters:,}", fix)


def usual_characters(recipe: Recipe) -> int:
    return _CHARACTERS_OF_SPEECH if "audio" in recipe.predict_outputs else _CHARACTERS


def queue_full(why: str) -> HttpError:
    return HttpError(429, f"The queue is full: {why}. Try again in a moment.")


def _too_large(found: str, limit: str, fix: str) -> HttpError:
    return HttpError(413, f"The request has {found}, and the limit is {limit}. {fix}")
