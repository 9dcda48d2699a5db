"""The fastspeech2 recipe. Modules that import Paddle are imported where they are first needed."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from oarlock.worker import (
    BadRecord,
    Base,
    Context,
    Example,
    Export,
    Preview,
    Scores,
    Share,
    Snapshot,
    Start,
    Suspect,
    Task,
    note,
)

from . import audio, auditing, views
from .data import features, quality
from .data.clip import Clip
from .data.cutting import labels as cut_labels
from .data.dataset import Reader
from .exporting import description
from .model import bundle, snapshots
from .speech import sound_files
from .speech.options import plain_name
from .speech.speaker import Speaker
from .text import phones
from .text.lexicon import Lexicon

if TYPE_CHECKING:
    from .aligners.choice import Aligner
    from .model.network import Loaded
    from .model.own_vocoder import OwnVocoder
    from .model.vocoder import Vocoder
    from .model.voices import Voices

# 1e-3 at the starter's width of 128, and near the tutorial's 1e-4 at the official 384.
_HIGHEST_RATE, _NARROW_WIDTH = 1e-3, 128


class FastSpeech2Task(Task[Clip]):
    unit = "clips"
    unpacks_archives = True
    optional_layers = ("spk_embedding_table", "vocoder")
    threaded_stages = ("features",)  # not align: pocketsphinx holds the GIL, and DTW uses Paddle

    base: "Loaded"
    vocoder: "Vocoder | None" = None  # a trained one, which the run leaves as it is
    own_vocoder: "OwnVocoder | None" = None  # with neither, Griffin-Lim makes the sound
    aligner: "Aligner"
    voices: "Voices"
    _is_adopted = False

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self._reader = Reader(context)
        self._trained: Sequence[Example[Clip]] = ()
        self._examples: Sequence[Example[Clip]] = ()  # of every split

    def find_splits(self, path: Path) -> dict[str, Path]:
        return self._reader.find_splits(path)

    def read(self, path: Path) -> Iterator[Example[Clip] | BadRecord]:
        return self._reader.read(path)

    def review(self, given: Mapping[str, Sequence[Example[Clip]]]) -> None:
        self._reader.report_unused()
        self._trained = given.get("train", ())
        self._examples = [example for examples in given.values() for example in examples]
        self.context.report(*quality.of_clips(self._examples), *quality.of_repeats(self._examples))
        self.context.report(*quality.of_amount(self._trained))
        if file := self.context.config.task["finetune_config"]:
            message = "num_snapshots has no effect: a run keeps its best and its last checkpoint"
            self.context.report(note("finetune-config", message, None, file))

    def labels(self, items: Sequence[Clip]) -> list[str]:
        return sorted({clip.voice for clip in items})

    def preview(self, example: Example[Clip]) -> Preview:
        return Preview(example.item.text, speaker=example.item.voice)

    def describe(self, items: Sequence[Clip]) -> str:
        seconds, voices = [clip.seconds for clip in items], self.labels(items)
        spoken = " and ".join(phones.LANGUAGE_NAMES[one] for one in sorted(_languages(items)))
        spoken = spoken or "numbers"
        speakers = f" by {len(voices)} voices" if len(voices) > 1 else ""
        lengths = f"{min(seconds):.1f} to {max(seconds):.1f} s each"
        return f"{sum(seconds) / 60:.1f} minutes of {spoken}{speakers}, {lengths}"

    def language(self, items: Sequence[Clip]) -> str:
        spoken = _languages(items)
        return "mix" if len(spoken) > 1 else next(iter(spoken), phones.ENGLISH)

    def check_base(self, base: Base) -> tuple[Sequence[Path], Sequence[str]]:
        context = self.context
        found = bundle.read(Path(base.path), context.report, trained=base.trained)
        found = replace(
            found, lexicon=Lexicon(found.lexicon.entries | self._reader.lexicon.entries)
        )
        from .aligners.choice import Aligner
        from .model import base_choice, network
        from .model.own_vocoder import OwnVocoder

        context.report(*base_choice.findings(found, self._trained))
        self.base = network.load(found, context.report)
        if self._is_adopted:
            vocoder = base_choice.delivered_vocoder(found)
        else:
            vocoder = base_choice.find_vocoder(base, found, context)
        if isinstance(vocoder, OwnVocoder):
            self.own_vocoder = vocoder
        else:
            self.vocoder = vocoder
        self.aligner = Aligner(context, self.base, self._examples)
        files = [*found.files(), *(vocoder.files() if vocoder else [])]
        return files, [name for name, _ in self.base.model.named_parameters()]

    def adopt(self, tuned: Base, given: Mapping[str, Sequence[Example[Clip]]]) -> None:
        from .model import adaptation, fast_operators

        self._examples = [example for examples in given.values() for example in examples]
        self._trained = self._examples
        self._reader.report_unused()
        self.context.report(*quality.of_clips(self._trained))
        self._is_adopted = True
        self.check_base(tuned)
        if self.own_vocoder:
            self.own_vocoder.attach(self.base.model, self.base.bundle)
        fast_operators.apply(self.base.model, self.context)
        self.voices = adaptation.existing(self.base.bundle, self._trained, self.context)

    def align(self, example: Example[Clip]) -> Clip:
        with _setting_cut_clips_aside(example.item):
            return self.aligner.align(example)

    def features(self, example: Example[Clip]) -> Clip:
        from .data import world

        clip, cache = example.item, self.context.cache
        given = clip.recording, clip.entry, self.base.bundle.audio
        with _setting_cut_clips_aside(clip):
            entry = cache.compute(features.extract, *given)
        steps = cache.compute(world.analyse, *given) if self.own_vocoder else None
        return replace(clip, prepared=entry, world=steps)

    def after_stage(self, stage: str, examples: Sequence[Example[Clip]]) -> None:
        if stage == "align":
            self.aligner.summarise(examples)
            if cut := self._reader.long.clips:
                aligned = {
                    one.item.recording: one.item.entry.facts["confidence"] for one in examples
                }
                cut_labels.write(cut, aligned, self._reader.lexicon, self.context)

    def build(self, items: Sequence[Clip]) -> Start:
        from .model import adaptation

        if self._is_adopted:
            return Start(self.base.model)
        start, self.voices = adaptation.begin(self.base, self.own_vocoder, items, self.context)
        return start

    def default_lr(self) -> float | None:
        config = self.base.bundle.config
        if self.context.config.task["finetune_config"]:  # where -1 means the base's own
            rate = (config.get("optimizer") or {}).get("learning_rate")
            return rate and float(rate)
        return _HIGHEST_RATE * min(1.0, _NARROW_WIDTH / int(config["model"].get("adim", 384))) ** 2

    def default_batch_size(self) -> int | None:
        return self.base.bundle.config.get("batch_size")

    def length(self, item: Clip) -> int:
        return int(item.entry.facts["frames"])

    def loss(self, model: Any, items: Sequence[Clip]) -> Mapping[str, Any]:
        return self.voices.forward(model, items).terms

    def loss_count(self, term: str, items: Sequence[Clip]) -> int:
        return self.voices.loss_count(term, items)

    def evaluate(self, model: Any, items: Sequence[Clip]) -> Mapping[str, float]:
        from .model import scoring

        return scoring.scores(model, self.voices, items)

    def assess(
        self, model: Any, examples: Sequence[Example[Clip]], folder: Path, split: str, moment: str
    ) -> Mapping[str, float]:
        from .model import listening

        clips = [example.item for example in examples]
        scores = self.evaluate_once(model, clips)
        assert isinstance(scores, Scores)
        if split == "dev" or (self._is_adopted and split == "test"):
            spoken = self._speak(model, clips, folder, moment)
            heard = listening.scores(spoken, self.context.pulse).by_example
            unspoken = [Share(0, 0)] * (len(clips) - len(spoken))  # only the first are spoken
            padded = {name: [*parts, *unspoken] for name, parts in heard.items()}
            return Scores(scores.by_example | padded, scores)
        return scores

    def _speak(
        self, model: Any, clips: Sequence[Clip], folder: Path, moment: str
    ) -> list[tuple[Clip, Path]]:
        from .model import synthesis

        tuned, chosen = self.voices.bundle, clips[: self.context.config.task["spoken_clips"]]
        rate, vocoder = tuned.audio.fs, model.vocoder if self.own_vocoder else self.vocoder
        speech_model = synthesis.speech_model(model, tuned, vocoder)
        named = {f"{n:02}-{plain_name(one.recording.stem)}": one for n, one in enumerate(chosen, 1)}
        for stem, clip in self.context.each(list(named.items()), "clips", f"speaking {moment}"):
            speaker = Speaker(speech_model, tuned.voices[clip.voice])
            # A user's alignment may spell a text that the front end could not.
            sentences = [clip.entry.facts["phones"]] if clip.given else speaker.sentences(clip.text)
            sound_files.write(folder / f"{stem}.{moment}.wav", speaker.say(sentences), rate)
            if moment == "after":
                recording = audio.read_at(clip.recording, rate)
                sound_files.write(folder / f"{stem}.recording.wav", [recording], rate)
        if moment == "after":
            views.add(folder, named, has_vocoder=vocoder is not None)
        return [(clip, folder / f"{stem}.{moment}.wav") for stem, clip in named.items()]

    def package(self, model: Any, best: Snapshot, folder: Path) -> None:
        from .model import own_vocoder
        from .model.vocoder import FOLDER

        if not self.context.config.task["save_optimizer"]:
            best = replace(best, moments={})
        bundle.write(self.voices.bundle, folder)
        if self.own_vocoder:
            best = own_vocoder.write(best, folder)
        tensors = model.state_dict().items()
        snapshots.write(
            folder, best, {key: one.name for key, one in tensors if key in best.weights}
        )
        if self.vocoder:
            self.vocoder.write(folder / FOLDER)

    def predict(
        self, model_folder: Path, inputs: Sequence[str], output_folder: Path
    ) -> Iterator[dict[str, Any]]:
        from .prediction import PaddlePredictor

        load = partial(PaddlePredictor, model_folder, self.context)
        yield from self.context.load_once(model_folder, load).predict(inputs, output_folder)

    def audit(self, examples: Sequence[Example[Clip]]) -> Iterator[Suspect]:
        return auditing.suspects(examples)

    def probe(self, example: Example[Clip]) -> str:
        return example.item.text

    def stand_ins(self) -> Sequence[str]:
        return description.EXAMPLES

    def export(self, model_folder: Path, probes: Sequence[Any]) -> Export:
        from .exporting import declaration

        return declaration.declare(model_folder, probes, self.context)


@contextmanager
def _setting_cut_clips_aside(clip: Clip) -> Iterator[None]:
    try:
        yield
    except BadRecord as bad:
        raise (cut_labels.set_aside(bad, clip.origin) if clip.origin else bad) from None


def _languages(clips: Sequence[Clip]) -> set[str]:
    return {language for clip in clips for language in clip.languages}
