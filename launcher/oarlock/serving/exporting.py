"""Have a run's own environment export its model, and deliver the result if it was verified."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from oarlock.common import locations
from oarlock.common.observer import Observer, shown
from oarlock.common.spelling import suggestion
from oarlock.protocol import events
from oarlock.protocol.errors import UsageError
from oarlock.protocol.files import read_json
from oarlock.protocol.findings import error, note
from oarlock.protocol.job import Request
from oarlock.protocol.layout import DESCRIPTION, FORMATS, SCRIPT
from oarlock.runs import consent, migrations
from oarlock.runs.result import Result
from oarlock.supervision.supervisor import Supervisor
from oarlock.tracking import retrieval

from . import export_folder, loading

_TRAIN_AGAIN = "A run keeps its code. Train again with the same settings, and export the new run."


def options(formats: Sequence[str], int8: bool, tolerance: float | None) -> dict[str, str]:
    """Check what the user asks for, and return it as the options of the worker's request."""
    formats = [formats] if isinstance(formats, str) else formats
    for unknown in (one for one in formats if one not in FORMATS):
        fix = suggestion(unknown, FORMATS, "The formats are")
        raise UsageError(error("usage", f'there is no format "{unknown}"', fix))
    if int8 and formats and "onnx" not in formats:
        raise UsageError(error("usage", "the 8-bit model is in ONNX", "Add --format onnx."))
    if tolerance is not None and not int8:
        raise UsageError(error("usage", "--int8-tolerance needs --int8", "Add --int8."))
    if tolerance is not None and not 0 <= tolerance < math.inf:
        message = f"--int8-tolerance must be a number of 0 or more, not {tolerance}"
        raise UsageError(error("usage", message, "For example, 0.02 lets 0.95 fall to 0.93."))
    wanted = {"formats": " ".join(formats)} | ({"int8": "yes"} if int8 else {})
    return wanted if tolerance is None else wanted | {"int8_tolerance": str(tolerance)}


def export(
    name: str, output: Path | None, wanted: Mapping[str, str], ask: consent.Ask, observer: Observer
) -> Result:
    run = loading.find_finished(name, observer)
    digest = run.result().weights_sha256 or ""
    folder = export_folder.choose(run, output, digest)
    loaded = loading.for_action(run, "export", ask, observer)
    is_older = not migrations.can_write_script(loaded.code)
    if is_older and "int8" in wanted:
        raise UsageError(error("no-int8", "the run's code is older than --int8", _TRAIN_AGAIN))
    retrieval.complete(run, run.samples, observer=observer)
    # A card's lower precision would blur the comparison.
    loaded = replace(loaded, decisions=replace(loaded.decisions, device="cpu"))
    with loaded.temporary_folder() as place:
        made = place.root / export_folder.FOLDER
        made.mkdir()
        request = Request(
            "export",
            str(place.root),
            str(locations.cache()),
            inputs=[str(run.root.absolute())],
            output_dir=str(made),
            options={**wanted, "run_id": run.run_id or ""},
            weights_sha256=digest,
        )
        Supervisor(loaded.setup(request), place.log, observer).run()
        result = Result.of_events(event for event, _ in events.read(place.events))
        result.findings[:0] = loaded.findings
        if result.status == "ok":
            export_folder.seal(made)
            described = read_json(made / DESCRIPTION)
            result.output, result.exports = str(folder), _listed(described, made, folder)
            result.script, result.int8 = (described.get(key) or {} for key in ("script", "int8"))
            if is_older:
                message = f"the export has no {SCRIPT}: the run's code is older than that script"
                result.findings += shown([note("no-script", message, _TRAIN_AGAIN)], observer)
            if export_folder.deliver(made, folder, digest):
                message = "the earlier export of this model was replaced"
                result.findings += shown([note("export-replaced", message, None, folder)], observer)
    return replace(result, run_id=run.run_id, run_dir=str(run.root), weights_sha256=digest)


def _listed(described: dict[str, Any], made: Path, folder: Path) -> list[dict[str, Any]]:
    """An entry for each network in each format."""
    return [
        {
            "network": network,
            "format": kind,
            "files": [str(folder / name) for name in facts["files"]],
            "bytes": sum((made / name).stat().st_size for name in facts["files"]),
            "runtime": facts["runtime"],
            "cases": len(facts["cases"]),
            "difference": facts["difference"],
            "relative_difference": facts["relative_difference"],
            **described["verification"],
        }
        for network, each in described["networks"].items()
        for kind, facts in each["formats"].items()
    ]
