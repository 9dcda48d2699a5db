"""PaddleNLP's Trainer with dynamic padding, set up as its run_token_cls.py is."""

from benchmarks.upstream import record  # isort: skip

import json
from typing import Any

import numpy as np
from paddlenlp.data import DataCollatorForTokenClassification
from paddlenlp.datasets import MapDataset
from paddlenlp.trainer import Trainer, TrainerCallback, TrainingArguments, set_seed
from paddlenlp.transformers import ErnieForTokenClassification, ErnieTokenizer
from seqeval.metrics import f1_score

IGNORED, LONGEST = -100, 128


class Clock(TrainerCallback):  # type: ignore[misc]
    def on_epoch_begin(self, *_: Any, **__: Any) -> None:
        record.begin()

    def on_step_end(self, *_: Any, **__: Any) -> None:
        record.step_done()

    def on_evaluate(self, *_: Any, metrics: dict[str, float], **__: Any) -> None:
        record.scored(metrics["eval_f1"])


def main() -> None:
    settings, base = record.SETTINGS, str(record.FOLDER / "base")
    set_seed(seed := settings.get("seed", 0))
    tokenizer = ErnieTokenizer.from_pretrained(base)
    model = ErnieForTokenClassification.from_pretrained(base)
    labels = [model.config.id2label[number] for number in range(model.num_labels)]
    for name, parameter in model.named_parameters():
        parameter.stop_gradient = name.startswith(tuple(settings["frozen"]))

    def encode(sentence: dict[str, list[str]]) -> dict[str, list[int]]:
        ids, tags = [], []
        for token, tag in zip(sentence["tokens"], sentence["tags"], strict=True):
            pieces = tokenizer.tokenize(token) or [tokenizer.unk_token]
            ids += tokenizer.convert_tokens_to_ids(pieces)
            tags += [labels.index(tag), *[IGNORED] * (len(pieces) - 1)]
        ids = [tokenizer.cls_token_id, *ids[: LONGEST - 2], tokenizer.sep_token_id]
        tags = [IGNORED, *tags[: LONGEST - 2], IGNORED]
        return {"input_ids": ids, "token_type_ids": [0] * len(ids), "labels": tags}

    def split(name: str) -> Any:
        return MapDataset(json.loads((record.FOLDER / f"{name}.json").read_bytes())).map(
            encode, lazy=False
        )

    def scores(output: Any) -> dict[str, float]:
        rows = list(zip(output.label_ids, np.argmax(output.predictions, -1), strict=True))
        actual = [[labels[n] for n in wanted[wanted != IGNORED]] for wanted, _ in rows]
        found = [[labels[n] for n in guessed[wanted != IGNORED]] for wanted, guessed in rows]
        return {"f1": f1_score(actual, found)}

    arguments = TrainingArguments(
        output_dir=str(record.WORK / "output"),
        device="cpu",
        seed=seed,
        do_train=True,
        do_eval=True,
        num_train_epochs=settings["epochs"],
        per_device_train_batch_size=settings["batch_size"],
        per_device_eval_batch_size=settings["batch_size"],
        learning_rate=settings["lr"],
        weight_decay=0.01,
        logging_steps=10,
        evaluation_strategy="epoch",
        save_strategy="epoch",
        save_total_limit=1,
        load_best_model_at_end=True,
        metric_for_best_model="eval_f1",
        disable_tqdm=True,
        report_to=["none"],  # the environment has no VisualDL
    )
    trainer = Trainer(
        model=model,
        args=arguments,
        data_collator=DataCollatorForTokenClassification(tokenizer, label_pad_token_id=IGNORED),
        train_dataset=split("train"),
        eval_dataset=split("dev"),
        tokenizer=tokenizer,
        compute_metrics=scores,
        callbacks=[Clock()],
    )
    trainer.train()
    if (record.FOLDER / "test.json").exists():
        record.note(test=trainer.predict(split("test")).metrics["test_f1"])
    sentences = len(trainer.train_dataset) * settings["epochs"]
    record.note(rate=(sentences - settings["batch_size"]) / record.seconds_after_first_step())
    record.finish()


if __name__ == "__main__":
    main()
