"""Call the oneDNN that Paddle's wheel ships, through its C interface.

A NumPy array describes each argument: its shape, strides and type. uint16 stands for bfloat16,
as it does in Paddle. The numbers are those of dnnl_types.h, which hold for all of version 3.
"""

import ctypes
import weakref
from collections.abc import Callable, Mapping
from ctypes import byref, c_float, c_int, c_int64, c_size_t, c_void_p
from functools import cache, lru_cache, partial
from pathlib import Path
from typing import Any

import numpy as np
import paddle

from oarlock.worker.weights.tensors import Array

FLOAT32, BFLOAT16 = np.dtype(np.float32), np.dtype(np.uint16)
ANY_SIZE = -(2**63)

_TYPES = {BFLOAT16: 2, FLOAT32: 3, np.dtype(np.uint8): 6}
_ARGUMENTS = {
    **{"src": 1, "other": 2, "dst": 17, "weights": 33, "bias": 41, "mean": 49, "variance": 50},
    **{"scale": 51, "shift": 52, "workspace": 64, "scratchpad": 80},
    **{"diff_src": 129, "diff_dst": 145, "diff_weights": 161, "diff_bias": 169},
    **{"diff_scale": 255, "diff_shift": 256, "src_factor": 4096 | 1, "other_factor": 4096 | 2},
    **{f"operand{n}": 32768 * (n + 1) | 2 for n in range(8)},  # of the nth fused operation
}
ALGORITHMS = {
    **{"relu": 32, "tanh": 33, "sqrt": 37, "linear": 38, "pow": 48, "gelu": 49, "max": 511},
    **{"add": 0x1FFF0, "mul": 0x1FFF1, "direct": 1, "softmax": 0x30000},
}
_FILES = ("libdnnl.so.3", "mkldnn.dll")
_AVX2, _AVX512_BFLOAT16 = 0x7, 0xE7
_OUT_OF_MEMORY, _QUERY_ARGUMENT, _ANY_LAYOUT, _OWN_SCRATCHPAD = 1, 255, 1, 1
_PRIMITIVES_KEPT, _CALLS_KEPT = 1024, 4096
_ALIGNMENT, _HEADER_BYTES = 64, object.__basicsize__

Handle = c_void_p
# Operations on a result before it is stored: ("add",), ("linear", 2.0, 1.0), ("sum", 0.9).
Fused = tuple[tuple[Any, ...], ...]
# Makes a primitive descriptor from the arguments' descriptors, the attributes and any settings.
Describe = Callable[..., Handle]
# An argument's name, shape, strides and type. The strides are in bytes, and None leaves them open.
Argument = tuple[str, tuple[int, ...], tuple[int, ...] | None, np.dtype[Any]]


@cache
def _library() -> Any:
    folder = Path(paddle.__file__).parent / "libs"
    files = [folder / name for name in _FILES if (folder / name).exists()]
    if not files:
        return None
    library: Any = ctypes.CDLL(str(files[0]))
    library.dnnl_version.restype = ctypes.POINTER(c_int)
    library.dnnl_primitive_desc_query_md.restype = c_void_p
    library.dnnl_memory_desc_get_size.restype = c_size_t
    # It is too short to be worth letting other threads run.
    library.point = ctypes.PYFUNCTYPE(c_int, c_void_p, c_void_p)(
        ("dnnl_memory_set_data_handle", library)
    )
    return library if library.dnnl_version()[0] == 3 else None


def _has(instructions: int) -> bool:
    library = _library()
    return bool(library and library.dnnl_get_effective_cpu_isa() & instructions == instructions)


@cache
def is_available() -> bool:
    return _has(_AVX2)


def has_bfloat16() -> bool:
    return _has(_AVX512_BFLOAT16)


def _check(status: int, function: str) -> None:
    if status == _OUT_OF_MEMORY:
        raise MemoryError(f"oneDNN ran out of memory in {function}")
    if status:
        raise RuntimeError(f"oneDNN's {function} failed with status {status}")


def _call(function: str, *arguments: Any) -> None:
    converted = (_for_c(one) for one in arguments)
    _check(getattr(_library(), f"dnnl_{function}")(*converted), function)


