"""Do slow work in order on another thread, and raise its failure on the caller's."""

from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor


class BackgroundQueue:
    """Once a piece of work has failed, no later one is done."""

    def __init__(self, name: str) -> None:
        self._thread = ThreadPoolExecutor(1, thread_name_prefix=name)
        self._latest: Future[None] | None = None

    def submit(self, work: Callable[[], None]) -> None:
        earlier = self._latest

        def in_turn() -> None:
            if earlier:
                earlier.result()
            work()

        self._latest = self._thread.submit(in_turn)

    def wait(self) -> None:
        if self._latest:
            self._latest.result()

    def raise_if_failed(self) -> None:
        if self._latest and self._latest.done():
            self.wait()
