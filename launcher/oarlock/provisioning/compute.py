"""Choose the variant, the device, the threads and the maths kernel for this machine."""

from dataclasses import dataclass, field, replace
from pathlib import Path

from oarlock.protocol import system
from oarlock.protocol.config import Config
from oarlock.protocol.errors import UsageError
from oarlock.protocol.findings import Finding, error, note, warning
from oarlock.protocol.job import Decisions
from oarlock.protocol.system import Processor

from .devices import driver, exposure, fitting
from .devices.fitting import Fit
from .environments import builds, declaration, offline, variants
from .environments.builds import Environment
from .environments.declaration import DEFAULT_VARIANT, Declaration
from .environments.variants import Variant

# The MKL inside Paddle takes a slow path on AMD unless MKL_DEBUG_CPU_TYPE names a kernel.
# The fastest comes first: the variable's value, and the flags that the kernel needs.
_KERNELS = {
    "avx512": ("7", {"avx512f", "avx512bw", "avx512cd", "avx512dq", "avx512vl"}),
    "avx2": ("5", {"avx2", "fma"}),
}
_SLOW_VENDORS = ("AuthenticAMD", "HygonGenuine")


@dataclass(frozen=True)
class Choice:
    declaration: Declaration
    variant: str
    decisions: Decisions
    findings: list[Finding] = field(default_factory=list)  # say why, and go into the run


def choose(config: Config, recipe_folder: Path) -> Choice:
    """Choose the variant and the device for a new run, before anything is downloaded."""
    declared = declaration.find(config.recipe.environment, recipe_folder)
    wanted = config.compute.variant
    offered = variants.named(declared, wanted) if wanted else variants.all_of(declared)
    variant, device, findings = _choose_device(config, declared, offered)
    findings += variants.if_outdated(variant, declared)
    return Choice(variant.declaration, variant.name, decide(config, device), findings)


def choose_again(config: Config, declared: Declaration, variant: str, then: Decisions) -> Choice:
    """Repeat a stored run's decisions, as far as this machine can follow them."""
    try:
        now = replace(then, mkl_kernel=mkl_kernel(then.mkl_kernel, system.processor()))
    except UsageError:
        now = replace(then, mkl_kernel=mkl_kernel("auto", system.processor()))
    if then.device == "cpu" or (found := fit(Variant(declared, variant))).cards:
        return Choice(declared, variant, now)
    message = f"the run used a GPU, and here it uses the CPU\n{_sentence(found.why)}"
    finding = warning("gpu-unused", message, found.fix)
    return Choice(declared, variant, replace(now, device="cpu"), [finding])


def choose_within(config: Config, declared: Declaration, variant: str) -> Choice:
    """Choose anew in a stored run's environment, for a changed device or compute."""
    _, device, findings = _choose_device(config, declared, [Variant(declared, variant)])
    return Choice(declared, variant, decide(config, device), findings)


def require(decisions: Decisions, declared: Declaration, variant: str) -> None:
    """Raises unless this machine can run what a stored run recorded."""
    stored = Variant(declared, variant)
    variants.require_platform(stored)
    mkl_kernel(decisions.mkl_kernel, system.processor())
    if decisions.device == "gpu" and not (found := fit(stored)).cards:
        message = f"the run trains on a GPU, and here it cannot\n{_sentence(found.why)}"
        advice = found.fix if found.obstacle in ("absent", "driver") else "Use a card that it can."
        raise UsageError(error("no-gpu", message, f"{advice} A new run can take device=cpu."))


def decide(config: Config, device: str | None = None) -> Decisions:
    """`device` is what `choose` found. Without it, only the CPU can be decided on."""
    if device is None and config.device == "gpu":
        message = "device=gpu needs a variant of the environment, and none was chosen"
        raise UsageError(error("no-gpu", message, "Use device=cpu or device=auto."))
    threads = threads_for(config, system.usable_cores())
    kernel = mkl_kernel(config.compute.mkl_kernel, system.processor())
    return Decisions(device or "cpu", threads, kernel, config.compute.deterministic)


