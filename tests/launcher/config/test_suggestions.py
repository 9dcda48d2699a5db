import pytest

from oarlock.config import schema
from oarlock.config.suggestions import for_unknown_key

KEYS = [*schema.fixed_keys(), "train.phases.tune.lr", "task.max_length", "task.overlap"]


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("train.early_stopping", "train.patience"),
        ("train.early_stoping", "train.patience"),
        ("train.num_train_epochs", "train.epochs"),
        ("train.batch-size", "train.batch_size"),
        ("train.max_seq_length", "task.max_length"),
        ("compute.num_threads", "compute.threads"),
        ("model.path", "model.base"),
        ("data.val", "data.dev"),
        ("DATA_PATH", "data.path"),
        ("train.seed", "seed"),
    ],
)
def test_a_usual_name_gets_ours(typed, meant):
    assert for_unknown_key(typed, KEYS) == f"Did you mean {meant}?"


@pytest.mark.parametrize(
    ("typed", "said"),
    [
        ("train.optimizer", "The keys of train are: epochs, max_steps, batch_size"),
        ("trian.lr_scheduler", "The keys of train are: epochs"),
        ("task.dropout", "The keys of task are: max_length, overlap."),
        ("wandb.project", "The top-level keys are: data, model, train"),
        ("train.phases.polish.lr", "The phases are: tune. To add one, write +train.phases.polish"),
    ],
)
def test_a_key_with_no_near_match_gets_its_section_s_keys(typed, said):
    assert for_unknown_key(typed, KEYS).startswith(said)
