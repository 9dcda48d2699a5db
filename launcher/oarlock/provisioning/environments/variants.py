"""Find an environment's variants: those that it declares, and those that a user derived."""

import sysconfig
from dataclasses import dataclass
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from oarlock.common import locations, quoting
from oarlock.common.spelling import suggestion
from oarlock.protocol.errors import UsageError
from oarlock.protocol.findings import Finding, error, warning

from . import declaration
from .declaration import Declaration
from .needs import Needs

GPU_PADDLE = "paddlepaddle-gpu"
FOLDER = "variants"


@dataclass(frozen=True)
class Variant:
    declaration: Declaration
    name: str

    @property
    def needs(self) -> Needs:
        return self.declaration.needs_of(self.name)

    @property
    def drives_gpu(self) -> bool:
        wanted = map(Requirement, self.declaration.requirements(self.name))
        return bool(self.needs.cuda) or any(
            canonicalize_name(one.name) == GPU_PADDLE for one in wanted
        )

    def __str__(self) -> str:
        return f"{self.declaration.name} ({self.name})"


def own_folder(declared: Declaration, name: str) -> Path:
    """In OARLOCK_HOME, so that it outlives the cache and an update of Oarlock."""
    return locations.home() / FOLDER / declared.name / name


def declared_in(declared: Declaration) -> list[Variant]:
    return [Variant(declared, name) for name in declared.variants]


def all_of(declared: Declaration) -> list[Variant]:
    """Of two with one name, the earlier counts."""
    found = {one.name: one for one in declared_in(declared)}
    for root in filter(None, (locations.home(), locations.offline())):
        for file in sorted((root / FOLDER / declared.name).glob("[!.]*/pyproject.toml")):
            name = file.parent.name
            if name not in found:
                found[name] = Variant(declaration.load(file.parent), name)
    return list(found.values())


def named(declared: Declaration, text: str) -> list[Variant]:
    """The variant of this name, or those in the folder that it names."""
    if text in declared.variants:
        return [Variant(declared, text)]
    known = {one.name: one for one in all_of(declared)}
    if text in known:
        return [known[text]]
    folder = locations.user_path(text)
    if not (folder / "pyproject.toml").is_file():
        message = f'the environment {declared.name} has no variant "{text}"'
        fix = suggestion(text, known, "Its variants are")
        raise UsageError(error("unknown-variant", message, fix, declared.pyproject))
    other = declaration.load(folder)
    if other.name != declared.name:
        message = f"this is a variant of {other.name}, and the recipe needs {declared.name}"
        fix = f"Derive one with `{derive_command(declared)}`."
        raise UsageError(error("unknown-variant", message, fix, other.pyproject))
    return declared_in(other)


def derive_command(declared: Declaration, index: str = "URL") -> str:
    return f"oarlock env lock {quoting.quote(declared.argument)} --index {quoting.quote(index)}"


def if_outdated(variant: Variant, declared: Declaration) -> list[Finding]:
    """A derived variant is a copy, which an update of Oarlock leaves behind."""
    if not variant.needs.index or variant.declaration.dependencies == declared.dependencies:
        return []
    message = f"the variant {variant.name} was derived from an earlier {declared.name}"
    command = f"{derive_command(declared, variant.needs.index)} --variant {variant.name}"
    return [warning("old-variant", message, f"Run `{command}`.", variant.declaration.pyproject)]


def require_platform(variant: Variant) -> None:
    if not variant.needs.fits_platform:
        platforms = ", ".join(variant.needs.platforms)
        message = f"{variant} is for {platforms}, and this is {sysconfig.get_platform()}"
        fix = "Use the cpu variant. On Windows, WSL2 counts as Linux."
        raise UsageError(error("unsupported-platform", message, fix))
