"""Fetch one address over HTTP, with retries, picking up where a broken transfer ended."""

import re
import time
from collections.abc import Callable, Mapping
from itertools import islice
from pathlib import Path
from typing import Any, TypeVar

import requests

from oarlock.common.observer import Observer, ignore
from oarlock.protocol import events

from . import huggingface
from .sources import Route

Answer = TypeVar("Answer")
Progress = Callable[[int, int | None], None]

_PROGRESS_SECONDS = 0.2
_CONNECT_SECONDS = 3.0
_UNREACHABLE_TRIES = 2
_FRUITLESS_TRIES = 4
_PAUSE_SECONDS = 0.3
_LONGEST_PAUSE_SECONDS = 30
_LONGEST_RATE_LIMIT_SECONDS = 310  # Hugging Face counts requests over five minutes
_PASSING_STATUSES = (408, 416, 429, 500, 502, 503, 504)
_BLOCK = 1 << 16
_PEEKED_BLOCKS = 2000
_BREAKS_OFF = "the transfer keeps breaking off"


class TransferFailed(Exception):
    def __init__(
        self, cause: str, status: int | None = None, headers: Mapping[str, str] | None = None
    ) -> None:
        super().__init__(cause)
        self.status, self.headers = status, headers or {}


class _Passing(TransferFailed):
    """The host answers, so another try may work."""

    asked_pause = 0  # seconds


def get_json(route: Route) -> Any:
    def attempt() -> Any:
        with _get(route, {}) as response:
            try:
                return response.json()
            except ValueError:
                raise TransferFailed("the answer is not JSON") from None
            except requests.RequestException:
                raise _Passing(_BREAKS_OFF) from None

    return _retrying(attempt, lambda: 0)


def peek(route: Route) -> tuple[int, str]:
    """The status and the start of a page, from this host alone: no redirect is followed."""
    try:
        with _request(route, {}, follow=False) as response:
            blocks = islice(response.iter_content(_BLOCK), _PEEKED_BLOCKS)
            return response.status_code, b"".join(blocks).decode(errors="replace")
    except requests.RequestException as problem:
        raise TransferFailed(_cause(problem)) from None
    except OSError as problem:
        raise TransferFailed(str(problem)) from None


def download(
    route: Route, partial: Path, progress: Progress, observer: Observer = ignore
) -> str | None:
    """Complete `partial`. Return the checksum that the host publishes, if it does."""
    return _retrying(lambda: _continue(route, partial, progress), lambda: _size(partial), observer)


def meter(name: str, observer: Observer) -> Progress:
    last = 0.0

    def show(done: int, total: int | None) -> None:
        nonlocal last
        if time.monotonic() - last >= _PROGRESS_SECONDS or done == total:
            last = time.monotonic()
            megabytes = round(done / 1e6, 1), round((total or 0) / 1e6, 1)
            observer(events.counted(*megabytes, "MB", f"downloading {name}"))

    return show


def _retrying(
    attempt: Callable[[], Answer], achieved: Callable[[], int], observer: Observer = ignore
) -> Answer:
    failures, most, has_answered = 0, achieved(), False
    while True:
        asked_pause = 0
        try:
            return attempt()
        except _Passing as passing:
            failure: TransferFailed = passing
            has_answered, asked_pause = True, passing.asked_pause
        except requests.RequestException as problem:
            failure = TransferFailed(_cause(problem))
        except OSError as problem:  # a full disk, or a certificate bundle that is not there
            raise TransferFailed(str(problem)) from None
        failures = 0 if achieved() > most else failures + 1
        most = max(most, achieved())
        if failures >= (_FRUITLESS_TRIES if has_answered else _UNREACHABLE_TRIES):
            raise failure
        if asked_pause:
            observer(events.progress(f"waiting {asked_pause} s, as the host asks"))
        time.sleep(max(_PAUSE_SECONDS * 2**failures, asked_pause))


def _continue(route: Route, partial: Path, progress: Progress) -> str | None:
    version_file, done = partial.with_name(f"{partial.name}.version"), _size(partial)
    headers = {}
    if done and version_file.exists():  # the host sends it all again if the file has changed
        headers = {"Range": f"bytes={done}-", "If-Range": version_file.read_text("latin1")}
    try:
        response = _get(route, headers)
    except _Passing as passing:
        if passing.status == requests.codes.range_not_satisfiable:
            partial.unlink(missing_ok=True)
        raise
    with response:
        if response.status_code != requests.codes.partial_content:
            done = 0
            version_file.unlink(missing_ok=True)
            partial.write_bytes(b"")  # first, so that old bytes never go by the new version
            if version := _version(response):
                version_file.write_text(version, "latin1")
        start, total = _extent(response, done)
        if start != done:
            partial.unlink(missing_ok=True)
            raise _Passing("the host sends another part of the file than was asked for")
        with partial.open("ab") as stream:
            try:
                for block in response.iter_content(_BLOCK):
                    done += stream.write(block)
                    progress(done, total)
            except requests.RequestException:
                raise _Passing(_BREAKS_OFF) from None
        if total is not None and done < total:
            raise _Passing(_BREAKS_OFF)
    version_file.unlink(missing_ok=True)
    return _published_checksum([*response.history, response])


