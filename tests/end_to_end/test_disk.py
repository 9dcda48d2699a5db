"""What a finished run leaves on the disk."""

import os
import shutil
from pathlib import Path

import oarlock as api
from oarlock.tracking import store
from tests.support.command import invoke
from tests.support.runs import shift_weights


def test_large_weights_are_stored_twice_and_each_side_restores_the_other(recipe, home):
    large = '(folder / "large.bin").write_bytes(bytes(range(256)) * 8192)'
    recipe('np.savez(folder / "weights.npz"', f'{large}; np.savez(folder / "weights.npz"')
    result = api.finetune("mine", ["train=smoke"], progress=False).raise_for_status()
    own, artifacts = Path(result.model_dir, "large.bin"), store.artifacts_of(result.run_id)
    content = own.read_bytes()

    def assert_stored_twice():
        names = list(home.rglob("large.bin"))
        assert [one.read_bytes() == content for one in names] == [True] * 3
        assert (len({one.stat().st_ino for one in names}), own.stat().st_nlink) == (2, 1)

    assert_stored_twice()
    assert not Path(result.run_dir, "checkpoints").exists()
    os.truncate(artifacts / "model/large.bin", 10)
    invoke("sync")
    assert_stored_twice()
    shutil.rmtree(result.model_dir)
    assert invoke("resume", "last", "--json").json["status"] == "ok"
    assert_stored_twice()


def test_a_deleted_model_is_not_restored_from_a_damaged_copy(finished):
    shutil.rmtree(finished["model_dir"])
    shift_weights(store.artifacts_of(finished["run_id"]) / "model/weights.npz")
    assert invoke("resume", "last", "--json", expect=2).codes == ["other-weights"]
    assert not Path(finished["model_dir"]).exists()
