"""A script that answers batches with an export's predict.py, in the run's environment.

It sends the same events as worker/actions/predict.py, and imports neither Paddle nor Oarlock.
"""

import json
import os
import runpy
import sys
import traceback
from typing import Any


def main() -> None:
    stream = os.fdopen(os.dup(1), "w", encoding="ascii")
    os.dup2(2, 1)  # what libraries print goes to the log
    sys.dont_write_bytecode = True  # the export's folder stays as it is
    settings = json.loads(sys.stdin.readline())["options"]
    load = runpy.run_path(settings["script"])["load"]
    model = load(int8=bool(settings["int8"]), threads=int(settings["threads"]))
    for line in sys.stdin:
        if "inputs" not in (batch := json.loads(line)):
            return
        stream.writelines(f"{json.dumps(event)}\n" for event in _events(model, batch))
        stream.flush()


def _events(model: Any, batch: dict[str, Any]) -> list[dict[str, Any]]:
    os.chdir(batch["working_dir"])
    try:
        answers = list(model.predict(batch["inputs"], batch["options"], batch["output_dir"]))
    except MemoryError:
        raise
    except Exception as problem:
        if isinstance(problem, ValueError) and batch["options"]:
            return [_refusal(2, "bad-option", str(problem))]
        traceback.print_exc()
        return [_refusal(1, "bug", f"the export's predict.py failed: {problem!r}")]
    if len(answers) != len(batch["inputs"]):  # else a caller could get another's result
        return [_refusal(1, "bug", "the export's predict.py did not answer each input once")]
    events = [{"type": "prediction", "value": one} for one in answers]
    return [*events, {"type": "answered", "exit_status": 0}]


def _refusal(exit_status: int, code: str, message: str) -> dict[str, Any]:
    finding = {"severity": "error", "code": code, "message": message}
    return {"type": "answered", "exit_status": exit_status, "findings": [finding]}


if __name__ == "__main__":
    main()
