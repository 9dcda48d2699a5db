"""The jobs that Hydra's launcher plugins submit.

A plugin waits for all of its jobs, gives up on them at the first that dies, and cannot cancel any.
So they are taken from it between its submitting and its waiting.
"""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, Protocol
from unittest.mock import patch

from hydra.core.utils import JobReturn


class Job(Protocol):
    log: Path | None

    def is_done(self) -> bool: ...
    def returned(self) -> JobReturn: ...
    def cancel(self) -> None: ...


class _Submitted(Exception):
    """Ends the plugin's call before it waits."""


def submit(launcher: str, launch: Callable[[], object]) -> list[Job]:
    return _to_ray(launch) if launcher == "ray" else _to_submitit(launch)


class _SubmititJob:
    def __init__(self, job: Any) -> None:
        self._job = job
        self.log: Path | None = job.task(0).paths.stderr

    def is_done(self) -> bool:
        return bool(self._job.done())

    def returned(self) -> JobReturn:
        returned: JobReturn = self._job.results()[0]
        return returned

    def cancel(self) -> None:
        self._job.cancel(check=False)


def _to_submitit(launch: Callable[[], object]) -> list[Job]:
    from submitit import AutoExecutor

    found: list[Job] = []
    map_array = AutoExecutor.map_array

    def submit_only(*arguments: Any) -> None:
        found.extend(map(_SubmititJob, map_array(*arguments)))
        raise _Submitted

    with patch.object(AutoExecutor, "map_array", submit_only), suppress(_Submitted):
        launch()
    return found


class _RayJob:
    log: Path | None = None

    def __init__(self, reference: Any) -> None:
        import ray

        self._ray, self._reference = ray, reference

    def is_done(self) -> bool:
        return bool(self._ray.wait([self._reference], timeout=0)[0])

    def returned(self) -> JobReturn:
        returned: JobReturn = self._ray.get(self._reference)
        return returned

    def cancel(self) -> None:
        self._ray.cancel(self._reference)


def _to_ray(launch: Callable[[], object]) -> list[Job]:
    from hydra_plugins.hydra_ray_launcher import _core

    found: list[Job] = []
    with patch.object(_core, "ray") as waiter:  # that module uses it for `get` alone
        waiter.get = lambda reference: found.append(_RayJob(reference))
        launch()
    return found
