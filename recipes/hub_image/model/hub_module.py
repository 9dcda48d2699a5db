"""A PaddleHub classifier: load it strictly, give it new labels, and write it out again."""

import pickle
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from paddlehub.module.cv_module import ImageClassifierModule

from oarlock.worker import (
    Context,
    Finding,
    Refused,
    Tensors,
    error,
    fit_tensors,
    note,
    read_parameters,
    weights_of,
)
from oarlock.worker.classification import (
    label_of,
)

from .. import upstream
from ..data.names import LABEL_LIST
from . import repository

_LITTER = shutil.ignore_patterns(".*", "__pycache__", "*.pyc")
_SAME_ARCHITECTURE = 0.75  # the least share of tensors that fit


class UnsupportedModule(Exception):
    pass


@dataclass(frozen=True)
class Module:
    folder: Path  # a copy, so that importing it leaves the user's folder as it was
    checkpoint: Path  # inside it
    labels: list[str]
    weights: Tensors
    files: list[Path]  # the originals

    def construct(self, labels: list[str]) -> Any:
        """The architecture for these labels, with none of the weights."""
        return upstream.construct(self.folder, lambda _: {}, label_list=labels)

    def write(self, folder: Path, labels: list[str], weights: Tensors) -> None:
        """The same code, with the labels and the checkpoint that it reads replaced."""
        shutil.copytree(self.folder, folder, ignore=_LITTER, dirs_exist_ok=True)
        (folder / LABEL_LIST).write_bytes("".join(f"{label}\n" for label in labels).encode())
        with (folder / self.checkpoint.relative_to(self.folder)).open("wb") as stream:
            pickle.dump(weights, stream, protocol=4)


def read(path: Path, context: Context, *, quiet: bool = False) -> Module:
    with refusing_untunable(path, context):
        return _read(path, context.scratch(), (lambda _: None) if quiet else context.report)


@contextmanager
def refusing_untunable(path: Path, context: Context) -> Iterator[None]:
    try:
        yield
    except UnsupportedModule as reason:
        names = ", ".join(context.config.recipe.bases)
        message = f"the module cannot be fine-tuned\n{reason}"
        raise Refused(error("untunable-module", message, f"These can: {names}.", path)) from None


@contextmanager
def running_its_code(action: str) -> Iterator[None]:
    try:
        yield
    except (Refused, UnsupportedModule, MemoryError):
        raise
    except (Exception, SystemExit) as problem:  # a module is anyone's code
        raise UnsupportedModule(
            f"{action} fails with {type(problem).__name__}: {problem}"
        ) from None


def _read(path: Path, scratch: Path, report: Callable[[Finding], None]) -> Module:
    folder, source = scratch / "model", _source(path)  # the name that it will be delivered under
    if (source / "module.py").is_file():
        files = _copy(source, folder)
    else:
        files = repository.wrap(source, folder, report)
    if (folder / "requirements.txt").is_file():
        message = "the module's requirements are not installed: the environment is locked"
        report(note("requirements-ignored", message, None, source / "requirements.txt"))
    try:
        model, loaded = _as_published(folder, source)
    except UnsupportedModule as reason:
        raise UnsupportedModule(str(reason).replace(str(folder), str(source))) from None
    checkpoint, found = loaded.popitem()
    original = source / checkpoint.relative_to(folder)
    original = original if original.exists() else files[0]
    expected = weights_of(model)
    try:
        weights, migrations = fit_tensors(found, expected, original)
    except Refused as refusal:
        causes = _causes(found, expected, len(model.labels), original, source)
        raise Refused(*causes, *refusal.findings) from None
    report(note("base-loaded", f"loaded all {len(weights)} tensors", None, original))
    if migrations:
        lines = [f"{len(migrations)} tensor(s) were migrated exactly", *migrations]
        report(note("base-migrated", "\n".join(lines), None, original))
    labels = [label_of(str(one).lstrip("\ufeff")) for one in model.labels]
    return Module(folder, checkpoint, labels, weights, files)


