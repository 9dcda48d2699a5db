"""Ask PaddleHub's search for a module's address, as PaddleHub itself does."""

from collections.abc import Mapping
from typing import Any
from urllib.parse import urlencode

from packaging.version import Version

from . import sources, transfer

PADDLE_VERSION = "2.6.2"  # of the environment's default variant; all variants share one download

# PaddleHub passes a dict here, of which only the keys get into the query.
_ENVIRONMENTS = (
    "python_version", "platform_version", "platform_system", "platform_architecture",
    "platform_type",
)  # fmt: skip
_NO_UPPER_LIMIT = "99.0.0"


def look_up(name: str, search: str) -> str:
    """The address of the newest release that works with our Paddle and PaddleHub."""
    # These are not in `search`, because that address names the folder in the cache.
    more = urlencode({"paddle_version": PADDLE_VERSION, "environments": _ENVIRONMENTS}, doseq=True)
    answer = transfer.get_json(sources.route(f"{search}&{more}"))
    try:
        listed = answer["data"] if answer.get("status", 0) == 0 else []
        releases = [one for one in listed if one["name"].lower() == name.lower()]
        if fitting := list(filter(_is_compatible, releases)):
            return str(max(fitting, key=lambda one: Version(one["version"]))["url"])
    except (AttributeError, KeyError, TypeError, ValueError):
        raise transfer.TransferFailed("the search's answer cannot be read") from None
    if releases:
        ours = f"Paddle {PADDLE_VERSION} and PaddleHub {sources.PADDLEHUB_VERSION}"
        raise transfer.TransferFailed(f"the search lists no release of it for {ours}")
    raise transfer.TransferFailed("the search does not list it")


def _is_compatible(release: Mapping[str, Any]) -> bool:
    ours = {"paddle_version": PADDLE_VERSION, "hub_version": sources.PADDLEHUB_VERSION}
    return all(_is_within(Version(one), release.get(key) or "") for key, one in ours.items())


def _is_within(version: Version, interval: str) -> bool:
    """`interval` is like "[1.8.0, 2.6.2]", with both ends included. A negative start is open."""
    lowest, _, highest = interval.replace(" ", "")[1:-1].partition(",")
    is_too_old = lowest[:1] not in ("", "-") and version < Version(lowest)
    is_too_new = highest not in ("", _NO_UPPER_LIMIT) and version > Version(highest)
    return not (is_too_old or is_too_new)
