"""Read all of the data and the base, and prepare the data, without training."""

import shlex
from argparse import ArgumentParser, Namespace
from functools import partial

from oarlock.config import overrides
from oarlock.config.composition import compose_config
from oarlock.terminal import text
from oarlock.terminal.progress import Display

from . import options
from .reply import Reply


def configure(parser: ArgumentParser) -> None:
    options.add_config(parser)
    parser.add_argument(
        "--data-only", action="store_true", help="only read the data; needs no base"
    )
    options.add_consent(parser)


def run(arguments: Namespace, display: Display) -> Reply:
    given = overrides.parse([*arguments.overrides, *arguments.trailing])
    composed = compose_config(given, arguments.config_dir)

    from oarlock import launch
    from oarlock.terminal import summary

    ask = partial(options.ask, arguments, display)
    result = launch.check(composed, data_only=arguments.data_only, ask=ask, observer=display)
    lines = []
    if result.status == "ok":
        extra = ["--config-dir", str(arguments.config_dir)] if arguments.config_dir else []
        config = composed.config
        if config.data.path and not (config.model.base or config.recipe.default_base):
            extra.append(f"model.base={config.recipe.sample.base}")
        words = map(shlex.quote, [*composed.overrides, *extra])
        lines = [
            text.plain("The checks passed.", "bold green"),
            summary.next_command("finetune", *words),
        ]
    elif result.run_dir:
        lines = [text.plain(f"All findings are in {text.short_path(result.run_dir)}/findings.json")]
    return Reply.of_result(result, lines)
