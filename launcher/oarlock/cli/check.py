"""Read all of the data and the base, and prepare the data, without training."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from oarlock import launch
from oarlock.common import quoting
from oarlock.config.composition import compose_config
from oarlock.reports.terminal import preview, summary, text
from oarlock.reports.terminal.progress import Display
from oarlock.runs.folder import Run

from . import options
from .reply import Reply


def configure(parser: ArgumentParser) -> None:
    options.add_config(parser)
    options.add_config_file(parser)
    parser.add_argument(
        "--data-only", action="store_true", help="only read the data; needs no base"
    )
    options.add_consent(parser)


def run(arguments: Namespace, display: Display) -> Reply:
    given = options.settings(arguments, display)
    composed, data_only = compose_config(given, arguments.config_dir), arguments.data_only
    result = launch.check(composed, data_only=data_only, ask=arguments.ask, observer=display)
    lines = []
    if result.status == "ok" and result.run_dir:
        extra = ["--config-dir", str(arguments.config_dir)] if arguments.config_dir else []
        config = Run(Path(result.run_dir)).read_job().config
        if config.data.path and not (config.model.base or config.recipe.default_base):
            extra.append(f"model.base={config.recipe.sample.base}")
        files = [word for file in arguments.config or () for word in ("--config", str(file))]
        words = map(quoting.quote, [*files, *(str(one) for one in given if not one.source), *extra])
        lines = [
            text.plain("The checks passed.", "bold green"),
            summary.next_command("finetune", *words),
        ]
    elif result.run_dir:
        lines = [text.plain(f"All findings are in {text.short_path(result.run_dir)}/findings.json")]
    if result.report:
        lines.insert(1, text.plain(f"The report is {text.short_path(result.report)}"))
    return Reply.of_result(result, [*preview.of_data(result.data), *lines])
