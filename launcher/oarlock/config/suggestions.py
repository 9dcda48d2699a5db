"""Say which setting a user may have meant by an unknown key."""

from collections.abc import Sequence

from oarlock.common.spelling import nearest

# What other training tools call our settings.
_OTHER_NAMES = {
    "train.patience": ("early_stop", "early_stopping", "early_stopping_patience"),
    "train.lr": ("learning_rate",),
    "train.epochs": ("max_epochs", "num_epochs", "num_train_epochs"),
    "train.max_steps": ("steps", "iters", "iterations", "max_iter"),
    "train.batch_size": ("batch", "bs", "per_device_train_batch_size"),
    "train.micro_batch_size": ("gradient_accumulation_steps", "accumulate_grad_batches"),
    "train.weight_decay": ("wd",),
    "train.clip_norm": ("grad_clip", "gradient_clip_val", "max_grad_norm"),
    "train.eval_every": ("eval_steps", "eval_interval", "val_check_interval"),
    "train.checkpoint_every": ("save_steps", "save_every", "save_interval"),
    "train.precision": ("amp", "use_amp", "bf16", "fp16", "mixed_precision"),
    "data.path": ("data_dir", "dataset", "train_file", "data.train", "data.dir", "data.file"),
    "data.dev": ("val", "valid", "validation", "validation_file"),
    "data.dev_share": ("val_split", "validation_split", "val_size"),
    "model.base": ("model_name", "model_name_or_path", "pretrained", "model.name", "model.path"),
    "task.max_length": ("max_len", "max_seq_len", "max_seq_length"),
    "output": ("out", "output_dir", "save_dir"),
    "device": ("gpu", "use_gpu", "accelerator"),
}
_OUR_KEYS = {name: key for key, names in _OTHER_NAMES.items() for name in names}


def likeliest_key(typed: str, keys: Sequence[str]) -> str | None:
    """Return None unless one of `keys` is close in spelling, or is known to mean the same."""
    key = typed.lower().replace("-", "_")
    section, _, name = key.rpartition(".")
    if (known := _OUR_KEYS.get(key) or _OUR_KEYS.get(name)) in keys:
        return known
    names = {one: one.rpartition(".")[2] for one in keys}
    close = nearest(name, names.values(), cutoff=0.8)
    alike = [one for one in keys if names[one] == close or key == one.replace(".", "_")]
    alike = alike or [one for one in keys if name.endswith(f"_{names[one]}")]
    if alike:
        return nearest(key, alike, cutoff=0)
    if (known := _OUR_KEYS.get(nearest(name, _OUR_KEYS, cutoff=0.85) or "")) in keys:
        return known
    siblings = {names[one]: one for one in keys if one.rpartition(".")[0] == section}
    return siblings.get(nearest(name, siblings, cutoff=0.75) or "")


def for_unknown_key(key: str, keys: Sequence[str]) -> str:
    """The fix: the likeliest key, or else the keys of the section that was named."""
    if (phase := new_phase(key, keys)) and not similar_phase(phase, keys):
        phases = ", ".join(_members("train.phases", keys))
        return f"The phases are: {phases}. To add one, write +{key}=VALUE."
    if match := likeliest_key(key, keys):
        adding = f" To add a phase, write +{key}=VALUE." if phase else ""
        return f"Did you mean {match}?{adding}"
    section = ""
    for part in key.split(".")[:-1]:
        inner = f"{section}.{nearest(part, _members(section, keys), cutoff=0.75)}".lstrip(".")
        if not _members(inner, keys):
            break
        section = inner
    names = ", ".join(_members(section, keys))
    if not names:
        return "`--cfg job` lists every key."
    where = f"The keys of {section}" if section else "The top-level keys"
    return f"{where} are: {names}. `--cfg job` shows their values."


def new_phase(key: str, keys: Sequence[str]) -> str | None:
    """The phase that this key names, if `keys` have no such phase."""
    if not key.startswith("train.phases."):
        return None
    phase = key.split(".")[2]
    return None if phase in _members("train.phases", keys) else phase


def similar_phase(phase: str, keys: Sequence[str]) -> str | None:
    return nearest(phase, _members("train.phases", keys), cutoff=0.75)


def _members(section: str, keys: Sequence[str]) -> list[str]:
    prefix = f"{section}." if section else ""
    inside = (one.removeprefix(prefix) for one in keys if one.startswith(prefix))
    return list(dict.fromkeys(one.partition(".")[0] for one in inside))