def _is_encoded(response: requests.Response) -> bool:
    """Whether the host compresses the answer, so that its sizes are not the file's."""
    return response.headers.get("Content-Encoding", "identity").lower() != "identity"


def _version(response: requests.Response) -> str | None:
    """What If-Range may name this content by. Hosts don't honour a weak tag there."""
    if _is_encoded(response):
        return None
    tag = response.headers.get("ETag", "")
    return tag if tag and not tag.startswith("W/") else response.headers.get("Last-Modified")


def _extent(response: requests.Response, done: int) -> tuple[int, int | None]:
    """Where in the file the answer starts, and the size of the whole file if that is known."""
    part = re.fullmatch(r"bytes (\d+)-\d+/(\d+|\*)", response.headers.get("Content-Range", ""))
    start = int(part[1]) if part else done
    if part and part[2] != "*":  # a host may send less than the rest
        return start, int(part[2])
    length = response.headers.get("Content-Length", "")
    return start, start + int(length) if length.isdecimal() and not _is_encoded(response) else None


def _request(route: Route, headers: dict[str, str], *, follow: bool = True) -> requests.Response:
    headers = {"Accept-Encoding": "identity", "User-Agent": "oarlock", **route.headers, **headers}
    try:
        return requests.get(
            route.url,
            headers=headers,
            stream=True,
            timeout=(_CONNECT_SECONDS, route.read_seconds),
            allow_redirects=follow,
            verify=route.verify,
            proxies={"all": route.proxy} if route.proxy else None,
        )
    except ValueError as problem:  # nothing was sent, so another try would end the same way
        raise TransferFailed(_invalid_part(problem)) from None


def _get(route: Route, headers: dict[str, str]) -> requests.Response:
    response = _request(route, headers)
    if response.ok:
        return response
    response.close()
    cause = f"the host answered {response.status_code} {response.reason or ''}".strip()
    if response.status_code not in _PASSING_STATUSES:
        raise TransferFailed(cause, response.status_code, response.headers)
    passing, pause = _Passing(cause, response.status_code), response.headers.get("Retry-After", "")
    passing.asked_pause = min(int(pause), _LONGEST_PAUSE_SECONDS) if pause.isdecimal() else 0
    if "RateLimit" in response.headers:
        limited = huggingface.seconds_until_allowed(response.headers)
        if limited > _LONGEST_RATE_LIMIT_SECONDS:
            raise TransferFailed(cause, response.status_code)
        passing.asked_pause = limited or passing.asked_pause
    raise passing


def _published_checksum(responses: list[requests.Response]) -> str | None:
    """Hugging Face tags a file with its digest. The tag of a host that it redirects to is none."""
    for response in (one for one in responses if "X-Repo-Commit" in one.headers):
        own_tag = "" if response.is_redirect else response.headers.get("ETag", "")
        tag = response.headers.get("X-Linked-ETag", own_tag)
        if match := re.fullmatch(r'(?:W/)?"?([0-9a-f]{64}|[0-9a-f]{40})"?', tag):
            return f"{'sha256' if len(match[1]) == 64 else 'git'}={match[1]}"
    return None


def _cause(problem: requests.RequestException) -> str:
    if isinstance(problem, requests.exceptions.ProxyError):
        return "the proxy cannot be reached, or refused"
    if isinstance(problem, requests.exceptions.SSLError):
        if "CERTIFICATE" not in str(problem).upper():
            return "no secure connection can be made; the host or a proxy may speak plain HTTP"
        return "the host's certificate is not trusted; REQUESTS_CA_BUNDLE names others"
    if isinstance(problem, requests.TooManyRedirects):
        return "the host redirects in a circle"
    if isinstance(problem, requests.Timeout):
        return "the host does not answer"
    if isinstance(problem, requests.ConnectionError):
        return "the host cannot be reached"
    return "the host's answer cannot be read"


def _invalid_part(problem: ValueError) -> str:
    """The problem's own text may hold a password or a token."""
    if "SOCKS" in str(problem):
        return "a SOCKS proxy is set; name an HTTP one in HTTPS_PROXY"
    if isinstance(problem, requests.exceptions.InvalidProxyURL):
        return "the proxy's address is not valid"
    if isinstance(problem, requests.exceptions.InvalidHeader | UnicodeEncodeError):
        return "a header is not valid; look for a stray character in HF_TOKEN"
    return "the address is not valid"


def _size(file: Path) -> int:
    return file.stat().st_size if file.exists() else 0
