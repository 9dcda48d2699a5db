"""Why a request failed, in the JSON that MLflow's clients or OpenAI's clients read."""

from typing import Any

from oarlock.protocol.errors import OarlockError

from .. import remote

CLIENT_GONE = 499  # nobody receives it, but the metrics count it

_MLFLOW_CODES = {
    401: "UNAUTHENTICATED",
    403: "PERMISSION_DENIED",
    404: "NOT_FOUND",
    413: "RESOURCE_EXHAUSTED",
    429: "REQUEST_LIMIT_EXCEEDED",
    500: "INTERNAL_ERROR",
    503: "TEMPORARILY_UNAVAILABLE",
}
_MLFLOW_400 = {"sqlstate": "KAM00", "error_class": "INVALID_PARAMETER_VALUE"}
_OPENAI_CODES = {401: "invalid_api_key", 429: "rate_limit_exceeded"}
_HEADERS = {
    401: {"WWW-Authenticate": "Bearer"},
    429: {"Retry-After": "1"},
    503: {"Retry-After": "5"},
}


class HttpError(Exception):
    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status, self.message = status, message
        self.headers = _HEADERS.get(status, {})
        self.code = _MLFLOW_CODES.get(status, "BAD_REQUEST")
        self.param: str | None = None

    def for_mlflow(self) -> dict[str, Any]:
        more = _MLFLOW_400 if self.status == 400 else {}
        return {"error_code": self.code, "message": self.message, **more}

    def for_openai(self) -> dict[str, Any]:
        kind = "server_error" if self.status >= 500 else "invalid_request_error"
        code = _OPENAI_CODES.get(self.status)
        return {"error": {"message": self.message, "type": kind, "param": self.param, "code": code}}


class BadValue(HttpError):
    """The request could be read, but a value in it is wrong."""

    def __init__(self, message: str, param: str | None = None) -> None:
        super().__init__(400, message)
        self.code, self.param = "INVALID_PARAMETER_VALUE", param


def of_problem(problem: OarlockError) -> HttpError:
    message = remote.message_of(problem)
    return BadValue(message) if remote.is_caller_s_fault(problem) else HttpError(500, message)
