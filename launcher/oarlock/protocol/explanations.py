"""Put an exception, or the last words of a worker that died, in plain words."""

import errno
import re
import traceback

from .files import is_in_use
from .findings import Finding, error
from .layout import FORMATS

OUT_OF_MEMORY = "out-of-memory"
RANK_LOST = "rank-lost"
PREPARED_DATA_LOST = "prepared-data-lost"

_NO_MEMORY = re.compile(
    r"MemoryError|std::bad_alloc|ResourceExhausted|Out of memory error|Cannot allocate memory"
    r"|Pointer \w+ should not be null"  # Paddle's word for an allocation that failed unchecked
    r"|[Mm]emory allocation (of \d+ bytes )?(still )?failed|cannot allocate memory for thread-local"
    r"|CUDA error\(2\)|cudaErrorMemoryAllocation|CU(DNN|BLAS)_STATUS_ALLOC_FAILED"
    r"|Cuda failure (2 )?'out of memory'"  # NCCL's
)
_FULL_DISK = (errno.ENOSPC, errno.EFBIG, getattr(errno, "EDQUOT", errno.ENOSPC))
_WHILE_TRAINING = "lower train.micro_batch_size, or use shorter inputs or a smaller base"
_LESS_MEMORY = {
    "check": "or give less data or a smaller base, since this stage loads both",
    **dict.fromkeys(("trial", "train"), _WHILE_TRAINING),
    # Here the model alone needs it.
    **dict.fromkeys(("package", "load", "trace", *FORMATS), "or use a machine that has more"),
}
_IN_THE_RECIPE = "Declare the recipe's batch, and the record will be named."
_PADDLE_ERRORS = (
    (
        r"Variable value \(input\) of OP\(\S*embedding\S*\) expected"
        r"|label value should|label.*out of (bound|range)",
        "an id or a label is outside the model's table",
        f"The vocabulary or the labels do not belong to this model. {_IN_THE_RECIPE}",
    ),
    (
        r"The type of data we are trying to retrieve|kernel with key .* is not registered"
        r"|[Dd]ata ?type.*must be|Tensor holds the wrong type",
        "a tensor has the wrong type, such as int32 labels or float64 inputs",
        f"Paddle wants int64 and float32. {_IN_THE_RECIPE}",
    ),
    (
        r"Broadcast dimension mismatch|Input\([XY]\) has error dim"
        r"|'shape' (attribute )?in ReshapeOp is invalid",
        "two tensors' shapes do not fit together",
        f"An input may be longer or wider than the model allows. {_IN_THE_RECIPE}",
    ),
    (
        r"(libcudnn|libcublas|libmklml_intel|libgomp|libssl)"
        r".*(cannot open shared|not configured correctly)",
        "Paddle cannot load a library that it needs",
        "Install it, or remove the environment from OARLOCK_CACHE so that it is built again.",
    ),
)


def is_out_of_memory(text: str) -> bool:
    return bool(_NO_MEMORY.search(text))


def out_of_memory(evidence: str, stage: str = "", where: str = "") -> Finding:
    less = _LESS_MEMORY.get(stage, "give smaller inputs, or use a machine that has more")
    fix = f"Free some memory, {less}."
    return error(OUT_OF_MEMORY, f"memory ran out{where}\n{evidence}".strip(), fix)


def of_exception(problem: BaseException, *, in_worker: bool, stage: str = "") -> Finding:
    said = f"{type(problem).__name__}: {problem}"
    if isinstance(problem, MemoryError) or is_out_of_memory(said):
        return out_of_memory(summary(said), stage)
    if isinstance(problem, OSError) and problem.errno in _FULL_DISK:
        fix = "Free some space. `oarlock resume` then goes on from the last checkpoint."
        return error(
            "disk-full", f"a file cannot be written: {problem.strerror}", fix, problem.filename
        )
    if isinstance(problem, OSError) and is_in_use(problem):
        message = "the file is open in another program, or you may not change it"
        fix = "Close the program that has it open, then try again."
        return error("file-error", message, fix, problem.filename2 or problem.filename)
    if isinstance(problem, OSError) and problem.strerror:
        fix = "Fix that problem, or move OARLOCK_HOME and OARLOCK_CACHE, then try again."
        return error("file-error", problem.strerror.lower(), fix, problem.filename)
    for pattern, meaning, fix in _PADDLE_ERRORS if in_worker else ():
        if re.search(pattern, said):
            return error("paddle-error", f"{meaning}\n{summary(said)}\nThe log has the rest.", fix)
    trace = "".join(traceback.format_exception(problem)).rstrip()
    fix = f"This is a fault in Oarlock{' or the recipe' if in_worker else ''}. Please report it."
    return error("bug", f"unexpected {type(problem).__name__}\n{trace}", fix)


def summary(said: str) -> str:
    """Paddle may put a C++ stack before its message."""
    return said.rpartition("Error Message Summary:")[2].strip("-\n ").partition("\n")[0][:300]
