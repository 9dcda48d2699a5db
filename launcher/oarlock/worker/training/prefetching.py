"""Load the items of the next step in threads, while this one computes."""

from collections.abc import Callable, Sequence
from concurrent.futures import Future
from typing import Generic

from oarlock.worker.sdk.context import Context
from oarlock.worker.sdk.examples import Example, Item

from .randomness import derive


class Prefetcher(Generic[Item]):
    """Serves one phase. An item's seed depends on neither its batch, its rank nor its thread."""

    def __init__(self, context: Context, phase: str) -> None:
        self._context, self._phase = context, phase
        self._started: dict[tuple[int, int], Future[Item]] = {}  # by step, and the example's id

    def start(
        self, load: Callable[[Item, int], Item], examples: Sequence[Example[Item]], step: int
    ) -> None:
        """Begin to load these, and drop what earlier steps have left."""
        for key in [key for key in self._started if key[0] < step - 1]:
            self._started.pop(key).cancel()
        for one in examples:
            if (step, id(one)) not in self._started:
                seed = derive(self._context.config.seed, self._phase, step, one.digest)
                future = self._context.thread_pool.submit(load, one.item, seed)
                self._started[step, id(one)] = future

    def take(self, examples: Sequence[Example[Item]], step: int) -> list[Item]:
        """Wait for items that were started. This raises what their loading raised."""
        return [self._started.pop((step, id(one))).result() for one in examples]