def _for_c(value: Any) -> Any:
    if isinstance(value, tuple):
        return (c_int64 * 12)(*value)
    return c_float(value) if isinstance(value, float) else value


def _create(kind: str, function: str, *arguments: Any) -> Handle:
    """Make an object of the library's, which is destroyed with its handle."""
    handle = c_void_p()
    _call(function, byref(handle), *arguments)
    destroy = getattr(_library(), f"dnnl_{kind}_destroy")
    weakref.finalize(handle, destroy, c_void_p(handle.value)).atexit = False
    return handle


@cache
def _engine() -> Handle:
    return _create("engine", "engine_create", 1, c_size_t(0))


@cache
def _stream() -> Handle:
    return _create("stream", "stream_create", _engine(), 1)


def descriptor(kind: str, *arguments: Any) -> Handle:
    """Call `dnnl_<kind>_primitive_desc_create`, with the arguments that follow the engine."""
    return _create("primitive_desc", f"{kind}_primitive_desc_create", _engine(), *arguments)


def describe_copy(given: Mapping[str, Handle], attributes: Handle | None) -> Handle:
    arguments = given["src"], _engine(), given["dst"], _engine(), attributes
    return _create("primitive_desc", "reorder_primitive_desc_create", *arguments)


def _layout(argument: Argument) -> Handle:
    _, shape, strides, dtype = argument
    start = len(shape), shape, _TYPES[dtype]
    if strides is None:
        return _create("memory_desc", "memory_desc_create_with_tag", *start, _ANY_LAYOUT)
    steps = tuple(one if one == ANY_SIZE else one // dtype.itemsize for one in strides)
    return _create("memory_desc", "memory_desc_create_with_strides", *start, steps)


def _size(layout: Handle) -> int:
    return int(_library().dnnl_memory_desc_get_size(layout))


def _attributes(fused: Fused, given: Mapping[str, Handle]) -> Handle:
    attributes = _create("primitive_attr", "primitive_attr_create")
    steps = _create("post_ops", "post_ops_create")
    for number, (name, *values) in enumerate(fused):
        if name == "sum":
            _call("post_ops_append_sum", steps, *values, 0, 0)
        elif values:
            _call("post_ops_append_eltwise", steps, ALGORITHMS[name], *values)
        else:
            _call("post_ops_append_binary", steps, ALGORITHMS[name], given[f"operand{number}"])
    for name in ("src", "other"):
        if f"{name}_factor" in given:
            _call("primitive_attr_set_scales_mask", attributes, _ARGUMENTS[name], 0)
    _call("primitive_attr_set_post_ops", attributes, steps)
    _call("primitive_attr_set_scratchpad_mode", attributes, _OWN_SCRATCHPAD)
    return attributes


class _Entry(ctypes.Structure):
    _fields_ = (("number", c_int), ("memory", c_void_p))


class _Scratch:
    """One growing buffer for each use, which all primitives share."""

    def __init__(self) -> None:
        self._buffers: dict[str, tuple[Array, int]] = {}

    def address(self, use: str, size: int) -> int:
        if use not in self._buffers or len(self._buffers[use][0]) < size + _ALIGNMENT:
            buffer = np.empty(size + _ALIGNMENT, np.uint8)
            self._buffers[use] = buffer, address(buffer) + -address(buffer) % _ALIGNMENT
        return self._buffers[use][1]


_SCRATCH = _Scratch()


class _Primitive:
    """A compiled kernel."""

    def __init__(self, described: Handle) -> None:
        self._described = described
        self.handle = _create("primitive", "primitive_create", described)

    def layout(self, name: str) -> Handle:
        query = _library().dnnl_primitive_desc_query_md
        return c_void_p(query(self._described, _QUERY_ARGUMENT, _ARGUMENTS[name]))


@lru_cache(_PRIMITIVES_KEPT)
def _compile(describe: Describe, settings: Any, fused: Fused, arguments: Any) -> _Primitive:
    given = {one[0]: _layout(one) for one in arguments}
    return _Primitive(describe(given, _attributes(fused, given), *settings))


class Call:
    """A kernel with its arguments' layouts. It takes their addresses, in the same order."""

    def __init__(self, primitive: _Primitive, layouts: dict[str, Handle]) -> None:
        self._primitive, self._scratch = primitive, _size(primitive.layout("scratchpad"))
        if self._scratch:
            layouts = {**layouts, "scratchpad": primitive.layout("scratchpad")}
        self._memories = [
            _create("memory", "memory_create", one, _engine(), None) for one in layouts.values()
        ]
        entries = map(_Entry, map(_ARGUMENTS.get, layouts), self._memories)
        self._call = primitive.handle, _stream(), len(layouts), (_Entry * len(layouts))(*entries)
        self._point, self._execute = _library().point, _library().dnnl_primitive_execute
        self._numbers = [one.value for one in self._memories]

    def __call__(self, *addresses: int) -> None:
        if self._scratch:
            addresses += (_SCRATCH.address("scratchpad", self._scratch),)
        if status := sum(map(self._point, self._numbers, addresses)) or self._execute(*self._call):
            _check(status, "primitive_execute")


def address(array: Array) -> int:
    """Ten times as fast as `array.ctypes.data`. NumPy's ABI puts it right after the header."""
    return c_size_t.from_address(id(array) + _HEADER_BYTES).value


def argument(name: str, array: Array) -> Argument:
    return name, array.shape, array.strides, array.dtype


@lru_cache(_CALLS_KEPT)
def prepare(
    describe: Describe, settings: Any, fused: Fused, arguments: Any, general: Any = None
) -> Call:
    """Compile a kernel for these arguments, or for `general` ones that have `ANY_SIZE`."""
    primitive = _compile(describe, settings, fused, general or arguments)
    return Call(primitive, {one[0]: _layout(one) for one in arguments})


def run(describe: Describe, *settings: Any, fused: Fused = (), **arrays: Array) -> None:
    """Run a kernel, which is compiled once for these shapes, strides and types."""
    arguments = tuple([(name, one.shape, one.strides, one.dtype) for name, one in arrays.items()])
    prepare(describe, settings, fused, arguments)(*map(address, arrays.values()))


def bind(
    describe: Describe, *settings: Any, fused: Fused = (), **arrays: Array
) -> Callable[[], None]:
    """As `run`, for a kernel that runs many times on the same arrays. Keep those alive."""
    arguments = tuple([argument(*pair) for pair in arrays.items()])
    return partial(prepare(describe, settings, fused, arguments), *map(address, arrays.values()))


def run_with_weights(
    describe: Describe, *settings: Any, fused: Fused = (), dtype: Any, **arrays: Array | None
) -> None:
    """Copy `weights` to, or `diff_weights` from, the layout that suits the kernel, in `dtype`."""
    given = {name: one for name, one in arrays.items() if one is not None}
    name = "weights" if "weights" in given else "diff_weights"
    weights = given.pop(name)
    others = tuple(argument(*pair) for pair in given.items())
    call, copy, size = _with_weights(
        describe, settings, fused, argument(name, weights), dtype, others
    )
    packed = _SCRATCH.address("weights", size)
    if name == "weights":
        copy(address(weights), packed)
    call(packed, *map(address, given.values()))
    if name == "diff_weights":
        copy(packed, address(weights))


@lru_cache(_PRIMITIVES_KEPT)
def _with_weights(
    describe: Describe, settings: Any, fused: Fused, weights: Argument, dtype: Any, others: Any
) -> tuple[Call, Call, int]:
    name, shape, *_ = weights
    primitive = _compile(describe, settings, fused, ((name, shape, None, dtype), *others))
    ends = _layout(weights), (packed := primitive.layout(name))
    pair = dict(zip(("src", "dst"), ends if name == "weights" else ends[::-1], strict=True))
    copy = Call(_Primitive(describe_copy(pair, _attributes((), pair))), pair)
    layouts = {name: packed, **{one[0]: _layout(one) for one in others}}
    return Call(primitive, layouts), copy, _size(packed)
