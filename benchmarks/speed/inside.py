"""Work that stands in for the trial of `oarlock check`, in a copy of a recipe that imports it.

It hands a baseline the very base, split and features that Oarlock trains on, or times a bare loop.
"""

import json
import math
import os
import pickle
import shutil
import time
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np

from oarlock.worker import weights_of

FOLDER, IGNORED = Path(os.environ["BENCHMARK_FOLDER"]), -100


def write(name: str, value: Any) -> None:
    (FOLDER / f"{name}.json").write_text(json.dumps(value), "utf-8")


def hand_over_entities(task: Any, model: Any, splits: dict[str, list[Any]]) -> None:
    model.save_pretrained(str(FOLDER / "base"))
    task.tokenizer.value.save_pretrained(str(FOLDER / "base"))
    body = {name: one for name, one in weights_of(model).items() if name.startswith("ernie.")}
    (FOLDER / "base/model_state.pdparams").write_bytes(pickle.dumps(body, protocol=4))

    for split, items in splits.items():
        write(split, list(map(tagged, items)))
    lengths = [len(one.encoded.ids) + 2 for one in splits["train"]]
    write("facts", {"units": len(lengths), "flop": sum(flop(model.config, n) for n in lengths)})


def hand_over_pieces(task: Any, model: Any, splits: dict[str, list[Any]]) -> None:
    tokenizer, rows = task.tokenizer.value, []
    for item in splits["train"]:
        (part,) = task.training_parts(item)  # no sentence is longer than a window
        ids = [tokenizer.cls_token_id, *part.ids, tokenizer.sep_token_id]
        pieces = {"ids": ids, "labels": [IGNORED, *part.labels, IGNORED]}
        rows.append({**tagged(item), **pieces, "flop": flop(model.config, len(ids))})
    write("facts", {"base": task.context.base.path, "rows": rows})


def tagged(item: Any) -> dict[str, list[str]]:
    tags = ["O"] * len(item.tokens)
    for start, end, label in item.spans:
        tags[start:end] = [f"B-{label}", *[f"I-{label}"] * (end - start - 1)]
    return {"tokens": item.tokens, "tags": tags}


def flop(config: Any, pieces: int) -> int:
    width = config.hidden_size
    products = pieces * width * (4 * width + 2 * config.intermediate_size + 2 * pieces)
    # A multiplication and an addition, once forward and twice backward.
    return int(6 * config.num_hidden_layers * products)


def hand_over_voices(task: Any, model: Any, splits: dict[str, list[Any]]) -> None:
    bundle = task.voices.bundle
    sizes = {
        "idim": len(bundle.phones),
        "odim": bundle.audio.n_mels,
        "spk_num": len(bundle.speakers),
    }
    write("model", {"model": bundle.config["model"] | sizes, "updater": bundle.config["updater"]})
    (FOLDER / "model.pdparams").write_bytes(pickle.dumps(weights_of(model), protocol=4))
    for split, clips in splits.items():
        rows = [task.voices._row(clip) for clip in clips]
        for number, row in enumerate(rows):
            for kind in ("speech", "pitch", "energy"):
                np.save(file := FOLDER / f"{split}-{number}-{kind}.npy", row[kind])
                row[kind] = str(file)
        write(split, [{k: np.asarray(v).tolist() for k, v in row.items()} for row in rows])
    write("facts", {"units": sum(map(task.length, splits["train"]))})


def hand_over_images(task: Any, model: Any, splits: dict[str, list[Any]]) -> None:
    shutil.copytree(task.module.folder, FOLDER / "model")
    write("labels", task.classes)
    for split, photos in splits.items():
        write(split, [[str(one.file), task.classes.index(one.label)] for one in photos])
    write("facts", {"units": len(splits["train"]), "base": task.context.base.path})


def bare_loop(task: Any, model: Any, splits: Any) -> None:
    """The same batches and updates, with no guard, event, checkpoint or tracking."""
    from oarlock.worker.training.optimizer import PhaseOptimizer
    from oarlock.worker.training.phases import learning_rate
    from oarlock.worker.training.stepping import Stepper

    stepper, lr = Stepper(task, model, splits), learning_rate(task)
    stepper.enter(phase := stepper.plan[0])
    optimizer = PhaseOptimizer(stepper, {})
    task.context.hold = lambda *_, **batch: {name: np.asarray(one) for name, one in batch.items()}
    task.context.channel.last_sent = math.inf  # so no pulse is due
    ends = []
    for step in range(phase.steps):
        stepper.passes([stepper.examples[n] for n in stepper.order.at(step)], step)
        optimizer.step(lr * phase.schedule(step), stepper.gradient_norm())
        ends.append(time.time())
    write("facts", {"steps": ends})


def _in_place_of_the_trial(task: Any, splits: Any, *_: Any) -> str:
    work, model = globals()[os.environ["BENCHMARK_WORK"]], _modelling.build(task, splits).model
    items = {name: [one.item for one in getattr(splits, name)] for name in splits.counts()}
    work(task, model, splits if work is bare_loop else items)
    return work.__name__  # type: ignore[no-any-return]


_modelling = import_module("oarlock.worker.stages.model_stages")
vars(_modelling)["trial"] = _in_place_of_the_trial
