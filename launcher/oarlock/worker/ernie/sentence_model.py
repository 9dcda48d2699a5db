"""An ERNIE that gives one row of outputs for each whole text."""

import unicodedata
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from oarlock.protocol.errors import Refused
from oarlock.protocol.findings import Finding, error, note, warning
from oarlock.worker.sdk.batch_spec import BatchSpec, Field
from oarlock.worker.sdk.context import Context
from oarlock.worker.sdk.task import Tensor
from oarlock.worker.weights.tensors import Array, Tensors, load_weights

from .checkpoint import Checkpoint, read_checkpoint
from .coverage import coverage_findings
from .loading import inference_if_wanted, load, packed_if_wanted
from .tokenizer_json import tokenizer_json

_PIECES_A_BATCH = 2048
_SAMPLED_TEXTS = 2000
_NOTABLE_CUT = 0.1  # the share of the texts


class SentenceModel:
    """PaddleNLP's `ErnieForSequenceClassification` with its tokenizer, one output for each label.

    It uses the fast operators if the run asks for them. Those for training replace some of its
    layers, so only a model with `trains=False` can be exported.
    """

    def __init__(
        self,
        checkpoint: Checkpoint,
        labels: Sequence[str],
        context: Context,
        max_length: int = 256,
        *,
        trains: bool = True,
    ) -> None:
        from tokenizers import Tokenizer

        loaded = load(checkpoint, "ErnieForSequenceClassification", labels, context.report)
        self.model, self.tokenizer, self.weights = loaded.model, loaded.tokenizer, loaded.weights
        self.labels, self.files = list(labels), checkpoint.files
        self.max_length = min(max_length, self.model.config.max_position_embeddings)
        self._context, self._trains = context, trains
        self._packed = packed_if_wanted(self.model, context) if trains else None
        # An export has the same one, and it is far faster than PaddleNLP's.
        self._fast_tokenizer = Tokenizer.from_str(tokenizer_json(self.tokenizer))
        self.reset()

    @classmethod
    def tuned(cls, folder: Path, context: Context, max_length: int = 256) -> "SentenceModel":
        """Load what `save` wrote, with its own labels."""
        with context.without_notes():  # they would say how a base is taken for training
            checkpoint = read_checkpoint("", folder, context.report)
            if "classifier.weight" not in checkpoint.tensors:  # as a base it would get a new one
                message = "the model has no head: classifier.weight is missing"
                raise Refused(error("missing-tensor", message, "Restore the folder.", folder))
            return cls(checkpoint, checkpoint.labels, context, max_length, trains=False)

    def reset(self) -> Any:
        """Put the starting weights into the model, and return it."""
        load_weights(self.model, self.weights)
        self.model.eval()
        # It points into the weights' memory, so it is made after they are loaded.
        self._inference = None if self._trains else inference_if_wanted(self.model, self._context)
        return self.model

    def encode(self, text: str) -> list[int]:
        """The ids of [CLS], the text's first word pieces, and [SEP]."""
        pieces = self._pieces(text)[: self.max_length - 2]
        return [self.tokenizer.cls_token_id, *pieces, self.tokenizer.sep_token_id]

    def batch(self, texts: Sequence[str]) -> Tensors:
        """The padded `ids` and their `mask`, checked against the model."""
        rows, config, shape = list(map(self.encode, texts)), self.model.config, ("rows", "pieces")
        width, filler = max(map(len, rows)), self.tokenizer.pad_token_id
        spec = BatchSpec(
            {
                "ids": Field("int64", shape, 0, config.vocab_size),
                "mask": Field("int64", shape, 0, 2),
            },
            longest={"pieces": config.max_position_embeddings},
        )
        ids = [row + [filler] * (width - len(row)) for row in rows]
        mask = [[1] * len(row) + [0] * (width - len(row)) for row in rows]
        return self._context.hold(spec, ids=ids, mask=mask)

    def forward(self, texts: Sequence[str]) -> Tensor:
        """[text, label] for one batch, with gradients."""
        import paddle

        batch = self.batch(texts)
        if self._packed:
            return self._packed.sentence_logits(batch)
        ids, mask = paddle.to_tensor(batch["ids"]), paddle.to_tensor(batch["mask"])
        return self.model(ids, attention_mask=mask)

    def outputs(self, texts: Sequence[str]) -> Array:
        """[text, label] for any number of texts, without gradients."""
        import paddle

        results = np.tile(self.model.classifier.bias.numpy(), (len(texts), 1))
        if self.model.classifier.weight.numpy().any():  # no text can move a new head
            with paddle.no_grad():
                for places in self._batches(texts):
                    results[places] = self._infer([texts[at] for at in places]).numpy()
        return results

    def features(self, texts: Sequence[str]) -> Array:
        """[text, feature]: the mean of the last layer over each text's word pieces."""
        import paddle

        results = np.zeros((len(texts), self.model.config.hidden_size), np.float32)
        for places in self._context.each(self._batches(texts), "batches"):
            batch = self.batch([texts[at] for at in places])
            with paddle.no_grad():
                if self._packed:
                    states = self._packed.states(batch).numpy()
                else:
                    ids, mask = paddle.to_tensor(batch["ids"]), paddle.to_tensor(batch["mask"])
                    padded, _ = self.model.ernie(ids, attention_mask=mask)
                    states = padded.numpy()[batch["mask"] > 0]
            lengths = batch["mask"].sum(axis=1)
            results[places] = np.add.reduceat(states, lengths.cumsum() - lengths) / lengths[:, None]
        return results

    def findings(self, texts: Sequence[str], file: Path, max_unknown: float) -> Iterator[Finding]:
        """Report words that the vocabulary lacks, and texts that are longer than `max_length`."""
        yield from coverage_findings(texts, self.tokenizer, max_unknown, file)
        sample, room = texts[:: len(texts) // _SAMPLED_TEXTS + 1], self.max_length - 2
        if share := sum(len(self._pieces(text)) > room for text in sample) / len(sample):
            message = (
                f"{share:.1%} of the texts have over {room} word pieces, "
                "and the model reads only their beginning"
            )
            longest = self.model.config.max_position_embeddings
            fix = f"task.max_length can be raised up to {longest}, which is slower."
            tell = warning if share > _NOTABLE_CUT else note
            yield tell("long-texts", message, fix if self.max_length < longest else None, file)

    def save(self, folder: Path) -> None:
        """Write the model and its tokenizer for PaddleNLP's `from_pretrained`."""
        self.model.save_pretrained(str(folder))
        self.tokenizer.save_pretrained(str(folder))

    def _infer(self, texts: Sequence[str]) -> Tensor:
        import paddle

        if not self._inference:
            return self.forward(texts)
        batch = self.batch(texts)
        firsts = self._inference.states(batch["ids"], batch["mask"])[:, :1]
        return self.model.classifier(self.model.ernie.pooler(paddle.to_tensor(firsts)))

    def _pieces(self, text: str) -> list[int]:
        valid = unicodedata.normalize("NFC", text).encode(errors="ignore").decode()
        return list(self._fast_tokenizer.encode(valid, add_special_tokens=False).ids)

    def _batches(self, texts: Sequence[str]) -> list[list[int]]:
        """The texts' positions, in batches of like length."""
        lengths = [len(self.encode(text)) for text in texts]
        batches: list[list[int]] = []
        for at in sorted(range(len(texts)), key=lengths.__getitem__):
            if not batches or (len(batches[-1]) + 1) * lengths[at] > _PIECES_A_BATCH:
                batches.append([])
            batches[-1].append(at)
        return batches
