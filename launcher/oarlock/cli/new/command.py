"""Make a recipe folder of your own: a copy of a recipe, with its own environment and lock."""

from argparse import ArgumentParser, Namespace

from oarlock.cli.reply import Reply
from oarlock.common import locations, quoting
from oarlock.config import recipes
from oarlock.protocol.errors import UsageError
from oarlock.protocol.findings import error
from oarlock.reports.terminal import summary, text
from oarlock.reports.terminal.progress import Display

from . import copying


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("name", metavar="FOLDER", help="a new or empty one; it names the recipe")
    parser.add_argument(
        "--from", dest="source", metavar="RECIPE", help="the recipe to copy: a name or a folder"
    )


def run(arguments: Namespace, display: Display) -> Reply:
    if not arguments.name:
        raise UsageError(error("usage", "the name is empty", "Is a shell variable unset?"))
    if not arguments.source:
        shipped = recipes.available().items()
        listed = (f"\n{name}: {one.document()['recipe']['description']}" for name, one in shipped)
        message = f"no recipe to copy was named{''.join(listed)}"
        fix = "Add --from RECIPE. Take the one whose libraries your task needs."
        raise UsageError(error("no-recipe", message, fix))
    source = recipes.find(arguments.source.removeprefix("recipe="))
    made = copying.create(locations.user_path(arguments.name), source)
    here = "." if made.path == locations.user_path(".") else text.short_path(str(made.path))
    lock = text.command("env", "lock", quoting.quote(here))
    rows = [
        ("", recipes.FILE, "the bases, the stages and the defaults"),
        ("", f"{copying.ENVIRONMENT}/", f"the packages; after a change, run: {lock}"),
        ("", "README.md", "what the rest is"),
    ]
    lines = [
        text.plain(f"Made the recipe {made.name}, a copy of {source.name}.", "bold green"),
        *text.table(rows, has_header=False),
        summary.next_command("finetune", quoting.quote(f"recipe={here}"), "train=smoke"),
    ]
    return Reply.ok(lines, recipe=made.name, folder=str(made.path), source=str(source.path))