def threads_for(config: Config, cores: int) -> int:
    """For each of the ranks that share these cores."""
    return config.compute.threads or max(1, cores // config.ranks.per_node)


def fit(variant: Variant) -> Fit:
    """The cards that a variant can drive here."""
    needs = variant.needs
    if not variant.drives_gpu:
        why = f"the variant {variant.name} is locked only for the CPU"
        return Fit((), "absent", why, "Use a variant that `oarlock env list` shows with CUDA.")
    found = fitting.fit(driver.find(), needs.cuda, needs.capabilities)
    if not needs.fits_platform and found.obstacle != "absent":
        why = f"the variant {variant.name} is only for {', '.join(needs.platforms)}"
        return Fit((), "driver", why, "On Windows, run Oarlock inside WSL2.")
    if found.obstacle in ("newer", "older"):
        return replace(found, why=f"the variant {variant.name} {found.why}")
    return found


def best_fit(declared: Declaration, offered: list[Variant]) -> tuple[Variant, Fit]:
    """The first variant that drives the most cards here, or else the one that comes nearest."""
    able = [one for one in offered if one.drives_gpu] or offered[:1]
    order = (None, "driver", "newer", "older", "absent")
    variant, found = min(
        ((one, fit(one)) for one in able),
        key=lambda pair: (
            order.index(pair[1].obstacle),
            _is_out_of_reach(pair[0]),
            -len(pair[1].cards),
        ),
    )
    if found.obstacle == "newer":
        command = variants.derive_command(declared)
        how = f"Run `{command}` with Paddle's index for that CUDA; see docs/gpu.md."
        found = replace(found, fix=f"{found.fix} {how}")
    return variant, found


def hardware(decisions: Decisions, environment: Environment) -> dict[str, str]:
    """For a run's manifest: the cards that it may use, and their driver."""
    machine = driver.find() if decisions.device == "gpu" else None
    if machine is None:
        return {}
    cards = fit(Variant(environment.declaration, environment.variant)).cards
    return {"gpu": ", ".join(map(str, cards)), "driver": f"CUDA {driver.dotted(machine.cuda)}"}


def if_unfit(variant: Variant) -> list[Finding]:
    """Warn if a GPU variant that was asked for by name does not fit this machine."""
    if not variant.drives_gpu or (found := fit(variant)).obstacle in (None, "absent"):
        return []
    message = f"{variant} would not use this machine's GPU\n{_sentence(found.why)}"
    return [warning("gpu-unused", message, found.fix)]


def _choose_device(
    config: Config, declared: Declaration, offered: list[Variant]
) -> tuple[Variant, str, list[Finding]]:
    plain = min(
        offered,
        key=lambda one: (_is_out_of_reach(one), one.name != DEFAULT_VARIANT, one.drives_gpu),
    )
    if config.device == "cpu":
        return plain, "cpu", []
    variant, found = best_fit(declared, offered)
    found = _enough(found, config)
    if found.cards and config.device == "auto" and _is_out_of_reach(variant):
        why = f"the folder in OARLOCK_OFFLINE lacks {variant}"
        found = Fit((), "driver", why, "Fetch again with device=gpu.")
    if found.cards:
        return variant, "gpu", [_on_gpu(variant, found, config.ranks.per_node)]
    if config.device == "gpu":
        message = f"device=gpu cannot be used: {found.why}"
        raise UsageError(error("no-gpu", message, f"{found.fix} Or use device=cpu."))
    if found.obstacle == "absent":
        return plain, "cpu", [note("device-chosen", f"using the CPU: {found.why}")]
    message = f"using the CPU, although there is a GPU\n{_sentence(found.why)}"
    return plain, "cpu", [warning("gpu-unused", message, found.fix)]


def _enough(found: Fit, config: Config) -> Fit:
    ranks, usable = config.ranks.per_node, len(found.cards)
    if 0 < usable < ranks:
        why = f"ranks.per_node={ranks} needs as many cards, and {usable} can be used"
        return Fit((), "driver", why, f"Set ranks.per_node={usable}.")
    return found


def _on_gpu(variant: Variant, found: Fit, ranks: int) -> Finding:
    machine = driver.find()
    assert machine is not None
    used = ", ".join(f"card {card.address}, {card}" for card in found.cards[:ranks])
    lines = [
        f"using the GPU: {used}",
        f"The variant {variant.name} fits it, and the driver (CUDA {driver.dotted(machine.cuda)}).",
        *(
            f"It cannot drive card {card.address}, {card}."
            for card in machine.cards
            if card not in found.cards
        ),
    ]
    hints = []
    if len(found.cards) > ranks:
        hints.append(f"ranks.per_node={len(found.cards)} uses every card that fits.")
    if (size := variant.needs.gigabytes) and not builds.built(variant.declaration, variant.name):
        hints.append(f"Building it takes about {size:.0f} GB of disk; device=cpu does without.")
    return note("device-chosen", "\n".join(lines), " ".join(hints) or None)


def _is_out_of_reach(variant: Variant) -> bool:
    return offline.lacks(variant.declaration, variant.name)


def _sentence(clause: str) -> str:
    return f"{clause[0].upper()}{clause[1:]}." if clause.split()[0].isalpha() else f"{clause}."


def instruction_sets(processor: Processor) -> list[str]:
    """Paddle and NumPy pick kernels by them. Virtual machines give unlike processors one name."""
    return [name for name, (_, flags) in _KERNELS.items() if flags <= processor.flags]


def mkl_kernel(wanted: str, processor: Processor) -> str:
    supported = instruction_sets(processor)
    if wanted == "auto":
        return supported[0] if supported and processor.vendor in _SLOW_VENDORS else "default"
    if wanted not in (*supported, "default"):
        message = f"this processor cannot run MKL's {wanted} kernel"
        fix = "Use a machine that can, or start a run with compute.mkl_kernel=auto."
        raise UsageError(error("unsupported-kernel", message, fix))
    return wanted


def variables(decisions: Decisions, environment: Environment | None = None) -> dict[str, str]:
    threads = str(decisions.threads)
    # NumPy keeps to one thread, so that prepared data is the same for any number of threads.
    chosen = {"OMP_NUM_THREADS": threads, "MKL_NUM_THREADS": threads, "OPENBLAS_NUM_THREADS": "1"}
    # An idle thread would spin for 200 ms, on a core that loads data or serves another run.
    chosen["KMP_BLOCKTIME"] = "10"
    if decisions.mkl_kernel in _KERNELS:
        chosen["MKL_DEBUG_CPU_TYPE"] = _KERNELS[decisions.mkl_kernel][0]
    return chosen | (_card_variables(decisions, environment) if environment else {})


def _card_variables(decisions: Decisions, environment: Environment) -> dict[str, str]:
    variant = Variant(environment.declaration, environment.variant)
    if decisions.device == "cpu":  # else Paddle would take a card as it is imported
        return exposure.NO_CARDS if variant.drives_gpu else {}
    machine, library_path = driver.find(), environment.variables().get("LD_LIBRARY_PATH", "")
    return exposure.variables(machine, fit(variant).cards, library_path) if machine else {}
