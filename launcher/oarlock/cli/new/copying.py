"""Make the new recipe's folder: whole, or not at all."""

import os
import re
import shutil
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

from oarlock import __version__
from oarlock.common import locations
from oarlock.config import recipes
from oarlock.config.composition import compose_config
from oarlock.config.overrides import Override
from oarlock.config.recipes import RecipeFolder
from oarlock.protocol.config import Recipe
from oarlock.protocol.errors import UsageError
from oarlock.protocol.files import move
from oarlock.protocol.findings import error
from oarlock.protocol.folders import is_clutter
from oarlock.provisioning.environments import declaration, locks
from oarlock.runs import snapshot

from . import documents

ENVIRONMENT = "environment"

# Windows refuses most of these in a name, and Hydra reads a setting in "${".
_UNFIT = re.compile(r'[<>:"|?*\\\x00-\x1f\ud800-\udfff]|\$\{|^[-. ]|[. ]$')
_NOTICE = re.compile(r"(LICEN[CS]E|NOTICE|COPYING|SOURCE)([.-].*)?", re.IGNORECASE)


def create(folder: Path, source: RecipeFolder) -> RecipeFolder:
    _verify_place(folder, source)
    recipe = compose_config([Override("", "recipe", str(source.path))]).config.recipe
    declared = source.environment()
    files = dict(_files(recipe, source))
    for variant in declared.variants:
        locks.verify(declared, variant)
        kept = snapshot.environment_files(declared, variant)
        files |= {f"{ENVIRONMENT}/{name}": file for name, file in kept.items()}
    texts = {
        recipes.FILE: documents.recipe_file(source, folder.name, ENVIRONMENT),
        "README.md": documents.readme(folder.name, recipe, __version__),
        ".gitattributes": "# Runs know their lock and their data by their bytes.\n* -text\n",
    }
    folder.parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(prefix=".partial-", dir=folder.parent) as scratch:
        draft = Path(scratch, "recipe")
        snapshot.copy(files, draft)
        for name, text in texts.items():
            (draft / name).write_bytes(text.encode())
        _verify_place(folder, source)
        _move(draft, folder)
    return RecipeFolder(folder)


def _verify_place(folder: Path, source: RecipeFolder) -> None:
    name = folder.name
    if not name or _UNFIT.search(name):
        fix = "Use letters of any script, digits, spaces, hyphens and underscores."
        raise UsageError(error("usage", f'a recipe cannot be called "{name}"', fix))
    if name in (*recipes.available(), *(one.name for one in declaration.bundled_folders())):
        message = f"{name} is the name of a recipe or an environment that ships with Oarlock"
        raise UsageError(error("usage", message, f"Choose another, such as my_{name}."))
    for taken, what in ((source.path, "the recipe to copy"), (locations.PACKAGE, "Oarlock itself")):
        if folder.resolve().is_relative_to(taken.resolve()) and not folder.exists():
            message = f"this lies inside {what}"
            raise UsageError(error("bad-output", message, "Name a folder elsewhere.", folder))
    # A folder that was just cloned or initialised may hold .git.
    is_empty = folder.is_dir() and {one.name for one in folder.iterdir()} <= {".git"}
    if (folder.exists() or folder.is_symlink()) and not is_empty:
        fix = "Name a new or empty folder; Oarlock replaces none of your files."
        raise UsageError(
            error("bad-output", "this exists, and is not an empty folder", fix, folder)
        )
    above = next(one for one in folder.parents if one.exists())
    if not (above.is_dir() and os.access(above, os.W_OK)):
        message = "this is not a writable folder"
        raise UsageError(error("bad-output", message, "Name a folder elsewhere.", above))


def _move(draft: Path, folder: Path) -> None:
    if folder.is_dir():  # it may be some shell's current folder, so it stays the same one
        for entry in list(draft.iterdir()):
            shutil.move(entry, folder)
    else:
        move(draft, folder)


def _files(recipe: Recipe, source: RecipeFolder) -> Iterator[tuple[str, Path]]:
    """What the recipe declares, and not whatever data or output lies in its folder."""
    root = source.path
    for name, file in snapshot.code_files(recipe, root).items():
        if name.startswith("recipe/"):
            yield name.removeprefix("recipe/"), file
    shipped = [one.path for one in (recipe.bases | recipe.extras).values() if one.path]
    notices = [one.name for one in root.iterdir() if _NOTICE.fullmatch(one.name)]
    for name in dict.fromkeys([recipe.sample.path, *shipped, *notices]):
        if Path(name).is_absolute():  # the copy finds it in the same place
            continue
        if ".." in Path(name).parts or not (root / name).exists():
            message = f"the recipe names {name}, which is not inside its folder"
            fix = "Put it there, or give its whole path."
            raise UsageError(error("bad-recipe", message, fix, source.file))
        yield from ((file.relative_to(root).as_posix(), file) for file in _within(root / name))
    if source in recipes.available().values() and (licence := _own_licence()):
        yield "LICENSE", licence


def _within(path: Path) -> Iterator[Path]:
    if path.is_file():
        yield path
    elif path.is_dir():
        for entry in (one for one in sorted(path.iterdir()) if not is_clutter(one)):
            yield from _within(entry)


def _own_licence() -> Path | None:
    """Find Oarlock's licence, in a checkout or in an installed wheel."""
    installed = locations.PACKAGE.parent.glob("oarlock-*.dist-info/licenses/LICENSE")
    return next(filter(Path.is_file, (locations.BUNDLED / "LICENSE", *installed)), None)
