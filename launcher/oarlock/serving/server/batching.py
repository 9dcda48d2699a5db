"""Which inputs go to the worker next. A size is an amount of work, counted in characters."""

from collections.abc import Sequence
from concurrent.futures import Future, InvalidStateError
from contextlib import suppress
from typing import NamedTuple

from ..feeds import Input
from ..predictor import Prediction
from ..remote import Options
from .errors import HttpError

MOST_IN_A_BATCH = 64

_SIZE_OF_ANY_INPUT = 30
_SIZE_OF_A_FILE = 100  # the network's work does not grow with the file
_TURN_SECONDS, _TURN_SIZES = 0.2, (300, 20_000)
_LONG_SECONDS, _LONG_SIZES = 1.0, (600, 20_000)
_TURNS_OF_A_LONG_JOB = 50
_PACE_MEMORY = 0.95


class Job:
    """The inputs of one request. Cancelling `future` withdraws them."""

    def __init__(self, inputs: Sequence[Input], options: Options, *, are_files: bool) -> None:
        self.inputs, self.options = inputs, options
        self.sizes = [
            _SIZE_OF_A_FILE if are_files else _SIZE_OF_ANY_INPUT + len(one.text) for one in inputs
        ]
        self.size_left = sum(self.sizes)
        self.results: list[Prediction] = []
        self.future: Future[list[Prediction]] = Future()
        self.has_failed = False  # once; it then shares no batch, so that the cause is found

    def add(self, results: Sequence[Prediction]) -> None:
        done = len(self.results)
        self.size_left -= sum(self.sizes[done : done + len(results)])
        self.results += results
        if len(self.results) == len(self.inputs):
            with suppress(InvalidStateError):
                self.future.set_result(self.results)

    def fail(self, problem: HttpError) -> None:
        with suppress(InvalidStateError):
            self.future.set_exception(problem)


class Part(NamedTuple):
    job: Job
    inputs: Sequence[Input]
    size: int


class Pace:
    """The size that the model gets through in a second, measured on its recent batches."""

    def __init__(self) -> None:
        self._size = self._seconds = 0.0

    def record(self, size: int, seconds: float) -> None:
        self._size = self._size * _PACE_MEMORY + size
        self._seconds = self._seconds * _PACE_MEMORY + seconds

    def turn_size(self) -> int:
        return self._size_in(_TURN_SECONDS, *_TURN_SIZES)

    def is_long(self, job: Job) -> bool:
        """Whether one input would keep others waiting, or all together take many turns."""
        has_long_input = max(job.sizes) > self._size_in(_LONG_SECONDS, *_LONG_SIZES)
        return has_long_input or job.size_left > _TURNS_OF_A_LONG_JOB * self.turn_size()

    def _size_in(self, seconds: float, least: int, most: int) -> int:
        size = self._size / self._seconds * seconds if self._seconds else least
        return round(min(max(size, least), most))


def next_batch(jobs: Sequence[Job], room: int) -> list[Part]:
    """The first job's next input, and what else has the same options and fits into `room`."""
    first, places, parts = jobs[0], MOST_IN_A_BATCH, list[Part]()
    alike = [one for one in jobs if one.options == first.options and not one.has_failed]
    for job in [first] if first.has_failed else alike:
        start, count, size = len(job.results), 0, 0
        for one in job.sizes[start : start + places]:
            if size + one > room and (parts or count):
                break
            count, size = count + 1, size + one
        if count:
            parts.append(Part(job, job.inputs[start : start + count], size))
            room, places = room - size, places - count
    return parts
