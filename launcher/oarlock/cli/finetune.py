"""Build the recipe's environment, check the data and the base, train, evaluate and package."""

import os
import sys
from argparse import ArgumentParser, Namespace
from dataclasses import asdict, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import yaml
from rich.text import Text

from oarlock import launch
from oarlock.common.redaction import without_secrets
from oarlock.common.spelling import suggestion
from oarlock.config.composition import Composed, compose_config, naming_lines
from oarlock.protocol.errors import UsageError
from oarlock.protocol.findings import error
from oarlock.reports.terminal import summary, text
from oarlock.reports.terminal.progress import Display
from oarlock.runs.folder import Run
from oarlock.runs.result import Result
from oarlock.sweeps.planning import SweepRequest

from . import options
from .reply import Reply

if TYPE_CHECKING:
    from oarlock.sweeps.ranking import SweepResult


def configure(parser: ArgumentParser) -> None:
    options.add_config(parser)
    options.add_config_file(parser)
    options.add_consent(parser)
    parser.add_argument("--stage", help="the first stage to run")
    parser.add_argument("--stop-stage", help="the last stage to run")
    parser.add_argument(
        "--cfg", "-c", choices=["job", "hydra"], help="print the config, and do nothing"
    )
    parser.add_argument(
        "--package", "-p", metavar="SECTION", help="with --cfg job: print one section, or recipe"
    )
    parser.add_argument("--multirun", "-m", action="store_true", help="try each of key=a,b,c")
    parser.add_argument("--jobs", "-j", type=int, metavar="N", help="run N trials at once")


def run(arguments: Namespace, display: Display) -> Reply:
    if arguments.package and arguments.cfg != "job":
        raise UsageError(error("usage", "--package goes with --cfg job", "Add --cfg job."))
    request = SweepRequest(
        options.settings(arguments, display, hydra=True),
        arguments.config_dir,
        is_sweep=arguments.multirun,
        jobs=arguments.jobs,
        stage=arguments.stage,
        stop_stage=arguments.stop_stage,
        yes=arguments.yes,
        ask=arguments.ask,
    )
    if not _may_concern_hydra(request) and arguments.cfg != "hydra":
        return _one_run(compose_config(request.overrides), request, arguments, display)
    from oarlock.sweeps import cores, planning, plugins

    with naming_lines(request.overrides):
        chosen = plugins.choose(request.overrides, request.config_dir)
    if arguments.cfg == "hydra":
        hydra = _without_secrets(chosen.shown())
        return Reply.ok(_as_yaml([hydra]), hydra=hydra)
    request = replace(request, is_sweep=request.is_sweep or chosen.asks_for_a_sweep)
    if chosen.launcher == "basic":  # its jobs are this process and its children
        os.environ.update(chosen.variables)
    plan = planning.make(request, chosen)
    if plan.faults and (arguments.cfg or not request.is_sweep):
        raise UsageError(*plan.faults)
    if not request.is_sweep and (arguments.cfg or chosen.launcher == "basic"):
        return _one_run(plan.configs[0], request, arguments, display)
    if arguments.cfg:
        return _configs(plan.configs, "configs", arguments.package)
    from oarlock.sweeps import running, table

    outcome = running.run(request, chosen, plan, display)
    if request.is_sweep:
        reply = Reply(outcome.to_json(), list(table.of_sweep(outcome)), outcome.findings)
    else:
        reply = _of_remote_run(outcome)
    unshown = [one for one in reply.findings if one.code not in cores.CODES]
    return replace(reply, findings=unshown, exit_status=outcome.exit_status)


def _may_concern_hydra(request: SweepRequest) -> bool:
    """Whether Hydra's own section is needed, which is slow to compose. A preset may set it."""
    is_typed = any(one.is_for_hydra for one in request.overrides)
    return is_typed or request.is_sweep or bool(request.config_dir) or request.jobs is not None


def _one_run(
    composed: Composed, request: SweepRequest, arguments: Namespace, display: Display
) -> Reply:
    if arguments.cfg:
        return _configs([composed], "config", arguments.package)
    result = launch.finetune(
        composed,
        stage=request.stage,
        stop_stage=request.stop_stage,
        ask=request.ask,
        observer=display,
    )
    return Reply.of_result(result, summary.of_run(result))


def _of_remote_run(outcome: "SweepResult") -> Reply:
    ended = (trial.result for trial in outcome.ranking.by_number if trial.result)
    result = next(ended, Result(outcome.status, outcome.exit_status))
    result = replace(result, findings=[*outcome.findings, *result.findings])
    if result.run_dir and not Run.is_at(Path(result.run_dir)):  # it is on a node
        rows = [("status", result.status), ("MLflow run", result.run_id), *result.metrics.items()]
        return Reply.of_result(result, text.table(rows, has_header=False))
    return Reply.of_result(result, summary.of_run(result))


def _configs(configs: list[Composed], key: str, section: str | None) -> Reply:
    documents = [_without_secrets(asdict(one.config)) for one in configs]
    if section is None:
        readable = list(map(_settings_first, documents))
    elif section in documents[0]:
        readable = documents = [{section: one[section]} for one in documents]
    else:
        fix = suggestion(section, documents[0], "The sections are")
        raise UsageError(error("unknown-key", f"there is no section {section}", fix))
    return Reply.ok(_as_yaml(readable), **{key: documents if key == "configs" else documents[0]})


def _settings_first(config: dict[str, Any]) -> dict[str, Any]:
    """Scripts read the recipe's declaration too. On a screen it would push the settings away."""
    settings, recipe = {k: v for k, v in config.items() if k != "recipe"}, config["recipe"]
    return {**settings, "recipe": {"name": recipe["name"]} if sys.stdout.isatty() else recipe}


def _as_yaml(documents: list[dict[str, Any]]) -> list[Text]:
    return [text.plain(yaml.safe_dump_all(documents, sort_keys=False, allow_unicode=True).rstrip())]


def _without_secrets(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _without_secrets(item) for key, item in value.items()}
    if isinstance(value, list):
        return list(map(_without_secrets, value))
    return without_secrets(value) if isinstance(value, str) else value
