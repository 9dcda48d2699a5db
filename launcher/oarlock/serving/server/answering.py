"""The two routes that run the model: /invocations and /v1/audio/speech."""

import asyncio
import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import TypeVar

from fastapi import Request, Response

from oarlock.protocol.config import Recipe

from .. import remote
from ..feeds import Input
from ..predictor import Prediction
from . import audio, payloads, speech
from .admission import Admission
from .batching import Job
from .errors import CLIENT_GONE, BadValue, HttpError
from .limits import Limits
from .scheduler import Scheduler

Value = TypeVar("Value")

_SMALL_BYTES = 1 << 16  # for less, a thread costs more than the work
_NO_SOUND = "This model makes no sound."


@dataclass(frozen=True)
class Answering:
    recipe: Recipe
    scheduler: Scheduler
    limits: Limits
    admission: Admission
    opens_paths: bool

    async def invocations(self, request: Request) -> Response:
        """Give a result for each input. With an audio type in Accept, give one input's sound."""
        form, takes_json = audio.wanted(request.headers.get("Accept", ""))
        content_type = request.headers.get("Content-Type", "")
        async with self.admission.body_of(request) as body:
            is_small = len(body) < _SMALL_BYTES and content_type.startswith(payloads.JSON)
            job, is_bare = await _call(partial(self._read, request, body, content_type), is_small)
            if not takes_json and not (form and len(job.inputs) == 1):
                types = ", ".join(one.media_type for one in audio.FORMATS.values())
                raise HttpError(406, f"For sound, send one input, and accept one of {types}.")
            results = await self._results(request, job)
            if form and len(results) == 1:
                if sound := await _sound(results[0], form):
                    return sound
                if not takes_json:
                    raise HttpError(406, f"{_NO_SOUND} Accept {payloads.JSON}.")
            is_small = is_small and not any(map(audio.sound_in, results))
            content = await _call(partial(_json, results, is_bare=is_bare), is_small)
            return Response(content, media_type=payloads.JSON)

    async def speech(self, request: Request) -> Response:
        """Speak a text, for OpenAI's clients."""
        if self.recipe.predict_files:
            raise HttpError(404, _NO_SOUND)
        async with self.admission.body_of(request) as body:
            asked = await _call(partial(speech.read, body, self.recipe), len(body) < _SMALL_BYTES)
            try:
                (result,) = await self._results(request, self._job_of([asked.text], asked.options))
            except BadValue:
                if (options := asked.with_default_voice()) is None:
                    raise
                (result,) = await self._results(request, self._job_of([asked.text], options))
            if sound := await _sound(result, asked.form):
                return sound
            raise HttpError(404, _NO_SOUND)

    def _job_of(self, values: Sequence[object], options: remote.Options) -> Job:
        self.limits.check_count(len(values))
        read = partial(remote.input_of, recipe=self.recipe, opens_paths=self.opens_paths)
        inputs = [one if isinstance(one, Input) else read(one) for one in values]
        self.limits.check_text(inputs)
        return Job(inputs, options, are_files=bool(self.recipe.predict_files))

    def _read(self, request: Request, body: bytes, content_type: str) -> tuple[Job, bool]:
        payload = payloads.read(body, content_type, request.query_params, self.recipe, self.limits)
        options = payloads.options_of(payload.params, self.recipe)
        return self._job_of(payload.values, options), payload.is_bare

    async def _results(self, request: Request, job: Job) -> list[Prediction]:
        self.scheduler.submit(job)
        answered = asyncio.wrap_future(job.future)
        gone = asyncio.ensure_future(request.receive())  # after the body, only a disconnect comes
        try:
            await asyncio.wait((answered, gone), return_when=asyncio.FIRST_COMPLETED)
            if not answered.done():
                raise HttpError(CLIENT_GONE, "The client has gone.")
            return answered.result()
        finally:
            for future in (gone, answered, job.future):
                future.cancel()


async def _call(function: Callable[[], Value], is_quick: bool) -> Value:
    """Slow work goes to a thread, so that other requests are answered meanwhile."""
    return function() if is_quick else await asyncio.to_thread(function)


async def _sound(result: Prediction, form: audio.Format) -> Response | None:
    if "error" in result:
        raise BadValue(str(result["error"]), "input")
    if (sound := audio.sound_in(result)) is None:
        return None
    return Response(await asyncio.to_thread(audio.encoded, sound, form), media_type=form.media_type)


def _json(results: list[Prediction], *, is_bare: bool) -> bytes:
    # One call for all results would keep other threads from running until it is done.
    listed = ", ".join(json.dumps(remote.with_data_uris(one)) for one in results)
    return (f"[{listed}]" if is_bare else f'{{"predictions": [{listed}]}}').encode()
