"""Arguments that several subcommands share."""

from argparse import ArgumentParser, Namespace
from typing import TYPE_CHECKING

from oarlock.common import locations
from oarlock.common.observer import Observer

if TYPE_CHECKING:
    from oarlock.config.overrides import Override


def add_config(parser: ArgumentParser, overrides: str = "recipe=NAME, then others") -> None:
    parser.add_argument("overrides", nargs="*", metavar="KEY=VALUE", help=overrides)
    parser.add_argument(
        "--config-dir",
        "-cd",
        type=locations.user_path,
        metavar="FOLDER",
        help="also look here for presets and recipes",
    )


def add_config_file(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--config",
        action="append",
        type=locations.user_path,
        metavar="FILE",
        help="a YAML file of settings; KEY=VALUE wins over it",
    )


def settings(arguments: Namespace, observer: Observer, *, hydra: bool = False) -> list["Override"]:
    """The overrides from --config and from the command line.

    Without `hydra`, a file's launcher and sweeper are left out, so that one file serves for all.
    """
    from oarlock.config import config_file, overrides  # Hydra takes a while to import

    typed = overrides.parse([*arguments.overrides, *arguments.trailing])
    given = config_file.merged(arguments.config or (), typed, arguments.config_dir, observer)
    return given if hydra else config_file.without_hydra(given)


def add_run(parser: ArgumentParser, name: str = "run") -> None:
    parser.add_argument(
        name,
        metavar="RUN",
        help='an id or its start, a name, a folder, "last", or models:/NAME@ALIAS',
    )


def add_consent(parser: ArgumentParser) -> None:
    parser.add_argument("--yes", action="store_true", help="run the code of someone else's run")
