import shutil

import pytest

from oarlock.config.composition import compose_config
from oarlock.config.overrides import parse, trials
from oarlock.protocol.errors import UsageError
from tests.support import TINY

AWKWARD = [
    "数据/我的 声音",
    "a,b",
    "take [1] (old) {x}",
    "~/voice",
    "lr=3,café",
    'John\'s "best"',
    "back\\slash\\",
    "123",
    "true",
    "a:b*c?#d&e;f|g",
    "cost ${oc.env:HOME}",
    "${HOME}/${now:%Y} \\${x} ${...} ${",
    "'a' and 'b'",
]


def config(*words, config_dir=None):
    return compose_config(parse([f"recipe={TINY}", *words]), config_dir).config


def faults(*words, **options):
    with pytest.raises(UsageError) as refusal:
        config(*words, **options)
    return refusal.value.findings


def test_the_recipe_beats_the_defaults_a_preset_beats_it_and_an_override_beats_all():
    assert (config().train.clip_norm, config().train.lr, config().train.max_steps) == (
        1.0,
        0.05,
        None,
    )
    assert config("train=smoke").train.max_steps == 3
    assert config("train.max_steps=9", "train=smoke").train.max_steps == 9


def test_values_get_their_declared_types():
    composed = config("train.lr=1", "task.factor=1e-3", "task.remark=007", "train.clip_norm=null")
    assert (composed.train.lr, type(composed.train.lr), composed.train.clip_norm) == (
        1,
        float,
        None,
    )
    assert (composed.task["factor"], composed.task["remark"]) == (0.001, "007")


@pytest.mark.parametrize("key", ["data.path", "model.base", "output", "run.name", "task.remark"])
@pytest.mark.parametrize("text", AWKWARD)
def test_text_needs_no_quotes(key, text):
    value = config(f"{key}={text}")
    for part in key.split("."):
        value = value[part] if isinstance(value, dict) else getattr(value, part)
    assert value == text


def test_hydra_s_own_quotes_and_interpolations_still_work():
    composed = config("data.path='a, b'", "run.name=lr-${train.lr}")
    assert (composed.data.path, composed.run.name) == ("a, b", "lr-0.05")


def test_only_a_setting_s_name_is_expanded_in_text(monkeypatch):
    monkeypatch.setenv("SEED", "7")
    typed = "${seed} ${oc.env:SEED} \\${seed} ${task.factor}"
    for value in (typed, f"'{typed}'"):
        composed = config(f"tracking.experiment={value}", "seed=${oc.env:SEED}")
        assert composed.tracking.experiment == "7 ${oc.env:SEED} ${seed} 1.0"


def test_a_recipe_s_own_text_stays_text_and_a_preset_may_read_a_variable(tmp_path, monkeypatch):
    monkeypatch.setenv("WHO", "me")
    folder, text = tmp_path / "${presets}", "${oc.env:WHO}"
    (folder / "more").mkdir(parents=True)
    preset = f"# @package _global_\nrun:\n  name: {text}\ntask:\n  any: null\n  words: [a]\n"
    (folder / "more/own.yaml").write_text(preset)
    words = ("+more=own", f"task.any=a {text}", f"task.words=[a,'{text}']")
    composed = config(*words, config_dir=folder)
    assert composed.run.name == "me"
    assert (composed.task["any"], composed.task["words"]) == (f"a {text}", ["a", text])


@pytest.mark.parametrize(
    "names", [["1.10", "1e3", "TRUE"], ["a ${oc.env:HOME}", "b"], ["我 ${oc.env:HOME}", "${x}"]]
)
def test_each_text_of_a_sweep_stays_text(names):
    swept = trials(parse([f"recipe={TINY}", f"run.name={','.join(names)}"]))
    assert [compose_config(one).config.run.name for one in swept] == names


def test_a_sweep_adds_no_backslashes_to_a_recipe_s_text():
    swept = trials(parse([f"recipe={TINY}", "task.remark=a b,c:d"]))
    assert [compose_config(one).config.task["remark"] for one in swept] == ["a b", "c:d"]


def test_an_existing_path_is_never_an_interpolation(tmp_path):
    (tmp_path / "${seed}").mkdir()
    assert config("data.path=${seed}").data.path == "${seed}"


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("train.epoch=3", "train.epochs"),
        ("trian.lr=1", "train.lr"),
        ("lr=1", "train.lr"),
        ("train.learning_rate=1", "train.lr"),
        ("batch_size=1", "train.batch_size"),
        ("data.pth=中文", "data.path"),
        ("+train.epoch=3", "train.epochs"),
        ("++task.factr=3", "task.factor"),
        ("train.phases.haed.lr=2", "train.phases.head.lr"),
        ("Seed=1", "seed"),
    ],
)
def test_a_misspelt_key_gets_the_nearest(typed, meant):
    (fault,) = faults(typed)
    assert fault.code == "unknown-key"
    assert f"Did you mean {meant}?" in fault.fix


