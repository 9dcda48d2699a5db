"""Export a run of `InProcess` as a worker would, and use exports as their users would."""

import json
import subprocess
import sys
from dataclasses import replace

from oarlock.protocol.files import read_json
from oarlock.worker.actions import export


def exported(run, folder, formats="", **options):
    """Its export.json. The run's task does the work, and so has its findings."""
    folder.mkdir()
    request = replace(
        run._request,
        action="export",
        inputs=[str(run.context.run.root)],
        output_dir=str(folder),
        options={"formats": formats, "run_id": "", **options},
        weights_sha256=run.weights_sha256,
    )
    export.run(type(run.task)(run.context), request)
    return read_json(folder / "export.json")


def predicted(folder, *words, given=None):
    """The exit status, the answers and the errors of an export's predict.py."""
    command = [sys.executable, "-I", folder / "predict.py", *words]
    done = subprocess.run(command, input=given, capture_output=True, check=False)
    return done.returncode, list(map(json.loads, done.stdout.splitlines())), done.stderr.decode()


def measured(described, network="model"):
    """For each format, the largest relative difference."""
    formats = described["networks"][network]["formats"]
    return {kind: facts["relative_difference"] for kind, facts in formats.items()}


def session(file):
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    return onnxruntime.InferenceSession(file, options)
