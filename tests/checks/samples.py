"""How the checks train each recipe's sample, and how they know that it has learnt."""

from tests.support.command import oarlock

# The metric, whether it should rise, and the overrides that the tests use for the sample.
SAMPLES = {
    "fastspeech2": ("dev/mel_l1", False, []),
    "ernie_ner": ("dev/f1", True, ["train.epochs=2"]),
    "ernie_cls": ("dev/accuracy", True, ["train.epochs=2"]),
    "hub_image": ("dev/accuracy", True, ["train.max_steps=42"]),
}


def finetune(recipe, variant, *overrides):
    settings = (f"recipe={recipe}", "device=cpu", f"compute.variant={variant}", *overrides)
    return oarlock("finetune", *settings, "--json").json


def environment_of(recipe, variant):
    built = oarlock("env", "build", recipe, "--variant", variant, "--json").json
    return built["environments"][0]["path"]


def assert_learnt(recipe, run):
    metric, rises, _ = SAMPLES[recipe]
    before, after = run["metrics"][f"before/{metric}"], run["metrics"][metric]
    print(f"{recipe}: {metric} {before:.4f} to {after:.4f}")
    assert after > before if rises else after < before
