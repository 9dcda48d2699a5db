"""Make a recipe folder of your own: a short working recipe, with its own environment."""

from argparse import ArgumentParser, Namespace

from oarlock.cli.reply import Reply
from oarlock.common import locations, quoting
from oarlock.config import recipes
from oarlock.config.recipes import RecipeFolder
from oarlock.protocol.errors import UsageError
from oarlock.protocol.findings import error
from oarlock.reports.terminal import summary, text
from oarlock.reports.terminal.progress import Display

from . import copying


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("name", metavar="FOLDER", help="a new or empty one; it names the recipe")
    parser.add_argument(
        "--from",
        dest="source",
        metavar="RECIPE",
        help="the recipe to copy, by name or folder; the default is the shortest that ships",
    )


def run(arguments: Namespace, display: Display) -> Reply:
    if not arguments.name:
        raise UsageError(error("usage", "the name is empty", "Is a shell variable unset?"))
    if arguments.source is None:
        source = min(recipes.available().values(), key=_lines_of_code)
    else:
        source = recipes.find(arguments.source.removeprefix("recipe="))
    made = copying.create(locations.user_path(arguments.name), source)
    here = "." if made.path == locations.user_path(".") else text.short_path(str(made.path))
    lock = text.command("env", "lock", quoting.quote(here))
    rows = [
        ("", recipes.FILE, "the bases, the stages and the defaults"),
        ("", "*.py", f"the model, its loss and its predictions: {_lines_of_code(made):,} lines"),
        ("", f"{copying.ENVIRONMENT}/", f"the packages; after a change, run: {lock}"),
        ("", "README.md", "what the rest is"),
    ]
    lines = [
        text.plain(f"Made the recipe {made.name}, a copy of {source.name}.", "bold green"),
        *text.table(rows, has_header=False),
        summary.next_command("finetune", quoting.quote(f"recipe={here}"), "train=smoke"),
    ]
    return Reply.ok(lines, recipe=made.name, folder=str(made.path), source=str(source.path))


def _lines_of_code(recipe: RecipeFolder) -> int:
    return sum(file.read_bytes().count(b"\n") for file in recipe.path.rglob("*.py"))
