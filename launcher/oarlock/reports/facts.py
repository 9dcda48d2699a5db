"""What a run was given, what it did, and where it ran."""

from collections.abc import Iterable
from dataclasses import replace

from oarlock.protocol.findings import some_of
from oarlock.runs.result import StageResult

from .commands import name_of
from .record import ReportData
from .wording import counted

_MOST_LABELS = 40

Rows = list[tuple[str, str]]


def data(record: ReportData) -> Rows:
    counts, labels = (record.result.data.get(key, ()) for key in ("examples", "labels"))
    check, paths = record.history.stages.get("check"), record.job.data
    sizes = ", ".join(f"{count:,} {split}" for split, count in dict(counts).items())
    rows = [
        ("Summary", (check and check.detail) or sizes),
        (counted(len(labels), "label"), some_of(labels, _MOST_LABELS)),
        *(("Path" if split == "train" else f"Path of {split}", paths[split]) for split in paths),
    ]
    return _known(rows)


def stages(record: ReportData) -> list[StageResult]:
    """The stage in which the run ended says how."""
    status = record.result.status
    endings = {"failed": status, "running": status} if status != "ok" else {}
    return [
        replace(one, status=endings.get(one.status, one.status))
        for one in record.history.stages.values()
    ]


def setting(record: ReportData) -> Rows:
    manifest, decisions, config = record.manifest, record.job.decisions, record.job.config
    hardware, git = manifest["hardware"], manifest.get("git", {})
    machine = f"{counted(hardware['cores'], 'core')}, {hardware['memory_bytes'] / 1e9:.0f} GB"
    precision = config.train.precision
    if precision == "auto":
        precision = record.result.decisions.get("precision", precision)
    compute = [decisions.device, precision, counted(decisions.threads, "thread")]
    compute += [f"{config.ranks.count} ranks"] if config.ranks.count > 1 else []
    origin = manifest.get("reproduces")
    rows = [
        ("MLflow run", record.result.run_id),
        ("Reproduces", origin and name_of(origin)),
        ("Model of", record.evaluates and name_of(record.evaluates)),
        ("Base", not record.evaluates and record.base_name),
        ("Seed", str(config.seed)),
        ("Environment", "{name} ({variant}), Python {python}".format(**manifest["environment"])),
        ("Compute", ", ".join([*compute, f"MKL kernel {decisions.mkl_kernel}"])),
        ("Processor", f"{hardware['processor']}, {machine}"),
        ("GPU", hardware.get("gpu") and f"{hardware['gpu']}, {hardware.get('driver')}"),
        ("System", hardware["system"]),
        ("Oarlock", manifest["oarlock"]),
        ("Commit", git.get("commit", "") + (", with changes" if git.get("dirty") else "")),
    ]
    return _known(rows)


def digests(record: ReportData) -> Rows:
    job = record.job
    own = {
        "weights": record.result.weights_sha256,
        "code": job.code_sha256,
        "lock": job.lock_sha256,
    }
    return _known([*own.items(), *record.manifest["fingerprints"].items()])


def _known(rows: Iterable[tuple[str, object]]) -> Rows:
    return [(name, str(value)) for name, value in rows if value]
