"""Write predict.py, the recipe's modules that it uses, and requirements.txt."""

import ast
import inspect
import platform
import re
import shutil
from collections.abc import Iterator
from importlib import metadata
from pathlib import Path

from oarlock.protocol.errors import UsageError
from oarlock.protocol.files import write_text
from oarlock.protocol.findings import error
from oarlock.protocol.layout import REQUIREMENTS, SCRIPT
from oarlock.worker.sdk.export_spec import Script

_FORBIDDEN = re.compile(r"(oarlock|paddle\w*)(\.|$)")


def write(script: Script, recipe: str, folder: Path) -> str:
    """Return the entry, as MODULE:FUNCTION."""
    entry = Path(inspect.getfile(script.load))
    root, modules = modules_reached(entry)
    package = folder / ("recipe_" + re.sub(r"\W", "_", recipe, flags=re.ASCII))
    for module in modules:
        copy = package / module.relative_to(root)
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(module, copy)
    for name, content in script.files.items():
        (copy := package / name).parent.mkdir(parents=True, exist_ok=True)
        copy.write_bytes(content.read_bytes() if isinstance(content, Path) else content.encode())
    # The recipe's own sets up the worker.
    write_text(package / "__init__.py", f'"""The modules of the recipe that {SCRIPT} uses."""\n')
    shutil.copyfile(Path(__file__).with_name(SCRIPT), folder / SCRIPT)
    python = ".".join(platform.python_version_tuple()[:2])
    lines = [f"# {SCRIPT} was verified with these versions, on Python {python}."]
    lines += map(_pinned, requirements(script))
    write_text(folder / REQUIREMENTS, "\n".join(lines) + "\n")
    path = entry.relative_to(root).with_suffix("").parts
    return f"{'.'.join([package.name, *path])}:{script.load.__name__}"


def requirements(script: Script) -> list[str]:
    return sorted({"numpy", "onnxruntime", *script.requirements}, key=str.lower)


def modules_reached(entry: Path) -> tuple[Path, list[Path]]:
    """The highest folder that relative imports from `entry` start in, and the files they load."""
    root, found, waiting = entry.parent, set[Path](), [entry]
    while waiting:
        found.add(module := waiting.pop())
        for node in _imports(ast.parse(module.read_bytes())):
            if isinstance(node, ast.ImportFrom) and node.level:
                start = module.parents[node.level - 1]
                root = start if root.is_relative_to(start) else root
                parent = start.joinpath(*(node.module or "").split("."))
                waiting += _files([parent, *(parent / one.name for one in node.names)])
            else:
                _refuse_paddle_and_oarlock(node, module)
        packages = [one for file in found for one in file.parents if root in one.parents]
        waiting = sorted({*waiting, *_files(packages)} - found - {root / "__init__.py"})
    return root, sorted(found)


def _imports(node: ast.AST) -> Iterator[ast.Import | ast.ImportFrom]:
    if isinstance(node, ast.Import | ast.ImportFrom):
        yield node
    is_for_types = isinstance(node, ast.If) and ast.unparse(node.test).endswith("TYPE_CHECKING")
    for child in getattr(node, "orelse", []) if is_for_types else ast.iter_child_nodes(node):
        yield from _imports(child)


def _files(modules: list[Path]) -> list[Path]:
    files = (file for one in modules for file in (Path(f"{one}.py"), one / "__init__.py"))
    return [file for file in files if file.is_file()]


def _refuse_paddle_and_oarlock(node: ast.Import | ast.ImportFrom, module: Path) -> None:
    is_from = isinstance(node, ast.ImportFrom)
    names = [getattr(node, "module", "")] if is_from else [one.name for one in node.names]
    for name in filter(_FORBIDDEN.match, names):
        message = f"{SCRIPT} needs this module, which imports {name}"
        fix = "Move the code that needs Paddle or Oarlock to a module that it does not import."
        raise UsageError(error("bad-recipe", message, fix, module, node.lineno))


def _pinned(name: str) -> str:
    try:
        return f"{name}=={metadata.version(name)}"
    except metadata.PackageNotFoundError:
        message = f"{SCRIPT} requires {name}, which the recipe's environment lacks"
        fix = "In `Script.requirements`, give each package's name as pip knows it, with no version."
        raise UsageError(error("bad-recipe", message, fix)) from None
