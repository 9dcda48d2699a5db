"""How long one request to an MLflow server may take. MLflow has one variable for all of them."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from threading import Lock

VARIABLE = "MLFLOW_HTTP_REQUEST_TIMEOUT"
SMALL_CALL_SECONDS = 20

_TRANSFER_SECONDS = 120
_SLOWEST_BYTES_A_SECOND = 100_000

_lock = Lock()
_wanted: list[int] = []  # the usual limit, then that of each transfer under way


@contextmanager
def for_transfer(size: int) -> Iterator[None]:
    """Raise the limit for files of `size` bytes.

    A server that keeps artifacts in another store is silent until it has passed the whole file on.
    """
    seconds = _TRANSFER_SECONDS + size // _SLOWEST_BYTES_A_SECOND
    with _lock:  # a sweep delivers its runs in several threads
        if not _wanted:
            _wanted.append(int(os.environ.get(VARIABLE, SMALL_CALL_SECONDS)))
        _wanted.append(seconds)
        os.environ[VARIABLE] = str(max(_wanted))
    try:
        yield
    finally:
        with _lock:
            del _wanted[_wanted.index(seconds, 1)]
            os.environ[VARIABLE] = str(max(_wanted))
            if len(_wanted) == 1:
                _wanted.clear()
