"""The optional extras that bring Hydra's plugins."""

from oarlock.common import locations
from oarlock.protocol.findings import Finding, error

_EXTRA_OF = {
    "hydra/sweeper/optuna": "optuna",
    "hydra/launcher/ray": "ray",
    "hydra/launcher/submitit_local": "slurm",
    "hydra/launcher/submitit_slurm": "slurm",
}


def if_missing(preset: str) -> Finding | None:
    """For a preset that Hydra did not find."""
    extra = _EXTRA_OF.get(preset)
    if extra is None:
        return None
    if (locations.BUNDLED / "Makefile").is_file():
        fix = f"Run `{locations.install_command(extra)}` in {locations.BUNDLED}."
    else:
        fix = f"Install Oarlock again with that extra, as in `pip install './FILE.whl[{extra}]'`."
    group, _, name = preset.rpartition("/")
    return error("missing-extra", f'{group}={name} needs the extra "{extra}"', fix)