@pytest.mark.parametrize(
    ("typed", "said"),
    [
        ("train.lr=fast", 'train.lr must be a number, not "fast"'),
        ("train.lr=快", 'train.lr must be a number, not "快"'),
        ("train.batch_size=1.5", "train.batch_size must be a whole number"),
        ("train.epochs=null", "train.epochs must be a number"),
        ("task.noisy=3", "task.noisy must be true or false"),
        ("task.factor=two", "task.factor must be a number"),
        ("train.phases.head.frozen=body", "must be a list"),
        ("train.phases.head.frozen=body,head", "frozen=[body,head]"),
        ("train.lr=1,2", "--multirun"),
        ("train.lr=0", "above 0"),
        ("train.lr=nan", "finite"),
        ("train.phases.whole.rates.body=-1", "above 0"),
        ("data.on_bad=skipp", 'Did you mean "skip"?'),
        ("data.path=", "data.path is empty"),
        ("data=folder", "data.path=VALUE"),
        ("seed=${nowhere}", "nowhere"),
        ("~train.lr", "cannot be removed"),
        ("~task.factor", "cannot be removed"),
        ("task.factor=-1", "above 0"),
        ("train.phases.whole.rates.body.0=2", "train.phases.whole.rates={body.0:2}"),
        ("train=default", "no preset"),
        ("train=smok", 'Did you mean "smoke"?'),
    ],
)
def test_a_wrong_value_gets_one_message(typed, said):
    (fault,) = faults(typed)
    assert said in f"{fault.message} {fault.fix}"


def test_all_faults_come_at_once():
    found = faults("train.epoch=1", "seed=x", "train.lr=0.1", "device=tpu")
    assert [fault.code for fault in found] == ["unknown-key", "wrong-type", "bad-value"]


def test_phases_can_be_changed_added_and_removed():
    words = [
        "train.phases.whole.rates.head=2",
        "+train.phases.polish={lr:0.1}",
        "~train.phases.head",
    ]
    phases = config(*words, "+train.phases.last.decay=none").train.phases
    assert list(phases) == ["whole", "polish", "last"]
    assert phases["whole"].rates == {"body": 0.5, "head": 2}
    assert (phases["polish"].lr, phases["polish"].share, phases["last"].decay) == (0.1, 1, "none")


def test_a_nested_layer_can_get_a_rate():
    rates = config("train.phases.whole.rates={body.0:2}").train.phases["whole"].rates
    assert rates == {"body": 0.5, "body.0": 2}


def test_a_config_dir_adds_presets_and_recipes(tmp_path):
    folder = tmp_path / "my 配置, [1]"
    shutil.copytree(TINY, folder / "mine")
    (folder / "experiment").mkdir()
    (folder / "experiment/long.yaml").write_text("# @package _global_\ntrain: {epochs: 99}")
    (folder / "experiment/typo.yaml").write_text("# @package _global_\ntrain: {epoch: 99}")
    composed = config("recipe=mine", "+experiment=long", config_dir=folder)
    assert (composed.recipe.name, composed.train.epochs) == ("mine", 99)
    assert faults("+experiment=typo", config_dir=folder)[0].fix == "Did you mean train.epochs?"


@pytest.mark.parametrize(
    ("old", "new", "said"),
    [
        ("  epochs: 4", "  epohcs: 4", "Did you mean train.epochs?"),
        ("  lr: 0.05", "  lr: [", "cannot be read"),
        ("    check: read the points\n", "", "must begin with check"),
        ("  environment: paddlespeech\n", "", "recipe.environment"),
    ],
)
def test_a_faulty_recipe_is_explained(tmp_path, old, new, said):
    file = shutil.copytree(TINY, tmp_path / "mine") / "recipe.yaml"
    file.write_text(file.read_text().replace(old, new))
    (fault,) = faults("recipe=mine")
    assert said in f"{fault.message} {fault.fix}"


def test_an_unknown_recipe_gets_the_nearest():
    assert 'Did you mean "fastspeech2"?' in faults("recipe=fastspeech")[0].fix


@pytest.mark.parametrize("body", ["seed: 1", "defaults:\n  - override /hydra/sweeper: basic"])
def test_a_preset_whose_package_line_is_not_its_first_is_told_so(body, tmp_path):
    (tmp_path / "mine").mkdir()
    (tmp_path / "mine/late.yaml").write_text(f"---\n# @package _global_\n{body}\n")
    with pytest.raises(UsageError) as refusal:
        compose_config(parse([f"recipe={TINY}", "+mine=late"]), tmp_path)
    assert "@package _global_" in refusal.value.findings[0].fix


@pytest.mark.parametrize("naming", ["recipe: mine", "defaults:\n  - override /recipe: mine"])
def test_a_preset_can_name_the_recipe(naming, tmp_path):
    shutil.copytree(TINY, tmp_path / "mine")
    (tmp_path / "experiment").mkdir()
    start = "# @package _global_\n"
    (tmp_path / "experiment/base.yaml").write_text(f"{start}{naming}\nseed: 4")
    (tmp_path / "experiment/long.yaml").write_text(f"{start}defaults: [base]\ntask: {{factor: 2}}")
    composed = compose_config(parse(["+experiment=long"]), tmp_path).config
    assert (composed.recipe.name, composed.seed, composed.task["factor"]) == ("mine", 4, 2)
    assert config("+experiment=long", config_dir=tmp_path).recipe.name == "tiny"  # as typed


@pytest.mark.parametrize(
    ("word", "said"),
    [
        ("+experiment=long", "--config-dir the folder that holds experiment/long.yaml"),
        ("config=run.yaml", "--config run.yaml"),
        ("run.yaml", "--config run.yaml"),
    ],
)
def test_a_file_that_is_named_the_wrong_way_gets_the_right_one(word, said):
    with pytest.raises(UsageError) as refusal:
        compose_config(parse([word]))
    assert said in refusal.value.findings[0].fix
