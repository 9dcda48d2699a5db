"""Judge a reproduction against the records of its original, which it carries."""

from dataclasses import asdict
from typing import Any

from oarlock.protocol.errors import Stopped
from oarlock.protocol.findings import Finding, error
from oarlock.runs.folder import Run
from oarlock.runs.manifest import Reproduced

from . import curves, differences
from .curves import Curves, Divergence

IDENTICAL, WITHIN_TOLERANCE, DIFFERENT = "identical", "within-tolerance", "different"
SAME_STEPS, VARIATION = "same-steps", "variation"

TOLERANCE = 0.02


def record(run: Run) -> None:
    """Log the verdict of a reproduction that has trained to its end, once."""
    origin, result = run.read_manifest().get("reproduces"), run.result()
    is_done = result.status == "stopped" or (result.status == "ok" and run.model.is_dir())
    if not origin or result.reproduction or not is_done:
        return
    values = judge(run.original, run, origin)
    run.log_event({"type": "verdict", "values": values})
    if values["verdict"] == DIFFERENT:
        run.log_findings([_not_reproduced(values)])
        run.log_end(Stopped())


def judge(original: Run, run: Run, origin: Reproduced) -> dict[str, Any]:
    then, now = curves.of_run(original), curves.of_run(run)
    old, new = original.result(), run.result()
    if not old.weights_sha256:  # it says nothing of the steps that it never reached
        now = {step: values for step, values in now.items() if step <= max(then, default=-1)}
    diverged = curves.first_divergence(then, now)
    gaps = _gaps(original, run, then, now)
    values: dict[str, Any] = {}
    if origin["variation"]:
        verdict, values = VARIATION, {"variation": origin["variation"], "gaps": gaps}
    elif old.weights_sha256 and old.weights_sha256 == new.weights_sha256:
        verdict, diverged = IDENTICAL, None
    elif not (old.weights_sha256 or diverged):
        verdict, values = SAME_STEPS, {"steps": max(then, default=0)}
    else:
        excuses = _other_arithmetic(original, run)
        has_ended_alike = bool(new.weights_sha256) or not old.weights_sha256
        is_close = bool(gaps) and all(gap <= origin["tolerance"] for gap in gaps.values())
        verdict = WITHIN_TOLERANCE if excuses and has_ended_alike and is_close else DIFFERENT
        values = {"gaps": gaps, "other_arithmetic": excuses, "tolerance": origin["tolerance"]}
    return {
        "verdict": verdict,
        "original": origin.get("run_id") or origin["run_dir"],
        **values,
        **({"diverged": asdict(diverged)} if diverged else {}),
        "differences": [one.to_json() for one in differences.between(original, run)],
    }


def _gaps(original: Run, run: Run, then: Curves, now: Curves) -> dict[str, float]:
    """The differences, as shares of the larger value."""
    name = original.read_job().config.recipe.metric.name
    pairs = {
        name: (original.result().metrics.get(name), run.result().metrics.get(name)),
        f"mean {curves.LOSS}": (curves.mean_loss(then), curves.mean_loss(now)),
    }
    return {
        key: 0.0 if one == other else abs(one - other) / max(abs(one), abs(other))
        for key, (one, other) in pairs.items()
        if one is not None and other is not None
    }


def _other_arithmetic(original: Run, run: Run) -> list[str]:
    """The reasons not to expect the same bits. With none, only identical weights will do."""
    one, other = (_arithmetic(it) for it in (original, run))
    reasons = [f"another {name}" for name in one if one[name] != other[name]]
    then, now = (it.read_manifest()["hardware"].get("instructions") for it in (original, run))
    if then != now:  # an older run does not say
        reasons.append(f"{'perhaps ' * (then is None)}another instruction set")
    return reasons or (["a GPU"] if run.read_job().decisions.device == "gpu" else [])


def _arithmetic(run: Run) -> dict[str, Any]:
    manifest, decisions = run.read_manifest(), run.read_job().decisions
    return {
        "device": decisions.device,
        "processor": manifest["hardware"]["processor"],
        "maths kernel": decisions.mkl_kernel,
        "number of threads": decisions.threads,
        "precision": any(one.code == "precision-unused" for one in run.result().findings),
        "operating system": manifest["hardware"]["system"].partition("-")[0],
        "C library": manifest["hardware"]["system"].partition("-with-")[2],
        "Python": manifest["environment"]["python"].rpartition(".")[0],
    }


def describe(diverged: Divergence) -> str:
    first, second = told_apart(diverged.first, diverged.second)
    return f"They part at step {diverged.step}, where {diverged.metric} is {first} and {second}."


def told_apart(*values: float | None) -> list[str]:
    """Write numbers with four significant digits, or with as many as it takes to differ."""
    for digits in range(4, 18):
        texts = ["missing" if one is None else f"{one:.{digits}g}" for one in values]
        if len(set(texts)) == len(texts):
            break
    return texts


def _not_reproduced(values: dict[str, Any]) -> Finding:
    lines = ["the run was not reproduced"]
    if "diverged" in values:
        lines.append(describe(Divergence(**values["diverged"])))
    else:
        lines.append("Every step logged the same metrics, yet the weights differ.")
    if any(one["key"] == "labels" for one in values["differences"]):
        fix = "Its labels differ. If they come from a folder's name, give the folder its old one."
    elif reasons := values["other_arithmetic"]:
        fix = f"It ran with {' and '.join(reasons)}. Use the same, or allow more with --tolerance."
    else:
        fix = (
            "The machine is alike. Look for randomness or a file that the recipe does not declare."
        )
    return error("not-reproduced", "\n".join(lines), fix)
