"""Find recipes. A recipe is any folder with a recipe.yaml; there is no registry."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

from oarlock.common import locations
from oarlock.common.spelling import suggestion
from oarlock.protocol.config import Recipe
from oarlock.protocol.errors import UsageError
from oarlock.protocol.findings import error
from oarlock.provisioning.environments import declaration
from oarlock.provisioning.environments.declaration import Declaration

from .shared_bases import with_shared_bases

FILE = "recipe.yaml"


@dataclass(frozen=True)
class RecipeFolder:
    path: Path

    @property
    def name(self) -> str:
        return self.path.name

    @property
    def file(self) -> Path:
        return self.path / FILE

    def document(self) -> dict[str, Any]:
        from omegaconf import OmegaConf  # not before a typo has been told
        from omegaconf.errors import OmegaConfBaseException

        try:
            content: Any = OmegaConf.to_container(OmegaConf.load(self.file))
        except (OSError, ValueError, yaml.YAMLError, OmegaConfBaseException) as problem:
            message = f"the recipe cannot be read\n{problem}"
            raise UsageError(error("bad-recipe", message, "Correct it.", self.file)) from None
        if not (isinstance(content, dict) and isinstance(content.get("recipe"), dict)):
            fix = "docs/recipes.md describes the file."
            raise UsageError(error("bad-recipe", "it has no recipe section", fix, self.file))
        declared = with_shared_bases(content["recipe"], self.file, locations.BUNDLED)
        return {**content, "recipe": {"name": self.name, **declared}}

    def environment(self) -> Declaration:
        name = self.document()["recipe"].get("environment")
        if not isinstance(name, str):
            fix = "Set recipe.environment to the name of one, or to a folder."
            raise UsageError(error("bad-recipe", "it names no environment", fix, self.file))
        return declaration.find(name, self.path)


def available(config_dir: Path | None = None) -> dict[str, RecipeFolder]:
    """Those that ship with Oarlock, and those in a user's config folder."""
    roots = [locations.BUNDLED / "recipes"]
    if config_dir:
        roots += [config_dir, config_dir / "recipes"]
    files = (file for root in roots for file in sorted(root.glob(f"*/{FILE}")))
    return {file.parent.name: RecipeFolder(file.parent) for file in files}


def nearby() -> dict[str, RecipeFolder]:
    """Those that a bare name finds from the current folder, unless one that ships has that name."""
    here = Path.cwd()
    # Unlike its Path counterpart, this does not raise below a folder that cannot be entered.
    folders = (one for one in (here, *sorted(here.glob("[!.]*"))) if os.path.isfile(one / FILE))  # noqa: PTH113
    return {folder.name: RecipeFolder(folder) for folder in folders}


def kin_of(stored: Recipe, config_dir: Path | None = None) -> RecipeFolder | None:
    """Where a run's sample and shipped bases may be now: in its recipe, or the one it copies."""
    recipes = available(config_dir)
    if stored.name in recipes:
        return recipes[stored.name]
    shipped = available().values()
    return next((one for one in shipped if one.document()["recipe"]["task"] == stored.task), None)


def find(name: str | None, config_dir: Path | None = None) -> RecipeFolder:
    recipes = available(config_dir)
    if not name:
        names = ", ".join(recipes | nearby())
        fix = f"Add recipe=NAME, or RECIPE=NAME with make. The recipes are: {names}."
        raise UsageError(error("no-recipe", "no recipe was named", fix))
    if name in recipes:
        return recipes[name]
    path = locations.user_path(name)
    folder = path.parent if path.name == FILE else path
    if (folder / FILE).is_file():
        return RecipeFolder(folder)
    if name in (others := nearby()):
        return others[name]
    fix = suggestion(name, recipes | others, "The recipes are")
    if folder.is_dir():
        message, fix = f"the folder has no {FILE}", f"`oarlock new NAME` makes one that has. {fix}"
        raise UsageError(error("unknown-recipe", message, fix, folder))
    raise UsageError(error("unknown-recipe", f'there is no recipe "{name}"', fix))
