"""Show what a run was given, what it found, and what came of it."""

from argparse import ArgumentParser, Namespace
from datetime import datetime

from oarlock.common import quoting
from oarlock.reports.terminal import summary, text
from oarlock.reports.terminal.progress import Display, stage_line
from oarlock.tracking import retrieval, syncing

from . import options
from .reply import Reply


def configure(parser: ArgumentParser) -> None:
    options.add_run(parser)


def run(arguments: Namespace, display: Display) -> Reply:
    shown = retrieval.find(arguments.run, display)
    syncing.settle(shown)
    manifest, result = shown.read_manifest(), shown.result()
    if shown.is_alive() or not retrieval.is_whole(shown):
        result.status = "running"
    environment, decisions = manifest["environment"], manifest["decisions"]
    origin, git = manifest.get("reproduces", {}), manifest.get("git", {})
    facts = [
        ("name", manifest["name"]),
        ("recipe", manifest["recipe"]),
        ("started", f"{datetime.fromisoformat(manifest['created']).astimezone():%Y-%m-%d %H:%M}"),
        ("overrides", quoting.join(manifest["overrides"])),
        ("reproduces", origin.get("run_id") or origin.get("run_dir")),
        ("commit", git.get("commit", "") + (", with changes" if git.get("dirty") else "")),
        ("environment", "{name} ({variant}), Python {python}".format(**environment)),
        ("compute", "{device}, {threads} thread(s), MKL kernel {mkl_kernel}".format(**decisions)),
        ("weights", result.weights_sha256),
    ]
    lines = [
        *text.table([fact for fact in facts if fact[1]], has_header=False),
        text.plain(""),
        *map(stage_line, result.stages),
        *text.findings(result.findings),
        *summary.score_tables(result, is_whole=True),
        *summary.of_run(result, with_scores=False),
    ]
    return Reply({**result.to_json(), "manifest": manifest}, lines)
