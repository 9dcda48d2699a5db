"""Every patch of Paddle, and of how libraries are imported. Importing this imports no Paddle.

They are here because each recipe needs them. A recipe's own are in its upstream.py.
"""

import gc
import importlib
import importlib.util
import os
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager, nullcontext
from functools import partial
from importlib import metadata
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path
from types import ModuleType
from typing import Any
from unittest import mock


def defer_packages(*names: str) -> None:
    """Delay each package's slow `__init__` until one of its names is used. List parents first."""
    for name in names:
        if name in sys.modules or not (spec := importlib.util.find_spec(name)):
            continue
        package = sys.modules[name] = importlib.util.module_from_spec(spec)
        vars(package)["__getattr__"] = partial(_find, package)
        parent, _, child = name.rpartition(".")
        if parent:
            setattr(sys.modules[parent], child, package)
        else:  # its own modules ask for this
            vars(package)["__version__"] = metadata.version(name)


def _find(package: ModuleType, name: str) -> Any:
    if name.startswith("_") and name != "__all__":
        raise AttributeError(name)  # inspect and warnings ask such things of every module
    if PathFinder.find_spec(name, package.__path__):
        return importlib.import_module(f"{package.__name__}.{name}")
    assert package.__spec__ is not None
    assert package.__spec__.loader is not None
    del package.__getattr__
    package.__spec__.loader.exec_module(package)
    return getattr(package, name)


def keep_signals(install: Callable[[], None]) -> None:
    """Call `install` now, and again once Paddle has been imported, whoever imports it.

    Paddle takes SIGTERM and the crash signals for itself. Training would then die unsaved, and a
    segfault would leave no Python stack.
    """
    install()
    sys.meta_path.insert(0, _AfterPaddle(install))


class _AfterPaddle:
    def __init__(self, install: Callable[[], None]) -> None:
        self._install = install

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        spec = PathFinder.find_spec(name) if name == "paddle" else None
        if spec and spec.loader:
            execute = spec.loader.exec_module

            def execute_and_install(module: ModuleType) -> None:
                gc.disable()  # its modules hold no garbage, and searching them slows the import
                try:
                    execute(module)
                finally:
                    gc.freeze()
                    gc.enable()
                module.disable_signal_handler()
                self._install()

            spec.loader.exec_module = execute_and_install  # type: ignore[method-assign]
        return spec


@contextmanager
def blank_weights() -> Iterator[None]:
    """Start new layers from zeros, if they will be loaded anyway. Random values take seconds."""
    import paddle

    def zeros(shape: Any, *_: Any, **__: Any) -> Any:  # Paddle 3 adds out=None
        return paddle.zeros(shape)

    with ExitStack() as stack:
        for name in ("uniform", "gaussian", "truncated_gaussian_random"):
            stack.enter_context(mock.patch.object(paddle._C_ops, name, zeros))
        yield


def use_store(host: str, port: int, ranks: int) -> None:
    """Make the ranks meet at the launcher's store. Paddle's own listens on every interface."""
    from paddle.base import core

    store = core.TCPStore(host, port, False, ranks)
    core.create_or_get_global_tcp_store = lambda: store


@contextmanager
def tracing(network: Any, scratch: Path) -> Iterator[None]:
    """The workarounds that hold while Paddle makes a static graph."""
    import paddle

    def masked(row: int, _: Any, ids: tuple[Any], vectors: Any) -> Any:
        return vectors * (ids[0] != row).astype(vectors.dtype).unsqueeze(-1)

    with ExitStack() as stack:
        # To zero an embedding's padding row, paddle2onnx would add a second table of the same size.
        for layer in network.sublayers():
            if type(layer) is paddle.nn.Embedding and layer._padding_idx is not None:
                hook = partial(masked, layer._padding_idx % layer.weight.shape[0])
                stack.callback(layer.register_forward_post_hook(hook).remove)
                stack.enter_context(mock.patch.object(layer, "_padding_idx", None))
        # Paddle 3 runs Paddle 2's format too, and the locked paddle2onnx reads only that one.
        stack.enter_context(getattr(paddle.pir_utils, "DygraphOldIrGuard", nullcontext)())
        # Paddle leaves the code that it rewrites in ~/.cache, unless Python exits the slow way.
        home = str(scratch)
        stack.enter_context(mock.patch.dict(os.environ, HOME=home, USERPROFILE=home))
        yield


def save_graph(layer: Any, stem: Path) -> None:
    """`paddle.jit.save`, by a path without folders.

    On Windows, Paddle's C++ would write the weights elsewhere if a folder's name is not ASCII.
    """
    import paddle

    with ExitStack() as stack:
        stack.callback(os.chdir, Path.cwd())
        os.chdir(stem.parent)
        relative = os.path.join(os.curdir, stem.name)  # noqa: PTH118
        io = paddle.static.io
        stack.enter_context(mock.patch.object(io, "_normalize_path_prefix", return_value=relative))
        paddle.jit.save(layer, str(stem))


def name_outputs(file: Path, names: Iterable[str]) -> None:
    """Rename a saved graph's outputs, which Paddle calls save_infer_model/scale_0.tmp_0."""
    from paddle.base import core

    program = core.ProgramDesc(file.read_bytes())
    block = program.block(0)
    ops = [block.op(number) for number in range(block.op_size())]
    fetched = {op.attr("col"): op.input("X")[0] for op in ops if op.type() == "fetch"}
    for column, name in enumerate(names):
        for op in ops:
            op._rename_input(fetched[column], name)
            op._rename_output(fetched[column], name)
        block._rename_var(fetched[column].encode(), name.encode())
    file.write_bytes(program.serialize_to_string())
