"""A script that uses an export as its user would, in a process of its own.

It imports nothing of Oarlock's or of a recipe's, so no patch or model code can help the export.
It is also where paddle2onnx runs, which aborts its process on what it cannot convert.

    standalone.py convert STEM OPSET
    standalone.py standardise STEM [NAME...] writes STEM.plain.onnx
    standalone.py quantise STEM [FOLDER]     writes STEM.int8.onnx, calibrated on FOLDER/*.npz
    standalone.py paddle|onnx STEM FOLDER    answers each FOLDER/N.in.npz with N.out.npz or N.error
    standalone.py script EXPORT FOLDER       has EXPORT/predict.py answer FOLDER/request.json
"""

import json
import locale
import os
import runpy
import sys
import time
import zlib  # noqa: F401 (loaded after Paddle 2.6.2, it can crash the process)
from collections.abc import Callable
from itertools import takewhile
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np

Runner = Callable[[dict[str, Any]], dict[str, Any]]


def enter_folder(stem: str) -> str:
    """Return the name alone. On Windows, Paddle and paddle2onnx open only paths in ASCII."""
    os.chdir(Path(stem).parent)
    return Path(stem).name


def load_paddle(stem: str, threads: int) -> tuple[Runner, str]:
    import paddle
    from paddle import inference

    stem = enter_folder(stem)
    config = inference.Config(f"{stem}.pdmodel", f"{stem}.pdiparams")
    config.disable_glog_info()
    config.set_cpu_math_library_num_threads(threads)
    predictor = inference.create_predictor(config)

    def run(inputs: dict[str, Any]) -> dict[str, Any]:
        for name in predictor.get_input_names():
            predictor.get_input_handle(name).copy_from_cpu(inputs[name])
        predictor.run()
        names = predictor.get_output_names()
        return {name: predictor.get_output_handle(name).copy_to_cpu() for name in names}

    return run, f"Paddle Inference {paddle.__version__}"


def load_onnx(stem: str, threads: int) -> tuple[Runner, str]:
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    session = onnxruntime.InferenceSession(f"{stem}.onnx", options, ["CPUExecutionProvider"])
    names = [output.name for output in session.get_outputs()]

    def run(inputs: dict[str, Any]) -> dict[str, Any]:
        return dict(zip(names, session.run(names, inputs), strict=True))

    return run, f"ONNX Runtime {onnxruntime.__version__}"


def convert(stem: str, opset: str) -> None:
    import paddle2onnx

    stem = enter_folder(stem)
    model, weights = f"{stem}.pdmodel", f"{stem}.pdiparams"
    paddle2onnx.export(
        model, weights, f"{stem}.onnx", opset_version=int(opset), auto_upgrade_opset=False
    )


def _make_optional_inputs(file: str, names: tuple[str, ...]) -> None:
    """In ONNX, an input that is also an initializer may be left out."""
    import onnx

    model = onnx.load(file)
    for name in names:
        (constant,) = (node for node in model.graph.node if node.output[:1] == [name])
        default = model.graph.initializer.add()
        default.CopyFrom(constant.attribute[0].t)
        default.name = name
        declared = onnx.helper.make_tensor_value_info(name, default.data_type, default.dims)
        model.graph.input.append(declared)
        model.graph.node.remove(constant)
    onnx.save(model, file)


def standardise(stem: str, *optional_inputs: str) -> None:
    import onnxruntime

    if optional_inputs:
        _make_optional_inputs(f"{stem}.onnx", optional_inputs)
    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    # This level uses only standard operators, whatever the processor.
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_BASIC
    options.optimized_model_filepath = f"{stem}.plain.onnx"
    onnxruntime.InferenceSession(f"{stem}.onnx", options, ["CPUExecutionProvider"])


def quantise(stem: str, calibration: str = "") -> None:
    import onnx
    from onnxruntime import disable_telemetry_events, quantization

    disable_telemetry_events()
    if sys.platform == "win32":  # else onnx cannot open a path with Chinese in it
        locale.setlocale(locale.LC_CTYPE, ".UTF8")
    files = f"{stem}.onnx", f"{stem}.int8.onnx"
    if not calibration:
        # Weights get 7 bits, so that no sum overflows on a processor without VNNI instructions.
        operators = ["MatMul", "Gather"]
        quantization.quantize_dynamic(*files, operators, per_channel=True, reduce_range=True)
        return
    # Convolutions lose too much with 7 bits, so predict.py has the runtime prevent the overflow.
    inputs = (dict(np.load(file)) for file in sorted(Path(calibration).iterdir()))
    backwards = reversed(onnx.load(files[0]).graph.node)
    head = [node.name for node in takewhile(lambda node: node.op_type != "Conv", backwards)]
    quantization.quantize_static(
        *files,
        SimpleNamespace(get_next=lambda: next(inputs, None)),
        op_types_to_quantize=["Conv", "Add", "Relu", "Clip", "MaxPool"],
        nodes_to_exclude=head,  # it takes no time, and its outputs would be coarse
        per_channel=True,
        activation_type=quantization.QuantType.QUInt8,
    )


def script(export: str, folder: str) -> None:
    """Print a line for each answer, with the processor time so far."""
    request = json.loads(Path(folder, "request.json").read_bytes())
    lines = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)  # what libraries print
    sys.modules.update(dict.fromkeys(request["hidden"]))
    sys.dont_write_bytecode = True
    model = runpy.run_path(f"{export}/predict.py")["load"](request["int8"], threads=1)
    started = time.process_time()
    for number, (inputs, options) in enumerate(request["calls"]):
        (output := Path(folder, str(number))).mkdir()
        for prediction in model.predict(inputs, options, output):
            print(json.dumps([prediction, time.process_time() - started]), file=lines, flush=True)


def answer(kind: str, stem: str, folder: Path) -> None:
    threads = int(os.environ.get("OMP_NUM_THREADS", "1"))
    run, runtime = {"paddle": load_paddle, "onnx": load_onnx}[kind](stem, threads)
    (folder / "loaded.json").write_text(json.dumps({"runtime": runtime}), "utf-8")
    for file in sorted(folder.glob("*.in.npz")):
        case = file.name.removesuffix(".in.npz")
        try:
            np.savez(folder / f"{case}.out.npz", **run(dict(np.load(file))))
        except Exception as problem:  # the runtimes raise many types
            (folder / f"{case}.error").write_text(f"{problem}", "utf-8")


if __name__ == "__main__":
    if sys.argv[1] in ("paddle", "onnx"):
        answer(sys.argv[1], sys.argv[2], Path(sys.argv[3]))
    else:
        globals()[sys.argv[1]](*sys.argv[2:])
    sys.stdout.flush()
    os._exit(0)  # Paddle takes long to unload
