"""Runs that each released format version stored. scripts/store_runs.py makes them."""

import tarfile

import pytest

from oarlock import launch
from oarlock.comparison.verdicts import TOLERANCE
from oarlock.runs import lookup
from oarlock.runs.folder import MANIFEST_VERSION
from scripts.store_runs import PLACE, relocate
from tests.support import ROOT
from tests.support.command import oarlock


@pytest.mark.parametrize("version", range(1, MANIFEST_VERSION + 1))
def test_a_stored_run_is_shown_resumed_and_reproduced(version, mlflow, tmp_path, monkeypatch):
    with tarfile.open(ROOT / f"tests/stored/format-{version}.tar.xz") as archive:
        archive.extraction_filter = getattr(tarfile, "data_filter", None)
        archive.extractall(tmp_path)
    relocate(tmp_path, PLACE, str(tmp_path))
    monkeypatch.setenv("OARLOCK_HOME", str(tmp_path / "home"))
    interrupted, finished = lookup.all_runs()

    shown = oarlock("show", finished.run_id, "--json").json
    assert (shown["status"], shown["manifest"]["version"]) == ("ok", version)
    assert shown["metrics"]["dev/error"] == pytest.approx(0.3164, abs=1e-4)
    assert interrupted.result().status == "interrupted"

    resumed = launch.resume(interrupted.run_id)
    assert resumed.metrics == pytest.approx(shown["metrics"], rel=TOLERANCE)
    assert [one.code for one in resumed.findings if one.severity != "note"] == []
    losses = mlflow().get_metric_history(interrupted.run_id, "train/loss")
    assert sorted(one.step for one in losses) == list(range(1, 21))

    again = launch.reproduce(finished.run_id)
    # On another kind of processor than the one that made the archive, the last bits may differ.
    assert again.reproduction["verdict"] in ("identical", "within-tolerance")
    if again.reproduction["verdict"] == "identical":
        assert resumed.weights_sha256 == shown["weights_sha256"]