def _source(path: Path) -> Path:
    """The folder, or the one that an archive put inside it."""
    if not path.is_dir():
        raise UnsupportedModule("It is a file. Give the folder with its module.py, unpacked.")
    if (path / "module.py").is_file() or repository.is_at(path):
        return path
    inner = sorted(one.parent for one in path.glob("[!.]*/module.py"))
    if len(inner) > 1:
        raise UnsupportedModule(
            f"It holds several: {', '.join(one.name for one in inner)}. Give one."
        )
    if not inner and (path / "config.json").is_file():
        raise UnsupportedModule("It has no model.safetensors, whole or as shards with their index.")
    if not inner:
        raise UnsupportedModule(
            "The folder has no module.py; static-graph modules cannot be trained."
        )
    return inner[0]


def _copy(source: Path, folder: Path) -> list[Path]:
    try:
        shutil.copytree(source, folder, ignore=_LITTER, copy_function=shutil.copyfile)
    except OSError as problem:
        raise UnsupportedModule(f"Its files cannot be copied: {problem}") from None
    copies = sorted(folder.rglob("*"))
    for one in (one for one in [folder, *copies] if one.is_dir()):
        one.chmod(0o755)  # a read-only folder's copy could not be removed
    return [source / one.relative_to(folder) for one in copies if one.is_file()]


def _causes(
    found: Tensors, expected: Tensors, labels: int, checkpoint: Path, source: Path
) -> Iterator[Finding]:
    """Name the likely cause when tensors do not fit."""
    shapes = [(found[name].shape, one.shape) for name, one in expected.items() if name in found]
    misfits = [(have, want) for have, want in shapes if have != want]
    fitting, total = len(shapes) - len(misfits), len(found.keys() | expected.keys())
    rows = [have[0] for have, want in misfits if want == (labels,) and len(have) == 1]
    if rows and len(misfits) <= 2:  # the head's weight and bias
        message = f"the file has {labels} labels, and the checkpoint's head has {rows[0]}"
        fix = "Use the list that the checkpoint was trained with, with no blank line."
        yield error("bad-base", message, fix, source / LABEL_LIST)
    elif fitting < _SAME_ARCHITECTURE * total:
        message = f"the weights are of another architecture: {fitting} of {total} tensors fit"
        yield error("wrong-architecture", message, "Use this model's own weights.", checkpoint)


def _as_published(folder: Path, source: Path) -> tuple[Any, dict[Path, Tensors]]:
    """The module with its own labels, and the one checkpoint that it asked for."""
    loaded: dict[Path, Tensors] = {}

    def load(file: Path) -> Tensors:
        if not file.is_relative_to(folder):
            raise UnsupportedModule(f"It loads {file}, which is outside its folder.")
        original = source / file.relative_to(folder)
        loaded[file] = read_parameters(original if original.exists() else file)
        return {}  # they are checked before any reaches the model

    with running_its_code("Loading it"):
        model = upstream.construct(folder, load)
    if not isinstance(model, ImageClassifierModule) or not hasattr(model, "transforms"):
        raise UnsupportedModule("It is not an ImageClassifierModule with transforms.")
    listed = folder / LABEL_LIST
    lines = listed.read_text("utf-8", "replace").splitlines() if listed.is_file() else []
    if len(loaded) != 1 or not lines or len(getattr(model, "labels", ())) != len(lines):
        raise UnsupportedModule(
            f"It must read its labels from {LABEL_LIST}, and load one checkpoint."
        )
    return model, loaded


def head_axes(module: Module) -> dict[str, int]:
    """The tensors that grow with the labels, and the axis that they grow on."""
    with running_its_code("Giving it a label_list"):
        larger = weights_of(module.construct([*module.labels, "one more"]))
        shapes = {
            name: list(zip(one.shape, larger[name].shape, strict=True))
            for name, one in module.weights.items()
        }
    axes = {name: n for name, pairs in shapes.items() for n, (a, b) in enumerate(pairs) if a != b}
    if len({name.rpartition(".")[0] for name in axes}) != 1:
        raise UnsupportedModule("Its label_list must resize exactly one layer.")
    return axes
