"""The voices of a bundle: how their clips become batches, and the model's loss on them."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from oarlock.worker import BatchSpec, Context, Field

from ..data.clip import Clip
from ..data.features import KINDS
from . import own_vocoder, teacher_forcing
from .batches import Batch, collate
from .bundle import MASKING_OPTIONS, Bundle
from .teacher_forcing import TERMS, Predicted

VOCODER_TERM = "vocoder_loss"


class Output(NamedTuple):
    terms: dict[str, Any]
    batch: Batch
    predicted: Predicted


class Voices:
    def __init__(self, bundle: Bundle, context: Context) -> None:
        self.bundle, self._context = bundle, context
        settings = bundle.config.get("updater") or {}
        self._masking = {name: bool(settings.get(name)) for name in MASKING_OPTIONS}
        self._spec = BatchSpec(  # of one clip
            {
                "text": Field("int64", ("phones",), 0, len(bundle.phones)),
                "durations": Field("int64", ("phones",), at_least=0),
                "speech": Field("float32", ("frames", bundle.audio.n_mels)),
                "pitch": Field("float32", ("phones", 1)),
                "energy": Field("float32", ("phones", 1)),
                "spk_id": Field("int64", (), 0, len(bundle.speakers) or 1),
            },
            relations={
                "the durations must sum to the frames": lambda row: (
                    int(row["durations"].sum()),
                    len(row["speech"]),
                )
            },
        )

    def forward(self, model: Any, clips: Sequence[Clip]) -> Output:
        batch = collate([self._row(clip) for clip in clips])
        predicted = teacher_forcing.forward(model, batch)
        terms = teacher_forcing.loss(predicted, batch, **self._masking)
        if vocoder := getattr(model, own_vocoder.LAYER, None):
            steps = [clip.world_steps() for clip in clips]
            terms[VOCODER_TERM] = vocoder.loss(predicted.mel.detach(), steps)
        return Output(terms, batch, predicted)

    def loss_count(self, term: str, clips: Sequence[Clip]) -> int:
        if self._masking["use_weighted_masking"] and term in TERMS:  # each clip weighs the same
            return len(clips)
        if term in ("l1_loss", VOCODER_TERM):
            return sum(clip.entry.facts["frames"] for clip in clips)
        return sum(len(clip.entry.facts["phones"]) for clip in clips)

    def _row(self, clip: Clip) -> dict[str, Any]:
        row: dict[str, Any] = clip.entry.arrays()
        for kind in KINDS:
            mean, scale = self.bundle.statistics[kind]
            row[kind] = (row[kind] - mean) / scale
        text = self.bundle.phone_set.ids(clip.entry.facts["phones"])
        speaker = self.bundle.voices[clip.voice] or 0
        row = self._context.hold(self._spec, clip.recording.name, **row, text=text, spk_id=speaker)
        return {**row, "text_lengths": len(text), "speech_lengths": len(row["speech"])}
