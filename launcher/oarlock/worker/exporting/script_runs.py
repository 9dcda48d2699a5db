"""Run an export's predict.py in a fresh process that sees only the export's requirements."""

import json
import pkgutil
import subprocess
import sys
import sysconfig
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path

from oarlock.protocol import explanations
from oarlock.protocol.errors import Stopped
from oarlock.protocol.findings import error
from oarlock.protocol.layout import SCRIPT
from oarlock.worker.sdk.context import Context
from oarlock.worker.sdk.export_spec import Prediction, Script

from . import graphs, script_files

# Inputs, and the options to answer them with.
Call = tuple[Sequence[str], Mapping[str, str]]


@dataclass(frozen=True)
class Answers:
    predictions: list[Prediction]
    seconds: float  # of one thread, without loading the model


def run(
    script: Script, folder: Path, calls: Sequence[Call], context: Context, *, int8: bool = False
) -> Answers:
    scratch, total = context.scratch(), sum(len(inputs) for inputs, _ in calls)
    request = {
        "calls": [(list(inputs), dict(options)) for inputs, options in calls],
        "hidden": _modules_outside(script_files.requirements(script)),
        "int8": int8,
    }
    (scratch / "request.json").write_text(json.dumps(request), "utf-8")
    predictions, seconds = list[Prediction](), 0.0
    detail = f"running {SCRIPT}{' --int8' * int8} in a fresh process"
    context.activity(detail)
    with (
        (log := scratch / "log").open("wb") as stream,
        subprocess.Popen(
            graphs.standalone_command("script", folder, scratch),
            env=graphs.plain_environment(),
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=stream,
        ) as process,
    ):
        for line in process.stdout or ():
            prediction, seconds = json.loads(line)
            predictions.append(prediction)
            context.progress(len(predictions), total, "inputs", detail)
    print(said := log.read_text("utf-8", "replace"), file=sys.stderr)  # into the run's log
    if process.returncode and explanations.is_out_of_memory(said):
        raise MemoryError(explanations.summary(said))
    if process.returncode or len(predictions) != total:
        message = f"{SCRIPT} gave {len(predictions)} answer(s) for {total} input(s)"
        message = "\n".join([f"{message}, so nothing was written", *said.splitlines()[-3:]])
        fix = "Correct the recipe's `Script`. It can import only the packages in `requirements`."
        raise Stopped(error("export-differs", message, fix))
    return Answers(predictions, seconds)


def _modules_outside(requirements: Iterable[str]) -> list[str]:
    """The installed top-level modules that installing these packages would not bring."""
    from packaging.requirements import Requirement  # ONNX Runtime depends on it

    waiting, seen, brought = [(name, "") for name in requirements], set(), set[str]()
    while waiting:
        if (wanted := waiting.pop()) in seen:
            continue
        seen.add(wanted)
        try:
            package = metadata.distribution(wanted[0])
        except metadata.PackageNotFoundError:  # the environment excludes it
            continue
        brought |= {file.parts[0].partition(".")[0] for file in package.files or ()}
        for needed in map(Requirement, package.requires or ()):
            if not needed.marker or needed.marker.evaluate({"extra": wanted[1]}):
                waiting += [(needed.name, extra) for extra in ("", *needed.extras)]
    folders = sorted({sysconfig.get_path("purelib"), sysconfig.get_path("platlib")})
    installed = {module.name for module in pkgutil.iter_modules(folders)}
    return sorted(installed - brought - sys.stdlib_module_names)
