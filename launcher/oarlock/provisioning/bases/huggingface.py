"""Hugging Face's token, errors and rate limit, as huggingface_hub reads them.

The files themselves come through `transfer`. `hf_hub_download` would throw away a transfer that
was interrupted, check no digest, ignore REQUESTS_CA_BUNDLE and refuse a plain file server.
"""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from http import HTTPStatus

ADDRESS = "https://huggingface.co"

_LOG_IN = "run `hf auth login` or set HF_TOKEN"

# huggingface_hub reads this as it is imported, which waits until a download needs it.
os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")


@dataclass(frozen=True)
class Refusal:
    cause: str
    fix: str


def authorization() -> dict[str, str]:
    """The header with the token from HF_TOKEN or from `hf auth login`, if there is one."""
    from huggingface_hub.utils import get_token_to_send

    token = get_token_to_send(None)
    return {"Authorization": f"Bearer {token}"} if token else {}


def seconds_until_allowed(headers: Mapping[str, str]) -> int:
    """How long a used-up rate limit lasts, by the RateLimit header. 0 if it is not used up."""
    from huggingface_hub.utils import parse_ratelimit_headers

    limit = parse_ratelimit_headers(headers)
    return limit.reset_in_seconds + 1 if limit and not limit.remaining else 0


def explain(url: str, status: int | None, headers: Mapping[str, str]) -> Refusal | None:
    """Why Hugging Face refused `url`. None if only that file is missing, or if it does not say."""
    said = {k.encode(): v.encode() for k, v in headers.items() if k.lower().startswith("x-error-")}
    is_limited = status == HTTPStatus.TOO_MANY_REQUESTS
    if not (status and url.startswith(f"{ADDRESS}/") and (said or is_limited)):
        return None
    from huggingface_hub import errors, hf_raise_for_status
    from huggingface_hub.utils import httpx

    page = url.partition("/resolve/")[0]
    try:
        hf_raise_for_status(httpx.Response(status, headers=said, request=httpx.Request("GET", url)))
    except errors.GatedRepoError:
        fix = f"Accept its terms at {page}, then {_LOG_IN} for that account."
        return Refusal("the repository is gated, and its owner must let you in", fix)
    except errors.RevisionNotFoundError:
        fix = f"After @, name a branch, a tag, a commit or refs/pr/NUMBER of {page}."
        return Refusal("the repository has no such revision", fix)
    except errors.DisabledRepoError:
        return Refusal("Hugging Face has disabled the repository", "Use another base.")
    except errors.RepositoryNotFoundError:
        fix = f"Check the name. For a private repository, {_LOG_IN}."
        return Refusal("it is not a local path, or a repository that you may read", fix)
    except errors.HfHubHTTPError:
        if status == HTTPStatus.UNAUTHORIZED:
            fix = f"Make a new one at {ADDRESS}/settings/tokens, then {_LOG_IN}."
            return Refusal("your token was not accepted", fix)
        if is_limited:
            fix = f"Try again later. For a higher limit, {_LOG_IN}."
            return Refusal("Hugging Face's rate limit is used up", fix)
    return None
