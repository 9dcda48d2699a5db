"""Who may ask: the token, and the checks that keep other sites' pages out."""

import hmac
from collections.abc import Mapping
from dataclasses import dataclass, field
from ipaddress import ip_address
from urllib.parse import urlsplit

from ..remote import NO_PATHS
from .errors import HttpError

TOKEN = "OARLOCK_TOKEN"


@dataclass(frozen=True)
class Access:
    token: str = field(default="", repr=False)
    is_reachable: bool = False  # by other machines: directly, or through a proxy

    def check_site(self, headers: Mapping[str, str]) -> None:
        """A foreign Host is how a web page reaches loopback through a DNS name of its own."""
        host, origin = headers.get("Host", ""), headers.get("Origin")
        if host and not self.is_reachable and not is_loopback(_name_in(host)):
            message = f"This server answers only as localhost. Behind a proxy, set {NO_PATHS}=1."
            raise HttpError(403, message)
        if origin is None or _is_origin_of(origin, host):
            return
        # A proxy may have replaced Host. A page can forge neither of these two headers.
        forwarded = headers.get("X-Forwarded-Host", "")
        is_own = headers.get("Sec-Fetch-Site") == "same-origin" or _is_origin_of(origin, forwarded)
        if not (self.is_reachable and is_own):
            raise HttpError(403, "The request comes from a page of another site (its Origin).")

    def check_token(self, headers: Mapping[str, str]) -> None:
        if not self.token:
            return
        scheme, _, given = headers.get("Authorization", "").partition(" ")
        if scheme.lower() != "bearer":
            raise HttpError(401, "Send the token in the header `Authorization: Bearer TOKEN`.")
        if not hmac.compare_digest(given.strip().encode(), self.token.encode()):
            raise HttpError(401, f"The token is not the one in the server's {TOKEN}.")


def is_loopback(name: str) -> bool:
    try:
        return ip_address(name).is_loopback
    except ValueError:
        return name.removesuffix(".").rpartition(".")[2] == "localhost"


def _name_in(host: str) -> str:
    try:
        return urlsplit(f"//{host}").hostname or ""
    except ValueError:
        return ""


def _is_origin_of(origin: str, host: str) -> bool:
    return bool(host) and origin.lower() in (f"http://{host.lower()}", f"https://{host.lower()}")
