"""The files of a base, and the address that each is asked for."""

import os
import re
from dataclasses import dataclass, field, replace
from urllib.parse import quote, unquote, urlencode, urlsplit

from oarlock.common import redaction
from oarlock.protocol.config import NamedBase, Recipe

from . import huggingface

MIRROR = "OARLOCK_MIRROR"
PADDLEHUB_VERSION = "2.4.0"

_PADDLEHUB = "https://paddlepaddle.org.cn/paddlehub/search"
_REPOSITORY = re.compile(
    r"(?P<site>(?:https://)?(?:huggingface|hf)\.co/)?(?P<name>\w[\w.-]*/\w[\w.-]*)"
    r"(?:(?(site)(?:@|/tree/)|@)(?P<revision>\w[\w.+-]*(?:/[\w.+-]+)*))?/?"
)


@dataclass(frozen=True)
class RemoteFile:
    name: str
    url: str  # where its makers publish it, whichever mirror serves it
    checksum: str | None = None  # such as "sha256=..."
    is_optional: bool = False
    is_lookup: bool = False  # the address is a search that answers with the file's own
    other_names: tuple[str, ...] = ()  # of files beside it, tried in turn if the host lacks it

    def sibling(self, name: str) -> "RemoteFile":
        return RemoteFile(name, f"{self.url.rpartition('/')[0]}/{quote(name)}")

    def choices(self) -> list["RemoteFile"]:
        return [self, *map(self.sibling, self.other_names)]


@dataclass(frozen=True)
class Route:
    url: str
    headers: dict[str, str] = field(default_factory=dict)
    read_seconds: float = 15.0
    verify: bool | str = True  # as in requests
    proxy: str | None = None


def repository_in(text: str) -> str | None:
    """OWNER/NAME[@REVISION], if the text names a repository on Hugging Face."""
    if not (match := _REPOSITORY.fullmatch(unquote(text))):
        return None
    return "@".join(filter(None, match.group("name", "revision")))


def files_of(name: str, recipe: Recipe) -> list[RemoteFile]:
    """For a named base, an extra or a repository. A base that ships with the recipe has none."""
    base = (recipe.extras | recipe.bases).get(name) or NamedBase("", huggingface=name)
    if base.paddlehub:
        query = urlencode({"word": name, "type": "module", "hub_version": PADDLEHUB_VERSION})
        return [RemoteFile(f"{name}.tar.gz", f"{_PADDLEHUB}?{query}", is_lookup=True)]
    files = [_file_at(url) for url in base.urls]
    if base.huggingface:
        repository, _, revision = base.huggingface.partition("@")
        folder = f"{huggingface.ADDRESS}/{repository}/resolve/{quote(revision or 'main', safe='')}"
        for entry in recipe.huggingface:
            first, *others = (one.strip() for one in entry.rstrip("?").split("|"))
            file = _file_at(f"{folder}/{first}")
            files.append(replace(file, is_optional=entry.endswith("?"), other_names=tuple(others)))
    return files


def _file_at(url: str) -> RemoteFile:
    parts = urlsplit(url)
    return RemoteFile(parts.path.rpartition("/")[2], url.partition("#")[0], parts.fragment or None)


def is_hugging_face(url: str) -> bool:
    return url.startswith(f"{huggingface.ADDRESS}/")


def route(url: str) -> Route:
    url = redaction.restored(url)
    mirror, endpoint = os.environ.get(MIRROR), os.environ.get("HF_ENDPOINT")
    mirrored = f"{mirror.rstrip('/')}/{url.partition('://')[2]}" if mirror else url
    if not is_hugging_face(url):
        return Route(mirrored)
    # Caches in front of Hugging Face can take minutes over a file that they don't have yet.
    timeout = os.environ.get("HF_HUB_DOWNLOAD_TIMEOUT", "")
    seconds = float(timeout) if timeout.isdecimal() else Route.read_seconds
    if mirror and not endpoint:
        return Route(mirrored, read_seconds=seconds)
    path = url.removeprefix(huggingface.ADDRESS)
    address = (endpoint or huggingface.ADDRESS).rstrip("/") + path
    return Route(address, huggingface.authorization(), seconds)
