"""Turn a base into the model that will learn the new voices."""

import gc
from collections.abc import Sequence
from dataclasses import replace
from functools import cache, partial

import numpy as np

from oarlock.worker import Context, Example, Refused, Start, error, load_weights, note

from ..data import features
from ..data.clip import Clip
from . import fast_operators, network, speakers
from .bundle import Bundle
from .network import Loaded
from .own_vocoder import OwnVocoder
from .voices import Voices


def begin(
    base: Loaded, vocoder: OwnVocoder | None, clips: Sequence[Clip], context: Context
) -> tuple[Start, Voices]:
    names = sorted({clip.voice for clip in clips})
    base = replace(base, bundle=_with_statistics(base.bundle, clips, context))
    tuned = _with_voices(base.bundle, names)
    _report_stand_ins(tuned, clips, context)
    gc.collect()  # an earlier stage's model, whose fast layers refer to themselves
    model, moments = network.create(tuned), base.moments
    if not base.weights:
        context.report(note("untrained-base", "the model starts at random, and nothing is frozen"))
    elif not tuned.speakers:
        load_weights(model, base.weights)
        message = "the base has one voice and no speaker table, so that voice itself is changed"
        context.report(note("single-speaker", message))
    else:
        sources = [_source(base, tuned, name, clips, context) for name in names]
        new = [source for source in sources if source is not None]
        load_weights(model, speakers.with_new_rows(base.weights, new))
        moments = speakers.without_table_moments(moments)
    if vocoder:
        vocoder.attach(model, tuned, clips)
    fast_operators.apply(model, context)
    return Start(model, moments), Voices(tuned, context)


def existing(tuned: Bundle, examples: Sequence[Example[Clip]], context: Context) -> Voices:
    """For new clips of the voices that a bundle was tuned on. A lone one may have any name."""
    names = sorted({example.item.voice for example in examples})
    if len(names) == len(tuned.voices) == 1:
        return Voices(replace(tuned, voices={names[0]: next(iter(tuned.voices.values()))}), context)
    if unknown := [name for name in names if name not in tuned.voices]:
        message = f"the model has no voice {', '.join(unknown)}, only {', '.join(tuned.voices)}"
        fix = "Name each folder after its voice, or say whose clips they are with task.speaker."
        raise Refused(error("unknown-voice", message, fix))
    return Voices(replace(tuned, voices={name: tuned.voices[name] for name in names}), context)


def _with_statistics(base: Bundle, clips: Sequence[Clip], context: Context) -> Bundle:
    """Compute those that the base lacks from the training clips."""
    compute = cache(partial(features.statistics, [clip.entry for clip in clips]))
    if not base.statistics:
        return replace(base, statistics=compute())

    def rows(kind: str) -> list[list[float]]:
        return list(compute()[kind].tolist())

    logged = {
        kind: np.array(context.decide(f"statistics.{kind}", partial(rows, kind)), np.float32)
        for kind in features.KINDS
        if kind not in base.statistics
    }
    return replace(base, statistics=base.statistics | logged)


def _with_voices(base: Bundle, names: Sequence[str]) -> Bundle:
    """A voice that the base was tuned on keeps its row. Any other speaker's is left alone."""
    rows = list(base.speakers)
    voices = {name: base.voices.get(name) for name in names}
    for name in (name for name in names if rows and voices[name] is None):
        voices[name] = len(rows)
        rows.append(speakers.free_name(name, rows))
    return replace(base, speakers=rows, voices=voices)


def _source(
    base: Loaded, tuned: Bundle, name: str, clips: Sequence[Clip], context: Context
) -> int | None:
    """The row that a new voice starts from."""
    row, known = tuned.voices[name], base.bundle.speakers
    assert row is not None
    if row < len(known):
        context.report(note("continued-speaker", f"{name} is speaker {row}, and trains on"))
        return None
    own = [clip for clip in clips if clip.voice == name]
    decision = "nearest_speaker" if len(tuned.voices) == 1 else f"nearest_speaker.{name}"
    source = context.decide(
        decision, partial(speakers.nearest, base.model, base.bundle, own, context)
    )
    message = (
        f"{tuned.speakers[row]} is speaker {row}, a new row that starts from the nearest voice, "
        f"{known[source]}"
    )
    context.report(note("new-speaker", message))
    return source


def _report_stand_ins(bundle: Bundle, clips: Sequence[Clip], context: Context) -> None:
    phones = sorted({phone for clip in clips for phone in clip.entry.facts["phones"]})
    stand_in = bundle.phone_set.stand_in
    if lacking := [f"{stand_in(one)} for {one}" for one in phones if stand_in(one) != one]:
        message = f"the base lacks some phones, so it gets {', '.join(lacking)}"
        context.report(note("phone-stand-in", message))
