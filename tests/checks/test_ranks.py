"""Each recipe's sample on two ranks: against one process, on two nodes, and after a kill."""

import json
import secrets
import shutil
import time
from pathlib import Path

import psutil
import pytest

from oarlock.common import locations
from tests.support import ROOT, namespaces
from tests.support.checkpoints import largest_difference
from tests.support.command import OARLOCK, finish, logged, oarlock, start

pytestmark = pytest.mark.check

COMMON = ("device=cpu", "compute.threads=1", "train.batch_size=8", "train.checkpoint_every=4")
# Each takes in a short batch, and every phase.
SETTINGS = {
    "fastspeech2": ("train.max_steps=12",),
    "ernie_ner": ("train.epochs=1",),
    "ernie_cls": ("train.epochs=1",),
    "hub_image": ("train.max_steps=16", "train.phases.head.share=3"),
}
TWO_RANKS, TWO_MICRO_BATCHES = "ranks.per_node=2", "train.micro_batch_size=4"
LOSS_TOLERANCE = 1e-4  # relative, at every step
# FastSpeech2's convolutions and batch norm see the padding, which a smaller batch has less of.
WHOLE_BATCH_TOLERANCE = {"fastspeech2": 0.05}

# A copy of the recipe gets this, so that no example's loss depends on a random draw.
STEADY_TASK = """

class Steady({task}):
    def build(self, items):
        start = super().build(items)
        for layer in start.model.sublayers():
            if type(layer).__name__ == "Dropout":
                layer.p = 0.0
            if isinstance(getattr(layer, "dropout", None), float):
                layer.dropout = 0.0
        if "images" in globals():
            images.augmented = lambda picture, mirror: picture
        return start
"""


def finetune_words(recipe, *overrides, folder=None):
    settings = (*COMMON, *SETTINGS[recipe], "run.keep_checkpoints=true", *overrides)
    return ["finetune", f"recipe={folder or recipe}", *settings, "--json"]


def assert_alike(shared, alone, tolerance):
    ours, theirs = (
        [one["values"]["train/loss"] for one in logged(run["run_dir"], "metrics") if one["step"]]
        for run in (shared, alone)
    )
    loss = max(abs(one - other) / other for one, other in zip(ours, theirs, strict=True))
    weights, worst = largest_difference(shared["run_dir"], alone["run_dir"])
    job = json.loads(Path(shared["run_dir"], "job.json").read_bytes())
    metric = job["config"]["recipe"]["metric"]["name"]
    print(
        f"{len(ours)} steps, loss within {loss:.1e}, weights within {weights:.1e} ({worst}), "
        f"{metric} {shared['metrics'][metric]:.4f} and {alone['metrics'][metric]:.4f}"
    )
    first, second = logged(shared["run_dir"], "ranks")[-1]["weights_sha256"]
    assert first == second
    assert loss <= tolerance


def steady_copy(recipe, parent):
    folder = shutil.copytree(ROOT / "recipes" / recipe, parent / recipe)
    declared = (folder / "recipe.yaml").read_text("utf-8")
    task = declared.partition("task: task:")[2].split()[0]
    (folder / "recipe.yaml").write_text(declared.replace(f"task:{task}", "task:Steady"), "utf-8")
    with (folder / "task.py").open("a", encoding="utf-8") as stream:
        stream.write(STEADY_TASK.format(task=task))
    return folder


def on_two_nodes(words, home, other):
    """The second node has prepared nothing, and one of its ranks is killed on the way."""
    other.mkdir()
    for name in ("envs", "bases"):  # its namespace could download nothing
        (other / name).symlink_to(locations.cache() / name)
    earlier, key = set(home.glob("runs/*")), {"OARLOCK_JOIN_KEY": secrets.token_hex(16)}
    with namespaces.two_machines() as (first, second):
        address = f"{first.host}:29500"
        nodes = ("ranks.nodes=2", f"ranks.address={address}")
        lead = start(*first.inside, OARLOCK, *words, *nodes, **key)
        own = {"OARLOCK_HOME": other / "home", "OARLOCK_CACHE": other, **key}
        node = start(*second.inside, OARLOCK, "join", address, "--json", **own)
        while lead.poll() is None and not any(
            event["step"] > 4
            for folder in set(home.glob("runs/[!.]*")) - earlier
            for event in logged(folder, "metrics")
        ):
            time.sleep(0.01)
        for rank in psutil.Process(node.pid).children():
            rank.kill()
        answers = finish(lead), finish(node)
    for answer in answers:
        assert answer.json["status"] == "ok", answer.err
    assert "worker-died" in answers[0].codes, "the kill came too late to test anything"
    return answers[0].json


@pytest.mark.parametrize("recipe", SETTINGS)
def test_two_ranks_match_whole_batches_without_dropout(recipe, tmp_path):
    steady = steady_copy(recipe, tmp_path / "steady")
    shared = oarlock(*finetune_words(recipe, TWO_RANKS, folder=steady)).json
    alone = oarlock(*finetune_words(recipe, folder=steady)).json
    assert_alike(shared, alone, WHOLE_BATCH_TOLERANCE.get(recipe, LOSS_TOLERANCE))


@pytest.mark.parametrize("recipe", SETTINGS)
def test_two_ranks_match_two_micro_batches_and_two_nodes_that_lose_a_rank(recipe, home, tmp_path):
    assert namespaces.are_possible(), "this needs unshare, nsenter, ip and the right to use them"
    shared = oarlock(*finetune_words(recipe, TWO_RANKS)).json
    assert_alike(shared, oarlock(*finetune_words(recipe, TWO_MICRO_BATCHES)).json, LOSS_TOLERANCE)
    spread = on_two_nodes(finetune_words(recipe), home, tmp_path / "second")
    assert spread["weights_sha256"] == shared["weights_sha256"]
