"""The errors for a base that cannot be had, with the bases that may do instead."""

from collections.abc import Collection
from http import HTTPStatus
from pathlib import Path
from urllib.parse import urlsplit

from oarlock.common import locations
from oarlock.common.redaction import without_credentials
from oarlock.protocol.config import Recipe
from oarlock.protocol.errors import SetupError
from oarlock.protocol.findings import error

from . import huggingface, offline, sources, transfer
from .cache import CachedBase, locate
from .sources import RemoteFile

_NO_SUCH_REPOSITORY = (401, 403, 404)


def not_fetched(base: CachedBase, folder: Path, recipe: Recipe) -> SetupError:
    lines = [f"the folder in {locations.OFFLINE} lacks {base.name}"]
    others = _for_same_language(base.name, recipe)
    if ready := [name for name in others if _is_on_this_machine(locate(name, recipe))]:
        lines.append(f"Bases that are on this machine: {', '.join(ready)}.")
    setting = "this run's overrides" if base.name in recipe.extras else f"model.base={base.name}"
    fix = f"Where there is a network, run `oarlock fetch` with recipe={recipe.name} and {setting}."
    fix = f"{fix} {_offer(base.name, ready, recipe)}".strip()
    return SetupError(error("not-fetched", "\n".join(lines), fix, folder))


def unavailable(
    base: CachedBase,
    file: RemoteFile,
    url: str,
    failure: transfer.TransferFailed,
    refusal: huggingface.Refusal | None,
    recipe: Recipe,
) -> SetupError:
    is_extra = base.name in recipe.extras
    title = base.name if is_extra else f"the base {base.name}"
    lines = [f"{title} cannot be downloaded: {refusal.cause if refusal else failure}"]
    lines.append(without_credentials(sources.route(url).url))
    if refusal:
        return SetupError(error("download-failed", "\n".join(lines), refusal.fix))
    if failure.status == HTTPStatus.NOT_FOUND and file.other_names:
        lines.append(f"Nor does it have {', '.join(file.other_names)}.")
    if not (is_extra or base.name in recipe.bases) and failure.status in _NO_SUCH_REPOSITORY:
        lines.append("It is not a local path, or a repository with this file that you may read.")
    needed = (one for one in base.files if not (one.is_optional or base.present(one)))
    if missing := [one.url for one in needed if file.name not in (one.name, *one.other_names)]:
        lines.append(f"The same folder also needs: {' '.join(missing)}")
    others = _for_same_language(base.name, recipe)
    ready = [name for name in others if _is_on_this_machine(locate(name, recipe))]
    elsewhere = _on_other_hosts([one for one in others if one not in ready], url, recipe)
    groups = {"Bases that are on this machine": ready, "Bases from another host": elsewhere}
    lines += [f"{heading}: {', '.join(names)}." for heading, names in groups.items() if names]
    setting = f"{sources.MIRROR} or HF_ENDPOINT" if sources.is_hugging_face(url) else sources.MIRROR
    fix = f"Put the file at {base.folder / file.name} by hand, or name a mirror in {setting}."
    fix = f"{fix} {_offer(base.name, ready + elsewhere, recipe)}".strip()
    return SetupError(error("download-failed", "\n".join(lines), fix))


def _is_on_this_machine(base: CachedBase) -> bool:
    folder = locations.offline()
    is_carried = bool(folder and offline.held(base.folder.name, folder))
    return not base.files or is_carried or base.is_complete()


def _for_same_language(failed: str, recipe: Recipe) -> list[str]:
    """The other trained bases, in the recipe's order. One with no `language` suits any."""
    if failed in recipe.extras:
        return []
    language = recipe.bases[failed].language if failed in recipe.bases else None
    return [
        name
        for name, base in recipe.bases.items()
        if name != failed and base.trained and (not language or base.language in (None, language))
    ]


def _on_other_hosts(names: list[str], failed_url: str, recipe: Recipe) -> list[str]:
    """PaddleHub's modules are left out: only its search knows their host."""
    firsts = {name: file for name in names for file in sources.files_of(name, recipe)[:1]}
    host = urlsplit(failed_url).netloc
    return [
        name
        for name, file in firsts.items()
        if not file.is_lookup and urlsplit(file.url).netloc != host
    ]


def _offer(failed: str, available: Collection[str], recipe: Recipe) -> str:
    """A sentence with the first of `available` in the recipe's order, or an empty text."""
    best = next((name for name in recipe.bases if name in available), None)
    # What suits the data is not known for a repository, unless the recipe has no languages.
    is_known = failed in recipe.bases or not any(one.language for one in recipe.bases.values())
    if not (best and is_known):
        return ""
    return f"Or train with model.base={best} ({recipe.bases[best].description})."
