"""The names of things on this machine: paths, runs, recipes and environments.

The modules that own them import Hydra or filelock, so their files are read directly here.
"""

import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from oarlock.common import locations
from oarlock.protocol.files import read_json
from oarlock.protocol.layout import RunLayout

# Each completion, with its description.
Offers = dict[str, str]

RECIPE_FILE = "recipe.yaml"

_SHORT_ID = 8
_MOST_RUNS = 200


def paths(typed: str, *, folders_only: bool = False) -> Offers:
    start = typed[: max(typed.rfind("/"), typed.rfind(os.sep)) + 1]
    name, found = typed[len(start) :], {}
    with suppress(OSError, ValueError), os.scandir(locations.user_path(start or ".")) as entries:
        for entry in entries:
            if entry.name.startswith(name) and (name or not entry.name.startswith(".")):
                is_folder = os.path.isdir(entry)  # noqa: PTH112
                if is_folder or not folders_only:
                    found[start + entry.name + "/" * is_folder] = ""
    return dict(sorted(found.items()))


def or_paths(named: Offers, typed: str, *, folders_only: bool = False) -> Offers:
    """The names that fit, or else paths, which would hide the names if both were shown."""
    fitting = {name: about for name, about in named.items() if name.startswith(typed)}
    return fitting or paths(typed, folders_only=folders_only)


def runs(typed: str) -> Offers:
    found: Offers = {}
    for folder in sorted((locations.home() / "runs").glob("[!.]*"), reverse=True):
        run = RunLayout(folder)
        found.setdefault("last", "the newest run")
        with suppress(OSError, ValueError, KeyError, TypeError):
            run_id = str(read_json(run.tracking)["run_id"])
            manifest = read_json(run.manifest)
            if typed and manifest["name"].startswith(typed):
                found.setdefault(manifest["name"], manifest["created"][:10])
            if run_id and run_id.startswith(typed):
                about = f"{manifest['name']}, {manifest['created'][:10]}"
                found[run_id[:_SHORT_ID] if len(typed) <= _SHORT_ID else run_id] = about
        if len(found) > _MOST_RUNS:
            break
    return found


def recipes(config_dir: Path | None) -> dict[str, Path]:
    roots = [Path.cwd(), locations.BUNDLED / "recipes"]
    roots += [config_dir, config_dir / "recipes"] if config_dir else []
    folders = (one for root in roots for one in sorted(root.glob("[!.]*")))
    return {one.name: one for one in folders if os.path.isfile(one / RECIPE_FILE)}  # noqa: PTH113


def environments() -> Offers:
    files = (locations.BUNDLED / "envs").glob("*/pyproject.toml")
    return dict.fromkeys(sorted(file.parent.name for file in files), "")


def variants() -> Offers:
    locks = [
        *locations.BUNDLED.glob("envs/*/*.lock"),
        *locations.home().glob("variants/*/*/*.lock"),
    ]
    return dict.fromkeys(sorted(lock.stem for lock in locks), "")


def presets(config_dir: Path | None) -> Iterator[tuple[str, str, bool]]:
    """Each one's group and name, and whether Oarlock's own config has that group."""
    own = locations.BUNDLED / "conf"
    for root in filter(None, (own, config_dir)):
        for file in sorted(root.glob("[!.]*/*.yaml")):
            if not (file.parent / RECIPE_FILE).exists():
                yield file.parent.name, file.stem, (own / file.parent.name).is_dir()


def document(file: Path) -> dict[str, Any]:
    """Read a YAML mapping. It is empty if the file cannot be read."""
    import yaml

    with suppress(OSError, ValueError, yaml.YAMLError):
        loader = yaml.CSafeLoader if yaml.__with_libyaml__ else yaml.SafeLoader
        return section(yaml.load(file.read_bytes(), loader))
    return {}


def section(tree: object, *keys: str) -> dict[str, Any]:
    """The mapping under these keys. It is empty if there is none."""
    for key in keys:
        tree = tree.get(key) if isinstance(tree, dict) else None
    return {str(key): value for key, value in tree.items()} if isinstance(tree, dict) else {}
