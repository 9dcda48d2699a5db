"""The routes, and what happens around each request: access, errors and metrics."""

import json
import time
from collections.abc import Awaitable, Callable, Mapping, MutableMapping
from dataclasses import asdict
from importlib import metadata
from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.responses import RedirectResponse
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest

from oarlock import __version__

from .. import remote
from . import page
from .access import Access
from .admission import Admission
from .answering import Answering
from .batching import Job
from .errors import HttpError
from .limits import Limits
from .metrics import Metrics
from .payloads import JSON
from .scheduler import Scheduler
from .workers import ServedModel

Message = MutableMapping[str, Any]
Receive = Callable[[], Awaitable[Message]]
Send = Callable[[Message], Awaitable[None]]

# Probes send no token, and neither does a browser that opens the page. None tells of the model.
_WITHOUT_TOKEN = ("/", "/ping", "/health", "/ready")


class App:
    """An ASGI application. Call `start` before it gets requests, and `close` in the end."""

    def __init__(self, model: ServedModel, access: Access, limits: Limits) -> None:
        self._model, self._access, self._limits = model, access, limits
        self._metrics, self._admission = Metrics(), Admission(limits)
        self.scheduler = Scheduler(model.make_worker, limits, self._metrics)
        self._answering = Answering(
            model.recipe, self.scheduler, limits, self._admission, not access.is_reachable
        )
        self._metrics.ready.set_function(lambda: self._obstacle() is None)
        self._api = self._routes()
        self._paths = {getattr(route, "path", "") for route in self._api.routes}

    def start(self) -> None:
        recipe = self._model.recipe
        example = remote.input_of(self._model.example, recipe, opens_paths=False)
        self.scheduler.start(Job([example], {}, are_files=bool(recipe.predict_files)))

    def close(self) -> None:
        self.scheduler.close()

    async def __call__(self, scope: Message, receive: Receive, send: Send) -> None:
        request, began, status = Request(scope), time.monotonic(), 500

        async def send_and_note(message: Message) -> None:
            nonlocal status
            status = message.get("status", status)
            await send(message)

        try:
            try:
                self._access.check_site(request.headers)
                if scope["path"] not in _WITHOUT_TOKEN:
                    self._access.check_token(request.headers)
            except HttpError as problem:
                await (await _refusal(request, problem))(scope, receive, send_and_note)
            else:
                await self._api(scope, receive, send_and_note)
        finally:
            route = scope["path"] if scope["path"] in self._paths else "other"
            self._metrics.record_request(route, status, time.monotonic() - began)

    def _routes(self) -> FastAPI:
        api = FastAPI(
            title="Oarlock",
            version=__version__,
            docs_url=None,  # these two pages load their scripts from the internet
            redoc_url=None,
            exception_handlers={HttpError: _refusal},
            telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
        )
        api.post("/invocations")(self._answering.invocations)
        api.post("/v1/audio/speech")(self._answering.speech)
        for path, answer in {
            "/": _page,
            "/ping": _ping,
            "/health": _ping,
            "/ready": self._ready,
            "/metrics": self._prometheus,
            "/model": self._description,
            "/v1/models": self._models,
            "/version": _version,
            "/docs": _to_page,
            "/redoc": _to_page,
        }.items():
            api.get(path)(answer)
        return api

    def _obstacle(self) -> str | None:
        return "the queue is full" if self._admission.is_full else self.scheduler.obstacle()

    async def _ready(self) -> Response:
        """200 if a short request would be answered now, and 503 with the reason if not."""
        if reason := self._obstacle():
            return _json({"ready": False, "reason": reason}, 503)
        return _json({"ready": True})

    async def _prometheus(self) -> Response:
        """Metrics for Prometheus."""
        content = generate_latest(self._metrics.registry)
        return Response(content, media_type=CONTENT_TYPE_PLAIN_0_0_4)

    async def _description(self) -> Response:
        """What the model takes and gives, and the server's limits."""
        model, recipe = self._model, self._model.recipe
        options = {
            name: {"description": description, "is_file": name in recipe.paths}
            for name, description in recipe.predict_options.items()
        }
        return _json(
            {
                "name": model.name,
                "recipe": recipe.name,
                "runtime": model.runtime,
                "example": model.example,
                "files": recipe.predict_files,
                "options": options,
                "outputs": recipe.predict_outputs,
                "limits": asdict(self._limits),
            }
        )

    async def _models(self) -> Response:
        """The one model, for OpenAI's clients."""
        model = {"id": self._model.name, "object": "model", "created": 0, "owned_by": "oarlock"}
        return _json({"object": "list", "data": [model]})


async def _page() -> Response:
    """A page to try the model."""
    html, policy = page.render()
    return Response(html, headers={"Content-Security-Policy": policy}, media_type="text/html")


async def _to_page() -> Response:
    """Leads to the page."""
    return RedirectResponse("./")


async def _ping() -> Response:
    """200 while the server runs. /ready also looks at the worker."""
    return Response("\n", media_type=JSON)


async def _version() -> Response:
    """The version of MLflow, whose protocol /invocations follows."""
    return Response(metadata.version("mlflow"), media_type=JSON)


async def _refusal(request: Request, problem: HttpError) -> Response:
    is_openai = request.scope["path"].startswith("/v1/")
    content = problem.for_openai() if is_openai else problem.for_mlflow()
    return _json(content, problem.status, problem.headers)


def _json(content: object, status: int = 200, headers: Mapping[str, str] | None = None) -> Response:
    """In ASCII, since a message may quote half of a surrogate pair."""
    return Response(json.dumps(content), status, headers, JSON)
