"""Read an ERNIE checkpoint whose head, if it has one, tags tokens."""

from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from oarlock.worker import Finding, ernie

from ..data.formats import schemes
from ..text import tags

ARCHITECTURE = "ErnieForTokenClassification"


def read(name: str, path: Path, report: Callable[[Finding], None]) -> ernie.Checkpoint:
    """Labels that are not tags are left out, so that their head is not used."""
    found = ernie.read_checkpoint(name, path, report)
    labels = _in_prefix_style(found.labels)
    return replace(found, labels=labels if any(map(tags.parse, labels)) else [])


def _in_prefix_style(names: list[str]) -> list[str]:
    """Respell tags, so that PER-B matches B-PER."""
    style = schemes.styles_of(Counter(names))[0]
    if style == "type":
        return names
    labels = []
    for name in names:
        role, label = schemes.role_and_type(name, style) or (name, "")
        labels.append(f"{'I' if role == 'M' else role}-{label}" if label else role)
    return labels
