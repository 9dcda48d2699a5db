"""Make a network's static graph, convert it to ONNX, and run it in either format."""

import os
import re
import subprocess
import sys
import traceback
import warnings
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from oarlock.protocol import explanations
from oarlock.protocol.errors import Refused
from oarlock.protocol.explanations import is_out_of_memory
from oarlock.protocol.files import move, read_json
from oarlock.protocol.findings import error, note
from oarlock.worker import upstream
from oarlock.worker.sdk.context import Context
from oarlock.worker.sdk.export_spec import Network
from oarlock.worker.weights.tensors import Tensors

from .standalone import Runner, load_onnx

_TOLERANCE = 1e-4  # of an output's largest value
OPSET = 13

_SCRIPT = Path(__file__).with_name("standalone.py")
_LINES_OF_REASON = 6
_NOISE = re.compile(r"Start to pars|C\+\+ Traceback|^-+$|^\s*$|^  |^Traceback|ccache")


def write(network: Network, folder: Path, scratch: Path) -> list[Path]:
    """Write the graph and its weights, and return the two files."""
    import paddle
    from paddle.static import InputSpec

    specs = [
        InputSpec([None if isinstance(n, str) else n for n in one.dimensions], one.dtype, name)
        for name, one in network.inputs.items()
    ]
    for name in network.optional_inputs:  # `standardise` finds them by these names
        getattr(network.layer, name).name = name
    stem = folder / network.name
    try:
        with network.tracing(), upstream.tracing(network.layer, scratch), warnings.catch_warnings():
            warnings.simplefilter("ignore")
            upstream.save_graph(paddle.jit.to_static(network.layer, specs, full_graph=True), stem)
            upstream.name_outputs(Path(f"{stem}.pdmodel"), network.outputs)
    except Exception as problem:  # Paddle raises what the network's own code did
        if isinstance(problem, OSError) or is_out_of_memory(f"{problem!r}"):
            raise
        traceback.print_exc()
        lines = [line for line in f"{type(problem).__name__}: {problem}".splitlines() if line]
        message = f"Paddle cannot make a static graph of {network.name}"
        fix = "Its `forward` must use only Paddle's operations. `oarlock predict` works as it is."
        message = "\n".join([message, *lines[-_LINES_OF_REASON:]])
        raise Refused(error("not-exportable", message, fix)) from None
    Path(f"{stem}.pdiparams.info").unlink(missing_ok=True)  # a pickle, which only training reads
    return [Path(f"{stem}.pdmodel"), Path(f"{stem}.pdiparams")]


def compiled(network: Network, context: Context) -> Runner | None:
    """Compile a frozen network, or return None unless it answers as `network.reference` does.

    Threads may share it. Each call uses one, so the result does not depend on their number.
    """
    assert network.reference is not None
    folder = context.scratch()
    try:
        write(network, folder, folder)
        to_onnx(folder / network.name)
        run, _ = load_onnx(str(folder / network.name), threads=1)
        for case in network.cases.values():
            answers = run(dict(case)).values()
            for ours, theirs in zip(answers, network.reference(dict(case)), strict=True):
                if not np.abs(ours - theirs).max() <= _TOLERANCE * np.abs(theirs).max():
                    raise Unusable("its answers are not Paddle's")
    except (MemoryError, OSError):
        raise
    except Exception as problem:  # the runtime raises many types
        said = problem.findings[0].message if isinstance(problem, Refused) else problem
        message = f"the {network.name} runs in Paddle, at about half the speed\n{said}"
        context.report(note("not-compiled", message))
        return None
    return run


class Unusable(Exception):
    """A file cannot be made, or its runtime cannot load it."""


def to_onnx(stem: Path) -> Path:
    file, said = Path(f"{stem}.onnx"), _run_standalone("convert", stem, OPSET)
    if not (file.is_file() and file.stat().st_size):
        raise Unusable(f"paddle2onnx cannot convert {stem.name}\n{said}")
    return file


def standardise(stem: Path, optional_inputs: Sequence[str] = ()) -> Path:
    """Store an ONNX file's weights where standard tools look for them.

    paddle2onnx writes each as a Constant node, which quantisers pass over.
    """
    plain, said = Path(f"{stem}.plain.onnx"), _run_standalone("standardise", stem, *optional_inputs)
    if not plain.is_file():
        raise Unusable(f"the onnx export of {stem.name} cannot be loaded\n{said}")
    move(plain, file := Path(f"{stem}.onnx"))
    return file


def to_int8(stem: Path, calibration: Path | None) -> None:
    """Quantise statically if there is a folder of inputs to calibrate on, and else dynamically."""
    said = _run_standalone("quantise", stem, *filter(None, [calibration]))
    if not Path(f"{stem}.int8.onnx").is_file():
        raise Unusable(f"ONNX Runtime cannot quantise {stem.name}\n{said}")


def answers(
    kind: str, stem: Path, cases: Sequence[Tensors], scratch: Path
) -> tuple[str, list[Tensors | str]]:
    """The runtime's name, and for each case its outputs or else what went wrong."""
    for number, case in enumerate(cases):
        np.savez(scratch / f"{number:04}.in.npz", **case)  # type: ignore[arg-type]
    said = _run_standalone(kind, stem, scratch)
    if not (loaded := scratch / "loaded.json").is_file():
        raise Unusable(f"the {kind} export of {stem.name} cannot be loaded\n{said}")
    results: list[Tensors | str] = []
    for number in range(len(cases)):
        outputs, fault = scratch / f"{number:04}.out.npz", scratch / f"{number:04}.error"
        if fault.is_file():
            results.append(explanations.summary(fault.read_text("utf-8")))
        elif outputs.is_file():
            with np.load(outputs, allow_pickle=False) as stored:
                results.append(dict(stored))
        else:
            results.append(f"the runtime crashed, at this input or an earlier one\n{said}")
    return read_json(loaded)["runtime"], results


def standalone_command(*arguments: object) -> list[str]:
    return [sys.executable, "-I", "-X", "utf8", *map(str, (_SCRIPT, *arguments))]


def plain_environment() -> dict[str, str]:
    """The worker's variables, without its flags for Paddle."""
    return {name: value for name, value in os.environ.items() if not name.startswith("FLAGS_")}


def _run_standalone(*arguments: object) -> str:
    """Run the script, and return its last lines."""
    done = subprocess.run(
        standalone_command(*arguments),
        env=plain_environment(),
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        encoding="utf-8",
        errors="replace",
        check=False,
    )
    print(done.stdout, file=sys.stderr)  # into the log
    if done.returncode and explanations.is_out_of_memory(done.stdout):
        raise MemoryError(explanations.summary(done.stdout))
    own = done.stdout.partition("C++ Traceback")[0]  # Paddle's report of the abort says nothing
    lines = [line for line in own.splitlines() if not _NOISE.search(line)]
    return "\n".join(lines[-_LINES_OF_REASON:]) or f"It ended with status {done.returncode}."
