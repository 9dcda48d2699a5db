"""The ernie_ner recipe. Modules that import Paddle are imported where they are first needed."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from oarlock.worker import (
    BadRecord,
    Base,
    Computed,
    Context,
    Example,
    Export,
    Keyed,
    Preview,
    Refused,
    Snapshot,
    Start,
    Suspect,
    Task,
    Tensors,
    ernie,
    error,
    file_sha256,
    language_of,
    load_weights,
    note,
    read_json,
    warning,
    write_json,
)

from . import auditing, views
from .data import dataset, review
from .data.dataset import Sentence
from .model import calibration, checkpoint
from .model.calibration import Calibration
from .prediction import threshold_in
from .scoring import Judged, judge, overall, rough_scores
from .text import tags, word_pieces
from .text.tags import EntitySpan
from .text.word_pieces import IGNORED, Encoded
from .text.words import word_offsets

if TYPE_CHECKING:
    from .model.tagger import Tagger

_PROBED_TOKENS = 512


@dataclass(frozen=True)
class Pieces(Sentence):
    """A tokenized sentence. As a training part, `ids` and `labels` are those of one window."""

    encoded: Encoded
    ids: list[int] = field(default_factory=list)
    labels: list[int] = field(default_factory=list)


class ErnieNerTask(Task[Any]):
    unit = "sentences"
    unpacks_archives = True

    training: Sequence[Example[Sentence]]
    types: list[str]
    by_character: bool
    by_digit: bool
    tokenizer: Keyed[Any]
    tagger: "Tagger"
    model: Any
    weights: Tensors
    calibrated: Calibration | None = None  # of the model that was assessed last
    is_adopted = False  # a delivered model keeps its own calibration

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self._reader = dataset.Reader(context)

    def find_splits(self, path: Path) -> dict[str, Path]:
        return self._reader.find_splits(path)

    def read(self, path: Path) -> Iterator[Example[Sentence] | BadRecord]:
        return self._reader.read(path)

    def review(self, given: Mapping[str, Sequence[Example[Sentence]]]) -> None:
        labels = None
        if given["train"]:
            labels = self._reader.label_list_for(given["train"][0].file)
        self.context.report(*review.findings(given, labels))
        self.training = given["train"]
        self.types = dataset.types_in(given["train"])
        self.by_character = dataset.is_by_character([example.item for example in given["train"]])
        self.by_digit = dataset.is_by_digit(given)

    def labels(self, items: Sequence[Sentence]) -> list[str]:
        return self.types

    def preview(self, example: Example[Sentence]) -> Preview:
        if example.item.written:
            return example.item.written
        shown = views.passage(example, (), by_character=self.by_character)
        return Preview(shown.text, entities=shown.expected)

    def describe(self, items: Sequence[Sentence]) -> str:
        return dataset.summary(items)

    def language(self, items: Sequence[Sentence]) -> str:
        return language_of(token for item in items for token in item.tokens)

    def check_base(self, base: Base) -> tuple[Sequence[Path], Sequence[str]]:
        found = checkpoint.read(base.name, Path(base.path), self.context.report)
        from .model.tagger import Tagger

        labels, settings = tags.tag_set(self.types), self.context.config.task
        loaded = ernie.load(found, checkpoint.ARCHITECTURE, labels, self.context.report)
        self.model, self.weights, tokenizer = loaded.model, loaded.weights, loaded.tokenizer
        tokens = [token for example in self.training for token in example.item.tokens]
        limit, file = settings["max_unknown"], self.training[0].file
        self.context.report(*ernie.coverage_findings(tokens, tokenizer, limit, file, _words))
        self.tokenizer = Keyed([file_sha256(found.vocabulary), found.lower_case], tokenizer)
        longest = min(settings["max_length"], self.model.config.max_position_embeddings)
        packed = ernie.packed_if_wanted(self.model, self.context)
        self.tagger = Tagger(tokenizer, longest, settings["overlap"], self.context, packed)
        return found.files, list(self.weights)

    def adopt(self, tuned: Base, given: Mapping[str, Sequence[Example[Sentence]]]) -> None:
        from .model.delivered import SETTINGS_FILE

        folder = Path(tuned.path)
        self.types = tags.types_of(checkpoint.read("", folder, self.context.report).labels)
        settings = read_json(folder / SETTINGS_FILE)
        self.by_digit = settings.get("by_digit", False)
        self.context.report(*review.findings(given, None, self.types, by_digit=self.by_digit))
        self.training = [example for examples in given.values() for example in examples]
        self.by_character = settings["by_character"]
        self.calibrated = Calibration(**settings.get("calibration", {}))
        self.is_adopted = True
        self.check_base(tuned)

    def tokenize(self, example: Example[Sentence]) -> Pieces:
        sentence = dataset.cut_by_digit(example.item) if self.by_digit else example.item
        tokens, spans = sentence.tokens, sentence.spans
        entry = self.context.cache.compute(_encode, tokens, self.tokenizer)
        encoded = Encoded(**entry.facts)
        if encoded.dropped:
            message = (
                f"{encoded.dropped} token(s) here are invisible; [UNK] keeps their tags in place"
            )
            self.context.report(note("invisible-token", message, None, example.file, example.line))
        return Pieces(tokens, spans, encoded, written=example.item.written)

    def build(self, items: Sequence[Pieces]) -> Start:
        load_weights(self.model, self.weights)
        return Start(self.model)

    def default_lr(self) -> float:
        return ernie.default_lr(self.model)

    def training_parts(self, item: Pieces) -> Sequence[Pieces]:
        labels = word_pieces.piece_labels(item.encoded, item.spans, self.types)
        parts = []
        for window in self.tagger.windows.over(len(item.encoded.ids)):
            own = range(window.own_start, window.own_end)
            kept = [labels[at] if at in own else IGNORED for at in range(window.start, window.end)]
            parts.append(
                replace(item, ids=item.encoded.ids[window.start : window.end], labels=kept)
            )
        return parts

    def length(self, item: Pieces) -> int:
        return len(item.ids)

    def loss(self, model: Any, items: Sequence[Pieces]) -> Mapping[str, Any]:
        rows, labels = [one.ids for one in items], [one.labels for one in items]
        outside = self.context.config.task["outside_weight"]
        return {"cross_entropy": self.tagger.loss(model, rows, labels, outside)}

    def loss_count(self, term: str, items: Sequence[Pieces]) -> float:
        outside = float(self.context.config.task["outside_weight"])
        return sum(1 if n else outside for one in items for n in one.labels if n != IGNORED)

    def evaluate(self, model: Any, items: Sequence[Pieces]) -> Mapping[str, float]:
        return overall(self._judge(model, items, None).scores)

    def assess(
        self, model: Any, examples: Sequence[Example[Pieces]], folder: Path, split: str, moment: str
    ) -> Mapping[str, float]:
        items = [example.item for example in examples]
        is_fitted_here = split == "dev" and not self.is_adopted
        judged = self._judge(model, items, None if is_fitted_here else self.calibrated)
        scores, found, self.calibrated = judged
        if moment == "before":
            return overall(scores)
        if is_fitted_here:
            self.context.report(*rough_scores(self.calibrated))
        if not any(found) and any(item.spans for item in items):
            message = (
                f"the model finds no entity at all in {split}\n"
                "It answers O to everything: it has had too few steps, or too high a rate."
            )
            fix = "Raise train.epochs, lower task.outside_weight, or try another train.lr."
            self.context.guarded(warning("one-class", message, fix), self.context.step)
        pairs = sorted(zip(examples, found, strict=True), key=lambda pair: pair[0].line or 0)
        mistakes = [self._mistake(one, spans) for one, spans in pairs if spans != one.item.spans]
        write_json(folder / f"{split}.json", {"scores": scores, "mistakes": mistakes})
        views.add(folder, split, pairs, by_character=self.by_character)
        return scores

    def calibrate(self, model: Any, train: Sequence[Pieces], dev: Sequence[Pieces]) -> None:
        if self.calibrated is None:  # the stage `evaluate` ran in another process
            self.calibrated = self._judge(model, dev, None).calibration

    def package(self, model: Any, best: Snapshot, folder: Path) -> None:
        from .model.delivered import SETTINGS_FILE

        model.save_pretrained(str(folder))
        self.tokenizer.value.save_pretrained(str(folder))
        settings = {
            "version": 1,
            "by_character": self.by_character,
            "by_digit": self.by_digit,
            "max_length": self.tagger.max_length,
            "overlap": self.tagger.overlap,
            "calibration": asdict(self.calibrated or Calibration()),
        }
        write_json(folder / SETTINGS_FILE, settings)

    def predict(
        self, model_folder: Path, inputs: Sequence[str], output_folder: Path
    ) -> Iterator[dict[str, Any]]:
        from .model import delivered

        try:
            threshold_in(self.context.options)
        except ValueError as problem:
            fix = "For example, threshold=0.8 keeps the entities whose score is 0.8 or more."
            raise Refused(error("bad-option", str(problem), fix)) from None
        predictor = delivered.load(model_folder, self.context).predictor
        yield from predictor.predict(inputs, self.context.options)

    def audit(self, examples: Sequence[Example[Pieces]]) -> Iterator[Suspect]:
        from .model.token_features import token_features

        model, texts = self.build([]).model, [one.item.encoded for one in examples]
        features = token_features(self.tagger, model, texts, self.context)
        return auditing.suspects(examples, features, self.context, by_character=self.by_character)

    def probe(self, example: Example[Sentence]) -> str:
        return ("" if self.by_character else " ").join(example.item.tokens[:_PROBED_TOKENS])

    def stand_ins(self) -> Sequence[str]:
        return ["Maria Chen left Lisbon for Acme Corp. on 3 May.", "王芳昨天从北京飞到了上海。"]

    def export(self, model_folder: Path, probes: Sequence[Any]) -> Export:
        from . import exporting

        return exporting.declare(model_folder, probes, self.context)

    def _judge(self, model: Any, items: Sequence[Pieces], fitted: Calibration | None) -> Judged:
        """Score what `predict` would find. Without a calibration, one is fitted on these items."""
        texts = [one.encoded for one in items]
        compute = partial(self.tagger.log_probabilities, model, texts)
        words = self.compute_once("words", model, items, lambda: np.concatenate(compute()))
        results = np.split(words, np.cumsum([len(one.firsts) for one in texts])[:-1])
        candidates, total, count = [], 0.0, 0
        for item, scores in zip(items, results, strict=True):
            candidates.append(calibration.candidates(scores, item.encoded.owners, self.types))
            labels = word_pieces.piece_labels(item.encoded, item.spans, self.types)
            known = [(n, labels[at]) for n, at in enumerate(item.encoded.firsts) if labels[at] >= 0]
            total, count = total - sum(float(scores[cell]) for cell in known), count + len(known)
        judged = judge([one.spans for one in items], candidates, self.types, fitted)
        judged.scores["loss"] = total / (count or 1)
        return judged

    def _mistake(self, example: Example[Pieces], found: list[EntitySpan]) -> dict[str, Any]:
        joiner, sentence = "" if self.by_character else " ", example.item

        def listed(spans: set[EntitySpan]) -> list[list[str]]:
            return [[joiner.join(sentence.tokens[a:b]), label] for a, b, label in sorted(spans)]

        return {
            "line": example.line,
            "text": joiner.join(sentence.tokens),
            "missed": listed(set(sentence.spans) - set(found)),
            "false": listed(set(found) - set(sentence.spans)),
        }


def _words(token: str) -> list[str]:
    return [token[start:end] for start, end in word_offsets(token)]


def _encode(tokens: Sequence[str], tokenizer: Keyed[Any]) -> Computed:
    return Computed(vars(word_pieces.encode(tokens, tokenizer.value)))
