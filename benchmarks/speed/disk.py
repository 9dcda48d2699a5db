"""The space that a run takes."""

from collections.abc import Collection
from pathlib import Path

from oarlock.common import locations


def files() -> set[Path]:
    """All that the home holds: the runs and MLflow's store, but not the cache."""
    tops = [top for top in locations.home().iterdir() if top != locations.cache()]
    return {file for top in tops for file in (top, *top.rglob("*")) if file.is_file()}


def used(written: Collection[Path], model: Path) -> dict[str, float]:
    """In MB. A file with several hard links takes its space once, but a plain copy repeats it."""
    found = [file.stat() for file in written]
    sizes = {
        "model_mb": sum(file.stat().st_size for file in written if file.is_relative_to(model)),
        "links_once_mb": sum({(one.st_dev, one.st_ino): one.st_size for one in found}.values()),
        "plain_sum_mb": sum(one.st_size for one in found),
    }
    return {name: round(size / 1e6, 1) for name, size in sizes.items()}
